package sketch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
)

// check compares one "KEY: VALUE" of what is wanted. An empty list is written "none".
func (w *world) check(part string) {
	key, want, _ := strings.Cut(part, ": ")
	on, key := w.scope(key)
	switch key {
	case "says": // a notice, an event, an error or a fact has these words
		assert.Contains(w.t, strings.Join(w.messages(), "\n"), want)
	case "blue", "green": // "fit, not sent"; the words are in qualities
		for _, b := range on {
			w.checkQualities(w.facts(b), lb.Side(key), want)
		}
	default:
		for _, get := range []func(string) (string, bool){w.ofPlan, w.ofState} {
			if got, known := get(key); known {
				assert.Equal(w.t, want, cmp.Or(got, "none"), key)
				return
			}
		}
		for _, b := range on {
			assert.Equal(w.t, want, cmp.Or(w.ofBalancer(b, key), "none"), "%s, on the %s load balancer", key, b.config.Name)
		}
	}
}

func (w *world) ofPlan(key string) (got string, known bool) {
	switch key, code, _ := strings.Cut(key, " "); key {
	case "writes": // in order
		return strings.Join(w.last.writes, ", "), true
	case "notices": // their codes, sorted
		var codes []string
		for _, n := range w.notices() {
			codes = append(codes, string(n.Code))
		}
		slices.Sort(codes)
		return strings.Join(slices.Compact(codes), " "), true
	case "level": // "level min_healthy"
		return string(w.notice(code).Level), true
	case "timer": // "timer untried" is how long it has left to run
		return w.timeUntil(w.notice(code).Until), true
	case "raises":
		return yesOrNo(slices.ContainsFunc(w.last.plan.Balancers, func(o plan.Outcome) bool {
			return slices.ContainsFunc(o.Ops, func(op lb.Op) bool { return op.Raise })
		})), true
	case "gone":
		return yesOrNo(!slices.ContainsFunc(w.last.plan.Balancers, func(o plan.Outcome) bool { return !o.Gone })), true
	}
	return "", false
}

func (w *world) ofState(key string) (got string, known bool) {
	switch s := w.state; key {
	case "answer": // to the last command
		return answerText(w.answer), true
	case "release": // "holding 2", "shifting 1 paused" or "promoted"
		return releaseText(s.Release), true
	case "abort":
		if s.Abort == nil {
			return "", true
		}
		return string(s.Abort.Progress), true
	case "roles": // blue's, then green's
		return fmt.Sprintf("%s %s", s.Role(lb.Blue), s.Role(lb.Green)), true
	case "versions":
		return cmp.Or(s.Versions().Blue, "-") + " " + cmp.Or(s.Versions().Green, "-"), true
	case "preview":
		return string(s.PreviewSide(w.definition())), true
	case "notified", "history": // the kinds of event that are sent, and of the others
		var kinds []string
		for _, e := range w.last.events {
			if e.Kind.Notifies() == (key == "notified") {
				kinds = append(kinds, string(e.Kind))
			}
		}
		return strings.Join(kinds, " "), true
	case "nomad": // what it is to be asked for
		return string(w.last.errand), true
	case "drift": // how many findings
		return strconv.Itoa(len(w.last.drift)), true
	}
	return "", false
}

func (w *world) ofBalancer(b *balancer, key string) string {
	facts := w.facts(b)
	switch key {
	case "weight": // green's, as observed
		if facts.Weight == nil {
			return ""
		}
		return strconv.Itoa(*facts.Weight)
	case "forward": // as the load balancer has it
		return forwardText(b.view.Rule.Forward)
	case "confirmed":
		return yesOrNo(facts.Confirmed)
	case "writable":
		return yesOrNo(facts.Writable())
	}
	side, detail, _ := strings.Cut(key, " ")
	require.Contains(w.t, lb.Sides, lb.Side(side), "%q cannot be wanted", key)
	return w.ofSide(facts.Side(lb.Side(side)), detail)
}

// ofSide answers keys such as "green members".
func (w *world) ofSide(side *observe.Side, key string) string {
	switch key {
	case "members": // "g1=healthy g2=initial?", where "?" is unconfirmed
		var members []string
		for _, t := range side.Group.Targets {
			if t.Registered() {
				members = append(members, fmt.Sprintf("%s=%s%s", w.nameOf(t.Target), t.Health, map[bool]string{true: "?"}[t.Unconfirmed]))
			}
		}
		slices.Sort(members)
		return strings.Join(members, " ")
	case "group": // the one for its traffic
		return side.Group.Key
	case "obstacle":
		if side.Obstacle == nil {
			return ""
		}
		return string(side.Obstacle.Level)
	case "quiet in":
		return w.timeUntil(side.QuietAt)
	case "capacity":
		return strconv.Itoa(side.Capacity)
	}
	w.t.Fatalf("%q cannot be wanted of a side", key)
	return ""
}

// qualities are what a side can be.
var qualities = map[string]func(*observe.Side) bool{
	"fit":       func(s *observe.Side) bool { return s.Obstacle == nil },
	"down":      func(s *observe.Side) bool { return s.Down },
	"dead":      func(s *observe.Side) bool { return s.Dead },
	"vacated":   func(s *observe.Side) bool { return s.Group.Vacated() },
	"sent":      func(s *observe.Side) bool { return s.Sent },
	"reachable": func(s *observe.Side) bool { return s.Reachable },
	"leftovers": func(s *observe.Side) bool { return s.Leftovers },
	"adopted":   func(s *observe.Side) bool { return s.Adopted },
	"confirmed": func(s *observe.Side) bool { return s.Group.Confirmed },
}

func (w *world) checkQualities(b *observe.Balancer, side lb.Side, want string) {
	for word := range strings.SplitSeq(want, ", ") {
		quality, negated := strings.CutPrefix(word, "not ")
		require.Contains(w.t, qualities, quality)
		assert.Equal(w.t, !negated, qualities[quality](b.Side(side)), "%s: %s", side, word)
	}
}

func (w *world) facts(b *balancer) *observe.Balancer {
	return slices.Concat(w.last.facts.Balancers, w.last.facts.Dropped)[slices.Index(w.inPlanOrder(), b)]
}

func (w *world) notices() []notice.Notice {
	all := slices.Clone(w.last.desired.Notices)
	for _, o := range w.last.plan.Balancers {
		all = append(all, o.Notices...)
	}
	return all
}

func (w *world) notice(code string) notice.Notice {
	all := w.notices()
	i := slices.IndexFunc(all, func(n notice.Notice) bool { return string(n.Code) == code })
	if !assert.NotEqual(w.t, -1, i, "there is no notice %s", code) {
		return notice.Notice{}
	}
	return all[i]
}

// messages lists all that the last look or pass has for people to read.
func (w *world) messages() []string {
	all := slices.Clone(w.last.drift)
	if w.answer != nil {
		all = append(all, w.answer.Error())
	}
	for _, e := range w.last.events {
		all = append(all, fmt.Sprintf("event %s: %s. %s", e.Kind, e.Summary, e.NextStep))
	}
	for _, n := range w.notices() {
		all = append(all, fmt.Sprintf("notice %s (%s): %s", n.Code, n.Level, n.Message))
	}
	for _, b := range w.last.facts.Balancers {
		for _, side := range lb.Sides {
			if obstacle := b.Side(side).Obstacle; obstacle != nil {
				all = append(all, fmt.Sprintf("obstacle to %s: %s", side, obstacle.Why))
			}
		}
	}
	return all
}

func (w *world) timeUntil(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return max(at.Sub(w.now), 0).String()
}

func answerText(err error) string {
	if _, ignored := errors.AsType[rollout.Ignored](err); ignored {
		return "ignored"
	}
	if err != nil {
		return "refused"
	}
	return "ok"
}

func releaseText(r *rollout.Release) string {
	if r == nil {
		return ""
	}
	text := string(r.Phase)
	if r.Begun() && r.Phase != rollout.Draining {
		text += " " + strconv.Itoa(r.Step+1)
	}
	if r.Paused {
		text += " paused"
	}
	return text
}

func yesOrNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}
