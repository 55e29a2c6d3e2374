package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/status"
	"canarysync/internal/clock"
	"canarysync/internal/core/event"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/azuresim"
	"canarysync/internal/testkit/gcpsim"
)

// ready starts both sides, and lets a route with one step come to rest.
func (c *trial) ready(step string) {
	c.blue, c.green = c.start("v1", "blue"), c.start("v2", "green")
	require.NoError(c.t, c.Apply(c.routes("rollout: {steps: ["+step+"]}")))
	c.Run(c.rest())
}

func googleTrial(t *testing.T, weighted bool) (*trial, *gcpsim.Sim) {
	c := &trial{world: newWorld(t)}
	var sim *gcpsim.Sim
	c.subject, sim = onGoogle(t, c.Rig, weighted, gcpsim.Hybrid)
	return c, sim
}

func TestAnAbortHasNotLandedWhileTheCloudIsStillCarryingOutTheRaise(t *testing.T) {
	slowGoogle := func(weighted bool) func(*testing.T) (*trial, func()) {
		return func(t *testing.T) (*trial, func()) {
			c, sim := googleTrial(t, weighted)
			return c, func() {
				sim.Before(func(call gcpsim.Call) (f gcpsim.Fault) {
					if call.Method == "urlMaps.update" || call.Method == "networkEndpointGroups.attachNetworkEndpoints" {
						f.Takes = time.Minute
					}
					return f
				})
			}
		}
	}
	clouds := map[string]func(*testing.T) (c *trial, slowDown func()){
		"a URL map": slowGoogle(true), "a backend service": slowGoogle(false),
		"azure": func(t *testing.T) (*trial, func()) {
			c := &trial{world: newWorld(t)}
			sim := azuresim.New(c.Clock)
			c.subject = azurePool(c.Rig, sim, clock.NewFake())
			return c, func() {
				sim.Before(func(call azuresim.Call) (f azuresim.Fault) {
					if call.Action == azuresim.PutPool {
						f.Takes = time.Minute
					}
					return f
				})
			}
		},
	}
	for name, build := range clouds {
		for _, after := range []time.Duration{10 * time.Second, 30 * time.Second, 70 * time.Second, 130 * time.Second} {
			t.Run(fmt.Sprint(name, " ", after), func(t *testing.T) {
				c, slowDown := build(t)
				c.ready("{weight: 100, hold: 5m}")
				slowDown()
				c.do(rollout.Start)
				c.flow(after)
				c.do(rollout.Abort)
				require.Equal(t, status.RolledBack, c.wait("").Outcome)
				c.Run(25 * time.Second) // the simulators' nodes follow an edit after 20 s
				for range 30 {
					require.Zero(t, c.send(6).Percent("v2"), c.told())
					c.Run(5 * time.Second)
				}
				assert.Empty(t, c.told(event.Stuck, event.Repair, event.Degraded))
			})
		}
	}
}

func TestAnotherPlaceInTheURLMapThatForwardsToGreenLeavesNoWayBack(t *testing.T) {
	c, sim := googleTrial(t, true)
	c.ready("{weight: 50, hold: 5m}")
	c.do(rollout.Start)
	c.Run(2 * time.Minute)
	const otherHost = `{"hostRules":[{"hosts":["x.example.com"],"pathMatcher":"x"}],"pathMatchers":[{"name":"x","defaultService":"~/global/backendServices/web-green"}],`
	sim.Put(googleMap, strings.Replace(sim.Get(googleMap), "{", otherHost, 1))
	c.do(rollout.Abort)
	a := c.wait("")
	assert.Equal(t, status.NoWayBack, a.Outcome)
	assert.Contains(t, a.Detail, "the default of path matcher x also forwards")
}

func TestNoReleaseMovesOnAURLMapDefaultThatNoRequestReaches(t *testing.T) {
	c, sim := googleTrial(t, true)
	sim.AddService("other", "EXTERNAL_MANAGED", gcpsim.Hybrid, googleZones...)
	sim.Put(googleMap, `{"defaultService": "~/global/backendServices/web-blue", "hostRules": [{"hosts": ["*"], "pathMatcher": "x"}],
		"pathMatchers": [{"name": "x", "defaultService": "~/global/backendServices/other"}]}`)
	c.ready("{weight: 100, hold: 1m}")
	c.do(rollout.Start)
	c.Run(10 * time.Minute)
	assert.Equal(t, rollout.Shifting, c.release().Phase)
	assert.Contains(t, c.notices(), `the host rule for "*" comes first`)
}
