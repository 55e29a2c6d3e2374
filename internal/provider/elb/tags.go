package elb

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"canarysync/internal/core/lb"
)

// The marks: tags that say whose a resource is, and what the routes file has given it.
const (
	markPrefix   = "canarysync:"
	markRoute    = markPrefix + "route"
	markStack    = markPrefix + "stack"
	markRole     = markPrefix + "role"
	markCreated  = markPrefix + "created"
	markTags     = markPrefix + "tags"
	markSettings = markPrefix + "settings"
)

var allMarks = []string{markRoute, markStack, markRole, markCreated, markTags, markSettings}

// tags are a resource's tags by key.
type tags map[string]string

func (t tags) owner() lb.Owner { return lb.Owner{Route: t[markRoute], Stack: t[markStack]} }
func (t tags) created() bool   { return t[markCreated] == "true" }

// record is a set of keys in one tag value. Each is hashed to five characters, so that all 50 tags
// of a resource fit in the 256 that AWS allows.
type record string

const recordWidth = 5

func recordOf(keys []string) record {
	hashes := make([]string, len(keys))
	for i, key := range keys {
		hashes[i] = digest(recordWidth, key)
	}
	slices.Sort(hashes)
	return record(strings.Join(slices.Compact(hashes), ""))
}

func (r record) has(key string) bool {
	hash := digest(recordWidth, key)
	for at := 0; at+recordWidth <= len(r); at += recordWidth {
		if string(r[at:at+recordWidth]) == hash {
			return true
		}
	}
	return false
}

// claim is what a route wants in the tags of a resource that it owns.
type claim struct {
	owner    lb.Owner
	role     string
	created  bool
	given    tags
	settings record
}

// tags returns the user's tags together with the marks.
func (c claim) tags() tags {
	want := tags{
		markRoute:    c.owner.Route,
		markStack:    c.owner.Stack,
		markRole:     c.role,
		markTags:     string(recordOf(slices.Collect(maps.Keys(c.given)))),
		markSettings: string(c.settings),
	}
	if c.created {
		want[markCreated] = "true"
	}
	maps.DeleteFunc(want, func(_, value string) bool { return value == "" })
	maps.Copy(want, c.given)
	return want
}

// changes compares the claim with a resource's tags. Only marks and recorded keys are ever removed.
func (c claim) changes(live tags) []lb.Change {
	return tagChanges(live, c.tags(), func(key string) bool {
		return slices.Contains(allMarks, key) || record(live[markTags]).has(key)
	})
}

func tagChanges(live, want tags, removable func(key string) bool) []lb.Change {
	changes := differences(live, want)
	for key, value := range live {
		if _, wanted := want[key]; !wanted && removable(key) {
			changes = append(changes, lb.Change{Key: key, From: value})
		}
	}
	slices.SortFunc(changes, func(a, b lb.Change) int { return strings.Compare(a.Key, b.Key) })
	return changes
}

// differences lists the wanted values that are not live, sorted by key.
func differences(live, want map[string]string) []lb.Change {
	var changes []lb.Change
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if from, ok := live[key]; !ok || from != want[key] {
			changes = append(changes, lb.Change{Key: key, From: from, To: want[key], Set: want[key] == ""})
		}
	}
	return changes
}

// sharedMark is the key of this route's record on the load balancer. It names the listener too,
// because a route may use two listeners of one load balancer with different lb_tags.
func (sp spec) sharedMark() string { return markTags + ":" + sp.route.Name + ":" + sp.placeHash() }

// sharedChanges compares lb_tags with the tags of a load balancer that other routes tag too.
//
// A key in dispute leaves this route's record. When every route that gives a key changes its value,
// the last one left holding it is therefore free to write it.
func (sp spec) sharedChanges(live tags) (changes []lb.Change, clashes []string) {
	mine := sp.sharedMark()
	marks := slices.Sorted(maps.Keys(live))
	otherRoute := func(key string) string {
		for _, mark := range marks {
			if rest, ok := strings.CutPrefix(mark, markTags+":"); ok && mark != mine && record(live[mark]).has(key) {
				name, _, _ := strings.Cut(rest, ":")
				return name
			}
		}
		return ""
	}
	want := tags{}
	for _, key := range slices.Sorted(maps.Keys(sp.entry.LBTags)) {
		value := sp.entry.LBTags[key]
		if now, set := live[key]; set && now != value && otherRoute(key) != "" {
			clashes = append(clashes, fmt.Sprintf("lb_tags gives %s the value %q, but route %s holds it at %q on the same load balancer; make them agree",
				key, value, otherRoute(key), now))
			continue
		}
		want[key] = value
	}
	if len(want) > 0 {
		want[mine] = string(recordOf(slices.Collect(maps.Keys(want))))
	}
	return tagChanges(live, want, func(key string) bool {
		return key == mine || record(live[mine]).has(key) && otherRoute(key) == ""
	}), clashes
}

// describeOwner names a holder in a message.
func describeOwner(o lb.Owner) string {
	switch {
	case o.Route == "":
		return "not managed by canarysync"
	case o.Stack == "":
		return "owned by route " + o.Route
	}
	return "owned by route " + o.Route + " of stack " + o.Stack
}
