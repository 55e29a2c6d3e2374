package judge

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"canarysync/internal/core/words"
)

const (
	// probeEvery is the time between readings, and recheckEvery that after a bad one.
	probeEvery, recheckEvery = 10 * time.Second, 5 * time.Second
	// probesAtOnce is how many of the new side's targets one reading asks, and controlSize how many of the old side's.
	probesAtOnce, controlSize = 50, 3
)

// Target is one of the new side's. Starting is true until the load balancer's first health check of it.
type Target struct {
	Address  string
	Starting bool
}

// Answer is what a probe got. Fault is empty if it passed, and Silent true if no answer came at all.
type Answer struct {
	Fault  string
	Silent bool
}

// Survey is who an http check may ask.
type Survey struct {
	New []Target
	// Old are the old side's healthy targets, which show whether a failure is the probe's own.
	Old []string
	// Incomplete says why New may lack some that are going to get requests, or is empty.
	Incomplete string
}

// Probes is what an http check keeps between readings. Targets are known by a digest of their address.
type Probes struct {
	// Screened have passed, and are kept until the first traffic. Suspects have failed each of the bad readings in a row.
	Screened, Suspects []uint32
	// Turn is where the next sample of a large side begins.
	Turn int
	// NewPassed is true once a reading of the new side has been good, and OldPassed once an old target has passed.
	NewPassed, OldPassed bool
	// SawFault is true if the last reading found one on the new side, whether or not that counts yet.
	SawFault bool
}

// newOnly reports whether only the new side has ever passed, as with a path that is new.
func (p Probes) newOnly() bool { return p.NewPassed && !p.OldPassed }

func digest(address string) uint32 { return crc32.ChecksumIEEE([]byte(address)) }

func (p Probes) suspects(t Target) bool { return slices.Contains(p.Suspects, digest(t.Address)) }

// unscreened lists the targets that have yet to pass before the first traffic.
func (v Survey) unscreened(p Probes, s Stage) []Target {
	return slices.DeleteFunc(slices.Clone(v.New), func(t Target) bool {
		_, screened := slices.BinarySearch(p.Screened, digest(t.Address))
		return screened || !s.Screening
	})
}

// Pick returns whom to ask now, if anybody: suspects first, then those that have yet to pass, then the rest in turn.
func (v Survey) Pick(t Tally, s Stage) (sample, control []string) {
	unscreened := v.unscreened(t.Probes, s)
	unasked := slices.ContainsFunc(unscreened, func(target Target) bool { return !t.Probes.suspects(target) })
	if len(v.New) == 0 || s.Now.Before(t.Next.Add(-wakeSlack)) && (!unasked || t.Last.Verdict != Pass) {
		return nil, nil
	}
	suspects := slices.DeleteFunc(slices.Clone(v.New), func(target Target) bool { return !t.Probes.suspects(target) })
	for _, target := range slices.Concat(suspects, unscreened, rotated(v.New, t.Probes.Turn)) {
		if len(sample) < probesAtOnce && !slices.Contains(sample, target.Address) {
			sample = append(sample, target.Address)
		}
	}
	// They are spread over the addresses, and so over the networks.
	for i, n := 0, min(len(v.Old), controlSize); i < n; i++ {
		control = append(control, v.Old[i*(len(v.Old)-1)/max(n-1, 1)])
	}
	return sample, control
}

func rotated(list []Target, by int) []Target {
	by %= max(len(list), 1)
	return slices.Concat(list[by:], list[:by])
}

// outcome sums up one side's answers.
type outcome struct {
	asked, failed, silent int
	// example is a failure, with its target.
	example string
}

func (o *outcome) add(address string, a Answer) {
	if o.asked++; a.Fault != "" {
		o.failed, o.example = o.failed+1, cmp.Or(o.example, address+": "+a.Fault)
	}
	if a.Silent {
		o.silent++
	}
}

func (o outcome) allFailed() bool { return o.asked > 0 && o.failed == o.asked }
func (o outcome) allSilent() bool { return o.asked > 0 && o.silent == o.asked }

func (o outcome) String() string {
	return fmt.Sprintf("%d of %s failed (%s)", o.failed, words.Count(o.asked, "target"), o.example)
}

// sum sorts the answers by side. The failure of a target that is still starting is kept apart.
func (v Survey) sum(answers map[string]Answer) (candidate, starting, old outcome) {
	for _, t := range v.New {
		if a, asked := answers[t.Address]; asked && t.Starting && a.Fault != "" {
			starting.add(t.Address, a)
		} else if asked {
			candidate.add(t.Address, a)
		}
	}
	for _, address := range v.Old {
		if a, asked := answers[address]; asked {
			old.add(address, a)
		}
	}
	return candidate, starting, old
}

// Take returns the tally after a reading, which gave answers by address or an error.
func (v Survey) Take(t Tally, answers map[string]Answer, err error, s Stage) Tally {
	t.ReadAt, t.Next = s.Now, s.Now.Add(probeEvery)
	if err != nil {
		t.Last, t.Probes.SawFault = Sample{At: s.Now, Verdict: Lacking, Detail: Unread(err).Detail}, false
		return t
	}
	candidate, starting, old := v.sum(answers)
	r := t.Probes.verdict(candidate, starting, old, s)
	t.Probes.SawFault = r.Verdict == Fail || starting.failed > 0 && !old.allFailed()
	if r.Verdict == Fail && s.warmingUp() {
		r = lacking("%s; %s", r.Detail, s.warmingResult().Detail)
	}
	t.Last = Sample{At: s.Now, Value: float64(candidate.failed), Verdict: r.Verdict, Detail: r.Detail}
	var again bool
	if t.Probes.Suspects, again = t.Probes.suspectsAfter(v, answers); !again {
		t.Bad = 0 // on a large side, a sound version's rare errors would otherwise make a row by chance
	}
	if t.count(r.Verdict == Fail, s.Now, recheckEvery); t.Bad > 0 && t.Bad < s.Failures {
		t.Next = s.Now.Add(recheckEvery)
	}
	t.Probes.Screened, t.Probes.Turn = t.Probes.screenedAfter(v, answers, s), (t.Probes.Turn+probesAtOnce)%max(len(v.New), 1)
	t.Probes.OldPassed = t.Probes.OldPassed || old.failed < old.asked
	t.Probes.NewPassed = t.Probes.NewPassed || r.Verdict == Pass
	return t
}

const reachAdvice = "check that the targets' security group lets the reconcile function in, that the function is in their VPC, and that scheme and port are right"

func (p Probes) verdict(candidate, starting, old outcome, s Stage) Result {
	switch {
	case candidate.failed == 0 && starting.failed == 0:
		return passed("%s passed", words.Count(candidate.asked, "target"))
	case candidate.failed == 0:
		return lacking("waiting for targets that are still starting: %s", starting)
	case p.newOnly():
	case blamesNetwork(candidate, old, s):
		return lacking("%s, and the old side does not answer either (%s), so the network is at fault; %s", candidate, old.example, reachAdvice)
	case old.allSilent() && !p.NewPassed:
		return lacking("%s, and the old side does not answer (%s), so it is not known whether the probe is right; %s", candidate, old.example, reachAdvice)
	case old.allFailed() && !old.allSilent() && !candidate.allSilent():
		return lacking("%s, and so does the old side (%s), so the probe is at fault, or something that both depend on; check its path, status, host and headers", candidate, old.example)
	case old.asked == 0 && candidate.allSilent() && !p.OldPassed:
		return lacking("%s, and there is no old target to compare with; %s", candidate, reachAdvice)
	}
	return failed("%s", candidate)
}

// blamesNetwork reports whether silence on the new side is matched on the old. Before the first traffic, waiting
// hurts nobody, so a part of each is enough.
func blamesNetwork(candidate, old outcome, s Stage) bool {
	partOfEach := old.silent > 0 && !candidate.allFailed()
	return candidate.silent == candidate.failed && (old.allSilent() || s.Screening && partOfEach)
}

// suspectsAfter returns the suspects that have failed again, or else all targets that have failed.
func (p Probes) suspectsAfter(v Survey, answers map[string]Answer) (suspects []uint32, again bool) {
	var repeated []uint32
	for _, t := range v.New {
		if answers[t.Address].Fault == "" || t.Starting {
			continue
		}
		if suspects = append(suspects, digest(t.Address)); p.suspects(t) {
			repeated = append(repeated, digest(t.Address))
		}
	}
	if len(repeated) > 0 {
		return repeated, true
	}
	return suspects, false
}

// screenedAfter returns the targets whose latest probe has passed, while that matters.
func (p Probes) screenedAfter(v Survey, answers map[string]Answer, s Stage) (screened []uint32) {
	for _, t := range v.New {
		a, asked := answers[t.Address]
		if _, before := slices.BinarySearch(p.Screened, digest(t.Address)); s.Screening && a.Fault == "" && (asked || before) {
			screened = append(screened, digest(t.Address))
		}
	}
	slices.Sort(screened)
	return screened
}

// Judge passes a side whose last reading was good. Before the first traffic, every target must have passed.
func (v Survey) Judge(t Tally, s Stage) Result {
	r := s.inARow(Result{Verdict: t.Last.Verdict, Detail: t.Last.Detail}, t.Bad)
	if !t.ReadAt.IsZero() {
		r = r.with(Figure{Value: &t.Last.Value, Max: new(0.0), Unit: Targets})
	}
	left := len(v.unscreened(t.Probes, s))
	switch {
	case r.Verdict == Fail:
	case len(v.New) == 0:
		r = lacking("%s", cmp.Or(v.Incomplete, "the new side has no target to ask yet"))
	case r.Verdict != Pass:
	case v.Incomplete != "":
		r = lacking("%s", v.Incomplete)
	case left > 0:
		r = lacking("%d of the %d targets have passed so far", len(v.New)-left, len(v.New))
	case !s.Screening && s.warmingUp():
		r = s.warmingResult()
	}
	r.Suspect = t.Probes.SawFault && len(v.New) > 0
	stillAsking := r.Suspect || t.Last.Verdict == Pass && left > 0
	r.Bars = r.Verdict != Pass && (!s.Guard || stillAsking)
	return r
}

// Rehearse says whether the serving side, which stands in for the new one, can be reached and passes.
func (v Survey) Rehearse(answers map[string]Answer) Result {
	switch serving, _, _ := v.sum(answers); {
	case serving.asked == 0:
		return Result{Verdict: Skipped, Detail: cmp.Or(v.Incomplete, "the serving side has no target to try it on")}
	case serving.failed == 0:
		return passed("the function reaches the serving side, and %s passed", words.Count(serving.asked, "target"))
	case serving.silent > 0:
		return lacking("on the serving side, %s; %s", serving, reachAdvice)
	default:
		return Result{Verdict: Skipped, Detail: fmt.Sprintf("the function reaches the serving side, but %s; unless only the next version passes it, check its path, status, host and headers", serving)}
	}
}
