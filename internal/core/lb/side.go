package lb

// Sides lists both sides, blue first.
var Sides = [2]Side{Blue, Green}

// BySide holds one value for each side.
type BySide[T any] struct{ Blue, Green T }

// Of points at one side's value.
func (b *BySide[T]) Of(side Side) *T {
	if side == Blue {
		return &b.Blue
	}
	return &b.Green
}

// Majority returns the side that has most of the traffic at a green weight, or blue at 50.
func Majority(green int) Side {
	if green > 50 {
		return Green
	}
	return Blue
}
