package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"canarysync/internal/app/checks"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/rig"
)

const (
	hurtRate  = 50
	hurtRoute = `consul: {service: web, version_meta: version}
rollout: {auto: true, steps: [{weight: 25, hold: 10m}, {weight: 100, hold: 10m}], checks: [%s]}`
	metricsAlone = "{type: error_rate}"
	withProbe    = "{type: http, body_contains: web}, " + metricsAlone

	// A version breaks mid-release at each of these moments in turn, which fall on every second of the probes' cycle
	// and all over the minute.
	firstBreak, breaksApart, breaks = 2 * time.Minute, 7 * time.Second, 10
	weightBackWithin                = 30 * time.Second
)

// flaw is what a bad version does to every request but a health check.
type flaw struct {
	name string
	give func(*app.App)
}

var flaws = []flaw{
	{"500s", func(a *app.App) { a.SetErrorShare(1) }},
	{"Hangs", func(a *app.App) { a.SetBehavior(app.Hang) }},
	{"404s", func(a *app.App) { a.SetBehavior(app.NotFound) }},
	{"Empty answers", func(a *app.App) { a.SetBehavior(app.Empty) }},
}

// harm is what a bad version did. took is the time from its first failed request until its weight was 0 again.
type harm struct {
	requests int
	took     time.Duration
	promoted bool
}

func (h harm) String() string {
	switch {
	case h.promoted:
		return fmt.Sprintf("**promoted**; %d by then", h.requests)
	case h.requests == 0:
		return "0"
	}
	return fmt.Sprintf("%d; weight back in %.0f s", h.requests, h.took.Seconds())
}

func (h harm) worst(other harm) harm {
	return harm{max(h.requests, other.requests), max(h.took, other.took), h.promoted || other.promoted}
}

func (s *session) hurt(ctx context.Context) ([]row, error) {
	detail := table{Head: []string{"Requests hurt by a bad version", "With `http`", "With `error_rate` alone"}}
	var fromStart, midRelease harm
	for _, f := range flaws {
		probed, err1 := harmOf(ctx, withProbe, f, 0)
		unprobed, err2 := harmOf(ctx, metricsAlone, f, 0)
		probedLate, err3 := worstHarmMidRelease(ctx, withProbe, f)
		unprobedLate, err4 := worstHarmMidRelease(ctx, metricsAlone, f)
		if err := errors.Join(err1, err2, err3, err4); err != nil {
			return nil, err
		}
		fromStart, midRelease = fromStart.worst(probed), midRelease.worst(probedLate)
		detail.Rows = append(detail.Rows,
			[]string{f.name + ", from the start", probed.String(), unprobed.String()},
			[]string{f.name + ", from mid-release", probedLate.String(), unprobedLate.String()})
	}
	s.details = append(s.details, detail)
	return []row{
		{"Requests hurt by a version that is bad from the start, with `http`", fromStart.String(), "0", fromStart == harm{}},
		{"The same from mid-release, at the worst", midRelease.String(), "weight back within 30 s", !midRelease.promoted && midRelease.took <= weightBackWithin},
	}, nil
}

func worstHarmMidRelease(ctx context.Context, checks string, f flaw) (worst harm, err error) {
	for i := range time.Duration(breaks) {
		h, err := harmOf(ctx, checks, f, firstBreak+i*breaksApart)
		if worst = worst.worst(h); err != nil || h.promoted {
			return worst, err
		}
	}
	return worst, nil
}

// harmOf releases a version that gets a flaw some time into the first hold, or has it from the start.
func harmOf(ctx context.Context, checks string, f flaw, after time.Duration) (harm, error) {
	r := rig.New(rig.Options{})
	prober := &waitingProber{Prober: r.Checker.Prober, rig: r}
	r.Checker.Prober = prober
	r.Start("v1", 4)
	if err := errors.Join(ctx.Err(), r.Apply(r.Routes(fmt.Sprintf(hurtRoute, checks), ""))); err != nil {
		return harm{}, err
	}
	r.Run(90 * time.Second)
	r.Rate = hurtRate
	in := func(phases ...rollout.Phase) func() bool {
		return func() bool {
			release := r.Web().State.Rollout.Release
			return release != nil && slices.Contains(phases, release.Phase)
		}
	}
	bad := r.Boot("v2", 4)
	if after > 0 {
		r.Register(bad...)
		r.RunUntil(time.Hour, in(rollout.Holding))
		r.Run(after)
	}
	for _, i := range bad {
		f.give(i.App)
	}
	r.Register(bad...)

	var h harm
	var first time.Time
	ended := in(rollout.RolledBack, rollout.Promoted)
	if !r.RunUntil(time.Hour, func() bool {
		if h.requests += r.Take().Failed; h.requests == 0 {
			first = r.Clock.Now()
		}
		return ended()
	}) {
		return h, fmt.Errorf("the release of a version with %s did not end", strings.ToLower(f.name))
	}
	h.took, h.promoted = r.Clock.Now().Sub(first), in(rollout.Promoted)()
	if !h.promoted {
		r.Run(r.AWS.Delay() + time.Minute)
	}
	h.requests += r.Take().Failed + prober.failed
	return h, nil
}

// waitingProber makes a probe that gets no answer take its timeout on the fake clock, while the traffic goes on.
type waitingProber struct {
	checks.Prober
	rig *rig.Rig
	// failed counts the users' requests that failed in that time.
	failed int
}

func (p *waitingProber) Probe(ctx context.Context, check route.Check, targets []checks.Endpoint) ([]judge.Answer, error) {
	answers, err := p.Prober.Probe(ctx, check, targets)
	if slices.ContainsFunc(answers, func(a judge.Answer) bool { return a.Silent }) {
		for range check.ProbeTimeout() / time.Second {
			p.rig.Clock.Advance(time.Second)
			p.failed += p.rig.Client.Send(p.rig.Rate).Failed
		}
	}
	return answers, err
}
