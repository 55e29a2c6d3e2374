package reconcile

import (
	"context"
	"errors"
	"fmt"

	"canarysync/internal/app/checks"
	"canarysync/internal/app/record"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// Nomad ends a job's deployments.
type Nomad interface {
	Latest(ctx context.Context, job route.Nomad) (judge.Deployment, error)
	Promote(ctx context.Context, job route.Nomad, id string) error
	Fail(ctx context.Context, job route.Nomad, id string) error
}

// runErrand has Nomad promote or fail the release's deployment, if that is due. Both can be repeated. The only
// errors are ErrSuperseded and record.ErrConflict; any other failure is a notice.
func (p *pass) runErrand(ctx context.Context, facts observe.Facts) error {
	errand := p.state.Rollout.Errand(facts, p.evidence)
	if errand == "" || p.Nomad == nil {
		return nil
	}
	job := *p.route.Rollout.Nomad
	latest, err := p.Nomad.Latest(ctx, job)
	ran := err == nil
	switch {
	case err != nil:
	case errand == rollout.PromoteDeployment:
		ran, err = p.promote(ctx, job, latest, facts.Consul.Canaries)
	case p.state.Rollout.Release.Fails(latest):
		err = p.Nomad.Fail(ctx, job, latest.ID)
	}
	switch {
	case errors.Is(err, ErrSuperseded) || errors.Is(err, record.ErrConflict):
		return err
	case err != nil:
		p.notices = append(p.notices, notice.New(notice.Stalled, notice.Nomad, "could not have Nomad %s the deployment of job %q: %.600v", errand, job.Job, err))
	case ran:
		next, events := p.state.Rollout.Ran(p.route, errand, latest, p.Clock.Now())
		p.state.Rollout = next
		p.tell(events...)
	}
	return nil
}

// promote cannot be undone. So the deployment is looked at again, no command may have come, and the state is stored first.
func (p *pass) promote(ctx context.Context, job route.Nomad, latest judge.Deployment, canaries []string) (ran bool, err error) {
	switch result := latest.Judge(job.Job, canaries, p.state.Rollout.Release.Nomad.Canaries); {
	case result.Verdict != judge.Pass:
		return false, errors.New(result.Detail)
	case latest.Promoted():
		p.state.Rollout = p.state.Rollout.Telling()
		return false, nil
	case !p.intentStands(ctx):
		return false, ErrSuperseded
	}
	untold := p.state.Rollout
	if p.state.Rollout = untold.Telling(); p.job.Journal != nil {
		p.gather()
		if err := p.job.Journal.Checkpoint(ctx, &p.state); err != nil {
			p.state.Rollout = untold
			return false, fmt.Errorf("the route's state could not be stored first: %w", err)
		}
	}
	err = p.Nomad.Promote(ctx, job, latest.ID)
	if _, refused := errors.AsType[checks.Refused](err); refused {
		p.state.Rollout = untold
	}
	return true, err
}
