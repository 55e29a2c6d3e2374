package notify

import (
	"strings"
	"unicode"

	"canarysync/internal/app/message"
	"canarysync/internal/app/status"
	"canarysync/internal/core/event"
)

// words is an event's kind as people read it.
func words(kind event.Kind) string {
	switch kind {
	case event.Started:
		return "release started"
	case event.Stepped:
		return "release step"
	case event.Approval:
		return "release waiting for approval"
	case event.Promoted:
		return "release promoted"
	case event.Rollback:
		return "release rolled back"
	case event.Stuck, event.Degraded, event.Recovered:
		return "route " + string(kind)
	}
	return string(kind)
}

func title(e event.Event) string { return oneLine(e.Route + ": " + words(e.Kind)) }

// describe gives the event for people, a fact on each line.
func describe(e event.Event) string {
	lines := []string{title(e), oneLine(e.Summary)}
	add := func(label, value string) {
		if value != "" {
			lines = append(lines, label+oneLine(value))
		}
	}
	add("Next step: ", e.NextStep)
	for _, figure := range e.Figures {
		add("- ", figure)
	}
	add("Version: ", e.Version)
	if e.GreenWeight != nil {
		add("Traffic: ", status.Versions{Blue: e.BlueVersion, Green: e.GreenVersion}.Split(*e.GreenWeight))
	}
	add("Load balancer: ", e.LoadBalancer)
	add("Region: ", e.Region)
	add("By: ", e.By)
	add("Reason: ", e.Reason)
	add("Stack: ", e.Stack)
	return strings.Join(lines, "\n")
}

// oneLine keeps users' text from starting a line that would pass for one of ours.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsControl(r) || unicode.IsSpace(r) }), " ")
}

// deliveryID is the same on every attempt, and differs between routes and stacks.
func deliveryID(e event.Event) string { return "msg_" + message.Digest(e.Stack, e.Route, e.ID) }
