// Package oracle judges one route by the rules in docs/safety.md and docs/releases.md. It imports no
// product code and reads none of the product's records. It is told what happened to the route
// (commands, instances, alarms, hand edits, faults), it looks at the simulators, and it takes the
// product's events as claims to be checked.
//
// What the route ought to be doing is not always one thing: a late message may or may not count, and a
// killed pass may or may not have stored its decision. So the oracle keeps every account of the route
// that the rules allow. A write, a claim or the end of a pass strikes out the accounts that it does not
// fit, and to strike out the last one is a breach.
package oracle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Terms are the parts of a routes file that the rules depend on.
type Terms struct {
	// OneSided is a route with no blue side.
	OneSided, FeedsBlue, ByVersion bool
	Sticky, Preview                bool
	GreenWeight                    int
	MinHealthy, MaxLoad            int
	Settle                         time.Duration
	// Steps is empty without a rollout.
	Steps    []Step
	Deadline time.Duration
	// Probes is true with an http check.
	Auto, Probes bool
}

// Step is a step of a release.
type Step struct {
	Weight  int
	Hold    time.Duration
	Approve bool
}

// Breach is a broken rule. Rule 0 is a promise that the docs make outside the numbered rules.
type Breach struct {
	Rule int
	Text string
}

func (b Breach) String() string { return fmt.Sprintf("broke rule %d: %s", b.Rule, b.Text) }

// Breaches is a list of them.
type Breaches []Breach

func (b *Breaches) add(rule int, format string, args ...any) {
	*b = append(*b, Breach{rule, fmt.Sprintf(format, args...)})
}

// Has reports whether a rule is among those broken.
func (b Breaches) Has(rule int) bool {
	return slices.ContainsFunc(b, func(one Breach) bool { return one.Rule == rule })
}

func breach(rule int, format string, args ...any) Breaches {
	return Breaches{{rule, fmt.Sprintf(format, args...)}}
}

// Oracle watches one route.
type Oracle struct {
	Found Breaches

	terms     Terms
	now       func() time.Time
	count     func(what string)
	balancers []*Balancer
	catalog
	log
	progress

	accounts []account
	// struck says when and why an account of each heading was last struck out.
	struck map[string]strike
	pass   pass
	// moments are the passes so far, against which a claim is judged whenever it arrives.
	moments []moment
	heard   map[string]bool
	// degraded is true from that claim until recovered.
	degraded bool
}

type strike struct {
	at  time.Time
	why Breach
}

// pass is what the oracle knows of the pass that is running.
type pass struct {
	running bool
	began   time.Time
	// opening are the accounts that it began with.
	opening []account
	// unknown are the datacenters that it cannot read.
	unknown               []string
	readConsul, readAlarm bool
	// overtaken is true once a command has been accepted while it ran, and aborted if that was an abort.
	overtaken, aborted bool
	// unaware are the accounts from before that.
	unaware []account
	// unstored is true once the table has failed it, and killed once it has ended so.
	unstored, killed bool
	// withdrew is the side from which it has taken all traffic.
	withdrew Side
	// down is true if it has certainly seen a side with traffic and no healthy target.
	down bool
	// wasClear are the sides that had no traffic anywhere before it gave them some.
	wasClear []Side
	// wasPromoted is the side that was as a promotion leaves it, before the pass gave the other one traffic.
	wasPromoted Side
	// wasRetagged is true if a retag was through by its earlier answers, whatever later ones show.
	wasRetagged bool
	claims      []Claim
}

// interrupted reports whether the pass may have stored all of its decisions or none.
func (p pass) interrupted() bool { return p.killed || p.unstored }

// New returns the oracle of a route that is about to be applied. It calls count for each thing that it judges.
func New(terms Terms, now func() time.Time, count func(what string)) *Oracle {
	return &Oracle{
		terms: terms, now: now, count: count, catalog: newCatalog(terms), heard: map[string]bool{}, struck: map[string]strike{},
		log:      log{configured: terms.GreenWeight, delivered: map[Command]bool{}},
		progress: progress{held: map[stepOf]time.Duration{}, wentOn: map[Side]bool{}, judged: map[Side][]string{}, handFed: map[Side]bool{}, tickedAt: now()},
		accounts: []account{{stored: unset, base: Blue}},
	}
}

// BeginPass notes that a pass starts, and which datacenters it will not be able to read.
func (o *Oracle) BeginPass(unknown []string) {
	o.tick()
	o.pass = pass{running: true, began: o.now(), opening: o.accounts, unknown: unknown}
	for _, b := range o.balancers {
		b.beginPass()
	}
}

// ShownConsul notes that the pass has asked Consul for the route's instances.
func (o *Oracle) ShownConsul() {
	if o.pass.readConsul {
		return
	}
	o.pass.readConsul = true
	if o.blind() {
		o.count("passes with Consul down")
	}
	o.noteRivals()
	if !o.blind() {
		o.noteSwap()
	}
}

// ShownAlarm notes that the pass has read the release's alarm.
func (o *Oracle) ShownAlarm() { o.pass.readAlarm = true }

// EndPass judges what the pass left undone and what it claimed.
func (o *Oracle) EndPass(killed bool) {
	o.pass.killed = killed
	interrupted := o.pass.interrupted()
	if o.pass.readConsul {
		o.advance()
	}
	if o.pass.aborted {
		o.reinstate(o.pass.unaware) // it may have gone on giving the side to a later version
	}
	if interrupted {
		o.unstoredAbort = o.unstoredAbort || slices.ContainsFunc(o.accounts, func(a account) bool { return a.goingBack })
		o.accounts = distinct(slices.Concat(o.accounts, o.forgetful()))
	} else if o.pass.readConsul && !o.pass.overtaken && !o.deleted {
		o.checkDuties()
	}
	o.freshAbort = o.freshAbort && (!o.pass.readConsul || !slices.ContainsFunc(o.accounts, o.hasGoneBack))
	if !interrupted && o.pass.readConsul && !o.blind() && o.readAll() {
		o.settleHolds()
	}
	whole := !interrupted && o.pass.readConsul
	o.hasReadConsul = o.hasReadConsul || whole && !o.blind() && o.readAll()
	for _, side := range sides {
		o.wentOn[side] = o.goesOn(side) || o.wentOn[side] && !whole
	}
	o.noteMoment()
	for _, b := range o.balancers {
		b.endPass(interrupted)
	}
	o.pass.running = false
	o.judgeClaims()
	if o.pass.down && !o.degraded {
		o.Found.add(13, "a side with traffic has no healthy target, and the route does not say degraded")
	}
	o.pass = pass{}
}

// readAll reports whether the pass has read every load balancer.
func (o *Oracle) readAll() bool {
	return !slices.ContainsFunc(o.balancers, func(b *Balancer) bool { return b.reads.troubled || len(b.reads.groups) == 0 })
}

// Unstored notes that the table has failed the pass.
func (o *Oracle) Unstored() { o.pass.unstored = true }

// blind reports whether the pass cannot read all of Consul.
func (o *Oracle) blind() bool { return len(o.pass.unknown) > 0 }

// narrow replaces each account by what a test makes of it, and strikes out those for which the test
// finds a breach. If none is left, the accounts stay, and each rule that struck one out is reported.
func (o *Oracle) narrow(test func(account) (account, Breaches)) {
	var kept []account
	var why Breaches
	for _, a := range o.accounts {
		next, found := test(a)
		if len(found) == 0 {
			kept = append(kept, next)
			continue
		}
		if !why.Has(found[0].Rule) {
			why = append(why, found[0])
		}
		o.struck[a.heading()] = strike{o.now(), found[0]}
	}
	if len(kept) == 0 {
		o.Found = append(o.Found, why...)
		return
	}
	o.accounts = distinct(kept)
}

// rewrite changes every account, and those that the running pass would fall back on.
func (o *Oracle) rewrite(change func(account) account) {
	for _, accounts := range []*[]account{&o.accounts, &o.pass.opening} {
		changed := make([]account, len(*accounts))
		for i, a := range *accounts {
			changed[i] = change(a)
		}
		*accounts = distinct(changed)
	}
}

func distinct(accounts []account) []account {
	seen := make(map[account]bool, len(accounts))
	return slices.DeleteFunc(accounts, func(a account) bool {
		repeat := seen[a]
		seen[a] = true
		return repeat
	})
}

// String lists the first of the accounts that are left, and why others are not.
func (o *Oracle) String() string {
	var b strings.Builder
	for _, a := range o.accounts[:min(len(o.accounts), 12)] {
		fmt.Fprintf(&b, "the oracle allows: %s\n", a)
	}
	for _, heading := range slices.Sorted(maps.Keys(o.struck)) {
		s := o.struck[heading]
		fmt.Fprintf(&b, "struck out %s ago, %s: %s\n", o.now().Sub(s.at).Round(time.Second), heading, s.why.Text)
	}
	return b.String()
}
