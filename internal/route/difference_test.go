package route_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"canarysync/internal/route"
)

func TestDifferencesGoKeyByKey(t *testing.T) {
	steps := func(list string) string { return "rollout: {steps: [" + list + "]}" }
	probe := func(headers string) string {
		return "rollout: {steps: [{weight: 100}], checks: [{type: http, path: /" + headers + "}]}"
	}
	for name, c := range map[string]struct {
		from, to string
		want     []string
	}{
		"spellings": {"safety: {settle: 5m, failover: yes}", "safety: {failover: 'TRUE', settle: 300s}", nil},
		"a default": {"", "green_weight: 0", []string{"+ green_weight: 0"}},
		"a map": {"tags: {a: x, b: y, 'c d': z}", `tags: {a: "", 'c d': "1 2", e: w}`,
			[]string{`~ tags.a: x -> ""`, "- tags.b: y", `~ tags."c d": z -> "1 2"`, "+ tags.e: w"}},
		"an entry that goes shifts no other": {steps("{weight: 5, hold: 5m}, {weight: 50}, {weight: 100}"), steps("{weight: 50}, {weight: 100}"),
			[]string{"- rollout.steps[0]: {weight: 5, hold: 5m}"}},
		"within an entry": {steps("{weight: 5}, {weight: 100}"), steps("{weight: 5, approve: true}, {weight: 100, hold: 1h}"),
			[]string{"+ rollout.steps[0].approve: true", "+ rollout.steps[1].hold: 1h"}},
		"a whole section": {releasing("after: {routes: [a, b]}"), "",
			[]string{"- rollout.steps[0]: {weight: 100}", "- rollout.checks[0]: {type: error_rate}", "- rollout.after.routes: [a, b]"}},
		"a new credential": {probe(""), probe(", headers: {Authorization: one, Accept: text/html}"),
			[]string{"+ rollout.checks[0].headers.Accept: text/html", "+ rollout.checks[0].headers.Authorization: (hidden)"}},
		"a changed credential": {probe(", headers: {X-Api-Key: one}"), probe(", headers: {X-Api-Key: two}"),
			[]string{"~ rollout.checks[0].headers.X-Api-Key: (hidden) -> (hidden)"}},
	} {
		var got []string
		for _, d := range route.Differences(mustParse(t, oneRoute("web", 1, c.from)).Routes[0], mustParse(t, oneRoute("web", 1, c.to)).Routes[0]) {
			got = append(got, d.String())
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestASideThatTakesTheRestIsADifference(t *testing.T) {
	with := mustParse(t, clean).Routes[0]
	without := with
	without.Consul.Blue, without.Owner = nil, "shop"
	assert.Equal(t, []route.Difference{{Key: "owner", To: "shop"}, {Key: "consul.blue", From: "{}"}}, route.Differences(with, without))
}
