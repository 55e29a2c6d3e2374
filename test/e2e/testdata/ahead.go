package clock

import (
	"os"
	"time"
)

// aheadFile is set by the linker.
var aheadFile string

// ahead is how far the test has moved the clock past the machine's.
func ahead() time.Duration {
	text, err := os.ReadFile(aheadFile)
	if err != nil {
		panic(err)
	}
	d, err := time.ParseDuration(string(text))
	if err != nil {
		panic(err)
	}
	return d
}
