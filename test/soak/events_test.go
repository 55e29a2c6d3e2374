package soak

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"canarysync/internal/app/message"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

// storm is the part of a seed in which things happen to a world.
type storm struct {
	*world
	rand  *rand.Rand
	pools []string
	sent  int
}

func pick[T any](dice *rand.Rand, from ...T) T { return from[dice.IntN(len(from))] }

var consulFaults = []consulsim.Fault{consulsim.Down, consulsim.ServerError, consulsim.Leaderless, consulsim.ACLFiltered, consulsim.Stall}

func (s *storm) weather(pass int) (w weather) {
	dice := s.dice("weather", pass)
	switch dice.IntN(16) {
	case 0, 1:
		w.flaky = 12
	case 2:
		w.stale = 50
	case 3:
		w.lag = time.Duration(1+dice.IntN(10)) * time.Second
	case 4, 5:
		w.killAt, w.redeliver = 3+dice.IntN(16), dice.IntN(8) == 0
	case 9:
		w.killAfter = pick(dice, "ModifyRule", "ModifyRule", "DeregisterTargets", "CreateRule", "CreateTargetGroup")
	case 10:
		w.deny = pick(dice, "CreateTargetGroup", "RegisterTargets", "DeregisterTargets", "ModifyTargetGroup")
	case 6:
		w.cutOff = pick(dice, s.lanes...).name
	case 7:
		w.consul = pick(dice, consulFaults...)
	case 8:
		w.flaky, w.stale = 6, 30
	}
	w.abort = !s.weightless && dice.IntN(60) == 0
	return w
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
	pick(s.rand, s.churn, s.churn, s.flap, s.flap, s.command, s.command, s.command, s.handEdit, s.handEdit, s.outage)()
}

func (s *storm) churn() {
	s.tally.add("churn")
	pool := pick(s.rand, s.pools...)
	old := s.some(s.pool(pool))
	switch roll := s.rand.IntN(6); {
	case roll < 2 && s.byVersion && len(s.pools) < 4:
		s.pools = append(s.pools, fmt.Sprintf("v%d", len(s.pools)+1))
		s.start(s.pools[len(s.pools)-1], 3)
		if !s.auto {
			s.after(s.seconds(0, 20), func() { s.give(rollout.Start, 0) })
		}
	case roll < 1 || len(old) == 0:
		s.start(pool, 1+s.rand.IntN(3))
	case roll < 4:
		s.start(pool, len(old))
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
		s.mark(pick(s.rand, critical, critical, critical, maintenance, warning), hit...)
		s.after(s.seconds(5, 100), func() { s.mark(passing, hit...) })
	}
}

func (s *storm) command() {
	switch roll := s.rand.IntN(20); {
	case roll == 0:
		s.give(rollout.Suspend, 0)
		s.after(s.seconds(10, 60), func() { s.give(rollout.Unsuspend, 0) })
	case roll == 1 && s.kind != targetGroup:
		s.reapply(func() { s.http2 = !s.http2 }, "groups replaced")
	case s.weightless:
		s.churn()
	case roll < 6:
		s.give(rollout.Abort, 0)
	case s.rollout && roll < 17:
		s.give(pick(s.rand, rollout.Start, rollout.Start, rollout.Start, rollout.Start, rollout.Approve, rollout.Promote, rollout.Pause, rollout.Resume), 0)
	case roll == 6:
		s.give(rollout.Clear, 0)
	case roll == 7:
		s.reapply(func() { s.greenWeight = pick(s.rand, 0, 30, 70, 100) }, "files changed")
	default:
		s.give(rollout.SetWeight, pick(s.rand, 0, 10, 25, 50, 75, 100))
	}
}

// give gives a command from the CLI, or through the inbox.
func (s *storm) give(action rollout.Action, weight int) {
	if action == rollout.Suspend || action == rollout.Unsuspend || s.rand.IntN(2) == 0 {
		s.logf("command %s %d: %v", action, weight, s.Do(action, weight))
		return
	}
	s.sent++
	body := fmt.Sprintf(`{"route":"web","action":%q,"id":"m%d","at":%q`, action, s.sent, s.now().Format(time.RFC3339Nano))
	if action == rollout.SetWeight {
		body += fmt.Sprintf(`,"green_weight":%d`, weight)
	}
	s.logf("inbox %s}", body)
	must(0, s.Control.Inbox.Send(context.Background(), message.Outgoing{Body: []byte(body + "}")}))
}

// reapply applies a changed file, and takes the change back if it is refused.
func (s *storm) reapply(change func(), what string) {
	if s.papers.leaving() {
		return
	}
	shape, terms := s.shape, s.oracle.terms
	change()
	err := s.Apply(s.file())
	if s.logf("apply green_weight %d, HTTP2 %t: %v", s.greenWeight, s.http2, err); err != nil {
		s.shape, s.oracle.terms = shape, terms
		return
	}
	s.tally.add(what)
}

func (s *storm) handEdit() {
	l := pick(s.rand, s.lanes...)
	rule, groups := l.rule(), l.groups()
	fed := slices.DeleteFunc(slices.Sorted(maps.Keys(groups)), func(arn string) bool { return !s.feeds(l.side(arn)) })
	if len(fed) == 0 || s.papers.leaving() {
		return
	}
	arn := pick(s.rand, fed...)
	s.tally.add("hand edits")
	switch roll := s.rand.IntN(10); {
	case roll == 9 && rule.arn != l.namedRule:
		s.tally.add("rules deleted by hand")
		must(0, l.sim.DeleteRule(rule.arn))
		l.edited, l.failedAt = true, time.Time{}
		l.noteRule(false)
	case (roll < 2 || roll > 6) && len(rule.weights) == 2:
		arns, weight := slices.Sorted(maps.Keys(rule.weights)), pick(s.rand, 0, 35, 100)
		s.setWeights(l, elbsim.Weighted{ARN: arns[0], Weight: weight}, elbsim.Weighted{ARN: arns[1], Weight: 100 - weight})
	case roll == 2 && rule.arn != "" && len(rule.actions) == 0:
		must(0, l.sim.InsertAction(rule.arn, elbsim.OIDC()))
		l.noteRule(false)
	case roll == 3 && len(groups[arn]) > 0:
		must(0, l.sim.Deregister(arn, pick(s.rand, slices.Sorted(maps.Keys(groups[arn]))...)))
	case roll == 4:
		must(0, l.sim.Register(arn, s.Boot("stray", 1)[0].Target()))
	case roll == 5:
		must(0, l.sim.EditHealthCheck(arn, func(h *elbsim.HealthCheck) { h.Path = pathByHand }))
	default:
		l.sim.AddTags(arn, map[string]string{"team": "shop"})
		l.foreignTags[arn] = "team"
	}
	s.logf("hand edit on %s -> %s%v", l.name, l.describe(), l.rule().actions)
}

// setWeights is somebody at the console.
func (w *world) setWeights(l *lane, groups ...elbsim.Weighted) {
	was := l.rule()
	must(0, l.sim.SetWeights(was.arn, groups...))
	for _, g := range groups {
		if g.Weight > 0 {
			l.served[l.side(g.ARN)] = true
		} else if was.groupShare(g.ARN) > 0 && !l.edited {
			l.lostAt[g.ARN] = w.now()
		}
	}
	l.edited, l.failedAt = true, time.Time{}
	l.noteRule(false)
}

func (s *storm) outage() {
	until := s.now().Add(s.seconds(20, 90))
	switch roll := s.rand.IntN(6); {
	case roll == 0:
		s.logf("the table is down for %s", until.Sub(s.now()))
		s.tableBack = until
	case roll < 3 && s.rollout:
		s.logf("the alarm fires")
		s.AWS.SetAlarm(elbsim.Alarm{Name: alarm, State: "ALARM"})
		s.after(until.Sub(s.now()), func() { s.AWS.SetAlarm(elbsim.Alarm{Name: alarm, State: "OK"}) })
	case roll == 3 && s.refused == "":
		bad := s.start(pick(s.rand, s.pools...), 1)[0]
		s.refused = bad.Target()
		for _, sim := range s.Regions {
			sim.RefuseTarget(bad.Address, true)
		}
		s.logf("AWS refuses %s", short(s.refused))
		s.tally.add("targets refused")
	default:
		s.consulBack, s.consulFault = until, pick(s.rand, consulFaults...)
		s.after(s.seconds(0, 15), s.command)
	}
}

// calm ends every fault, and leaves each pool with enough working instances.
func (s *storm) calm() {
	s.logf("faults stop")
	s.forecast, s.lossy, s.consulBack, s.tableBack = nil, false, time.Time{}, time.Time{}
	s.Watching = false
	for len(s.agenda) > 0 {
		next := s.agenda[0]
		s.agenda = s.agenda[1:]
		next.do()
	}
	s.drop(slices.DeleteFunc(slices.Clone(s.fleet), func(i rig.Instance) bool { return !s.down[i.Target()] })...)
	if s.byVersion && len(s.pools) == 1 || s.byVersion && s.papers.state.Rollout.Versions[green] == "" {
		s.pools = append(s.pools, "last")
	}
	for _, pool := range s.pools {
		usable := slices.DeleteFunc(s.pool(pool), func(i rig.Instance) bool { return i.Target() == s.refused })
		if missing := s.minHealthy - len(usable); missing > 0 {
			s.start(pool, missing)
		}
	}
	// A target that cannot be registered would keep a spare one in its place for good.
	s.drop(slices.DeleteFunc(slices.Clone(s.fleet), func(i rig.Instance) bool { return i.Target() != s.refused })...)
	s.runUntil(time.Second, func() bool { return true })
	// Each of these is refused where there is nothing to undo.
	_, _ = s.Do(rollout.Unsuspend), s.Do(rollout.Resume)
}
