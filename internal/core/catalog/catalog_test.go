package catalog

import (
	"testing"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

func TestAnInstanceBecomesTheTargetThatItsAddressFormNames(t *testing.T) {
	full := Instance{
		Node: "ip-10-0-1-20.us-west-2.compute.internal", NodeAddress: "10.0.1.99", Address: "10.0.2.2", Port: 80,
		Meta: map[string]string{"ip": " 10.0.3.3 "}, NodeMeta: map[string]string{"ip": "10.0.4.4", "instance-id": "i-0123456789abcdef0"},
		Tagged: map[string]Endpoint{"wan": {"10.0.5.5", 443}, "lan_ipv6": {Address: "2001:DB8:0::0:1"}},
	}
	with := func(edit func(*Instance)) Instance { i := full; edit(&i); return i }
	ipv4 := lb.Accepts{Addressing: lb.IPv4}
	for name, c := range map[string]struct {
		form     string
		instance Instance
		accepts  lb.Accepts
		want     string
	}{
		"auto":                {"", full, ipv4, "10.0.2.2:80"},
		"auto by name":        {"auto", with(func(i *Instance) { i.Address = "" }), ipv4, "10.0.1.20:80"},
		"auto by node":        {"", with(func(i *Instance) { i.Address, i.Node = "", "ip-10-0-1-999" }), ipv4, "10.0.1.99:80"},
		"an EC2 name":         {"", with(func(i *Instance) { i.Address = "IP-10-0-7-7.ec2.internal" }), ipv4, "10.0.7.7:80"},
		"node":                {"node", full, ipv4, "10.0.1.99:80"},
		"node_name":           {"node_name", full, ipv4, "10.0.1.20:80"},
		"tagged":              {"tagged:wan", full, ipv4, "10.0.5.5:443"},
		"meta":                {"meta:ip", full, ipv4, "10.0.3.3:80"},
		"node_meta":           {"node_meta:ip", full, ipv4, "10.0.4.4:80"},
		"IPv6":                {"tagged:lan_ipv6", full, lb.Accepts{Addressing: lb.IPv6}, "[2001:db8::1]:80"},
		"instance":            {"", full, lb.Accepts{Addressing: lb.InstanceID}, "i-0123456789abcdef0:80"},
		"a fixed port":        {"", with(func(i *Instance) { i.Port = 0 }), lb.Accepts{Addressing: lb.IPv4, FixedPort: 6081}, "10.0.2.2:6081"},
		"a pool":              {"", full, lb.Accepts{Addressing: lb.IPv4, OnlyPort: 80}, "10.0.2.2"},
		"skip: another port":  {"", full, lb.Accepts{Addressing: lb.IPv4, OnlyPort: 81}, "sends only to 81"},
		"skip: a host name":   {"", with(func(i *Instance) { i.Address = "db.example.com" }), ipv4, "neither an IP address"},
		"skip: loopback":      {"", with(func(i *Instance) { i.Address = "127.0.0.1" }), ipv4, "cannot be reached"},
		"skip: no port":       {"", with(func(i *Instance) { i.Port = 0 }), ipv4, "it has no port"},
		"skip: other family":  {"tagged:lan_ipv6", full, ipv4, "is not ipv4"},
		"skip: missing value": {"meta:none", full, ipv4, "it has no address"},
	} {
		t.Run(name, func(t *testing.T) {
			targets, skipped := Pool{Candidates: []Candidate{{Instance: &c.instance}}}.Targets(route.Consul{Address: c.form}, c.accepts)
			require.Equal(t, 1, len(targets)+len(skipped))
			for target := range targets {
				require.Equal(t, c.want, target.String())
			}
			for _, why := range skipped {
				require.Contains(t, name, "skip")
				require.Contains(t, why, c.want)
			}
		})
	}
}

func ids(p Pool) (all string) {
	for _, c := range p.Candidates {
		if c.Standing == Eligible {
			all += c.ID
		}
	}
	return all
}

func TestInstancesFindTheirSides(t *testing.T) {
	a := Instance{ID: "a", Status: Passing, Tags: []string{"Canary", "old"}}
	b := Instance{ID: "b", Status: Warning, Tags: []string{"old"}, Meta: map[string]string{"track": "stable"}}
	c, d := Instance{ID: "c", Status: Passing}, Instance{ID: "d", Status: Passing}
	answers := Answers{
		{Service: "web"}:                  {Instances: []Instance{a, b, c}, Index: 7},
		{Service: "next"}:                 {Instances: []Instance{d}},
		{Service: "web", Filter: "c"}:     {Instances: []Instance{c}, Index: 7},
		{Service: "web", Filter: "torn"}:  {Index: 8},
		{Service: "web", Filter: "fails"}: {WhyUnknown: "no leader"},
	}
	type selector = route.Selector
	for name, c := range map[string]struct {
		consul      route.Consul
		green, blue string
		doubted     bool
	}{
		"all are green":          {route.Consul{}, "abc", "", false},
		"no warnings":            {route.Consul{AllowWarning: new(false)}, "ac", "", false},
		"blue takes the rest":    {route.Consul{Green: &selector{Tags: []string{"canary"}}, Blue: &selector{}}, "a", "bc", false},
		"green takes the rest":   {route.Consul{Blue: &selector{Meta: map[string]string{"track": "stable"}}}, "ac", "b", false},
		"green wins an overlap":  {route.Consul{Green: &selector{Tags: []string{"canary"}}, Blue: &selector{Tags: []string{"old"}}}, "a", "b", false},
		"a service of its own":   {route.Consul{Green: &selector{Service: "Next"}, Blue: &selector{}}, "d", "abc", false},
		"a filter":               {route.Consul{Green: &selector{Filter: "c"}, Blue: &selector{}}, "c", "ab", false},
		"a filter that fails":    {route.Consul{Green: &selector{Filter: "fails"}, Blue: &selector{}}, "", "", true},
		"a filter read too late": {route.Consul{Blue: &selector{Filter: "torn"}}, "", "", true},
	} {
		t.Run(name, func(t *testing.T) {
			c.consul.Service = "web"
			r := route.Route{Consul: c.consul, LoadBalancers: []route.LoadBalancer{{}}}
			for _, q := range Queries(r) {
				require.Contains(t, answers, q)
			}
			sides := Resolve(r, []string{""}, answers, Versions{})
			require.Equal(t, []string{c.green, c.blue}, []string{ids(sides.Green), ids(sides.Blue)})
			require.Equal(t, []bool{c.doubted, c.doubted}, []bool{sides.Green.WhyUnknown != "", sides.Blue.WhyUnknown != ""})
		})
	}
}

func TestAWeightReadsTheSameHoweverItIsTyped(t *testing.T) {
	for _, text := range []string{"25", " 25\r\n", `"25"`, "25%", "\uFEFF25", "025"} {
		require.Equal(t, Weight{Percent: 25, Found: true}, ParseWeight(text, "key", true))
	}
	require.Contains(t, ParseWeight("25", "key", false).Problem, "0 or 100")
	require.Contains(t, ParseWeight("\x1b[2J", "key", true).Problem, `"\x1b[2J"`)
}
