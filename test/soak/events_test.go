package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"canarysync/internal/app/message"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
	"canarysync/test/soak/oracle"
)

// storm is the part of a seed in which things happen to a route.
type storm struct {
	*service
	rand    *rand.Rand
	pools   []oracle.Side
	sent    int
	refused []rig.Instance
}

func newStorm(w *service, dice *rand.Rand) *storm {
	s := &storm{service: w, rand: dice, pools: []oracle.Side{green}}
	switch w.kind {
	case byTags, retagged:
		s.pools = []oracle.Side{blue, green}
	case versioned:
		s.pools = []oracle.Side{"v1"}
	}
	return s
}

func pick[T any](dice *rand.Rand, from ...T) T { return from[dice.IntN(len(from))] }

var consulFaults = []consulsim.Fault{consulsim.Down, consulsim.ServerError, consulsim.Leaderless, consulsim.ACLFiltered, consulsim.Stall}

func (w *world) randomWeather(pass int) (next weather) {
	dice := w.dice("weather", pass)
	switch dice.IntN(20) {
	case 0, 1:
		next.flaky = 12
	case 2:
		next.stale = 50
	case 3:
		next.lag = time.Duration(1+dice.IntN(10)) * time.Second
	case 4, 5:
		next.killAt, next.redeliver = 3+dice.IntN(16), dice.IntN(8) == 0
	case 6:
		next.cutOff = pick(dice, w.services[0].sites...).Name
	case 7:
		next.consul = pick(dice, consulFaults...)
	case 8:
		next.flaky, next.stale = 6, 30
	case 9:
		next.killAfter = pick(dice, "ModifyRule", "ModifyRule", "ModifyListener", "DeregisterTargets", "CreateRule", "CreateTargetGroup")
	case 10:
		next.deny = pick(dice, "CreateTargetGroup", "RegisterTargets", "DeregisterTargets", "ModifyTargetGroup", "Put state")
	case 11:
		next.farDatacenter = pick(dice, consulsim.ServerError, consulsim.Leaderless)
	}
	next.abort = dice.IntN(80) == 0
	return next
}

func (s *storm) seconds(from, to int) time.Duration {
	return time.Duration(from+s.rand.IntN(to-from+1)) * time.Second
}

// some returns one, several or all of the instances.
func (s *storm) some(all []rig.Instance) []rig.Instance {
	s.rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:min(len(all), pick(s.rand, 1, 1, 2, 3, len(all), len(all)))]
}

func (s *storm) strike() {
	pick(s.rand, s.churn, s.churn, s.flap, s.flap, s.command, s.command, s.command, s.handEdit, s.handEdit, s.outage, s.deploy)()
}

// deploy is what a pipeline does.
func (s *storm) deploy() {
	switch {
	case s.kind == versioned && len(s.pools) < 4:
		s.pools = append(s.pools, oracle.Side(fmt.Sprintf("v%d", len(s.pools)+1)))
		s.startSome(s.pools[len(s.pools)-1], pick(s.rand, 1, 2, 3, 3))
	case s.kind == retagged && len(s.pool(green)) > 0 && s.rand.IntN(2) == 0:
		s.tally.add("retags")
		old := s.pool(blue)
		s.retag()
		s.after(s.seconds(0, 40), func() { s.drop(old...) })
		return
	case s.kind == retagged && len(s.pool(green)) == 0:
		s.startSome(green, pick(s.rand, 1, 2, 3))
	case s.weightFrom != "":
		s.tally.add("weights published")
		s.publish(pick(s.rand, "a lot", strconv.Itoa(s.someWeight(s.rand)), strconv.Itoa(s.someWeight(s.rand)), strconv.Itoa(s.someWeight(s.rand))))
	}
	if s.rollout && !s.autoStarts {
		s.after(s.seconds(0, 20), func() { s.give(rollout.Start, 0) })
	}
}

// startSome starts instances. Where probes can tell, some may be broken for a while.
func (s *storm) startSome(pool oracle.Side, n int) {
	started := s.start(pool, n)
	if s.probes && s.rand.IntN(3) == 0 {
		s.tally.add("broken instances")
		broken := s.some(started)
		s.spoil(true, broken...)
		s.after(s.seconds(30, 300), func() { s.spoil(false, broken...) })
	}
}

func (s *storm) churn() {
	s.tally.add("churn")
	pool := pick(s.rand, s.pools...)
	old := s.some(s.pool(pool))
	switch roll := s.rand.IntN(6); {
	case roll < 1 || len(old) == 0:
		s.startSome(pool, 1+s.rand.IntN(3))
	case roll < 4:
		s.startSome(pool, len(old))
		fallthrough
	default:
		s.drop(old...)
		if s.rand.IntN(2) == 0 {
			s.after(s.seconds(0, 40), func() { s.power(false, old...) })
		}
	}
}

func (s *storm) flap() {
	s.tally.add("health flaps")
	hit, roll := s.some(s.pool(pick(s.rand, s.pools...))), s.rand.IntN(6)
	if len(s.unfed) > 0 && s.rand.IntN(3) == 0 {
		hit, roll = s.some(slices.Clone(s.unfed)), 0
	}
	if roll < 3 {
		s.power(false, hit...)
		s.after(s.seconds(15, 100), func() { s.power(true, hit...) })
	}
	if roll > 1 {
		s.mark(pick(s.rand, oracle.Critical, oracle.Critical, oracle.Critical, oracle.Maintenance, oracle.Warning), hit...)
		s.after(s.seconds(5, 100), func() { s.mark(oracle.Passing, hit...) })
	}
}

func (s *storm) command() {
	switch roll := s.rand.IntN(20); {
	case roll == 0:
		s.give(rollout.Suspend, 0)
		s.after(s.seconds(10, 60), func() { s.give(rollout.Unsuspend, 0) })
	case roll == 1 && s.onALB():
		s.change(func() { s.http2 = !s.http2 }, "groups replaced")
	case s.kind == greenOnly:
		s.churn()
	case roll < 5:
		s.give(rollout.Abort, 0)
	case s.rollout && roll < 18:
		s.give(pick(s.rand, rollout.Start, rollout.Start, rollout.Start, rollout.Approve, rollout.Approve, rollout.Promote, rollout.Pause, rollout.Resume), 0)
	case roll < 7:
		s.give(rollout.Clear, 0)
	case roll == 7:
		s.change(func() { s.weight = s.someWeight(s.rand) }, "files changed")
	default:
		s.give(rollout.SetWeight, s.someWeight(s.rand))
	}
}

// give gives a command from the CLI, or through the inbox.
func (s *storm) give(action rollout.Action, weight int) {
	if action == rollout.Approve && s.rand.IntN(2) == 0 {
		s.after(s.seconds(1, 30), func() { _ = s.do(action) }) // a second person approves too
	}
	if action == rollout.Suspend || action == rollout.Unsuspend || s.rand.IntN(2) == 0 {
		_ = s.do(action, weight) // the oracle hears only of what is accepted
		return
	}
	// An abort may reuse the ID of the message before it, as a pipeline's build number would.
	if action != rollout.Abort || s.rand.IntN(3) > 0 {
		s.sent++
	}
	m := letter{Route: s.name, Action: string(action), ID: fmt.Sprint("m", s.sent), At: s.now()}
	if action == rollout.SetWeight {
		m.Weight = &weight
	}
	body := must(json.Marshal(m))
	s.logf("inbox %s", body)
	must(0, s.Control.Inbox.Send(context.Background(), message.Outgoing{Body: body}))
}

func (s *storm) change(edit func(), what string) {
	if !s.deleted && s.reapply(edit) == nil {
		s.tally.add(what)
	}
}

const pathByHand = "/by-hand"

func (s *storm) handEdit() {
	l := pick(s.rand, s.sites...)
	if l.aws == nil || s.deleted {
		return
	}
	fed := slices.DeleteFunc(l.aws.Groups(), func(g elbsim.Group) bool { return g.ARN == l.aws.Unfed })
	if len(fed) == 0 {
		return
	}
	s.tally.add("hand edits")
	sim, g := l.aws.Sim, pick(s.rand, fed...)
	rule, _ := l.aws.Rules()
	onALB := l.aws.Type == oracle.ALB && rule.ARN != ""
	s.byHand(l, func() error {
		switch roll, forward := s.rand.IntN(10), rule.Forward().Groups; {
		case roll == 9 && onALB && rule.ARN != l.aws.NamedRule:
			return sim.DeleteRule(rule.ARN)
		case (roll < 2 || roll > 6) && len(forward) == 2:
			weight := pick(s.rand, 0, 35, 100)
			return sim.SetWeights(rule.ARN, elbsim.Weighted{ARN: forward[0].ARN, Weight: weight}, elbsim.Weighted{ARN: forward[1].ARN, Weight: 100 - weight})
		case roll == 2 && onALB && len(rule.Actions) == 1:
			return sim.InsertAction(rule.ARN, elbsim.Cognito())
		case roll == 3 && len(g.Addrs()) > 0:
			return sim.Deregister(g.ARN, pick(s.rand, g.Addrs()...))
		case roll == 4 && l.aws.Type != oracle.GWLB:
			return sim.Register(g.ARN, s.Boot("stray", 1)[0].Target())
		case roll == 5 && onALB:
			return sim.EditHealthCheck(g.ARN, func(h *elbsim.HealthCheck) { h.Path = pathByHand })
		}
		sim.AddTags(g.ARN, map[string]string{"team": "shop"})
		l.aws.OthersTags[g.ARN] = "team"
		return nil
	})
}

func (s *storm) outage() {
	lasts := s.seconds(20, 90)
	until := s.now().Add(lasts)
	switch roll := s.rand.IntN(6); {
	case roll == 0:
		s.logf("the table is down for %s", lasts)
		s.tableBack = until
	case roll < 3 && s.hasAlarm():
		s.setAlarm(true)
		s.after(lasts, func() { s.setAlarm(false) })
	case roll == 3 && s.refused == nil && s.sites[0].aws != nil:
		s.refused = s.start(pick(s.rand, s.pools...), 1)
		for _, sim := range s.Regions {
			sim.RefuseTarget(s.refused[0].Address, true)
		}
		s.logf("AWS refuses it")
		s.oracle.Refused(s.refused[0].Address)
		s.tally.add("targets refused")
	case roll == 4 && s.twoDatacenters:
		s.datacenterBack = until
		s.after(s.seconds(0, 15), s.flap)
	default:
		s.consulBack, s.consulFault = until, pick(s.rand, consulFaults...)
		s.after(s.seconds(0, 15), s.command)
	}
}

// calm ends every fault.
func (w *world) calm() {
	w.logf("faults stop")
	w.forecast, w.lossy = nil, false
	w.consulBack, w.datacenterBack, w.tableBack = time.Time{}, time.Time{}, time.Time{}
	w.Watching = false
	for len(w.agenda) > 0 {
		next := w.agenda[0]
		w.agenda = w.agenda[1:]
		next.do()
	}
}

// mend leaves each pool with enough working instances, and nothing suspended.
func (s *storm) mend() {
	s.drop(slices.DeleteFunc(slices.Clone(s.fleet), func(i rig.Instance) bool { return !s.down[i.ID] && !holds(s.refused, i) })...)
	if s.kind == versioned && (len(s.pools) == 1 || !s.look().Forwards(green)) {
		// Green may have no version yet, and only a new one can fill it.
		s.pools = append(s.pools, oracle.Side(fmt.Sprintf("v%d", len(s.pools)+1)))
	}
	for _, pool := range s.pools {
		if missing := s.floor - len(s.pool(pool)); missing > 0 {
			s.start(pool, missing)
		}
	}
	if s.weightFrom != "" {
		s.publish(strconv.Itoa(s.someWeight(s.rand)))
	}
	_ = s.do(rollout.Unsuspend) // it is refused for a route that is gone
}
