package cli

import (
	"fmt"
	"time"

	"canarysync/internal/core/plan"
)

// progress tells what one route waits for: a line for each change and, on a terminal, a last line
// that keeps counting.
type progress struct {
	*app
	route string
	began time.Time
	shown map[string]bool
}

// step is something being waited for. until is zero where no timer runs.
type step struct {
	text  string
	until time.Time
}

func (a *app) progress(route string) *progress {
	return &progress{app: a, route: route, began: a.Clock.Now()}
}

func (p *progress) show(steps ...step) {
	now, current := p.Clock.Now(), map[string]bool{}
	for _, s := range steps {
		if !p.shown[s.text] && !current[s.text] {
			p.err.say(plain, "%s: %s%s", p.route, s.text, timeLeft(s.until, now))
		}
		current[s.text] = true
	}
	if p.shown = current; len(steps) > 0 {
		p.err.flash(fmt.Sprintf("[%s]%s %s: %s", span(now.Sub(p.began)), timeLeft(steps[0].until, now), p.route, steps[0].text))
	}
}

// holds returns the notices that keep a route from converging.
func holds(notices []plan.Notice) []step {
	var steps []step
	for _, n := range notices {
		if n.Level != plan.Warning {
			steps = append(steps, step{noticeText(n), n.Until})
		}
	}
	return steps
}
