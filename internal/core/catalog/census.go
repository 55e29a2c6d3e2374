package catalog

import (
	"cmp"
	"slices"

	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// Version is one value of version_meta that instances carry.
type Version struct {
	Name string
	// Eligible is true if at least one instance could be a target.
	Eligible bool
	created  uint64
}

// Census lists the registered versions, oldest first. known is false where some may be missing.
func Census(r route.Route, answers Answers) (versions []Version, known bool) {
	known = true
	at := map[string]int{}
	for _, dc := range AllDatacenters(r) {
		answer := answers[query(r.Consul, serviceOf(r.Consul, nil), dc, r.Consul.Filter)]
		known = known && answer.Doubt == ""
		for i := range answer.Instances {
			instance := &answer.Instances[i]
			name := versionOf(r.Consul, instance)
			if name == "" {
				continue
			}
			if _, ok := at[name]; !ok {
				at[name] = len(versions)
				versions = append(versions, Version{Name: name, created: instance.Created})
			}
			v := &versions[at[name]]
			v.created = min(v.created, instance.Created)
			v.Eligible = v.Eligible || standing(r.Consul, instance) == Eligible
		}
	}
	slices.SortFunc(versions, func(a, b Version) int {
		return cmp.Or(cmp.Compare(a.created, b.created), cmp.Compare(a.Name, b.Name))
	})
	return versions, known
}

// VersionIn returns the version that most of a group's members run, or "" if none is known. It is
// how the sides' versions are found where there is no record of them.
func VersionIn(r route.Route, answers Answers, group lb.Group) string {
	members := make(map[lb.Target]bool, len(group.Members))
	for _, m := range group.Members {
		members[m.Target] = m.Health != lb.Draining
	}
	counts, best := map[string]int{}, ""
	for _, q := range Queries(r) {
		instances := answers[q].Instances
		for i := range instances {
			name := versionOf(r.Consul, &instances[i])
			if target, err := targetOf(r.Consul, group.Accepts, &instances[i]); err != nil || name == "" || !members[target] {
				continue
			}
			if counts[name]++; counts[name] > counts[best] {
				best = name
			}
		}
	}
	return best
}
