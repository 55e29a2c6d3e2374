// Package demo shows canarysync at work with nothing but Go: the real planner, handlers and adapters
// against the simulators, under HTTP traffic on loopback.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/rig"
)

const preamble = `canarysync demo

  Real:       the planner, the release judge, the four handlers, the AWS and Consul clients,
              and every request, sent over loopback through the load balancer to an app.
  Simulated:  the load balancer (its edits take 20 s to reach traffic), CloudWatch, Consul,
              the table, the queues and the clock, which runs as fast as it can.
`

// requestsPerSecond is on the simulated clock.
const requestsPerSecond = 10

// show is the demo's world.
type show struct {
	*rig.Rig
	ctx     context.Context
	out     io.Writer
	began   time.Time
	servers map[string]*app.Server
	// told counts the events already printed.
	told int
	err  error
}

// Run plays the demo. It fails if a stage does not end as it says, or drops a request that it need not.
func Run(ctx context.Context, out io.Writer) error {
	s := &show{Rig: rig.New(rig.Options{}), ctx: ctx, out: out, servers: map[string]*app.Server{}}
	s.began = s.Clock.Now()
	defer s.close()
	front, err := app.Serve(s.AWS.Handler(s.Listener))
	if err != nil {
		return err
	}
	s.servers["listener"], s.Client = front, app.Driver{URL: front.URL(), Host: rig.Host}

	fmt.Fprint(out, preamble)
	s.play()
	return s.err
}

func (s *show) close() {
	for _, server := range s.servers {
		server.Close()
	}
	s.AWS.Close()
}

func (s *show) check(err error) {
	if s.err == nil {
		s.err = errors.Join(err, s.ctx.Err())
	}
}

// boot starts apps on loopback ports, behind made-up target addresses.
func (s *show) boot(version string, n int, tags ...string) []rig.Instance {
	instances := s.Boot(version, n, rig.Tagged(tags...))
	for _, i := range instances {
		server, err := app.Serve(i.App)
		if s.check(err); err == nil {
			s.servers[i.ID] = server
			s.check(s.AWS.SetBackend(i.Target(), server.Addr))
		}
	}
	return instances
}

// stop ends apps as a crash would.
func (s *show) stop(instances []rig.Instance) {
	s.Kill(instances...)
	for _, i := range instances {
		if server := s.servers[i.ID]; server != nil {
			server.Close()
			delete(s.servers, i.ID)
		}
	}
}

// until runs the world until something has happened, and then long enough for traffic to follow.
func (s *show) until(what string, done func() bool) {
	if !s.RunUntil(45*time.Minute, func() bool { return s.ctx.Err() != nil || done() }) {
		s.check(fmt.Errorf("the demo gave up waiting for %s", what))
	}
	s.Run(s.AWS.Delay() + 5*time.Second)
}

// stage runs one part of the story, and prints what happened to its requests.
func (s *show) stage(title string, mayDrop bool, act func()) {
	if s.check(nil); s.err != nil {
		return
	}
	fmt.Fprintf(s.out, "\n%s\n", title)
	act()
	history := s.History()
	for _, e := range history[s.told:] {
		if e.Kind.Notifies() {
			fmt.Fprintf(s.out, "  %7s  %s\n", e.At.Sub(s.began), e.Summary)
		}
	}
	s.told = len(history)

	during, now := s.Take(), s.Client.Send(200)
	var split []string
	for _, version := range slices.Sorted(maps.Keys(now.Versions)) {
		split = append(split, fmt.Sprintf("%s %.0f%%", version, now.Percent(version)))
	}
	failed, dropped := during.Failed+now.Failed, during.Dropped()+now.Dropped()
	fmt.Fprintf(s.out, "  measured split: %-16s requests: %-6d failed: %d", strings.Join(split, ", "), during.Sent+now.Sent, failed)
	switch {
	case dropped > 0 && !mayDrop:
		s.check(fmt.Errorf("%d requests were dropped", dropped))
	case dropped > 0:
		fmt.Fprint(s.out, " (sent to the crashed apps before health checks and the new weights took effect)")
	case failed > 0:
		fmt.Fprint(s.out, " (all of them errors that the app itself answered)")
	}
	fmt.Fprintln(s.out)
}
