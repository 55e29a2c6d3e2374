package route_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/route"
)

func TestAutoSurvivesTheStoreAndTheFile(t *testing.T) {
	const keys = canary + ", listener_rule_priority: ' Auto', preview: {header: X-P, value: 1, listener_rule_priority: '7'}"
	file := mustParse(t, scenario{"", "", keys}.file())
	stored, err := json.Marshal(file.Routes[0])
	require.NoError(t, err)
	assert.Contains(t, string(stored), `"listener_rule_priority":"auto"`)
	assert.Contains(t, string(stored), `"listener_rule_priority":7`)
	var back route.Route
	require.NoError(t, json.Unmarshal(stored, &back))
	assert.Equal(t, file.Routes[0], back)
	assert.Equal(t, file, mustParse(t, string(route.Marshal(file))))
}

func TestRoutesOnOneListenerMayAllBeAuto(t *testing.T) {
	s := scenario{fed, "", alb + ", listener_rule_priority: auto, preview: {header: X-P, value: 1, listener_rule_priority: auto}"}
	assert.Len(t, mustParse(t, s.file()+strings.Replace(s.named("shop"), "a.example.com", "b.example.com", 1)).Routes, 2)
}

func TestBadPriorities(t *testing.T) {
	for keys, want := range map[string]string{
		"listener_rule_priority: automatic":                              "such as 10, or auto",
		"listener_rule_priority: -2147483648":                            "such as 10, or auto",
		"listener_rule_priority: -1":                                     "use 1 to 50000",
		"preview: {header: X-P, value: 1, listener_rule_priority: auto}": "no priority comes before the main rule's 1",
	} {
		if problems := problemsOf(t, scenario{"", "", canary + ", " + keys}.file()); assert.Len(t, problems, 1, keys) {
			assert.Contains(t, problems[0].Message, want)
		}
	}
}
