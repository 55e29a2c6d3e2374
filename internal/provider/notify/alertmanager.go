package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"canarysync/internal/core/event"
)

// An alertType says how one kind of event appears in Alertmanager.
type alertType struct {
	name, severity string
	// lasts is how long the alert fires unless it is resolved or sent again.
	lasts time.Duration
	// endedBy is empty for news, of which every event is an alert of its own.
	endedBy []event.Kind
}

const newsLasts = 15 * time.Minute

var alertTypes = map[event.Kind]alertType{
	event.Started:  {"CanarysyncReleaseStarted", "info", newsLasts, nil},
	event.Stepped:  {"CanarysyncReleaseStep", "info", newsLasts, nil},
	event.Promoted: {"CanarysyncReleasePromoted", "info", newsLasts, nil},
	event.Rollback: {"CanarysyncReleaseRolledBack", "warning", newsLasts, nil},
	event.Failover: {"CanarysyncFailover", "critical", newsLasts, nil},
	event.Approval: {"CanarysyncWaitingForApproval", "info", 24 * time.Hour, []event.Kind{event.Stepped, event.Promoted, event.Rollback}},
	// These two are repeated hourly, so each outlives one lost repeat.
	event.Degraded: {"CanarysyncRouteDegraded", "critical", 3 * time.Hour, []event.Kind{event.Recovered}},
	event.Stuck:    {"CanarysyncRouteStuck", "critical", 3 * time.Hour, []event.Kind{event.Recovered}},
}

// resolves reports whether an event ends the alert of a kind. A recovery ends only the trouble that it
// names, and one that names none was queued by a version that knew only of stuck routes.
func resolves(e event.Event, kind event.Kind) bool {
	if e.Kind == event.Recovered && kind != cmp.Or(e.Ends, event.Stuck) {
		return false
	}
	return slices.Contains(alertTypes[kind].endedBy, e.Kind)
}

type alert struct {
	Labels      map[string]string `json:"labels"`
	Annotations annotations       `json:"annotations"`
	// Both are always sent: Alertmanager fills in a missing one in ways that hide the alert.
	StartsAt time.Time `json:"startsAt"`
	EndsAt   time.Time `json:"endsAt"`
}

type annotations struct {
	Summary     string `json:"summary"`
	Description string `json:"description"`
	EventID     string `json:"event_id"`
}

func (t alertType) alert(e event.Event, starts, ends time.Time) alert {
	labels := map[string]string{"alertname": t.name, "severity": t.severity, "route": e.Route}
	if e.Stack != "" {
		labels["stack"] = e.Stack
	}
	if len(t.endedBy) == 0 {
		labels["event_id"] = e.ID
	}
	return alert{labels, annotations{oneLine(e.Summary), describe(e), e.ID}, starts, ends}
}

func (s *Sender) toAlertmanager(ctx context.Context, address string, e event.Event) error {
	const path = "/api/v2/alerts"
	endpoint := strings.TrimSuffix(strings.TrimRight(address, "/"), path) + path
	now := s.clock.Now()
	starts := slices.MinFunc([]time.Time{e.At, now}, time.Time.Compare)
	var alerts []alert
	if t, ok := alertTypes[e.Kind]; ok {
		alerts = append(alerts, t.alert(e, starts, now.Add(t.lasts)))
	}
	for kind, t := range alertTypes {
		if !resolves(e, kind) {
			continue
		}
		if resolved := t.alert(e, starts, starts); !s.raisedLater(ctx, endpoint, resolved) {
			alerts = append(alerts, resolved)
		}
	}
	if len(alerts) == 0 {
		return nil
	}
	body, err := json.Marshal(alerts)
	if err == nil {
		_, err = s.call(ctx, http.MethodPost, endpoint, nil, body)
	}
	if err != nil {
		return fmt.Errorf("alertmanager at %s: %w", hostOf(address), err)
	}
	return nil
}

// raisedLater reports whether the alert is firing for a later event than the one that would resolve
// it. Retries arrive out of order, and a late step must not hide the approval that followed it.
// Where alerts cannot be listed, as behind a proxy that only lets them in, the answer is no.
func (s *Sender) raisedLater(ctx context.Context, endpoint string, resolved alert) bool {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout/3)
	defer cancel()
	query := url.Values{"filter": {
		"alertname=" + strconv.Quote(resolved.Labels["alertname"]),
		"route=" + strconv.Quote(resolved.Labels["route"]),
	}}
	answer, err := s.call(ctx, http.MethodGet, endpoint+"?"+query.Encode(), nil, nil)
	var firing []alert
	if err != nil || json.Unmarshal(answer, &firing) != nil {
		return false
	}
	return slices.ContainsFunc(firing, func(a alert) bool {
		return maps.Equal(a.Labels, resolved.Labels) && a.Annotations.EventID > resolved.Annotations.EventID
	})
}
