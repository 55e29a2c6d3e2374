package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBadNotifyKeysAreRefusedWithTheirLine(t *testing.T) {
	w := newWorld(t)
	for entry, want := range map[string]string{
		"{type: slack, url_secret: s, events: [Promoted, aborted]}":         `notify[0].events[1]: "aborted" is not a kind of event that is notified; use started, `,
		"{type: slack, url_secret: s, events: [stuck, stuck]}":              "notify[0].events[1]: stuck is listed twice",
		"{type: slack, url_secret: s, headers_secret: h}":                   "notify[0].headers_secret: is a key of type webhook or alertmanager",
		"{type: alertmanager, urls: 'http://a', events: recovered}":         "notify[0].events: recovered only resolves alerts",
		"{type: webhook, url: 'http://a', headers_secret: 'Bearer t0ken' }": "notify[0].headers_secret: is not the name or ARN of a secret",
	} {
		got := w.run(2, "validate", "-f", w.file(w.Routes("notify:\n  - "+entry, "")))
		assert.Contains(t, got.err, "routes.yaml:5: route web: "+want)
		assert.NotContains(t, got.err, "t0ken")
	}
}

func TestDoctorReportsAMalformedHeadersSecret(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("notify: [{type: webhook, url: 'https://hooks.example.com', headers_secret: canarysync/headers}]")
	w.Secrets["canarysync/headers"] = "Bearer t0ken"
	w.run(0, "apply", "-f", file, "--wait")
	got := w.run(1, "doctor")
	assert.Contains(t, got.out, "no notification can be sent with this headers_secret")
	assert.NotContains(t, got.out+got.err, "t0ken")

	w.Secrets["canarysync/headers"] = `{"Authorization": "Bearer t0ken"}`
	assert.NotContains(t, w.run(0, "doctor").out, "headers_secret")
}
