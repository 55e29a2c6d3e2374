package catalog

import (
	"hash/fnv"
	"slices"
)

// Identity tells an instance from all others: a digest of its datacenter, node and service ID. An
// address would not do, because instances share gateways and reuse addresses.
type Identity uint64

// Identity returns the instance's.
func (i *Instance) Identity() Identity {
	digest := fnv.New64a()
	digest.Write([]byte(i.Datacenter + "\x00" + i.Node + "\x00" + i.ID))
	return Identity(digest.Sum64())
}

// Roster is a sorted set of instances.
type Roster []Identity

// Roster returns the pool's application instances, whatever their health.
func (p Pool) Roster() Roster {
	var roster Roster
	for _, app := range p.Apps {
		roster = append(roster, app.Identity())
	}
	slices.Sort(roster)
	return slices.Compact(roster)
}

// Has reports whether an instance is in the set.
func (r Roster) Has(id Identity) bool {
	_, found := slices.BinarySearch(r, id)
	return found
}

// Intersect returns the instances that are in both sets.
func (r Roster) Intersect(other Roster) Roster {
	var both Roster
	for _, id := range r {
		if other.Has(id) {
			both = append(both, id)
		}
	}
	return both
}

// Without returns the instances that the other set lacks.
func (r Roster) Without(other Roster) Roster { return slices.DeleteFunc(slices.Clone(r), other.Has) }

// Union returns the instances that are in either set.
func (r Roster) Union(other Roster) Roster {
	either := slices.Concat(r, other)
	slices.Sort(either)
	return slices.Compact(either)
}
