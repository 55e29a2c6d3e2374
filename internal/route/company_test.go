package route_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/route"
)

// fleetOf is a file with a route on each line from the third, named a, b and so on.
func fleetOf(rollouts ...string) []byte {
	text := "version: 1\nroutes:\n"
	for i, keys := range rollouts {
		text += fmt.Sprintf("- {name: %c, consul: {service: web, version_meta: v}, load_balancers: [{type: alb, hosts: a.example.com, listener_rule_priority: %d,"+
			" listener_arn: 'arn:aws:elasticloadbalancing:us-west-2:111122223333:listener/app/public/50dc6c495c0c9188/f2f7dc8efc522ab2'}], rollout: {%s, %s}}\n", 'a'+i, i+1, steps, keys)
	}
	return []byte(text)
}

func TestBadWindowsGroupsAndWavesAreRefusedWithTheirLine(t *testing.T) {
	const office = `windows: [{from: "09:00", to: "16:00"}]`
	for _, c := range []struct {
		rollouts []string
		line     int
		says     string
	}{
		{[]string{"", `windows: [{from: "09:00", to: "16:00", timezone: Europe/Berlinn}]`}, 4, `"Europe/Berlinn" is not a time zone`},
		{[]string{`windows: [{from: "09:00", to: "16:00", timezone: Local}]`}, 3, "is not a time zone"},
		{[]string{`windows: [{from: 9am, to: "16:00"}]`}, 3, `"9am" is not a time of day`},
		{[]string{`windows: [{from: "09:00", to: "9:00"}]`}, 3, "is the same as from"},
		{[]string{`windows: [{from: "09:00"}]`}, 3, "is required"},
		{[]string{`windows: [{days: [mon-fri], from: "09:00", to: "16:00"}]`}, 3, `"mon-fri" is not valid`},
		{[]string{"group: g, " + office, "group: g", `group: g, windows: [{from: "16:00", to: "18:00"}]`}, 5, "differ from those of a"},
		{[]string{"after: {routes: a}"}, 3, "is this route itself"},
		{[]string{"after: {routes: b}", "after: {routes: c}", "after: {routes: a}"}, 3, "a after b after c after a"},
		{[]string{"group: g", "group: g, after: {routes: a}"}, 4, "a is in group g too"},
		{[]string{"group: g", "after: {routes: a}", "group: g, after: {routes: b}"}, 4, "b after group g after b"},
		{[]string{"after: {soak: 5m}"}, 3, "is required"},
	} {
		_, err := route.Parse("routes.yaml", fleetOf(c.rollouts...))
		var problems route.Problems
		require.ErrorAs(t, err, &problems, "%v", c.rollouts)
		assert.Equal(t, c.line, problems[0].Line, "%v", err)
		assert.Contains(t, problems[0].Message, c.says)
	}
}

func TestWavesMayBranchAndJoin(t *testing.T) {
	_, err := route.Parse("routes.yaml", fleetOf("group: g", "group: g", "after: {routes: [a, b]}", "after: {routes: a}", "after: {routes: [c, d]}"))
	require.NoError(t, err)
}

func TestAWindowMayBeSpelledAsPeopleDo(t *testing.T) {
	file, err := route.Parse("routes.yaml", fleetOf(`windows: [{days: [Monday, TUE], from: 9:00, to: "24:00"}]`))
	require.NoError(t, err)
	assert.Equal(t, []route.Window{{Days: []string{"mon", "tue"}, From: "09:00", To: "24:00"}}, file.Routes[0].Rollout.Windows)
}

func TestTwoRulesWithTheSameConditionsCannotBothFindAPriority(t *testing.T) {
	text := strings.NewReplacer("priority: 1", "priority: auto", "priority: 2", "priority: auto").Replace(string(fleetOf("", "")))
	_, err := route.Parse("routes.yaml", []byte(text))
	require.ErrorContains(t, err, "routes.yaml:4: route b: load_balancers[0].listener_rule_priority: route a already uses these conditions")
}
