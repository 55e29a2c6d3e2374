package route_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/route"
)

// oneRoute is a file whose route begins on line 3, has its priority on line 5 and its other keys on line 6.
func oneRoute(name string, priority int, keys string) string {
	return arns.Replace(fmt.Sprintf(`version: 1
routes:
  - name: %s
    consul: {service: web, version_meta: version}
    load_balancers: [{type: alb, listener_arn: "$ALB", hosts: [a.example.com], listener_rule_priority: %d}]
    %s
`, name, priority, keys))
}

func releasing(keys string) string {
	return "rollout: {steps: [{weight: 100}], checks: [{type: error_rate}], " + keys + "}"
}

// inFolder writes files into a new working directory.
func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func loadNames(t *testing.T, stdin string, paths ...string) (names []string) {
	t.Helper()
	set, err := route.LoadSet(paths, strings.NewReader(stdin))
	require.NoError(t, err)
	for _, r := range set.Routes {
		names = append(names, r.Name)
	}
	return names
}

func TestAFolderGivesItsRoutesFilesInOrderAndEachOnce(t *testing.T) {
	inFolder(t, map[string]string{
		"r/c.json": oneRoute("c", 3, ""), "r/a.YML": oneRoute("a", 1, ""), "r/b/deep/x.yaml": oneRoute("b", 2, ""),
		"r/.hidden.yaml": "junk", "r/.git/config.yaml": "junk", "r/README.md": "junk", "elsewhere/d.yaml": oneRoute("d", 4, ""),
	})
	assert.Equal(t, []string{"a", "b", "c"}, loadNames(t, "", "r"))
	assert.Equal(t, []string{"c", "e", "a", "b"}, loadNames(t, oneRoute("e", 5, ""), "./r/c.json", "-", "r/", "r/b", "-"))

	require.NoError(t, os.Symlink("../elsewhere", "r/linked"))
	require.NoError(t, os.Symlink("..", "r/b/loop"))
	assert.Equal(t, []string{"a", "b", "c", "d"}, loadNames(t, "", "r"))

	require.NoError(t, os.Symlink("gone", "r/dangling"))
	_, err := route.LoadSet([]string{"r"}, nil)
	assert.ErrorContains(t, err, "r/dangling: cannot be read")
}

func TestAFolderWithoutRoutesFilesIsRefused(t *testing.T) {
	inFolder(t, map[string]string{"full/a.yaml": oneRoute("a", 1, ""), "empty/sub/notes.txt": "", "empty/.a.yaml": oneRoute("b", 2, "")})
	_, err := route.LoadSet([]string{"full", "empty"}, nil)
	assert.EqualError(t, err, "empty: has no .yaml, .yml or .json file; give a folder of routes files")
}

func TestWhatIsWrongBetweenFilesHasItsFileAndLine(t *testing.T) {
	window := func(from string) string { return releasing("group: g, windows: [{from: '" + from + "', to: '17:00'}]") }
	for want, files := range map[string][2]string{
		"b.yaml:3: route a: name: the route at a.yaml:3 has this name":                                 {oneRoute("a", 1, ""), oneRoute("a", 2, "")},
		"b.yaml:5: route b: load_balancers[0].listener_rule_priority: route a (a.yaml:3) already uses": {oneRoute("a", 1, ""), oneRoute("b", 1, "")},
		"b.yaml:6: route b: rollout.windows: differ from those of a":                                   {oneRoute("a", 1, window("09:00")), oneRoute("b", 2, window("10:00"))},
		"b.yaml:6: route b: rollout.after.routes[0]: makes a cycle": {
			oneRoute("a", 1, releasing("after: {routes: [b]}")), oneRoute("b", 2, releasing("after: {routes: [a]}")),
		},
		"a.yaml:6: route a: green_wieght": {oneRoute("a", 1, "green_wieght: 1"), oneRoute("b", 2, "")},
	} {
		inFolder(t, map[string]string{"a.yaml": files[0], "b.yaml": files[1]})
		_, err := route.LoadSet([]string{"."}, nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestOnlyAnOwnerMayListNoRoute(t *testing.T) {
	file := mustParse(t, "version: 1\nowner: shop\nroutes: []")
	assert.Equal(t, "version: 1\nowner: shop\nroutes: []\n", string(route.Marshal(file)))
	for _, rest := range []string{"routes: []", "owner: shop", "owner: shop\nroutes: null", "owner: shop\nroutes: ~", "owner: shop\nroutes:", "owner: ''\nroutes: []"} {
		assert.Equal(t, "routes", problemsOf(t, "version: 1\n"+rest)[0].Path, rest)
	}
}

func TestFilesAreBoundedTogether(t *testing.T) {
	const none = "version: 1\nowner: shop\nroutes: []\n"
	many := func(n int, text func(i int) string) map[string]string {
		files := map[string]string{}
		for i := range n {
			files[fmt.Sprint(i, ".yaml")] = text(i)
		}
		return files
	}
	padded := none + "# " + strings.Repeat("x", 7<<20)
	aliases := none + "x-a: &a [" + strings.Repeat("1,", 1200) + "1]\nx-b: [" + strings.Repeat("*a,", 500) + "*a]\n"
	for want, files := range map[string]map[string]string{
		"more than 5000 files":     many(route.MaxFiles+1, func(int) string { return "" }),
		"more than 32 MiB":         many(5, func(int) string { return padded }),
		"more than 1000000 values": many(2, func(int) string { return aliases }),
		"stopped after 1000":       many(route.MaxProblems+5, func(int) string { return "" }),
		"more than 5000 routes": many(2, func(file int) string {
			var text strings.Builder
			for i := range route.MaxRoutes/2 + 1 {
				text.WriteString(strings.TrimPrefix(oneRoute(fmt.Sprint("r", file, "-", i), 1+2*i+file, ""), "version: 1\nroutes:\n"))
			}
			return "version: 1\nroutes:\n" + text.String()
		}),
	} {
		inFolder(t, files)
		_, err := route.LoadSet([]string{"."}, nil)
		assert.ErrorContains(t, err, want)
	}
}
