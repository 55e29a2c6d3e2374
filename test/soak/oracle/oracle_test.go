package oracle

import (
	"fmt"
	"maps"
	"testing"
	"time"
)

// desk is a load balancer and a route that a test works by hand: three instances a side, and blue serving.
type desk struct {
	*Oracle
	balancer *Balancer
	clock    time.Time
	greens   int
	targets  map[Side]Targets
	booted   int
}

func newDesk() *desk {
	d := &desk{clock: time.Date(2026, time.January, 5, 9, 0, 0, 0, time.UTC), targets: map[Side]Targets{}}
	d.Oracle = New(Terms{
		FeedsBlue: true, MinHealthy: 1, MaxLoad: 2, Settle: time.Minute, Deadline: time.Hour,
		Steps: []Step{{Weight: 20, Hold: time.Minute, Approve: true}, {Weight: 100, Hold: time.Minute}},
	}, func() time.Time { return d.clock }, func(string) {})
	d.replace(Blue, 3)
	d.replace(Green, 3)
	d.balancer = d.Watch("desk", d)
	d.pass()
	return d
}

func (d *desk) Weighted() bool  { return true }
func (d *desk) Request() string { return "" }

func (d *desk) Look() Picture {
	return Picture{
		Rule:   Rule{Weights: map[string]int{"blue": 100 - d.greens, "green": d.greens}},
		Groups: map[string]Group{"blue": {Blue, maps.Clone(d.targets[Blue])}, "green": {Green, maps.Clone(d.targets[Green])}},
	}
}

// replace swaps a side's instances for n new ones, which are healthy targets at once.
func (d *desk) replace(side Side, n int) {
	for address := range d.targets[side] {
		d.Deregister(address)
	}
	d.targets[side] = Targets{}
	for range n {
		d.booted++
		address := fmt.Sprint("10.0.1.", d.booted)
		d.targets[side][address] = Healthy
		d.Register(address, Instance{Pool: string(side), Status: Passing})
	}
}

func (d *desk) give(action string) { d.Accepted(Command{Action: action, Sent: d.clock}) }

func (d *desk) wait(minutes int) { d.clock = d.clock.Add(time.Duration(minutes) * time.Minute) }

// pass reads everything, and then acts.
func (d *desk) pass(acts ...func()) {
	d.clock = d.clock.Add(time.Second)
	d.BeginPass(nil)
	d.ShownConsul()
	d.balancer.ShownRule(0)
	for name, g := range d.Look().Groups {
		d.balancer.ShownGroup(name, g.Targets, 0)
	}
	for _, act := range acts {
		act()
	}
	d.EndPass(false)
}

func (d *desk) shift(greens int) func() {
	return func() {
		before := d.Look()
		d.greens = greens
		d.balancer.Wrote(before, Write{Acknowledged: true, ToRule: true})
	}
}

func (d *desk) say(word string) func() {
	return func() { d.Claim(Claim{ID: d.clock.String(), Word: word, At: d.clock}) }
}

func TestTheOracleJudgesARouteAtItsFirstStep(t *testing.T) {
	const lawful = -1
	for name, c := range map[string]struct {
		rule int
		then func(*desk)
	}{
		"the next step after the hold and an approval": {lawful, func(d *desk) { d.wait(1); d.give("approve"); d.pass(d.shift(100)) }},
		"the next step with no approval":               {0, func(d *desk) { d.wait(1); d.pass(d.shift(100)) }},
		"the next step before the hold is over":        {0, func(d *desk) { d.give("approve"); d.pass(d.shift(100)) }},
		"a hold that ran while the release was paused": {0, func(d *desk) {
			d.give("approve")
			d.give("pause")
			d.pass()
			d.wait(1)
			d.give("resume")
			d.pass(d.shift(100))
		}},
		"an approval that other instances earned": {12, func(d *desk) { d.wait(1); d.give("approve"); d.replace(Green, 3); d.pass(d.shift(100)) }},
		"a step that one target cannot carry": {11, func(d *desk) {
			for _, address := range []string{"10.0.1.4", "10.0.1.5"} {
				d.Deregister(address)
				delete(d.targets[Green], address)
			}
			d.give("promote")
			d.pass(d.shift(100))
		}},
		"a rollback with no cause":           {0, func(d *desk) { d.pass(d.shift(0)) }},
		"an abort that is carried out":       {lawful, func(d *desk) { d.give("abort"); d.pass(d.shift(0), d.say(rolledBack)) }},
		"an abort that is dropped":           {10, func(d *desk) { d.give("abort"); d.pass() }},
		"promoted before the old side rests": {13, func(d *desk) { d.give("promote"); d.pass(d.shift(100), d.say(promoted)) }},
		"promoted after settle":              {lawful, func(d *desk) { d.give("promote"); d.pass(d.shift(100)); d.wait(1); d.pass(d.say(promoted)) }},
		"converged at a weight that is not so": {13, func(d *desk) {
			d.pass(func() { d.balancer.ClaimConverged(new(100)) })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk()
			d.give("start")
			if d.pass(d.shift(20)); len(d.Found) > 0 {
				t.Fatalf("the first step %s", d.Found[0])
			}
			if c.then(d); c.rule == lawful && len(d.Found) > 0 || c.rule != lawful && !d.Found.Has(c.rule) {
				t.Errorf("the oracle found %v, and the rule should be %d", d.Found, c.rule)
			}
		})
	}
}
