package elb_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

func TestAnARNOfAnotherAccountIsRefusedButNotTakenForGone(t *testing.T) {
	elsewhere := func(arn string) string { return strings.Replace(arn, ":123456789012:", ":444455556666:", 1) }
	for name, arrange := range map[string]func(*world){
		"a listener": func(w *world) { w.entry.ListenerARN = elsewhere(w.listener) },
		"a group with no listener": func(w *world) {
			*w.entry = entryOn(route.TypeTargetGroup, "", "")
			w.entry.GreenTargetGroupARN = elsewhere(w.blue)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newALB(t)
			arrange(w)
			refusals := w.cold().Refusals
			require.Len(t, refusals, 1)
			assert.Regexp(t, "444455556666.*set role_arn if it is in another account", refusals[0])

			// What the route made in that account may still be there, so a delete must not succeed.
			_, err := w.cloud.Open(w.route, w.listed(), w.owner, nil).Read(t.Context(), lb.Request{Leaving: true})
			assert.ErrorContains(t, err, "set role_arn if it is in another account")
		})
	}
}
