// Package probe answers `canarysync doctor` from inside the reconcile function, whose network, token
// and rights are the ones that count.
package probe

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"canarysync/internal/app/checks"
	"canarysync/internal/app/message"
	"canarysync/internal/app/reconcile"
	"canarysync/internal/app/record"
	"canarysync/internal/clock"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// Consul says what is wrong with the connection or the token.
type Consul interface {
	Diagnose(ctx context.Context, services []string) []record.Finding
}

// Secrets reads Secrets Manager.
type Secrets interface {
	Get(ctx context.Context, id string) (string, error)
}

// Prober looks at what the function depends on, and changes none of it.
type Prober struct {
	Records record.Records
	Consul  Consul
	Secrets Secrets
	Checks  reconcile.Checks
	Clock   clock.Clock
}

const (
	timeout  = 15 * time.Second
	parallel = 8
)

// Answer stores its findings under the probe's ID.
func (p Prober) Answer(ctx context.Context, probe message.Probe) error {
	lookCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found := make([][]record.Finding, 1+len(probe.Routes))
	var group errgroup.Group
	group.SetLimit(parallel)
	group.Go(func() error {
		for _, f := range p.Consul.Diagnose(lookCtx, probe.Services) {
			found[0] = append(found[0], record.Finding{Check: "consul " + f.Check, OK: f.OK, Detail: f.Detail})
		}
		return nil
	})
	for i, name := range probe.Routes {
		group.Go(func() error {
			found[i+1] = p.route(lookCtx, name)
			return nil
		})
	}
	_ = group.Wait() // every failure is a finding
	return p.Records.SetProbe(ctx, probe.ID, record.Probe{At: p.Clock.Now(), Findings: slices.Concat(found...)})
}

func (p Prober) route(ctx context.Context, name string) (findings []record.Finding) {
	note := func(check string, ok bool, detail string) {
		findings = append(findings, record.Finding{Route: name, Check: check, OK: ok, Detail: detail})
	}
	intent, err := p.Records.Intent(ctx, name)
	if err != nil {
		note("secrets and alarms", false, err.Error())
		return findings
	}
	for _, id := range intent.Route.Secrets() {
		if _, err := p.Secrets.Get(ctx, id); err != nil {
			note("secret "+id, false, err.Error())
		} else {
			note("secret "+id, true, "the function can read it")
		}
	}

	req := checks.Request{Route: name, New: lb.Green, Now: p.Clock.Now()}
	for _, c := range route.Or(intent.Route.Rollout, route.Rollout{}).Checks {
		if c.Type == route.CheckAlarm {
			req.Checks = append(req.Checks, c)
		}
	}
	for _, b := range intent.Route.LoadBalancers {
		req.Sources = append(req.Sources, checks.Source{LoadBalancer: b})
	}
	_, results := p.Checks.Evaluate(ctx, req, judge.Ledger{})
	for _, r := range results {
		if r.Verdict != judge.Pass {
			r.Detail = "no release would pass it now: " + r.Detail
		}
		note("check "+r.Check, r.Verdict == judge.Pass, r.Detail)
	}
	return findings
}
