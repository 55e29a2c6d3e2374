package plan

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/notice"
)

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func fileOf(g guard) string {
	pc := reflect.ValueOf(g).Pointer()
	path, _ := runtime.FuncForPC(pc).FileLine(pc)
	return filepath.Base(path)
}

// Whoever reads a notice's code must find its guard, and that guard's table, by the file's name.
func TestEveryGuardIsInTheFileNamedAfterItsCode(t *testing.T) {
	codes := map[string]string{}
	for _, m := range regexp.MustCompile(`(\w+) +Code = "(\w+)"`).FindAllStringSubmatch(read(t, "../notice/code.go"), -1) {
		codes[m[1]] = m[2]
	}
	var want []string
	for _, g := range guards {
		file, named := fileOf(g), 0
		for _, m := range regexp.MustCompile(`notice\.(\w+)`).FindAllStringSubmatch(read(t, file), -1) {
			if code, isCode := codes[m[1]]; isCode {
				require.Equal(t, "guard_"+code+".go", file)
				named++
			}
		}
		require.Positive(t, named, "%s names no code", file)
		want = append(want, file, strings.TrimSuffix(file, ".go")+"_test.go")
	}
	files, err := filepath.Glob("guard_*.go")
	require.NoError(t, err)
	require.ElementsMatch(t, append(want, "guard_test.go"), files, "each guard is in the list once, and has a table")
}

func TestTheArchitecturePageListsTheGuardsInTheirOrder(t *testing.T) {
	_, table, _ := strings.Cut(read(t, "../../../docs/architecture.md"), "| Code | Rule | Withholds |")
	table, _, _ = strings.Cut(table, "\n\n")
	var listed, want []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| *(\\d*) *\\|").FindAllStringSubmatch(table, -1) {
		listed = append(listed, "guard_"+row[1]+".go")
		require.Equal(t, strconv.Itoa(notice.New("", notice.Code(row[1]), "").Rule), cmp.Or(row[2], "0"), "the rule of %s", row[1])
	}
	for _, g := range guards {
		want = append(want, fileOf(g))
	}
	require.Equal(t, want, listed)
}
