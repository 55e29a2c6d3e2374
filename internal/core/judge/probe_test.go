package judge

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fine     = Answer{}
	notFound = Answer{Fault: "answered 404"}
	timedOut = Answer{Fault: "no answer in 2s", Silent: true}
)

// prober runs an http check as package checks does, on targets g1... and b1...
type prober struct {
	Survey
	stage Stage
	tally Tally
	// faults are by target, or by "g" and "b" for a whole side.
	faults map[string]Answer
	asked  []string
}

func newProber(candidates, old int) *prober {
	p := &prober{stage: Stage{Screening: true, Began: start, Now: start, Failures: 3}, faults: map[string]Answer{}}
	for i := range candidates {
		p.New = append(p.New, Target{Address: fmt.Sprint("g", i+1)})
	}
	for i := range old {
		p.Old = append(p.Old, fmt.Sprint("b", i+1))
	}
	return p
}

func (p *prober) pass() Result {
	sample, control := p.Pick(p.tally, p.stage)
	if p.asked = slices.Concat(sample, control); len(sample) > 0 {
		answers := map[string]Answer{}
		for _, address := range p.asked {
			if answers[address] = p.faults[address]; answers[address] == fine {
				answers[address] = p.faults[address[:1]]
			}
		}
		p.tally = p.Take(p.tally, answers, nil, p.stage)
	}
	return p.Judge(p.tally, p.stage)
}

// readings runs n passes, each when the check asks for it.
func (p *prober) readings(n int) (last Result) {
	for range n {
		if !p.tally.Next.IsZero() {
			p.stage.Now = p.tally.Next
		}
		last = p.pass()
	}
	return last
}

func (p *prober) expose() { p.stage.Screening, p.stage.Since = false, p.stage.Now }

func TestWhatThreeReadingsShow(t *testing.T) {
	for name, c := range map[string]struct {
		old    int
		faults map[string]Answer
		want   Verdict
		detail string
	}{
		"all pass":                                          {2, nil, Pass, "3 targets passed"},
		"the new side is broken":                            {2, map[string]Answer{"g": notFound}, Fail, "3 of 3 targets failed (g1: answered 404)"},
		"it hangs":                                          {2, map[string]Answer{"g": timedOut}, Fail, "no answer in 2s"},
		"one of its targets is broken":                      {2, map[string]Answer{"g2": notFound}, Fail, "1 of 3 targets failed (g2:"},
		"one old target is broken too":                      {2, map[string]Answer{"g": notFound, "b1": notFound}, Fail, ""},
		"only the new side has the path":                    {2, map[string]Answer{"b": notFound}, Pass, ""},
		"neither side has the path":                         {2, map[string]Answer{"g": notFound, "b": notFound}, Lacking, "so the probe is at fault"},
		"it is silent, where the old side at least answers": {2, map[string]Answer{"g": timedOut, "b": notFound}, Fail, ""},
		"neither side can be reached":                       {2, map[string]Answer{"g": timedOut, "b": timedOut}, Lacking, "so the network is at fault; check that the targets' security group"},
		"a part of each cannot be reached":                  {2, map[string]Answer{"g3": timedOut, "b2": timedOut}, Lacking, "so the network is at fault"},
		"all of it hangs, and one old target":               {2, map[string]Answer{"g": timedOut, "b2": timedOut}, Fail, ""},
		"it has never passed, and the old side is silent":   {2, map[string]Answer{"g": notFound, "b": timedOut}, Lacking, "not known whether the probe is right"},
		"broken, with no old side":                          {0, map[string]Answer{"g": notFound}, Fail, ""},
		"never reached, with no old side":                   {0, map[string]Answer{"g": timedOut}, Lacking, "no old target to compare with"},
		"partly reached, with no old side":                  {0, map[string]Answer{"g1": timedOut}, Fail, ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProber(3, c.old)
			p.faults = c.faults
			got := p.readings(3)
			expect(t, got, c.want, c.detail)
			assert.Equal(t, c.want != Pass, got.Bars)
		})
	}
}

func TestASideThatBreaksLaterFailsWithinTwentySeconds(t *testing.T) {
	p := newProber(3, 2)
	p.pass()
	p.expose()
	p.faults["g"] = notFound
	expect(t, p.readings(2), Lacking, "bad reading 2; 3 in a row")
	expect(t, p.readings(1), Fail, "")
	assert.Equal(t, start.Add(20*time.Second), p.stage.Now)
}

func TestPassesThatComeOftenAskNoMoreOften(t *testing.T) {
	p := newProber(3, 2)
	p.faults["g"] = notFound
	p.pass()
	for range 5 {
		expect(t, p.pass(), Lacking, "bad reading 1;")
		assert.Empty(t, p.asked)
	}
}

func TestAGoodReadingEndsARowOfBadOnes(t *testing.T) {
	p := newProber(3, 2)
	for range 3 {
		p.faults["g"] = notFound
		expect(t, p.readings(2), Lacking, "")
		p.faults["g"] = fine
		expect(t, p.readings(1), Pass, "")
	}
}

func TestFailuresOfDifferentTargetsMakeNoRow(t *testing.T) {
	p := newProber(50, 2)
	for i := range 9 {
		p.faults = map[string]Answer{fmt.Sprint("g", i+1): notFound, fmt.Sprint("g", i+2): notFound}
		expect(t, p.readings(1), Lacking, fmt.Sprintf("bad reading %d;", 1+i%2))
	}
}

func TestAPathThatOnlyTheNewSideHasCanFailLater(t *testing.T) {
	p := newProber(3, 2)
	p.faults["b"] = notFound
	p.pass()
	p.faults["g"] = notFound
	expect(t, p.readings(3), Fail, "")
}

func TestASilentOldSideDoesNotExcuseANewOneThatBreaks(t *testing.T) {
	for name, c := range map[string]struct{ oldAtFirst, fault Answer }{
		"the old side never answered":          {timedOut, notFound},
		"and the new one falls silent as well": {timedOut, timedOut},
		"the old side has stopped answering":   {fine, notFound},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProber(3, 2)
			p.faults["b"] = c.oldAtFirst
			p.pass()
			p.expose()
			p.faults["g"], p.faults["b"] = c.fault, timedOut
			expect(t, p.readings(3), Fail, "")
		})
	}
}

func TestAnOutageOfBothSidesIsNoFailure(t *testing.T) {
	p := newProber(3, 2)
	p.pass()
	p.expose()
	p.faults["g"], p.faults["b"] = notFound, notFound
	expect(t, p.readings(9), Lacking, "something that both depend on")
}

func TestEveryTargetOfALargeSideHasToPassBeforeTheFirstTraffic(t *testing.T) {
	p := newProber(120, 9)
	expect(t, p.pass(), Lacking, "50 of the 120 targets have passed")
	assert.Len(t, p.asked, probesAtOnce+controlSize)
	expect(t, p.pass(), Lacking, "100 of the 120")
	expect(t, p.pass(), Pass, "")

	p.New = append(p.New, Target{Address: "g121"})
	p.faults["g121"] = notFound
	got := p.pass()
	expect(t, got, Lacking, "g121: answered 404")
	assert.True(t, got.Bars, "a target that joins is asked at once")
}

func TestTheSampleOfALargeSideGoesRoundAndKeepsItsSuspects(t *testing.T) {
	p := newProber(120, 2)
	p.expose()
	seen := map[string]bool{}
	for range 3 {
		p.readings(1)
		for _, address := range p.asked {
			seen[address] = true
		}
	}
	assert.Len(t, seen, 122)
	assert.Empty(t, p.tally.Probes.Screened, "nothing is kept of each target")

	p.faults["g77"] = notFound
	for p.readings(1).Verdict == Pass {
		require.Less(t, p.stage.Now, minute(2))
	}
	expect(t, p.readings(2), Fail, "g77")
}

func TestATargetThatIsStartingIsWaitedFor(t *testing.T) {
	p := newProber(3, 2)
	p.New[0].Starting, p.faults["g1"] = true, timedOut
	expect(t, p.readings(9), Lacking, "still starting")
	p.New[0].Starting = false
	expect(t, p.readings(3), Fail, "")
}

func TestAWarmupForgivesButLetsNoTrafficIn(t *testing.T) {
	p := newProber(3, 2)
	p.stage.Warmup, p.faults["g"] = time.Minute, timedOut
	got := p.readings(6)
	expect(t, got, Lacking, "starts to count at 09:01:00 UTC")
	assert.True(t, got.Bars)
	expect(t, p.readings(3), Fail, "")
}

func TestAGuardKeepsTheFirstTrafficAwayOnlyForAFaultThatItHasSeen(t *testing.T) {
	p := newProber(3, 2)
	p.stage.Guard, p.faults["g"] = true, timedOut
	assert.True(t, p.readings(1).Bars)
	p.stage.Warmup = time.Hour
	assert.True(t, p.readings(1).Bars, "also in its warmup")
	p.New[0].Starting, p.faults = true, map[string]Answer{"g1": notFound}
	assert.True(t, p.readings(1).Bars, "and on a target that is starting")
	p.faults["g"], p.faults["b"] = timedOut, timedOut
	assert.False(t, p.readings(1).Bars)
}

func TestAProbeThatCannotBeMadeNeverPasses(t *testing.T) {
	p := newProber(3, 2)
	p.pass()
	p.tally = p.Take(p.tally, nil, errors.New("the secret cannot be read"), p.stage)
	expect(t, p.pass(), Lacking, "the secret cannot be read")

	expect(t, newProber(0, 2).pass(), Lacking, "no target to ask yet")

	p = newProber(3, 2)
	p.Incomplete = "west could not be read"
	expect(t, p.pass(), Lacking, "west could not be read")
	p.faults["g"] = notFound
	expect(t, p.readings(3), Fail, "")
}

func TestARehearsalSaysWhetherTheServingSideCanBeReached(t *testing.T) {
	rehearse := func(a Answer) Result { return newProber(1, 0).Rehearse(map[string]Answer{"g1": a}) }
	expect(t, rehearse(fine), Pass, "reaches the serving side")
	expect(t, rehearse(timedOut), Lacking, "security group")
	expect(t, rehearse(notFound), Skipped, "unless only the next version passes it")
	expect(t, Survey{}.Rehearse(nil), Skipped, "no target to try it on")
}
