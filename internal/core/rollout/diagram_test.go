package rollout

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryTransitionIsAnArrowOfTheDiagram(t *testing.T) {
	page, err := os.ReadFile("../../../docs/architecture.md")
	require.NoError(t, err)
	arrows := map[[2]Phase]bool{}
	for _, m := range regexp.MustCompile(`(?m)^ +(\w+) --> (\w+):`).FindAllStringSubmatch(string(page), -1) {
		arrows[[2]Phase{Phase(m[1]), Phase(m[2])}] = true
	}
	for _, row := range transitions {
		// An arrow from the box stands for a row that leads from most of the phases in it.
		leavesTheBox := 2*len(row.from) > len(begun) && arrows[[2]Phase{"begun", row.to}]
		for _, from := range row.from {
			drawn := arrows[[2]Phase{from, row.to}] || leavesTheBox && slices.Contains(begun, from)
			require.True(t, drawn, "docs/architecture.md has no arrow from %s to %s", from, row.to)
		}
	}
}
