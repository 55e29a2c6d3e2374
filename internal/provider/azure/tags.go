package azure

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"canarysync/internal/core/lb"
)

// A pool takes no tags, so its marks are on the load balancer, each ending in the pool's name.
const (
	// markOwner holds ROUTE, or ROUTE/STACK.
	markOwner = "canarysync:route:"
	// markRecord holds the names that lb_tags gave, each hashed to recordWidth characters so that all
	// fit in one value.
	markRecord  = "canarysync:tags:"
	recordWidth = 5
)

// tags are a load balancer's, by name as Azure spells it.
type tags map[string]string

func tagsOf(balancer *armnetwork.LoadBalancer) tags {
	t := tags{}
	for name, v := range balancer.Tags {
		t[name] = value(v)
	}
	return t
}

// spelling returns the name under which a tag is held, as Azure ignores case.
func (t tags) spelling(name string) string {
	for held := range t {
		if strings.EqualFold(held, name) {
			return held
		}
	}
	return name
}

func (t tags) get(name string) (string, bool) {
	v, ok := t[t.spelling(name)]
	return v, ok
}

// set returns the change that gives a tag a value, if one is needed.
func (t tags) set(name, to string) []lb.Change {
	from, held := t.get(name)
	if held && from == to {
		return nil
	}
	return []lb.Change{{Key: t.spelling(name), From: from, To: to, Set: to == ""}}
}

// mark is set, but an empty value takes the tag off.
func (t tags) mark(name, to string) []lb.Change {
	if to != "" {
		return t.set(name, to)
	}
	if from, held := t.get(name); held {
		return []lb.Change{{Key: t.spelling(name), From: from}}
	}
	return nil
}

// with returns the whole set after some changes, which is how Azure takes tags.
func (t tags) with(changes []lb.Change) map[string]*string {
	all := map[string]*string{}
	for name, v := range t {
		all[name] = &v
	}
	for _, c := range changes {
		if all[c.Key] = &c.To; c.To == "" && !c.Set {
			delete(all, c.Key)
		}
	}
	return all
}

func (sp spec) markName() string   { return markOwner + strings.ToLower(sp.entry.BackendPool) }
func (sp spec) recordName() string { return markRecord + strings.ToLower(sp.entry.BackendPool) }

// holder is whose the pool is marked as.
func (sp spec) holder(live tags) (o lb.Owner) {
	mark, _ := live.get(sp.markName())
	o.Route, o.Stack, _ = strings.Cut(mark, "/")
	return o
}

func (sp spec) markChanges(live tags, to lb.Owner) []lb.Change {
	return live.mark(sp.markName(), strings.TrimSuffix(to.Route+"/"+to.Stack, "/"))
}

func recordEntry(name string) string { return digest(recordWidth, strings.ToLower(name)) }

func recorded(record, name string) bool {
	for entry := range slices.Chunk([]byte(record), recordWidth) {
		if string(entry) == recordEntry(name) {
			return true
		}
	}
	return false
}

// otherGiver names another pool whose route gives the same tag, or is empty.
func (sp spec) otherGiver(live tags, name string) string {
	for _, mark := range slices.Sorted(maps.Keys(live)) {
		pool, isRecord := strings.CutPrefix(strings.ToLower(mark), markRecord)
		if isRecord && !strings.EqualFold(pool, sp.entry.BackendPool) && recorded(live[mark], name) {
			return pool
		}
	}
	return ""
}

func (sp spec) disputed(live tags, name, want string) bool {
	now, held := live.get(name)
	return held && now != want && sp.otherGiver(live, name) != ""
}

// sharedChanges compares the given tags with those of a load balancer that others tag too. Only a
// recorded tag that no other route gives is ever removed. One in dispute leaves the record, so that
// when every route changes its value, the last one is free to write it.
func (sp spec) sharedChanges(live tags, given map[string]string) (changes []lb.Change) {
	var entries []string
	for name, want := range given {
		if !sp.disputed(live, name, want) {
			changes, entries = append(changes, live.set(name, want)...), append(entries, recordEntry(name))
		}
	}
	record, _ := live.get(sp.recordName())
	for name := range live {
		if _, wanted := tags(given).get(name); !wanted && recorded(record, name) && sp.otherGiver(live, name) == "" {
			changes = append(changes, live.mark(name, "")...)
		}
	}
	slices.Sort(entries)
	changes = append(changes, live.mark(sp.recordName(), strings.Join(entries, ""))...)
	slices.SortFunc(changes, func(a, b lb.Change) int { return strings.Compare(a.Key, b.Key) })
	return changes
}

func (sp spec) clashes(live tags) (problems []string) {
	for _, name := range slices.Sorted(maps.Keys(sp.entry.LBTags)) {
		if want := sp.entry.LBTags[name]; sp.disputed(live, name, want) {
			now, _ := live.get(name)
			problems = append(problems, fmt.Sprintf("lb_tags gives %s the value %q, but the route of backend pool %s holds it at %q on the same load balancer; make them agree",
				name, want, sp.otherGiver(live, name), now))
		}
	}
	return problems
}
