package azure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"canarysync/internal/core/lb"
)

// inquiry is a health call that has not been answered yet.
type inquiry struct {
	Token string    `json:"token"`
	Etag  string    `json:"etag"`
	At    time.Time `json:"at"`
}

// inquiryLife is how old a health call may be for its answer to count.
const inquiryLife = 2 * time.Minute

var errHealthPending = fmt.Errorf("%w: Azure has not yet reported the pool's health; the next pass collects it", lb.ErrNotYet)

// byConcern orders the states from the best to the worst.
var byConcern = []lb.Health{lb.Healthy, lb.Initial, lb.Unhealthy}

// readHealth asks once for each probe. An address serves all of the pool's rules, so it is as healthy
// as its worst probe says.
func (s *session) readHealth(ctx context.Context, a *api, live state) (health map[string]lb.Health, err error) {
	asked := map[string]bool{}
	earlier, pauses := s.memo.Health, patience
	s.memo.Health = map[string]inquiry{}
	var answers []map[string]lb.Health
	for _, r := range s.spec.rules(live) {
		if r.probe == "" || asked[r.probe] {
			continue
		}
		asked[r.probe] = true
		answer, err := s.inquire(ctx, a, r.name, value(live.pool.Etag), earlier[r.name], pauses)
		if errors.Is(err, errRunning) {
			pauses = 0 // the other probes' calls only start, to be collected with this one
			continue
		}
		if err != nil {
			return nil, err
		}
		answers = append(answers, answer)
	}
	if len(answers) < len(asked) {
		return nil, errHealthPending
	}
	if s.memo.Health = nil; len(asked) == 0 {
		return nil, nil
	}
	health = map[string]lb.Health{}
	for _, target := range s.spec.addresses(live.pool) {
		worst := 0
		for _, answer := range answers {
			state, reported := answer[target.ID]
			if !reported {
				state = lb.Initial
			}
			worst = max(worst, slices.Index(byConcern, state))
		}
		health[target.ID] = byConcern[worst]
	}
	return health, nil
}

// inquire makes one rule's health call, or takes up an earlier one if the pool is still as it was then.
func (s *session) inquire(ctx context.Context, a *api, rule, etag string, call inquiry, pauses int) (map[string]lb.Health, error) {
	if now := s.clock.Now(); call.Etag != etag || now.Sub(call.At) > inquiryLife {
		call = inquiry{Etag: etag, At: now}
	}
	p, err := a.rules.BeginHealth(ctx, a.group, a.balancer, rule, &armnetwork.LoadBalancerLoadBalancingRulesClientBeginHealthOptions{ResumeToken: call.Token})
	if err != nil {
		return nil, explain(err, rightToAskHealth)
	}
	call.Token = bookmark(p)
	result, err := follow(ctx, s.clock, p, pauses)
	if err == nil || !p.Done() {
		s.memo.Health[rule] = call
	}
	if err != nil {
		return nil, explain(err, rightToGetHealth)
	}
	answer := map[string]lb.Health{}
	for _, one := range result.LoadBalancerBackendAddresses {
		answer[value(one.IPAddress)] = healthOf(value(one.State), value(one.Reason))
	}
	return answer, nil
}

// healthOf goes by the reason first, because Azure calls an address up that fails its probe when all
// the others do too, and has no state for one that it has not probed yet.
func healthOf(state, reason string) lb.Health {
	switch {
	case strings.EqualFold(reason, "NA"), strings.EqualFold(reason, "Down_Probe_ApproachingHealthyThreshold"):
		return lb.Initial
	case strings.EqualFold(reason, "Up_Probe_AllDownIsUp"), strings.EqualFold(state, "Down"):
		return lb.Unhealthy
	case strings.EqualFold(state, "Up"):
		return lb.Healthy
	}
	return lb.Initial
}
