package observe_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

// Rule 7.
func TestWhatIsNotOursForbidsEveryWrite(t *testing.T) {
	sketch.Round(t, "blue: ok; green: ok", []sketch.Row{
		{"our own resources", "", "writable: yes"},
		{"one that does not exist yet", "green is missing", "writable: yes"},
		{"an untagged one that the file names", "green is existing; green is untagged", "writable: yes"},
		{"one of this route that no stack holds", "green is no stack's", "writable: yes"},
		{"an untagged one that the file does not name", "green is untagged", "writable: no; says: name it in the routes file"},
		{"another route's, even if named", "green is existing; green is another route's", `writable: no; says: belongs to route "api"`},
		{"another stack's", "rule is another stack's", `writable: no; says: belongs to stack "staging"`},
		{"another route's preview rule", "route preview; preview is another route's", "writable: no"},
		{"a rule that forwards to a stranger's group", "rule is forwarding elsewhere", "writable: no; says: target group api"},
		{"a stack's, for sync", "route no_stack", "writable: no; says: --stack prod"},
		{"a stack's, for delete -f", "route no_stack; delete", "writable: no"},
		{"a route that is leaving passes over what is another's", "green is another route's; delete", "writable: yes"},
	})
}
