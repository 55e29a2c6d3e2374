package route

import (
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decoder fills the types from YAML nodes. Unlike the library's own, it goes on after an error,
// takes a quoted number, and remembers the line of every key for validation to report.
type decoder struct {
	lines map[string]int
	// unread holds the paths whose value was refused, so that validation adds no echo of that.
	unread map[string]bool
	// unitless holds the paths of the bounds that were written as a bare number.
	unitless map[string]bool
}

// locate returns the line of a path, or of the nearest key that holds it.
func (d *decoder) locate(path string) (line int, readable bool) {
	for ; ; path = parent(path) {
		if d.unread[path] {
			return 0, false
		}
		if line == 0 {
			line = d.lines[path]
		}
		if path == "" {
			return line, true
		}
	}
}

func (d *decoder) refuse(at place, format string, args ...any) {
	d.unread[at.path] = true
	at.failAt(d.lines[at.path], format, args...)
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func (d *decoder) value(at place, line int, n *yaml.Node, into reflect.Value) {
	if at.full() {
		return
	}
	d.lines[at.path] = line
	n = resolve(n)
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch kind := into.Kind(); {
	case isNull(n) && into.Type() == reflect.TypeFor[Selector]():
		d.refuse(at, "has no value; write {} for every instance that is not on the other side, or narrow it with service, tags, meta or filter, or remove the key")
	case isNull(n):
		d.refuse(at, "has no value; give it one or remove it")
	case !strings.HasPrefix(n.ShortTag(), "!!"):
		d.refuse(at, "starts with %s, which YAML reads as a tag; write the value itself, in quotes if it starts with !", shown(n.Tag))
	case kind == reflect.Slice:
		d.list(at, n, into)
	case (kind == reflect.Struct || kind == reflect.Map) && n.Kind != yaml.MappingNode:
		d.refuse(at, "must be a map of keys to values%s; check the indentation and the space after each colon", keysHint(into.Type()))
	case kind == reflect.Struct:
		d.object(at, n, into)
	case kind == reflect.Map:
		d.table(at, n, into)
	case n.Kind != yaml.ScalarNode:
		d.refuse(at, "must be a single value, not a list or a map; quote it if it holds brackets, braces or a colon")
	default:
		if err := setScalar(into, lastKey(at.path), n.Value); err != nil {
			d.refuse(at, "%v", err)
		}
		if into.Type() == reflect.TypeFor[Bound]() {
			_, d.unitless[at.path] = number("", strings.TrimSpace(n.Value))
		}
	}
}

func keysHint(t reflect.Type) string {
	if t.Kind() != reflect.Struct {
		return ""
	}
	keys := keysOf(t)
	return ", such as " + either(keys[:min(3, len(keys))])
}

// list leaves an empty list nil, as JSON would bring it back from the store.
func (d *decoder) list(at place, n *yaml.Node, into reflect.Value) {
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		if into.Type().Elem().Kind() == reflect.Struct {
			d.refuse(at, "must be a list; start each entry with a dash")
			return
		}
		items = []*yaml.Node{n}
	}
	if into.Type() == reflect.TypeFor[[]Route]() && len(items) > MaxRoutes {
		d.refuse(at, tooManyRoutes, len(items), MaxRoutes)
		return
	}
	// No longer list fits in a route, and a struct takes far more memory than its {} in the file.
	if len(items) > MaxRouteBytes/4 {
		d.refuse(at, "has %d entries, more than fit in a route's %d KB; split the route", len(items), MaxRouteBytes/1000)
		return
	}
	for i, item := range items {
		if at.full() {
			return
		}
		into.Set(reflect.Append(into, reflect.Zero(into.Type().Elem())))
		d.value(at.item(i), item.Line, item, into.Index(i))
	}
}

func (d *decoder) table(at place, n *yaml.Node, into reflect.Value) {
	for _, p := range d.pairs(at, n) {
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		value := reflect.New(into.Type().Elem()).Elem()
		d.value(at.entry(p.key), p.line, p.value, value)
		into.SetMapIndex(reflect.ValueOf(p.key), value)
	}
}

func (d *decoder) object(at place, n *yaml.Node, into reflect.Value) {
	pairs := knownPairs(at, d.pairs(at, n), into.Type())
	switch object := into.Addr().Interface().(type) {
	case *LoadBalancer:
		d.balancer(at, pairs, object)
	case *Step:
		// Once it is read, a weight that was left out looks like 0.
		d.fill(at, pairs, into)
		if _, given := d.lines[at.key("weight").path]; !given {
			d.lines[at.key("weight").path] = n.Line
			d.refuse(at.key("weight"), "is required; add the new side's percent, 1 to 100, or 0 in a first step")
		}
	default:
		d.fill(at, pairs, into)
	}
}

// knownPairs reports each key that a struct does not take, and returns the other pairs.
func knownPairs(at place, pairs []pair, in reflect.Type) (known []pair) {
	keys := keysOf(in)
	for _, p := range pairs {
		if at.full() {
			break
		}
		if at.path == "" && strings.HasPrefix(p.key, "x-") {
			continue // a home for anchors
		}
		if !slices.Contains(keys, p.key) {
			// Reading on under the key that was meant keeps one slip from causing several messages.
			if p.key = unknownKey(at, p, in, pairs); p.key == "" {
				continue
			}
		}
		known = append(known, p)
	}
	return known
}

// fill reads pairs into a struct's fields, and returns those for which it has none.
func (d *decoder) fill(at place, pairs []pair, into reflect.Value) (rest []pair) {
	fields := fieldsOf(into.Type())
	for _, p := range pairs {
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == p.key })
		if i < 0 {
			rest = append(rest, p)
			continue
		}
		value := into.FieldByIndex(fields[i].Index)
		// Generators write null for a key that they leave out. A side is too important to guess at.
		if v := resolve(p.value); isNull(v) && v.Value != "" && value.Type() != reflect.TypeFor[*Selector]() {
			continue
		}
		d.value(at.key(p.key), p.line, p.value, value)
		normalise(p.key, value)
	}
	return rest
}

type pair struct {
	key   string
	line  int
	value *yaml.Node
}

// pairs lists a map's entries with merge keys applied: its own win, then the earlier merged ones.
func (d *decoder) pairs(at place, n *yaml.Node) []pair {
	var all, merged []pair
	seen := map[string]int{}
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, value := resolve(n.Content[i]), n.Content[i+1]
		p := pair{strings.TrimSpace(key.Value), n.Content[i].Line, value}
		switch first, repeated := seen[p.key]; {
		case key.Kind != yaml.ScalarNode:
			at.failAt(p.line, "has a list or a map as a key; fill in any {{ placeholder }}, or quote the value")
		case key.ShortTag() == "!!merge":
			merged = append(merged, d.merge(at, p)...)
		case repeated:
			at.entry(p.key).failAt(p.line, "is given twice, first on line %d; keep one", first)
		default:
			seen[p.key] = p.line
			all = append(all, p)
		}
	}
	for _, p := range merged {
		if _, overridden := seen[p.key]; !overridden {
			seen[p.key] = p.line
			all = append(all, p)
		}
	}
	return all
}

func (d *decoder) merge(at place, p pair) (merged []pair) {
	sources := []*yaml.Node{p.value}
	if list := resolve(p.value); list.Kind == yaml.SequenceNode {
		sources = list.Content
	}
	for _, source := range sources {
		if source = resolve(source); source.Kind != yaml.MappingNode {
			at.failAt(p.line, "<< merges only maps; point its alias at a map")
			continue
		}
		merged = append(merged, d.pairs(at, source)...)
	}
	return merged
}
