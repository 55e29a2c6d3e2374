package main

import (
	"fmt"

	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/sandbox"
)

// sample is a route to try, with the load balancer and the instances that it needs.
type sample struct {
	file, routes string
	instances    []sandbox.InstanceSpec
	// send is nil where the simulator carries no traffic.
	send func(n int) app.Result
}

const (
	releaseRoutes = `version: 1
routes:
  - name: checkout
    consul: {service: checkout, version_meta: version}
    safety: {settle: 15s}
    load_balancers:
      - type: alb
        listener_arn: %s
        listener_rule_priority: 10
        hosts: [checkout.example.com]
    rollout:
      auto: true
      steps: [{weight: 25, hold: 1m}, {weight: 100, hold: 1m}]
      checks: [{type: http, body_contains: checkout}, {type: error_rate, max_percent: 5}]
`
	taggedRoutes = `version: 1
routes:
  - name: %[1]s
    consul: {service: %[1]s, green: {tags: [green]}, blue: {}}
    green_weight: %d
    safety: {settle: 15s}
    load_balancers:
      - type: %s
        listener_arn: %s
        blue_target_group_arn: %s
`
)

// setUpSamples returns the samples by the name of their route and service, and a function to stop them.
func setUpSamples(s *sandbox.Sandbox) (map[string]sample, func(), error) {
	listener := func(name, kind, protocol, groupProtocol string, port int) (arn, group string) {
		group = s.Sim.AddGroup(elbsim.Group{Name: name + "-first", Protocol: groupProtocol})
		return s.Sim.AddListener(s.Sim.AddLoadBalancer(elbsim.LoadBalancer{Name: name, Type: kind}), protocol, port, elbsim.ForwardTo(group)), group
	}
	nlb, nlbBlue := listener("mqtt", elbsim.NLB, "TCP", "TCP", 1883)
	gwlb, placeholder := listener("firewall", elbsim.GWLB, "", "GENEVE", 0)
	proxy, err := s.Sim.ServeTCP(nlb)
	if err != nil {
		return nil, func() {}, err
	}
	green := []string{"green"}
	samples := map[string]sample{
		sandbox.Service: {"routes.yaml", s.Routes(10), []sandbox.InstanceSpec{{}, {}}, s.Traffic().Send},
		"checkout": {
			"release.yaml", fmt.Sprintf(releaseRoutes, s.ListenerARN), []sandbox.InstanceSpec{{Version: "v1"}, {Version: "v1"}},
			app.Driver{URL: s.URL, Host: "checkout.example.com"}.Send,
		},
		"mqtt": {
			"nlb.yaml", fmt.Sprintf(taggedRoutes, "mqtt", 25, "nlb", nlb, nlbBlue), []sandbox.InstanceSpec{{Version: "v1", TCP: true}, {Tags: green, TCP: true}},
			func(n int) app.Result { return app.SendTCP(proxy.Addr, n) },
		},
		"firewall": {
			"gwlb.yaml", fmt.Sprintf(taggedRoutes, "firewall", 0, "gwlb", gwlb, placeholder), []sandbox.InstanceSpec{{Version: "v1", Port: 6081}, {Tags: green, Port: 6081}}, nil,
		},
	}
	for _, name := range []string{sandbox.Service, "checkout", "mqtt", "firewall"} {
		for _, spec := range samples[name].instances {
			spec.Service = name
			if _, err := s.AddInstance(spec); err != nil {
				return nil, proxy.Close, err
			}
		}
		if err := s.Watch(name, name); err != nil {
			return nil, proxy.Close, err
		}
	}
	return samples, proxy.Close, nil
}

// like returns an instance of a sample's kind, such as one that speaks TCP.
func (s sample) like(spec sandbox.InstanceSpec) sandbox.InstanceSpec {
	if len(s.instances) > 0 {
		spec.TCP, spec.Port = s.instances[0].TCP, s.instances[0].Port
	}
	return spec
}
