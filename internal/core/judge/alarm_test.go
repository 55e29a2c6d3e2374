package judge

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAlarms(t *testing.T) {
	in := func(state string) AlarmStates { return AlarmStates{Result: Alarm("errors", state, "crossed")} }
	unread := AlarmStates{Result: Unread(errors.New("throttled")), Unread: true}
	screening, idle, warming, patient := Stage{Screening: true}, Stage{Screening: true, Idle: true}, holding(minute(1)), holding(minute(1))
	warming.Warmup, patient.Failures = 5*time.Minute, 2
	for name, c := range map[string]struct {
		states AlarmStates
		stage  Stage
		want   Verdict
		bars   bool
		detail string
	}{
		"a quiet one passes":                        {in("OK"), holding(start), Pass, false, `"errors" is OK`},
		"a firing one fails":                        {in("ALARM"), holding(start), Fail, false, "crossed"},
		"before the first traffic it is waited for": {in("ALARM"), screening, Lacking, true, "waits for that to clear"},
		"and so is one that cannot be read":         {unread, screening, Lacking, true, "throttled"},
		"unless it is a guard":                      {unread, Stage{Screening: true, Guard: true}, Lacking, false, "throttled"},
		"one without data may need that traffic":    {in("INSUFFICIENT_DATA"), screening, Lacking, false, "not breaching"},
		"so it does not hold a step of 0%":          {in("INSUFFICIENT_DATA"), idle, Skipped, false, ""},
		"in the warmup it does not count":           {in("ALARM"), warming, Lacking, false, "starts to count"},
		"failures puts up with one reading":         {in("ALARM"), patient, Lacking, false, "bad reading 1; 2 in a row"},
	} {
		t.Run(name, func(t *testing.T) {
			_, got := c.states.Judge(Tally{}, c.stage)
			expect(t, got, c.want, c.detail)
			assert.Equal(t, c.bars, got.Bars)
		})
	}
}

func TestAnAlarmThatCannotBeReadDoesNotEndARowOfBadReadings(t *testing.T) {
	firing, s := AlarmStates{Result: Alarm("errors", "ALARM", "")}, holding(start)
	s.Failures = 2
	tally, _ := firing.Judge(Tally{}, s)
	s.Now = tally.Next
	tally, _ = AlarmStates{Result: Unread(errors.New("throttled")), Unread: true}.Judge(tally, s)
	_, got := firing.Judge(tally, s)
	expect(t, got, Fail, "")
}
