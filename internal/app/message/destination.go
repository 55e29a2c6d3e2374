package message

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"canarysync/internal/core/event"
	"canarysync/internal/route"
)

// EventBridge is the destination that every route has.
const EventBridge = "eventbridge"

// Destinations lists where a route's events of one kind go, without repeats. An id depends only on
// the place that its entry names, so a queued message still finds it after the list is reordered or
// its events are changed.
func Destinations(sinks []route.Notify, kind event.Kind) []string {
	ids := []string{EventBridge}
	for _, sink := range split(sinks) {
		if id := identify(sink); needs(sink, kind) && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// Wants reports whether an entry asks for events of a kind.
func Wants(sink route.Notify, kind event.Kind) bool {
	return len(sink.Events) == 0 || slices.Contains(sink.Events, string(kind))
}

// needs is Wants, except that an Alertmanager also needs the events that resolve the alerts it wants.
func needs(sink route.Notify, kind event.Kind) bool {
	resolves := func(wanted string) bool { return slices.Contains(EndedBy(event.Kind(wanted)), kind) }
	return Wants(sink, kind) || sink.Type == route.NotifyAlertmanager && slices.ContainsFunc(sink.Events, resolves)
}

// EndedBy lists the kinds of event that end the state which an event of this kind begins. It is
// empty for an event that is only news.
func EndedBy(kind event.Kind) []event.Kind {
	switch kind {
	case event.Approval:
		return []event.Kind{event.Stepped, event.Promoted, event.Rollback}
	case event.Stuck, event.Degraded:
		return []event.Kind{event.Recovered}
	}
	return nil
}

// split gives each Alertmanager an entry of its own, with its address in URL, so that one that is
// down is retried alone.
func split(sinks []route.Notify) []route.Notify {
	var single []route.Notify
	for _, sink := range sinks {
		if sink.Type != route.NotifyAlertmanager {
			single = append(single, sink)
			continue
		}
		for _, address := range sink.URLs {
			member := sink
			member.URL, member.URLs = address, nil
			single = append(single, member)
		}
	}
	return single
}

// identify must not change between versions: queued messages hold its result. Headers are part of
// the place, since they can choose a tenant.
func identify(sink route.Notify) string {
	parts := []string{sink.Type, sink.TopicARN, sink.URL, sink.URLSecret, sink.SigningSecret}
	if sink.HeadersSecret != "" {
		parts = append(parts, sink.HeadersSecret)
	}
	return fmt.Sprintf("%.12s-%s", sink.Type, Digest(parts...))
}

// Sink finds the entry that a destination stands for. Several entries for one place are returned as
// one, which wants the events of them all.
func Sink(sinks []route.Notify, destination string) (merged route.Notify, found bool) {
	var events []string
	for _, sink := range split(sinks) {
		if identify(sink) != destination {
			continue
		}
		if len(sink.Events) == 0 {
			return sink, true
		}
		events = append(events, sink.Events...)
		merged, found = sink, true
	}
	merged.Events = events
	return merged, found
}

// Digest is a short hash of some texts, for identifiers that have to stay the same.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:12])
}
