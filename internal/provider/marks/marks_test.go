package marks_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"canarysync/internal/core/lb"
	"canarysync/internal/provider/marks"
)

type tags = map[string]string

func TestAnOwnersMarksReadBack(t *testing.T) {
	owner := lb.Owner{Route: "web", Stack: "prod"}
	all := marks.Of(owner, true, nil)
	assert.Equal(t, tags{"canarysync:route": "web", "canarysync:stack": "prod", "canarysync:created": "true"}, all)
	assert.Equal(t, owner, marks.Owner(all))
	assert.True(t, marks.IsCreated(all))
	assert.Equal(t, tags{"canarysync:route": "web"}, marks.Of(lb.Owner{Route: "web"}, false, tags{marks.Tags: ""}))
}

func TestSharedTags(t *testing.T) {
	// Every key here has five letters, and is its own hash.
	web := marks.Shared{Hash: func(key string) string { return key }, Mine: "@web", Giver: func(key string) string {
		_, name, _ := strings.Cut(key, "@")
		return name
	}}
	for name, c := range map[string]struct {
		live, given tags
		changes     []lb.Change
		disputes    []marks.Dispute
	}{
		"a new tag comes with its record, and may be empty": {
			given:   tags{"owner": ""},
			changes: []lb.Change{{Key: "@web", To: "owner"}, {Key: "owner", Set: true}},
		},
		"a dropped tag goes, and a stranger's stays": {
			live:    tags{"@web": "owner", "owner": "a", "other": "b"},
			changes: []lb.Change{{Key: "@web", From: "owner"}, {Key: "owner", From: "a"}},
		},
		"a dropped tag that another route gives stays": {
			live:    tags{"@web": "owner", "@shop": "owner", "owner": "a"},
			changes: []lb.Change{{Key: "@web", From: "owner"}},
		},
		"a tag in dispute keeps its value and leaves the record": {
			live:     tags{"@web": "owner", "@shop": "owner", "owner": "a"},
			given:    tags{"owner": "b"},
			changes:  []lb.Change{{Key: "@web", From: "owner"}},
			disputes: []marks.Dispute{{Key: "owner", Want: "b", Live: "a", Giver: "shop"}},
		},
		"the last giver may change the value": {
			live:    tags{"@web": "owner", "owner": "a"},
			given:   tags{"owner": "b"},
			changes: []lb.Change{{Key: "owner", From: "a", To: "b"}},
		},
	} {
		changes, disputes := web.Compare(c.live, c.given)
		assert.Equal(t, c.changes, changes, name)
		assert.Equal(t, c.disputes, disputes, name)
	}
}
