//go:build unix

package bench

import (
	"syscall"
	"time"
)

// processorTime is how long this process has computed. Virtual time leaves it as it is.
func processorTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it fails only for a bad argument
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
