package lb

// Weight returns a group's weight, and whether the action names the group at all.
func (f Forward) Weight(group string) (weight int, named bool) {
	for _, share := range f.Shares {
		if share.Group == group {
			return share.Weight, true
		}
	}
	return 0, false
}

// Names reports whether a group is in the action, at any weight.
func (f Forward) Names(group string) bool {
	_, named := f.Weight(group)
	return named
}

// Sends reports whether new requests go to a group.
func (f Forward) Sends(group string) bool {
	weight, _ := f.Weight(group)
	return weight > 0 && !f.Parked
}

// Total adds up the weights.
func (f Forward) Total() (sum int) {
	for _, share := range f.Shares {
		sum += share.Weight
	}
	return sum
}

// Equal compares proportions, since 1:1 and 50:50 are one split.
func (f Forward) Equal(other Forward) bool {
	if f.Sticky != other.Sticky || f.Parked != other.Parked || len(f.Shares) != len(other.Shares) {
		return false
	}
	for _, share := range f.Shares {
		weight, named := other.Weight(share.Group)
		if !named || share.Weight*other.Total() != weight*f.Total() {
			return false
		}
	}
	return (f.Total() == 0) == (other.Total() == 0)
}
