package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"canarysync/internal/app/message"
	"canarysync/internal/core/catalog"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/sandbox"
)

const (
	mib           = 1 << 20
	memoryTargets = 1000
	memoryPasses  = 30
	// flapping is how many instances fail or recover before each pass.
	flapping = 50
)

func (s *session) memory(ctx context.Context) ([]row, error) {
	// The passes come back to back, and none may wait for the budget.
	box, err := s.startStack(ctx, map[string]string{"DescribeRate": "1000"})
	if err != nil {
		return nil, err
	}
	defer box.Close()
	for n := range memoryTargets {
		if err := box.register(instance(n, sideOf(n))); err != nil {
			return nil, err
		}
	}
	// The route takes all the targets that one load balancer may have.
	listener := box.Sim.AddListener(box.Sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "large"}), "HTTP", 80)
	if err := box.apply(ctx, routeFile(sandbox.Service, listener, 1, 50)); err != nil {
		return nil, err
	}
	for pass := range memoryPasses {
		if err := box.flap(ctx, []catalog.Status{catalog.Critical, catalog.Passing}[pass%2]); err != nil {
			return nil, err
		}
	}
	if err := box.expect(ctx, memoryTargets); err != nil {
		return nil, err
	}
	function := box.Function(sandbox.Reconcile)
	peak, err := peakOfChild(function.Pid())
	if err != nil {
		return nil, err
	}
	s.note("%d passes in one process, %d load balancer writes", strings.Count(function.Output(), `"pass finished"`), len(box.Sim.Writes()))
	return []row{{
		Measure: "Peak memory of `reconcile`, 1,000 targets", Figure: fmt.Sprintf("%.1f MiB", float64(peak)/mib),
		Target: "at most 64 MiB", Met: peak <= 64*mib,
	}}, nil
}

// flap sets some instances' status and runs a full pass.
func (s stack) flap(ctx context.Context, status catalog.Status) error {
	for n := range flapping {
		i := instance(n, sideOf(n))
		i.Status = status
		if err := s.register(i); err != nil {
			return err
		}
	}
	if err := s.operator.Wake(ctx, message.Work{Route: sandbox.Service, Sweep: true, Cause: "bench"}); err != nil {
		return err
	}
	return s.Drain(ctx)
}

// peakOfChild returns the most bytes that the one child of a Linux process has had resident.
func peakOfChild(parent int) (int, error) {
	files, _ := filepath.Glob("/proc/[0-9]*/status") // the pattern is sound
	for _, file := range files {
		status, _ := os.ReadFile(file) // a process that has just ended is not the one
		if _, peak, ok := strings.Cut(string(status), "\nVmHWM:"); ok && strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			var kib int
			_, err := fmt.Sscan(peak, &kib)
			return kib << 10, err
		}
	}
	return 0, fmt.Errorf("/proc shows no child of process %d; this measure needs Linux", parent)
}
