package lb

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestForwardActionsAreEqualByTheirProportions(t *testing.T) {
	split := func(blue, green int) Forward { return Forward{Shares: []Share{{"blue", blue}, {"green", green}}} }
	alone := Forward{Shares: []Share{{"blue", 100}}}
	for name, c := range map[string]struct {
		a, b  Forward
		equal bool
	}{
		"in other numbers":       {split(1, 3), split(25, 75), true},
		"in another order":       {split(25, 75), Forward{Shares: []Share{{"green", 75}, {"blue", 25}}}, true},
		"both at 0":              {split(0, 0), split(0, 0), true},
		"nearly the same":        {split(1, 2), split(33, 67), false},
		"only one at 0":          {split(0, 0), split(50, 50), false},
		"an idle group, or none": {split(100, 0), alone, false},
		"another group":          {alone, Forward{Shares: []Share{{"green", 100}}}, false},
		"sticky":                 {alone, Forward{Shares: alone.Shares, Sticky: time.Minute}, false},
		"parked":                 {alone, Forward{Shares: alone.Shares, Parked: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.equal, c.a.Equal(c.b))
			require.Equal(t, c.equal, c.b.Equal(c.a))
		})
	}
}
