package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/sandbox"
)

// bothSides is the consul key of a service whose instances are green by a tag, and otherwise blue.
func bothSides(service string) string {
	return fmt.Sprintf("consul: {service: %s, green: {tags: [green]}, blue: {}}", service)
}

func nlb(t *testing.T, s stack) {
	blue := s.Sim.AddGroup(elbsim.Group{Name: "broker-blue", Protocol: "TCP"})
	listener := s.Sim.AddListener(s.Sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "broker", Type: elbsim.NLB}), "TCP", 1883, elbsim.ForwardTo(blue))
	s.Sim.AddTargets(blue, targets(s.add(2, sandbox.InstanceSpec{Service: "broker", Version: "v1", TCP: true})...)...)
	s.add(2, sandbox.InstanceSpec{Service: "broker", Tags: []string{"green"}, TCP: true})
	proxy, err := s.Sim.ServeTCP(listener)
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	send := func(n int) app.Result { return app.SendTCP(proxy.Addr, n) }
	file := func(weight int) string {
		return routesFile("broker", bothSides("broker"), fmt.Sprint("green_weight: ", weight),
			fmt.Sprintf("load_balancers: [{type: nlb, listener_arn: '%s', blue_target_group_arn: '%s'}]", listener, blue))
	}
	open, err := app.DialTCP(proxy.Addr)
	require.NoError(t, err)
	defer open.Close()
	_, err = open.Ask()
	require.NoError(t, err)

	stop := connecting(t, proxy.Addr)
	s.apply(file(25))
	splits(t, send, "v2", 25)
	s.weight("broker", 75)
	splits(t, send, "v2", 75)
	stop()
	version, err := open.Ask()
	require.NoError(t, err, "a connection outlives a change of weights")
	assert.Equal(t, "v1", version)

	planned := s.cli.route(0, "plan", "-f", s.cli.save("all.yaml", file(100)), "--stack", sandbox.StackName)
	assert.Equal(t, "pending", planned.Outcome)
	assert.Regexp(t, `weight 0 .* closes the connections open to .*blue`, planned.said())

	// What plan warned of may also hit a connection in mid-exchange, so none is made during this move.
	s.weight("broker", 100)
	until(t, "blue's open connection is closed", func() bool {
		_, err := open.Ask()
		return err != nil
	})
	splits(t, send, "v2", 100)
}

// connecting opens one connection after another until stop, which requires that none failed.
func connecting(t *testing.T, addr string) (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	var sent, failed int
	go func() {
		defer close(done)
		for {
			sent, failed = sent+1, failed+app.SendTCP(addr, 1).Failed
			select {
			case <-quit:
				return
			case <-time.After(trafficEvery):
			}
		}
	}()
	stop = sync.OnceFunc(func() {
		close(quit)
		<-done
		t.Logf("%d of %d connections failed", failed, sent)
		assert.Zero(t, failed)
		assert.Greater(t, sent, 1)
	})
	t.Cleanup(stop)
	return stop
}

// GENEVE carries no packets here, so the simulator is asked where each new flow would go.
func gwlb(t *testing.T, s stack) {
	placeholder := s.Sim.AddGroup(elbsim.Group{Name: "placeholder", Protocol: "GENEVE"})
	listener := s.Sim.AddListener(s.Sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "firewall", Type: elbsim.GWLB}), "", 0, elbsim.ForwardTo(placeholder))
	blue := s.add(2, sandbox.InstanceSpec{Service: "firewall", Port: 6081})
	green := s.add(2, sandbox.InstanceSpec{Service: "firewall", Port: 6081, Tags: []string{"green"}})
	file := func(keys string) string {
		return routesFile("firewall", bothSides("firewall"),
			fmt.Sprintf("load_balancers: [{type: gwlb, listener_arn: '%s', blue_target_group_arn: '%s', deregistration_delay: 1s%s}]", listener, placeholder, keys))
	}
	port := uint16(1024)
	reached := func() []string {
		var picked []string
		for range 50 {
			port++
			flow := elbsim.Flow{Source: netip.AddrPortFrom(netip.MustParseAddr("10.9.0.1"), port), Destination: netip.MustParseAddrPort("10.9.0.2:443"), Protocol: "TCP"}
			picked = append(picked, s.Sim.PickFlow(listener, flow).Target)
		}
		slices.Sort(picked)
		return slices.Compact(picked)
	}

	group := s.apply(file(", stickiness_type: source_ip_dest_ip")).group()
	s.serves(group, blue...)
	assert.Equal(t, "GENEVE", s.Sim.API().Group(group).Protocol)
	until(t, "flows reach a blue appliance", func() bool { return slices.Contains(targets(blue...), reached()[0]) })
	assert.Len(t, reached(), 1, "one pair of addresses stays on one appliance")

	s.apply(file(""))
	until(t, "flows are spread by their ports too", func() bool { return slices.Equal(targets(blue...), reached()) })

	assert.Contains(t, s.cli.run(1, "weight", "firewall", "50").Error.Message, "0 or 100")
	s.cli.run(0, "weight", "firewall", "100")
	until(t, "flows reach only green", func() bool {
		got := reached()
		require.NotContains(t, got, "", "a flow had nowhere to go")
		return slices.Equal(targets(green...), got)
	})
	s.serves(group, green...)
}

func targetGroup(t *testing.T, s stack) {
	w := s.site("pool")
	blue := s.add(2, sandbox.InstanceSpec{Service: w.name, Version: "v1"})
	green := s.add(2, sandbox.InstanceSpec{Service: w.name, Tags: []string{"green"}})
	lossless(t, w.Driver)

	s.apply(routesFile(w.name, bothSides(w.name), "load_balancers: [{type: target_group, green_target_group_arn: '"+w.blue+"', deregistration_delay: 1s}]"))
	s.serves(w.blue, blue...)
	s.weight(w.name, 100)
	s.serves(w.blue, green...)
	splits(t, w.Send, "v2", 100)
	assert.Empty(t, s.Sim.API().Tags(w.listener), "the listener is not the route's")
}
