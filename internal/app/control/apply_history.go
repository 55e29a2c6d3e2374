package control

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"canarysync/internal/app/record"
	"canarysync/internal/core/words"
	"canarysync/internal/route"
)

// These keep an intent storable while no pass takes its applies in. An apply is never refused for
// them, since it may be what gets the passes going again.
const (
	// maxApplies may wait for a pass, of which the newest maxDetailed keep their differences.
	maxApplies  = 30
	maxDetailed = 8
	// maxDifferenceBytes bounds an apply's differences as JSON, and maxValue the characters of a key or a value.
	maxDifferenceBytes = 4000
	maxValue           = 200
)

// note hands the apply to the next pass, for the history.
func (a *Applied) note(author Author, now time.Time) {
	a.dropConsumed()
	a.Intent.Seq++
	a.Intent.Applies = thinned(append(a.Intent.Applies, record.Apply{
		Seq: a.Intent.Seq, At: now, By: author.By, Reason: author.Reason, Summary: a.summary(), Differences: linesOf(a.Differences),
	}))
}

func (a *Applied) summary() string {
	differences := words.Count(len(a.Differences), "difference")
	switch {
	case a.Created:
		return "the route was created"
	case a.Revived:
		return "the route was being deleted, and stays; it was applied with " + differences
	}
	return "the route was applied with " + differences
}

func linesOf(differences []route.Difference) (lines []string) {
	size := 0
	for i, d := range differences {
		line := route.Difference{Key: shortened(d.Key), From: shortened(d.From), To: shortened(d.To)}.String()
		stored, _ := json.Marshal(line) // text always encodes
		if size += len(stored); size > maxDifferenceBytes {
			return append(lines, fmt.Sprintf("(cut: %d more)", len(differences)-i))
		}
		lines = append(lines, line)
	}
	return lines
}

func shortened(text string) string {
	if utf8.RuneCountInString(text) <= maxValue {
		return text
	}
	return fmt.Sprintf("%.*s... (cut)", maxValue, text)
}

// thinned makes room for the last of the waiting applies, at the cost of the oldest.
func thinned(applies []record.Apply) []record.Apply {
	if old := len(applies) - 1 - maxDetailed; old >= 0 && len(applies[old].Differences) > 0 {
		applies[old].Differences = []string{"(cut: too many applies were waiting for a pass)"}
	}
	if len(applies) > maxApplies {
		applies = slices.Delete(applies, 0, len(applies)-maxApplies)
		applies[0] = record.Apply{Seq: applies[0].Seq, Summary: "the route was applied more often than can be kept while no pass runs; the earliest of these applies are left out"}
	}
	return applies
}
