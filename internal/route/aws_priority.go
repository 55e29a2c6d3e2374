package route

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// MaxPriority is the last priority that a listener rule can have. The first is 1.
const MaxPriority = 50000

// Priority is a listener rule's priority: a number, or AutoPriority.
type Priority int

// AutoPriority is written auto, and leaves the number to canarysync. No number in a file is read as it.
const AutoPriority Priority = math.MinInt32

const autoWord = "auto"

// String gives the priority as a routes file has it.
func (p Priority) String() string {
	if p == AutoPriority {
		return autoWord
	}
	return strconv.Itoa(int(p))
}

// MarshalJSON writes a number as a number, as every released version has stored it.
func (p Priority) MarshalJSON() ([]byte, error) {
	if p == AutoPriority {
		return json.Marshal(autoWord)
	}
	return json.Marshal(int(p))
}

// UnmarshalJSON reads what MarshalJSON writes.
func (p *Priority) UnmarshalJSON(data []byte) error {
	if string(data) == strconv.Quote(autoWord) {
		*p = AutoPriority
		return nil
	}
	return json.Unmarshal(data, (*int)(p))
}

// read takes a priority from a routes file.
func (p *Priority) read(text string) error {
	if strings.EqualFold(text, autoWord) {
		*p = AutoPriority
		return nil
	}
	n, ok := wholeNumber("", text)
	if !ok {
		return fmt.Errorf("%.80q is not a whole number in range; write digits alone, such as 10, or auto", text)
	}
	*p = Priority(n)
	return nil
}

func (p Priority) check(at place) {
	if p != AutoPriority {
		at.between(new(int(p)), 1, MaxPriority)
	}
}
