// Package sketch is a short way to write a situation, and what the core must make of it. The tables of
// observe, rollout and plan are written in it.
//
// A row has a name, what is given and what is wanted. Both are lists, with ";" between their parts:
//
//	{"a target waits for its replacement",
//		"blue: ok gone starting", "writes: none; notices: replacement targets_starting"},
//
// Unless a row says otherwise, route web has one ALB, blue has all the traffic, green is the instances
// tagged canary, and every limit is its default: min_healthy 1, settle 2m, max_load 4. Reads may lag by 15s.
//
// What can be given:
//
//	blue: ok gone new        a side's targets, here b1 to b3; the words are in targets.go
//	green v2: ok*50          with their version
//	next v3: new             more of green's, n1 and so on
//	live 30                  the load balancer gives green 30%
//	forward blue=100 parked  the same, written out
//	green is shared          a resource, the load balancer or Consul; see conditions.go
//	second green: sick       "first" or "second" limits a part to one load balancer
//	route min_healthy=2      the routes file; see route.go
//	$ weight 30              a command
//	wrote shift blue=100     a write of ours that was accepted; what reads show stays as it is
//	sent register green g1   the same, with no answer
//	look                     one round, of which nothing is written
//	pass                     rounds, until there is nothing left to write
//	wait 5m, after 5m        time goes by; "after" then runs a pass
//
// The other parts are in given.go, and all that can be wanted is in want.go. Only what a row names is compared.
package sketch

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Row is a name, what is given, and what is wanted.
type Row [3]string

// Round runs one round after each row's situation, and compares its facts and its plan with what is
// wanted. common is given before every row.
func Round(t *testing.T, common string, rows []Row) { run(t, common, rows, (*world).look) }

// Pass is like Round, but carries out the plans, and compares how things stand once none is left.
func Pass(t *testing.T, common string, rows []Row) { run(t, common, rows, (*world).pass) }

func run(t *testing.T, common string, rows []Row, last func(*world)) {
	for _, row := range rows {
		name, given, wanted := row[0], row[1], row[2]
		t.Run(name, func(t *testing.T) {
			require.NotEmpty(t, parts(wanted), "the row wants nothing")
			w := newWorld(t)
			for _, part := range parts(common + ";" + given) {
				require.NoError(t, w.answer, "a command before %q was not carried out", part)
				w.give(part)
			}
			if !strings.Contains(wanted, "answer:") {
				require.NoError(t, w.answer)
			}
			last(w)
			for _, part := range parts(wanted) {
				w.check(part)
			}
			if t.Failed() {
				t.Logf("given: %s; %s\nthe core said:\n  %s", common, given, strings.Join(w.messages(), "\n  "))
			}
		})
	}
}

func parts(list string) (found []string) {
	for part := range strings.SplitSeq(list, ";") {
		if part = strings.Join(strings.Fields(part), " "); part != "" {
			found = append(found, part)
		}
	}
	return found
}
