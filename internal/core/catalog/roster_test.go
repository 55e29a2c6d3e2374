package catalog

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func rosterOf(instances ...Instance) Roster {
	var p Pool
	for i := range instances {
		p.Apps = append(p.Apps, Candidate{Instance: &instances[i]})
	}
	return p.Roster()
}

func TestInstancesAreToldApartByDatacenterNodeAndID(t *testing.T) {
	one := Instance{Datacenter: "east", Node: "n1", ID: "web", Address: "10.0.0.1", Port: 80, Status: Passing}
	for name, c := range map[string]struct {
		edit func(*Instance)
		same bool
	}{
		"another address":                {func(i *Instance) { i.Address, i.Port = "10.0.0.2", 81 }, true},
		"other tags and health":          {func(i *Instance) { i.Tags, i.Status = []string{"stable"}, Critical }, true},
		"another datacenter":             {func(i *Instance) { i.Datacenter = "west" }, false},
		"another node":                   {func(i *Instance) { i.Node = "n2" }, false},
		"another ID":                     {func(i *Instance) { i.ID = "web-2" }, false},
		"the same letters, split afresh": {func(i *Instance) { i.Node, i.ID = "n1w", "eb" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			other := one
			c.edit(&other)
			require.Equal(t, c.same, rosterOf(one).Has(other.Identity()))
		})
	}
}

func TestARosterIsASet(t *testing.T) {
	a, b, c := Instance{ID: "a"}, Instance{ID: "b"}, Instance{ID: "c"}
	require.Equal(t, rosterOf(a, b, c), rosterOf(c, a, b, a))
	require.Equal(t, rosterOf(b), rosterOf(a, b).Intersect(rosterOf(b, c)))
	require.Empty(t, rosterOf(a).Intersect(rosterOf(b, c)))
	require.Equal(t, rosterOf(a, b, c), rosterOf(a, b).Union(rosterOf(b, c)))
}
