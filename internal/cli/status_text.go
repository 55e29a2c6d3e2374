package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"canarysync/internal/app/record"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/rollout"
)

func (a *app) age(at time.Time) string {
	if at.IsZero() {
		return "never"
	}
	return span(a.Clock.Now().Sub(at)) + " ago"
}

func (a *app) printOverview(statuses []routeStatus) {
	rows := []row{{bold, []string{"ROUTE", "STATE", "GREEN", "WANTED", "HEALTHY BLUE", "HEALTHY GREEN", "RELEASE", "LAST PASS"}}}
	for _, s := range statuses {
		var live []string
		for _, b := range s.Balancers {
			live = append(live, percent(b.GreenWeight))
		}
		release := "-"
		if v := s.Release; v != nil && v.active {
			release = fmt.Sprintf("%d, step %d of %d", v.Number, v.Step, len(v.Weights))
			if v.Paused {
				release += ", paused"
			} else if v.Phase == rollout.Approval || v.Phase == rollout.Pending {
				release += ", " + outcome(v.Phase).String()
			}
		} else if v != nil {
			release = fmt.Sprintf("%d, %s", v.Number, outcome(v.Phase))
		}
		rows = append(rows, row{s.style(), []string{
			s.Route, outcome(s.State).String(), cmp.Or(strings.Join(slices.Compact(live), ", "), "-"), percent(s.WantedWeight),
			healthy(s.Balancers, lb.Blue), healthy(s.Balancers, lb.Green), release, a.age(s.LastPass),
		}})
	}
	a.out.table(rows)
	for _, s := range statuses {
		if strings.HasPrefix(s.WeightFrom, "failover") || strings.HasPrefix(s.WeightFrom, "abort") {
			a.out.say(yellow, "%s: its weight is from %s", s.Route, s.WeightFrom)
		}
		a.printNotices(s.Route+" ", record.Report{Balancers: s.Balancers, Notices: s.Notices}.AllNotices())
	}
}

// healthy counts a side's healthy targets, out of those that are not on their way out.
func healthy(balancers []record.BalancerReport, side lb.Side) string {
	var counts []string
	for _, b := range balancers {
		if status := b.Of(side); status != nil {
			all := -status.Targets[lb.Draining]
			for _, n := range status.Targets {
				all += n
			}
			counts = append(counts, fmt.Sprintf("%d/%d", status.Healthy(), all))
		}
	}
	return cmp.Or(strings.Join(counts, ", "), "-")
}

func (a *app) printStatus(s routeStatus) {
	a.out.say(s.style(), "%s: %s; last pass %s", s.Route, outcome(s.State), a.age(s.LastPass))
	if s.Pending {
		a.out.say(yellow, "  a change waits for the next pass; if that takes over a minute, run `canarysync doctor`")
	}
	if s.WantedWeight != nil {
		a.out.say(plain, "  green is wanted at %s (%s)", percent(s.WantedWeight), s.WeightFrom)
	} else {
		a.out.say(plain, "  green keeps its live weight for now (%s)", s.WeightFrom)
	}
	if s.Versions != (catalog.Versions{}) {
		a.out.say(plain, "  versions: blue %s, green %s", cmp.Or(s.Versions.Blue, "none"), cmp.Or(s.Versions.Green, "none"))
	}
	if s.Release != nil {
		a.printRelease(s)
	}
	a.printBalancers(s.Balancers)
	a.printNotices("  ", record.Report{Balancers: s.Balancers, Notices: s.Notices}.AllNotices())
}

func (a *app) printRelease(s routeStatus) {
	v := s.Release
	at := v.step(s.Route)
	a.out.say(bold, "  %s%s", at.text, timeLeft(at.until, a.Clock.Now()))
	if !v.active && v.Phase != rollout.RollingBack {
		return
	}
	var rows []row
	for _, b := range s.Balancers {
		if b.GreenWeight != nil && v.To != "" {
			a.out.say(plain, "    %s %s %d%% on %s", bar(v.To.Share(*b.GreenWeight)), v.To, v.To.Share(*b.GreenWeight), b.Label)
		}
	}
	for _, c := range v.Checks {
		st := map[judge.Verdict]style{judge.Pass: green, judge.Fail: red, judge.Lacking: yellow}[c.Verdict]
		rows = append(rows, row{st, []string{"    " + c.Check, outcome(c.Verdict).String(), c.Detail}})
	}
	a.out.table(rows)
}

// bar draws a percentage. It is empty only at 0, and full only at 100.
func bar(share int) string {
	const width = 20
	filled := share * width / 100
	if share > 0 {
		filled = max(filled, 1)
	}
	return "[" + strings.Repeat("#", filled) + strings.Repeat("-", width-filled) + "]"
}
