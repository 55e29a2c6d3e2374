package judge

// Alarm judges one CloudWatch alarm by its state, which is empty where there is no such alarm.
func Alarm(name, state, reason string) Result {
	firing := func(n float64) Figure { return Figure{Source: name, Value: &n, Max: new(0.0), Unit: Alarms} }
	switch state {
	case "OK":
		return passed("%q is OK", name).with(firing(0))
	case "ALARM":
		return failed("%q is in ALARM: %.300q", name, reason).with(firing(1))
	case "":
		return lacking("there is no alarm %q; check its spelling and case, or give its ARN if it is in another region or account", name)
	}
	return lacking("%q is in %s; if its metric is absent when all is well, set the alarm to treat missing data as not breaching", name, state)
}

// AlarmStates is one reading of all of a check's alarms. Unread is true if some could not be read or found.
type AlarmStates struct {
	Result
	Unread bool
}

// Judge takes in the reading. An alarm that fires before the new side's first traffic is not that side's doing,
// and would abort it at once, so the release waits.
func (a AlarmStates) Judge(t Tally, s Stage) (Tally, Result) {
	r, firing := a.Result, a.Verdict == Fail
	switch {
	case s.Screening && firing:
		r.Verdict, r.Detail = Lacking, r.Detail+"; the release waits for that to clear before its first traffic"
		return Tally{}, r.barring()
	case s.Screening && a.Unread && !s.Guard:
		return Tally{}, r.barring()
	case s.Idle && r.Verdict == Lacking && !a.Unread:
		return Tally{}, skipped()
	case !s.Screening && s.warmingUp():
		return Tally{}, s.warmingResult()
	case firing || !a.Unread:
		t.count(firing, s.Now, readingsApart)
	}
	if t.Bad == 0 {
		return Tally{}, r
	}
	t.ReadAt, t.Next = s.Now, t.CountedAt.Add(readingsApart)
	return t, s.inARow(r, t.Bad)
}
