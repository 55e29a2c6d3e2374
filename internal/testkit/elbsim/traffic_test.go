package elbsim_test

import (
	"net/http"
	"net/http/cookiejar"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
)

func TestTrafficFollowsEditsLateAndNeverFailsOver(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	require.NoError(t, w.modify(w.forward(75, 25)))
	w.clock.Advance(19 * time.Second)
	require.Equal(t, map[string]int{"v1": 100}, w.driver.Send(100).Versions)
	require.Zero(t, w.Live().Rule(w.rule).Weight(w.green))
	w.clock.Advance(time.Second)
	require.Equal(t, map[string]int{"v1": 75, "v2": 25}, w.driver.Send(100).Versions)

	require.NoError(t, w.Deregister(w.green, greenAddr))
	require.Zero(t, w.driver.Send(100).Failed)
	w.settle(nil)
	require.Equal(t, map[int]int{200: 75, 503: 25}, w.driver.Send(100).Statuses)
}

func TestADownTargetGives502UntilNoticedAndAGroupFailsOpen(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	server, err := app.Serve(app.New("web", "socket"))
	require.NoError(t, err)
	defer server.Close()
	require.ErrorContains(t, w.SetBackend("10.0.1.6:80", "10.0.1.6:80"), "loopback")
	require.NoError(t, w.SetBackend("10.0.1.6:80", server.Addr))
	w.AddTargets(w.blue, "10.0.1.6:80")

	w.SetUp(blueAddr, false)
	require.Equal(t, map[int]int{200: 5, 502: 5}, w.driver.Send(10).Statuses)
	w.settle(nil)
	require.Equal(t, map[string]int{"socket": 10}, w.driver.Send(10).Versions)

	server.Close()
	w.SetUp("10.0.1.6:80", false)
	w.settle(nil)
	w.SetUp("10.0.1.6:80", true)
	w.SetUp(blueAddr, true)
	require.Empty(t, w.Live().Group(w.blue).Addrs(elbsim.Healthy))
	require.Equal(t, map[int]int{200: 5, 502: 5}, w.driver.Send(10).Statuses)
}

func TestAStickyCookieOutranksWeightWhileItsGroupIsInTheAction(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	w.settle(w.EditRule(w.rule, func(r *elbsim.Rule) { r.Actions[0].Sticky, r.Actions[0].StickySeconds = true, 600 }))
	w.driver.Jar, _ = cookiejar.New(nil)
	w.driver.Send(1)
	w.settle(w.SetWeights(w.rule, split(w.blue, 0, w.green, 100)...))
	require.Equal(t, map[string]int{"v1": 4}, w.driver.Send(4).Versions)
	w.settle(w.Deregister(w.blue, blueAddr))
	require.Equal(t, map[int]int{503: 4}, w.driver.Send(4).Statuses)
	w.settle(w.SetWeights(w.rule, elbsim.Weighted{ARN: w.green, Weight: 1}))
	require.Equal(t, map[string]int{"v2": 4}, w.driver.Send(4).Versions)

	w.settle(w.SetWeights(w.rule, split(w.blue, 100, w.green, 0)...))
	w.clock.Advance(600 * time.Second)
	require.Equal(t, map[int]int{503: 4}, w.driver.Send(4).Statuses, "an expired cookie follows the weights")
}

func TestRulesMatchByPriorityAndAuthenticate(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	w.AddRule(w.listener, elbsim.Rule{
		Priority:   1,
		Conditions: []elbsim.Condition{elbsim.Hosts("*.example.com"), elbsim.Paths("/api/*"), elbsim.Header("X-Preview", "y?s")},
		Actions:    []elbsim.Action{elbsim.Cognito(), elbsim.ForwardTo(w.green)},
	})
	d := w.driver
	d.Path, d.Header = "/api/a/b", http.Header{"X-Preview": {"YES"}}
	require.Equal(t, map[int]int{302: 1}, d.Send(1).Statuses)
	d.Header.Set("Cookie", elbsim.SessionCookie+"-0=x")
	require.Equal(t, map[string]int{"v2": 1}, d.Send(1).Versions)
	d.Path = "/API/a"
	require.Equal(t, map[string]int{"v1": 1}, d.Send(1).Versions)
	d.Host = "example.com"
	require.Equal(t, map[int]int{404: 1}, d.Send(1).Statuses)
}

func TestNLBCarriesTCPAndClosesConnectionsAtWeightZero(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	side := func(name, addr string) (string, *app.TCPServer) {
		server, err := app.ServeTCP(name)
		require.NoError(t, err)
		t.Cleanup(server.Close)
		group := w.AddGroup(elbsim.Group{Name: name, Protocol: "TCP"})
		w.AddTargets(group, addr)
		require.NoError(t, w.SetBackend(addr, server.Addr))
		return group, server
	}
	old, oldServer := side("old", "10.0.2.1:5432")
	next, _ := side("next", "10.0.2.2:5432")
	l := w.AddListener(w.AddLoadBalancer(elbsim.LoadBalancer{Name: "db", Type: elbsim.NLB}), "TCP", 5432, elbsim.ForwardTo(old))
	proxy, err := w.ServeTCP(l)
	require.NoError(t, err)
	defer proxy.Close()

	w.settle(w.attribute(old, "proxy_protocol_v2.enabled", "true"))
	conn, err := app.DialTCP(proxy.Addr)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, errOf(conn.Ask()))
	require.Equal(t, []netip.AddrPort{netip.MustParseAddrPort(conn.LocalAddr().String())}, oldServer.Proxied())

	w.settle(w.SetWeights(l, split(old, 20, next, 80)...))
	require.Equal(t, map[string]int{"old": 2, "next": 8}, app.SendTCP(proxy.Addr, 10).Versions)
	w.settle(w.EditRule(l, func(r *elbsim.Rule) { r.Actions[0].Sticky = true }))
	require.Equal(t, map[string]int{"next": 10}, app.SendTCP(proxy.Addr, 10).Versions)

	require.NoError(t, w.SetWeights(l, split(old, 0, next, 100)...))
	require.NoError(t, errOf(conn.Ask()))
	w.settle(nil)
	require.Error(t, errOf(conn.Ask()))
}

func gateway(w *world, attributes map[string]string) (listener, group string) {
	group = w.AddGroup(elbsim.Group{Name: "fw", Protocol: "GENEVE", Attributes: attributes})
	for _, addr := range []string{"10.0.3.1:6081", "10.0.3.2:6081", "10.0.3.3:6081"} {
		w.AddTargets(group, addr)
		w.SetUp(addr, true)
	}
	return w.AddListener(w.AddLoadBalancer(elbsim.LoadBalancer{Name: "gw", Type: elbsim.GWLB}), "", 0, elbsim.ForwardTo(group)), group
}

func flow(port uint16, protocol string) elbsim.Flow {
	return elbsim.Flow{
		Source: netip.AddrPortFrom(netip.MustParseAddr("10.1.0.1"), port), Destination: netip.MustParseAddrPort("10.2.0.1:443"), Protocol: protocol,
	}
}

func TestGatewayStickinessChoosesWhatSpreadsFlows(t *testing.T) {
	for _, c := range []struct {
		enabled, kind      string
		byPort, byProtocol int
	}{
		{"false", "source_ip_dest_ip", 3, 3},
		{"true", "source_ip_dest_ip_proto", 1, 3},
		{"true", "source_ip_dest_ip", 1, 1},
	} {
		w := newWorld(t, elbsim.Options{})
		l, _ := gateway(w, map[string]string{"stickiness.enabled": c.enabled, "stickiness.type": c.kind})
		byPort, byProtocol := map[elbsim.Pick]bool{}, map[elbsim.Pick]bool{}
		for i := range 26 {
			byPort[w.PickFlow(l, flow(uint16(i), "TCP"))] = true
			byProtocol[w.PickFlow(l, flow(1, string(rune('a'+i))))] = true
		}
		require.Len(t, byPort, c.byPort, c)
		require.Len(t, byProtocol, c.byProtocol, c)
	}
}

func TestGatewayFlowsLeaveADeadApplianceOnlyWithRebalance(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	l, group := gateway(w, nil)
	first := w.PickFlow(l, flow(1, "TCP"))
	w.SetUp(first.Target, false)
	w.settle(nil)
	require.Equal(t, first, w.PickFlow(l, flow(1, "TCP")))
	w.settle(w.SetAttributes(group, map[string]string{"target_failover.on_unhealthy": "rebalance", "target_failover.on_deregistration": "rebalance"}))
	require.True(t, w.IsUp(w.PickFlow(l, flow(1, "TCP")).Target))
}
