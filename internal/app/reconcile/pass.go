// Package reconcile runs passes: it reads Consul and the load balancers, has the planner decide,
// applies the plan and records the result. `plan`, `sync` and the reconcile function all run the
// same pass.
package reconcile

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"canarysync/internal/app/checks"
	"canarysync/internal/app/record"
	"canarysync/internal/clock"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/event"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// Consul reads the catalog and the key/value store.
type Consul interface {
	Instances(ctx context.Context, q catalog.Query) catalog.Answer
	Key(ctx context.Context, q catalog.KeyQuery) (value string, found bool, err error)
}

// Clouds opens load balancers.
type Clouds interface {
	Open(r route.Route, b route.LoadBalancer, owner lb.Owner, memo lb.Memo) lb.Session
}

// Checks judges a release.
type Checks interface {
	Evaluate(ctx context.Context, req checks.Request, ledger judge.Ledger) (judge.Ledger, []judge.Result)
}

// Journal is a pass's line to the stored records.
type Journal interface {
	// Current reports whether the intent is still the one that the pass began with.
	Current(ctx context.Context) (bool, error)
	// Checkpoint stores the state so far.
	Checkpoint(ctx context.Context, state *record.State) error
}

// Reconciler runs passes. It keeps nothing between them.
type Reconciler struct {
	Consul Consul
	Clouds Clouds
	// Checks is nil where no release is run.
	Checks Checks
	Clock  clock.Clock
}

// Job is one pass to run.
type Job struct {
	Intent record.Intent
	// State is what the last pass returned, or the zero value.
	State record.State
	// Stack is empty without one.
	Stack string
	// Sweep checks settings and tags too.
	Sweep bool
	// DryRun plans the first round and writes nothing.
	DryRun bool
	// Journal is nil where nothing is stored.
	Journal Journal
}

// Result is what a pass did.
type Result struct {
	// State is to be stored, or handed to the next pass. Its Report says how things stand, and its
	// Outbox holds the new events.
	State record.State
	// Plan is the last one made. In a dry run, its Ops are what a pass would begin with.
	Plan plan.Plan
	// Applied lists the writes that went through.
	Applied []Applied
	// Gone is true when a route that is being deleted has nothing left.
	Gone bool
	// Throttled counts the calls that AWS turned away even after retries.
	Throttled int
}

// Applied is a write to one load balancer.
type Applied struct {
	LoadBalancer string `json:"load_balancer"`
	lb.Op
}

// ErrSuperseded ends a pass whose intent changed before a raise. The State returned with it is sound.
var ErrSuperseded = errors.New("a newer command arrived during the pass")

// maxRounds is enough to create, attach, shift, tidy up and read the result back.
const maxRounds = 10

// pass is the working state of one pass.
type pass struct {
	*Reconciler
	job         Job
	route       route.Route
	state       record.State
	fingerprint string

	answers catalog.Answers
	kv      catalog.Weight
	lanes   []*lane

	// verdicts are the checks' for the step that judged names.
	judged   stepKey
	verdicts []judge.Result
	ledger   judge.Ledger

	// want and weight are as of the last plan.
	want   plan.Want
	weight catalog.Weight
	// reactions are the release's events since the last commit.
	reactions []event.Event
}

// Pass reads, plans, applies and reads back, in rounds, until a round has nothing new to write. What
// fails is reported in the result. The only errors are ErrSuperseded and record.ErrConflict.
func (r *Reconciler) Pass(ctx context.Context, job Job) (Result, error) {
	p := &pass{Reconciler: r, job: job, route: job.Intent.Route, state: job.State.For(job.Intent), fingerprint: fingerprint(job.Intent.Route)}
	p.state.Balancers = maps.Clone(p.state.Balancers)
	began := r.Clock.Now()
	p.read(ctx, p.takeCommands(began))
	swept := p.swept()

	var current plan.Plan
	for round := 0; ; round++ {
		current = p.decide()
		writes := p.untried(current)
		if job.DryRun || round == maxRounds || ctx.Err() != nil {
			p.commit(current)
			break
		}
		if len(writes) == 0 {
			p.commit(current)
			if p.judge(ctx) {
				continue
			}
			break
		}
		if err := p.clear(ctx, current, writes); err != nil {
			return p.result(current), err
		}
		p.apply(ctx, writes)
	}

	p.report(current)
	p.state.IntentRev, p.state.PassedAt = job.Intent.Rev, began
	if swept {
		p.state.SweptAt = began
	}
	return p.result(current), nil
}

// takeCommands carries out the commands that no pass has seen, and reports whether one was an abort.
func (p *pass) takeCommands(now time.Time) (aborted bool) {
	for _, cmd := range p.job.Intent.Commands {
		if cmd.Seq <= p.state.Consumed {
			continue
		}
		wasSuspended := p.state.Rollout.Suspended
		next, events, err := p.state.Rollout.Apply(p.route, cmd, now)
		if err != nil {
			// It was in order when it was given, but a release began or ended in between.
			events = []event.Event{{Kind: event.Command, By: cmd.By, Summary: fmt.Sprintf("%s was not carried out: %v", cmd.Action, err)}}
		}
		p.state.Rollout, p.state.Consumed = next, cmd.Seq
		p.tell(events...)
		aborted = aborted || err == nil && cmd.Action == rollout.Abort
		if wasSuspended && !next.Suspended {
			for key, b := range p.state.Balancers {
				b.Memory = b.Memory.Restart()
				p.state.Balancers[key] = b
			}
		}
	}
	return aborted
}

// maxOutbox keeps the state storable while the history cannot be written.
const maxOutbox = 100

// tell puts events in the outbox.
func (p *pass) tell(events ...event.Event) {
	for _, e := range events {
		p.state.Events++
		e.At, e.Route, e.Stack = p.Clock.Now(), p.route.Name, p.job.Stack
		e.ID = fmt.Sprintf("%s-%08d", e.At.UTC().Format("20060102T150405.000Z"), p.state.Events)
		kept := p.state.Outbox[max(len(p.state.Outbox)-maxOutbox+1, 0):]
		p.state.Outbox = append(kept[:len(kept):len(kept)], e)
	}
}

func (p *pass) result(last plan.Plan) Result {
	result := Result{State: p.state, Plan: last, Gone: p.job.Intent.Leave != plan.Stay}
	for i, l := range p.lanes {
		result.Applied = append(result.Applied, l.applied...)
		result.Throttled += l.throttled
		result.Gone = result.Gone && last.Balancers[i].Gone
	}
	return result
}

func fingerprint(r route.Route) string {
	data, _ := json.Marshal(r) // a Route always encodes
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
