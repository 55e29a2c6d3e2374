// Package marks holds what the clouds' adapters share about marks: the tags that say whose a resource
// is, and which of its other tags the routes file gave. Where a cloud keeps them is its adapter's
// business. Marks are on live resources, so nothing here may change between versions.
package marks

import (
	"maps"
	"slices"
	"strings"

	"canarysync/internal/core/lb"
)

// The keys that mean the same in every cloud.
const (
	Prefix  = "canarysync:"
	Route   = Prefix + "route"
	Stack   = Prefix + "stack"
	Created = Prefix + "created"
	// Tags holds the record of the tag keys that the routes file has given.
	Tags = Prefix + "tags"
)

// Owner reads whose a resource is from its tags.
func Owner(tags map[string]string) lb.Owner { return lb.Owner{Route: tags[Route], Stack: tags[Stack]} }

// IsCreated reports whether the tags say that canarysync made the resource.
func IsCreated(tags map[string]string) bool { return tags[Created] == "true" }

// Of returns the marks of an owner, together with further ones. A mark with no value is left out.
func Of(owner lb.Owner, created bool, further map[string]string) map[string]string {
	all := map[string]string{Route: owner.Route, Stack: owner.Stack}
	if created {
		all[Created] = "true"
	}
	maps.Copy(all, further)
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return all
}

// Differences lists the wanted values that are not live, sorted by key.
func Differences(live, want map[string]string) []lb.Change {
	return Changes(live, want, func(string) bool { return false })
}

// Changes is Differences, with the removal of each removable key that is live and not wanted.
func Changes(live, want map[string]string, removable func(key string) bool) (changes []lb.Change) {
	for key, to := range want {
		if from, held := live[key]; !held || from != to {
			changes = append(changes, lb.Change{Key: key, From: from, To: to, Set: to == ""})
		}
	}
	for key, from := range live {
		if _, wanted := want[key]; !wanted && removable(key) {
			changes = append(changes, lb.Change{Key: key, From: from})
		}
	}
	slices.SortFunc(changes, func(a, b lb.Change) int { return strings.Compare(a.Key, b.Key) })
	return changes
}

// Removes reports whether a change takes its tag off.
func Removes(c lb.Change) bool { return c.To == "" && !c.Set }
