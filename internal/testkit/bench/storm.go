package bench

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/reconcile"
	"canarysync/internal/clock"
	"canarysync/internal/core/rollout"
	"canarysync/internal/provider/clouds"
	"canarysync/internal/provider/paced"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/lambdarig"
	"canarysync/internal/testkit/rig"
)

const (
	abortTarget = 5 * time.Second
	// newDomain is the change that is applied: a second host, which takes a write to each rule.
	newDomain = "example.org"
)

// stormMoments are when, from a storm's start, an onlooker is aborted and another gets a new instance.
// They fall in different parts of the schedule's minute.
var stormMoments = seconds(2, 9, 25, 44, 61, 135, 212, 290)

func seconds(all ...time.Duration) []time.Duration {
	for i := range all {
		all[i] *= time.Second
	}
	return all
}

// storm is what became of a lot of work that was given at once.
type storm struct {
	load
	used lambdarig.Usage
	rate float64
	// written is the time until the simulator had every change, and converged until the records said so too.
	written, converged time.Duration
	// aborts and changes are the onlookers'. ownChanges are new instances of routes in the storm.
	aborts, changes, ownChanges waits
}

// A cause starts a storm. For each write that it asks for, it returns a function that waits for that.
type cause func(*deployed) []func() time.Duration

// applyChange is `canarysync apply --no-check` with a change to every route.
func applyChange(d *deployed) (landings []func() time.Duration) {
	for _, m := range d.routes {
		landings = append(landings, d.expect(m.rule, stormLimit, func() bool {
			return slices.Contains(d.rig.AWS.API().Rule(m.rule).Conditions[0].Values, m.name+"."+newDomain)
		}))
	}
	d.store(d.review(d.routes, newDomain))
	return landings
}

// splitAll is `canarysync weight ROUTE 50` for every route at the same moment.
func splitAll(d *deployed) (landings []func() time.Duration) {
	var commands sync.WaitGroup
	for _, m := range d.routes {
		landings = append(landings, d.expect(m.rule, stormLimit, func() bool { return d.greenWeight(m) == 50 }))
		commands.Go(func() {
			_, err := d.Operator.Control.Command(d.t.Context(), m.name, "", rollout.Command{Action: rollout.SetWeight, Weight: 50, By: rig.Operator})
			assert.NoError(d.t, err)
		})
	}
	commands.Wait()
	return landings
}

// precheck is what `canarysync apply` does before it stores a change: it reads the load balancers
// itself, from the same account.
func precheck(d *deployed) []func() time.Duration {
	cfg := d.Operator.AWSConfig.Copy()
	// The CLI's policy.
	cfg.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.MaxBackoff, o.RateLimiter = 8, 3*time.Second, ratelimit.None
		})
	}
	ctx, pacer, review := d.t.Context(), paced.New(clock.Real{}), d.review(d.routes, newDomain)
	reconciler := reconcile.Reconciler{Clouds: pacer.Clouds(ctx, clouds.New(pacer.Config(cfg))), Clock: clock.Real{}}
	require.NoError(d.t, review.Precheck(ctx, reconciler, rig.Stack))
	require.NoError(d.t, review.Refused("no route was stored"))
	return nil
}

// weather starts a storm and follows it until it has converged and every onlooker has been served.
func (d *deployed) weather(moments []time.Duration, start cause) storm {
	d.forget()
	s, began := storm{rate: d.DescribeRate}, time.Now()
	var timed sync.WaitGroup
	s.aborts = timeEach(&timed, moments, d.releasing, d.timeAbort)
	s.changes = timeEach(&timed, moments, d.quiet, d.timeWatched)
	s.ownChanges = timeEach(&timed, moments, across(d.routes, len(moments)), d.timeWatched)
	landings := start(d)
	s.written = time.Since(began)
	for _, landed := range landings {
		s.written = max(s.written, landed())
	}
	s.converged = d.awaitConvergence(began)
	timed.Wait()
	s.load, s.used = loadOf(d.rig.AWS.Calls(elbsim.ELB), span{began, time.Now()}), d.Take()
	return s
}

// awaitConvergence returns the time from began until each route has been seen converged.
func (d *deployed) awaitConvergence(began time.Time) time.Duration {
	for left := d.behind(); time.Since(began) < stormLimit; time.Sleep(5 * time.Second) {
		still := left[:0]
		for _, r := range left {
			r, err := d.rig.Control.Route(d.t.Context(), r.Intent.Route.Name)
			require.NoError(d.t, err)
			if !settled(r) {
				still = append(still, r)
			}
		}
		if left = still; len(left) == 0 {
			return time.Since(began)
		}
	}
	return never
}

func (s *session) storms(t *testing.T) []row {
	var rows []row
	detail := table{Head: []string{"Storm", "Last write", "Converged", "A watched change waits, elsewhere", "The same, in the storm"}}
	for _, c := range []struct {
		name   string
		routes int
		start  cause
	}{
		{"500 routes applied with a change", 500, applyChange},
		{"300 routes split at once", 300, splitAll},
	} {
		got := s.storm(t, c.routes, c.start)
		rows = append(rows, got.rows(c.name)...)
		rows = append(rows, got.rateRow(c.name, got.rate))
		detail.Rows = append(detail.Rows, []string{c.name, lasting(got.written), lasting(got.converged), lasting(got.changes.worst()), lasting(got.ownChanges.worst())})
	}
	s.details = append(s.details, detail)
	return rows
}

func (s *session) prechecks(t *testing.T) []row {
	got := s.storm(t, 100, precheck)
	s.note("the check took %s", lasting(got.written))
	return got.rows("100 changed routes read by `apply` itself")
}

func (s *session) storm(t *testing.T, routes int, start cause) (got storm) {
	synctest.Test(t, func(t *testing.T) {
		got = deploy(t, layout{routes: routes, onlookers: len(stormMoments)}).weather(stormMoments, start)
	})
	s.note("%d routes, %s: %d calls, %d of them writes", routes, lasting(got.length), got.calls, got.writes)
	s.note("  at %s", waits(stormMoments))
	s.note("  aborts took %s", got.aborts)
	s.note("  watched changes elsewhere took %s", got.changes)
	s.note("  watched changes in the storm took %s", got.ownChanges)
	s.noteUsage(got.used)
	return got
}

func (s storm) rows(name string) []row {
	return []row{
		{Measure: name + ": calls throttled", Figure: s.throttling(), Target: "under 1%", Met: s.percentThrottled() < 1},
		{
			Measure: name + ": another route's abort", Figure: fmt.Sprintf("%s at the worst of %d moments", lasting(s.aborts.worst()), len(s.aborts)),
			Target: "within 5 s", Met: s.aborts.worst() <= abortTarget,
		},
	}
}

func (s *session) noteUsage(u lambdarig.Usage) {
	for f, runs := range u.Runs {
		s.note("  %s: %d invocations, the longest %s; %d timed out", lambdarig.Function(f), runs.Count, lasting(runs.Longest), runs.TimedOut)
	}
	s.note("  table: %d reads and %d writes, %d of them in conflict; %d Consul reads; %d dead letters", u.Reads, u.Writes, u.Conflicts, u.ConsulReads, u.DeadLetters)
}
