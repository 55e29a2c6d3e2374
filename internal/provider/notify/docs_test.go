package notify_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/route"
)

func TestTheManualsRoutesFileIsValid(t *testing.T) {
	page, err := os.ReadFile("../../../docs/notifications.md")
	require.NoError(t, err)
	file, err := route.Parse("notifications.md", regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1])
	require.NoError(t, err)
	assert.Len(t, file.Routes[0].Notify, 4)
}
