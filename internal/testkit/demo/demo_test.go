package demo

import (
	"bytes"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachStageEndsWithTheSplitThatItDescribes(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, Run(t.Context(), &out))
	t.Log("\n" + out.String())
	var splits []string
	var failures []bool
	for _, m := range regexp.MustCompile(`measured split: (.*?) +requests: \d+ +failed: (\d+)`).FindAllStringSubmatch(out.String(), -1) {
		splits, failures = append(splits, m[1]), append(failures, m[2] != "0")
	}
	require.Equal(t, []string{"v1 100%", "v1 50%, v2 50%", "v1 50%, v2 50%", "v1 100%", "v1 100%", "v1 100%", "v5 100%"}, splits)
	require.Equal(t, []bool{false, false, false, true, false, true, false}, failures)
}
