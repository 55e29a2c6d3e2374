package cli

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/status"
	"canarysync/internal/route"
)

// fields notes the JSON shape at each path in a type. A shape ends in "?" where the field may be left out.
func fields(t reflect.Type, path, optional string, found map[string]string) {
	shape := t.Kind().String()
	switch {
	case t == reflect.TypeFor[time.Time]():
		shape = "time"
	case t == reflect.TypeFor[route.File]():
		shape = "routes-file"
	case t.Kind() == reflect.Pointer:
		fields(t.Elem(), path, optional, found)
		return
	case t.Kind() == reflect.Slice:
		fields(t.Elem(), path+"[]", "", found)
	case t.Kind() == reflect.Map:
		fields(t.Elem(), path+".*", "", found)
	case t.Kind() == reflect.Struct:
		for _, f := range reflect.VisibleFields(t) {
			name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
			if f.IsExported() && !f.Anonymous && name != "-" {
				fields(f.Type, path+"."+name, strings.Repeat("?", strings.Count(options, "omit")), found)
			}
		}
	}
	found[path] = shape + optional
}

// documents are by their names in testdata/released-json.txt.
var documents = map[string]reflect.Type{
	"error": reflect.TypeFor[errorJSON](), "validate": reflect.TypeFor[validateJSON](), "version": reflect.TypeFor[versionJSON](),
	"plan": reflect.TypeFor[planJSON](), "sync": reflect.TypeFor[routesJSON[syncResult]](),
	"apply": reflect.TypeFor[routesJSON[applyResult]](), "status": reflect.TypeFor[routesJSON[status.Route]](),
	"command": reflect.TypeFor[commandResult](), "history": reflect.TypeFor[historyJSON](), "doctor": reflect.TypeFor[doctorJSON](),
	"delete": reflect.TypeFor[status.Result](), "delete-f": reflect.TypeFor[syncResult](), "import": reflect.TypeFor[importJSON](),
}

func TestEveryReleasedJSONFieldKeepsItsNameAndShape(t *testing.T) {
	text, err := os.ReadFile("testdata/released-json.txt")
	require.NoError(t, err)
	listed := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		path, shape, _ := strings.Cut(rest, " ")
		now := map[string]string{}
		fields(documents[name], "", "", now)
		// A field that could be left out may now always be there, but not the other way round.
		assert.Contains(t, []string{shape, strings.TrimSuffix(shape, "?")}, now[path], "%s %s", name, path)
		listed[name] = true
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(documents)), slices.Collect(maps.Keys(listed)))
}

func TestNoDocumentHoldsACoreValueOrAStoredRecord(t *testing.T) {
	var visit func(name string, part reflect.Type)
	visit = func(name string, part reflect.Type) {
		switch part.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(name, part.Elem())
		case reflect.Struct:
			assert.NotRegexp(t, `internal/(core/|app/record|app/reconcile)`, part.PkgPath(), "%s holds %s", name, part)
			for _, f := range reflect.VisibleFields(part) {
				if f.IsExported() {
					visit(name, f.Type)
				}
			}
		}
	}
	for name, document := range documents {
		visit(name, document)
	}
}

func TestEachCommandPrintsItsDocument(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary(steps)
	printed := ""
	for _, c := range []struct {
		document, line string
		code           int
	}{
		{"version", "version", 0}, {"validate", "validate -f FILE", 0}, {"error", "status web", 1},
		{"plan", "plan -f FILE", 0}, {"sync", "sync -f FILE", 0}, {"delete-f", "delete web -f FILE --yes", 0},
		{"apply", "apply -f FILE --wait", 0}, {"command", "weight web 0 --wait", 0}, {"command", "suspend web", 0}, {"command", "unsuspend web", 0},
		{"command", "rollout start web --wait --timeout 1m", 3}, {"status", "status", 0}, {"command", "rollout abort web --wait", 4},
		{"command", "rollout wait web", 4}, {"history", "history web", 0}, {"doctor", "doctor", 0}, {"delete", "delete web", 0},
		{"import", "import cts ../route/cts/testdata/current/cts.hcl --state ../route/cts/testdata/current/web.tfstate", 0},
	} {
		out := w.run(c.code, append(strings.Fields(strings.ReplaceAll(c.line, "FILE", file)), "--json")...).out
		document := reflect.New(documents[c.document]).Interface()
		require.NoError(t, json.Unmarshal([]byte(out), document), c.line)
		again, err := json.Marshal(document)
		require.NoError(t, err)
		assert.JSONEq(t, out, string(again), c.line)

		shapes := map[string]string{}
		fields(documents[c.document], "", "", shapes)
		for path, shape := range shapes {
			if shape == "slice" {
				assert.NotContains(t, out, `"`+path[strings.LastIndex(path, ".")+1:]+`": null`, "%s: a list is never null", c.line)
			}
		}
		printed += out
	}
	assert.Contains(t, printed, `"code": "`, "notices have codes")
}
