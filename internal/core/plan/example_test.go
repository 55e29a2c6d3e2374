package plan_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/observe"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

func TestTheArchitecturePagesExampleIsWhatTheCoreSays(t *testing.T) {
	page, err := os.ReadFile("../../../docs/architecture.md")
	require.NoError(t, err)
	target := func(n int) lb.Target { return lb.Target{ID: fmt.Sprintf("10.0.1.%d", n), Port: 8080} }
	instance := func(n int) catalog.Instance {
		return catalog.Instance{ID: target(n).ID, Address: target(n).ID, Port: 8080, Status: catalog.Passing}
	}
	green := lb.Group{Resource: resource("target group web-green"), Side: lb.Green, Accepts: lb.Accepts{Addressing: lb.IPv4}}
	green.Members = []lb.Member{{Target: target(1), Health: lb.Healthy}, {Target: target(2), Health: lb.Healthy}}
	view := &lb.View{
		Capabilities: lb.Capabilities{Weights: true}, Groups: []lb.Group{green},
		Rule: &lb.Rule{Resource: resource("rule"), Forward: lb.Forward{Shares: []lb.Share{{Group: green.Key, Weight: 100}}}},
	}
	alb := route.NewLoadBalancer(route.ALB{})
	in := observe.Input{
		Route: route.Route{Name: "web", Consul: route.Consul{Service: "web"}, LoadBalancers: []route.LoadBalancer{alb}}, Owner: us,
		Answers: catalog.Answers{{Service: "web"}: {Instances: []catalog.Instance{instance(3), instance(4)}}},
		Reads:   []observe.Read{{Config: alb, View: view}},
	}

	outcome := firstPlan(in, rollout.State{})
	require.Equal(t, []lb.Op{{Verb: lb.Register, Resource: green.Key, Label: green.Label, Targets: []lb.Target{target(3), target(4)}}}, outcome.Ops)
	require.Len(t, outcome.Notices, 1)
	said := outcome.Notices[0]
	require.Equal(t, notice.Replacement, said.Code)
	require.Contains(t, string(page), fmt.Sprintf("\n%s (safety rule %d): alb/edge: %s\n", said.Level, said.Rule, said.Message))

	view.Groups[0].Members = append(green.Members, lb.Member{Target: target(3), Health: lb.Healthy}, lb.Member{Target: target(4), Health: lb.Initial})
	require.Equal(t, []lb.Op{{Verb: lb.Deregister, Resource: green.Key, Label: green.Label, Targets: []lb.Target{target(1)}}}, firstPlan(in, rollout.State{}).Ops)
}
