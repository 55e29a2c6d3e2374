package checks_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/route"
)

func TestTheManualsRoutesFileIsValid(t *testing.T) {
	page, err := os.ReadFile("../../../docs/checks.md")
	require.NoError(t, err)
	file, err := route.Parse("checks.md", regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1])
	require.NoError(t, err)
	assert.Len(t, file.Routes[0].Rollout.Checks, 8)
}
