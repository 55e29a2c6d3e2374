package message

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"canarysync/internal/route"
)

// EventBridge is the destination that every route has.
const EventBridge = "eventbridge"

// Destinations lists where a route's events go, without repeats. An id depends only on its entry's
// content, so a queued message still finds its place after the list is reordered.
func Destinations(sinks []route.Notify) []string {
	ids := []string{EventBridge}
	for _, sink := range split(sinks) {
		if id := identify(sink); !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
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
			single = append(single, route.Notify{Type: sink.Type, URL: address})
		}
	}
	return single
}

// identify must not change between versions: queued messages hold its result.
func identify(sink route.Notify) string {
	return fmt.Sprintf("%.12s-%s", sink.Type, Digest(sink.Type, sink.TopicARN, sink.URL, sink.URLSecret, sink.SigningSecret))
}

// Sink finds the entry that a destination stands for.
func Sink(sinks []route.Notify, destination string) (route.Notify, bool) {
	for _, sink := range split(sinks) {
		if identify(sink) == destination {
			return sink, true
		}
	}
	return route.Notify{}, false
}

// Digest is a short hash of some texts, for identifiers that have to stay the same.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:12])
}
