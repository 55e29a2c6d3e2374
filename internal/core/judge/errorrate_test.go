package judge

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	onePercent  = ErrorRate{MaxPercent: 1, MaxRatio: 1, ClientErrors: true}
	clean, none = Counts{Requests: 1000}, Counts{}
)

type rateCase struct {
	limits  ErrorRate
	windows []Window
	span    Span
	want    Verdict
	detail  string
}

func judgeRates(t *testing.T, cases map[string]rateCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { expect(t, c.limits.Judge(c.windows, c.span), c.want, c.detail) })
	}
}

func TestErrorRate(t *testing.T) {
	dead := failing(100, 100)
	judgeRates(t, map[string]rateCase{
		"clean traffic passes": {
			onePercent, steady(0, 1, clean, clean), closed(0, 1), Pass, "0 errors in 1000 requests (0%) in this step, under the limit of 1%"},
		"a steady rate just under the ceiling passes": {
			onePercent, steady(0, 19, failing(2000, 16), failing(2000, 16)), closed(0, 19), Pass, "(0.8%)"},
		"a rate at the ceiling decides nothing, and the advice is not to promote": {
			onePercent, steady(0, 30, failing(2000, 20), failing(2000, 20)), closed(0, 30), Lacking, "look at the new side's logs, and abort"},
		"an outage fails in its first minute": {
			onePercent, steady(0, 1, dead, clean), closed(0, 1), Fail, "100 errors in 100 requests (100%) on the new side from 09:00 to 09:01 UTC, over the limit of 1%"},
		"the ceiling fails a side that has all the traffic": {
			onePercent, steady(0, 4, failing(1000, 100), none), closed(0, 4), Fail, "over the limit"},
		"one error in a handful of requests is no failure": {
			ErrorRate{MaxPercent: 0.01, MaxRatio: 1}, steady(0, 1, failing(3, 1), failing(6000, 0)), closed(0, 1), Lacking, "1 error in 3 requests"},
		"a good start does not hide a later collapse": {
			onePercent, slices.Concat(steady(0, 50, failing(9000, 0), none), steady(50, 54, failing(9000, 900), none)), closed(0, 54), Fail, "from 09:50 to 09:54 UTC"},
		"a bad latest minute keeps a good step from passing": {
			onePercent, slices.Concat(steady(0, 50, failing(9000, 0), none), steady(50, 51, failing(9000, 400), none)), closed(0, 51), Lacking, "in the latest minute"},
		"worse than the old side fails under the ceiling": {
			onePercent, steady(0, 9, failing(1000, 6), failing(9000, 9)), closed(0, 9), Fail, "on the old: more than chance explains at max_ratio 1"},
		"max_ratio tolerates that": {
			ErrorRate{MaxPercent: 1, MaxRatio: 6}, steady(0, 9, failing(1000, 6), failing(9000, 9)), closed(0, 9), Pass, ""},
		"the comparison remembers earlier steps": {
			onePercent, steady(0, 9, failing(1000, 6), failing(9000, 9)), closed(11, 9), Fail, "max_ratio"},
		"one burst of any size is no failure": {
			onePercent, steady(0, 1, failing(300, 200), failing(5700, 0)), closed(0, 1), Lacking, ""},
		"a burst in minute after minute is": {
			onePercent, steady(0, 3, failing(300, 5), failing(5700, 0)), closed(0, 3), Fail, ""},
		"a rare burst does not keep a long step from passing": {
			onePercent, slices.Concat(steady(0, 1, failing(300, 80), clean), steady(1, 20, failing(300, 0), clean)), closed(0, 20), Pass, "without the worst 1 minute"},
		"a failure needs no hold": {
			onePercent, steady(0, 1, dead, clean), NewSpan(start, time.Time{}, minute(3)), Fail, ""},
		"a pass needs a hold": {
			onePercent, steady(0, 1, clean, clean), NewSpan(start, time.Time{}, minute(3)), Lacking, "weight to be reached"},
		"an earlier step's traffic does not pass this one": {
			onePercent, steady(0, 5, clean, clean), closed(5, 6), Lacking, "0 requests in this step"},
		"an open minute does not count": {
			onePercent, slices.Concat(steady(0, 1, clean, clean), steady(1, 2, dead, clean)), closed(0, 1), Pass, ""},
		"what the new side did before the release does not count": {
			onePercent, slices.Concat(steady(-9, 0, dead, clean), steady(0, 1, clean, clean)), closed(0, 1), Pass, ""},
		"evidence goes stale": {
			onePercent, steady(0, 5, clean, clean), closed(0, 8), Lacking, "no requests for the new side in the last 3 closed minutes"},
		"errors whose requests have not arrived neither pass nor fail": {
			onePercent, slices.Concat(steady(0, 1, clean, clean), steady(1, 2, failing(0, 50), clean)), closed(0, 2), Lacking, "errors for 09:01 UTC but no request count"},
		"more errors than requests is all of them": {
			onePercent, steady(0, 1, failing(40, 55), clean), closed(0, 1), Fail, "(100%)"},
		"a ceiling of 100 leaves the comparison": {
			ErrorRate{MaxPercent: 100, MaxRatio: 1}, steady(0, 1, failing(1000, 500), failing(1000, 500)), closed(0, 1), Pass, ""},
		"a ceiling of 0 is explained": {
			ErrorRate{MaxRatio: 1}, steady(0, 1, clean, clean), closed(0, 1), Lacking, "above 0"},
		"failures puts up with one bad minute": {
			ErrorRate{MaxPercent: 1, MaxRatio: 1, Failures: 2}, steady(0, 1, dead, clean), closed(0, 1), Lacking, "bad reading 1; 2 in a row fail the check"},
		"and not with two": {
			ErrorRate{MaxPercent: 1, MaxRatio: 1, Failures: 2}, steady(0, 2, dead, clean), closed(0, 2), Fail, ""},
	})
}

func TestAnIncidentOnBothSides(t *testing.T) {
	ill, dead := failing(1000, 50), failing(1000, 1000)
	judgeRates(t, map[string]rateCase{
		"pauses judgement": {
			onePercent, steady(0, 10, ill, ill), closed(0, 10), Lacking, "both sides are over the limit of 1%"},
		"also when it is total": {
			onePercent, steady(0, 3, dead, dead), closed(0, 3), Lacking, "both sides are over the limit of 1%"},
		"keeps a step that was good from passing meanwhile": {
			onePercent, slices.Concat(steady(0, 9, clean, clean), steady(9, 10, ill, ill)), closed(0, 10), Lacking, "judging goes on once that is over"},
		"needs no more evidence afterwards": {
			onePercent, slices.Concat(steady(0, 3, ill, ill), steady(3, 4, failing(447, 0), clean)), closed(0, 4), Pass, "without 3 minutes in which the old side was over the limit too"},
		"does not excuse a side that is far worse": {
			onePercent, steady(0, 1, dead, ill), closed(0, 1), Fail, ""},
		"before the release, does not blind the ceiling": {
			onePercent, slices.Concat(steady(-5, 0, none, dead), steady(0, 1, dead, clean)), closed(0, 1), Fail, ""},
		"before the release, does not hold a fix back": {
			onePercent, slices.Concat(steady(-60, -5, none, clean), steady(-5, -2, none, dead), steady(0, 1, failing(447, 0), clean)), closed(0, 1), Pass, ""},
	})
}

func TestRequestsThatNoTargetAnswered(t *testing.T) {
	sockets := silent(1000, 300)
	judgeRates(t, map[string]rateCase{
		"are errors": {
			onePercent, steady(0, 1, silent(358, 358), clean), closed(0, 1), Fail, "358 errors in 358 requests (100%, 358 never answered)"},
		"also when they are few": {
			onePercent, steady(0, 5, silent(1000, 50), failing(9000, 0)), closed(0, 5), Fail, "never answered"},
		"and when the old side has no traffic": {
			onePercent, steady(0, 1, silent(358, 358), none), closed(0, 1), Fail, ""},
		"are not those that straddle a minute": {
			onePercent, slices.Concat(steady(0, 1, silent(1000, 4), clean), steady(1, 2, silent(1000, -4), clean)), closed(0, 2), Pass, "0 errors"},
		"count on a quiet side too, but for the last few": {
			onePercent, steady(0, 5, silent(2, 2), clean), closed(0, 5), Fail, "never answered"},
		"nor as many as the old side leaves unanswered": {
			onePercent, steady(0, 5, sockets, sockets), closed(0, 5), Pass, "0 errors"},
		"nor as it did before the release": {
			onePercent, slices.Concat(steady(-30, 0, none, sockets), steady(0, 5, sockets, none)), closed(0, 5), Pass, "0 errors"},
		"are not made usual by an outage of the old side": {
			onePercent, slices.Concat(steady(-30, -3, none, clean), steady(-3, 0, none, silent(1000, 1000)), steady(0, 1, silent(358, 358), clean)), closed(0, 1), Fail, ""},
	})
}

func TestClientErrors(t *testing.T) {
	lost, some := refusing(300, 300), refusing(1000, 300)
	judgeRates(t, map[string]rateCase{
		"404 to everything fails in a minute": {
			onePercent, steady(0, 1, lost, clean), closed(0, 1), Fail, "answered 4xx to 300 of 300 requests (100%) in the last 1 minute, far above the old side's 0%"},
		"also after a minute in which it began": {
			onePercent, slices.Concat(steady(0, 1, some, clean), steady(1, 2, lost, clean)), closed(0, 2), Fail, ""},
		"client_errors: false lets that pass": {
			ErrorRate{MaxPercent: 1, MaxRatio: 1}, steady(0, 2, lost, clean), closed(0, 2), Pass, ""},
		"a share far above the old side's waits": {
			onePercent, steady(0, 2, some, clean), closed(0, 2), Lacking, "whether it lasts"},
		"and fails in its third minute": {
			onePercent, steady(0, 3, some, clean), closed(0, 3), Fail, "client_errors: false"},
		"the old side's share passes": {
			onePercent, steady(0, 5, some, some), closed(0, 5), Pass, ""},
		"a scanner that comes to both sides passes": {
			onePercent, slices.Concat(steady(-60, 0, none, clean), steady(0, 5, some, some)), closed(0, 5), Pass, ""},
		"a few requests that all get 404 are not told to wait for more": {
			onePercent, steady(0, 1, refusing(2, 2), clean), closed(0, 1), Lacking, "answered 4xx to 2 of 2 requests"},
	})
}

func TestLittleTrafficIsToldHowMuchIsNeededAndHowToRelease(t *testing.T) {
	got := onePercent.Judge(steady(0, 10, failing(4, 0), failing(76, 0)), closed(0, 10))
	assert.Equal(t, Lacking, got.Verdict)
	page, err := os.ReadFile("../../../docs/checks.md")
	require.NoError(t, err)
	assert.True(t, strings.Contains(strings.Join(strings.Fields(string(page)), " "), got.Detail), "docs/checks.md should quote: %s", got.Detail)

	for _, percent := range []float64{0.1, 1, 5} {
		requests, _ := needed(0, percent/100)
		limits := ErrorRate{MaxPercent: percent, MaxRatio: 1}
		assert.Equal(t, Lacking, limits.Judge(steady(0, 1, failing(requests-1, 0), none), closed(0, 1)).Verdict)
		assert.Equal(t, Pass, limits.Judge(steady(0, 1, failing(requests, 0), none), closed(0, 1)).Verdict)
		assert.Contains(t, string(page), fmt.Sprintf("| %g | %.0f |", percent, requests))
	}
}

func TestAClearlyBadMinuteHoldsEvenAGuard(t *testing.T) {
	for counts, want := range map[Counts]bool{failing(300, 60): true, refusing(300, 150): true, failing(10, 1): false, refusing(2, 2): false} {
		r := onePercent.Judge(steady(0, 1, counts, clean), closed(0, 1))
		r.Mode = "guard"
		assert.Equal(t, want, r.Blocks(), r.Detail)
	}
	assert.True(t, p99.Judge([]Timing{{start, 500, 9}}, nil, closed(0, 1)).Suspect)
}
