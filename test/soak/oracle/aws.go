package oracle

import (
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"canarysync/internal/testkit/elbsim"
)

// The types of load balancer on AWS, as the routes file names them.
const (
	ALB         = "alb"
	NLB         = "nlb"
	GWLB        = "gwlb"
	TargetGroup = "target_group"
)

// AWS is a route's part of a load balancer on AWS.
type AWS struct {
	Sim                         *elbsim.Sim
	Type, Route, Listener, Host string
	// NamedRule and NamedGroups are what the routes file gives by ARN.
	NamedRule   string
	NamedGroups map[string]Side
	// Unfed is the ARN of a group whose members are not the route's to change.
	Unfed string
	// OthersTags has the key of a tag that somebody else put on a resource, by ARN.
	OthersTags map[string]string

	// owned are the ARNs that have ever been seen to be the route's.
	owned map[string]bool
	flows int
}

// Weighted implements Simulator.
func (a *AWS) Weighted() bool { return a.Type == ALB || a.Type == NLB }

// Name shortens a group's ARN to its name, and any other to its kind.
func Name(arn string) string {
	kind, rest, _ := strings.Cut(arn[strings.LastIndexByte(arn, ':')+1:], "/")
	if kind == "targetgroup" {
		name, _, _ := strings.Cut(rest, "/")
		return name
	}
	return kind
}

// side goes by the file for a named group, and by the documented form of a created group's name.
func (a *AWS) side(arn string) (side Side, ours bool) {
	if side, ours = a.NamedGroups[arn]; ours {
		return side, true
	}
	for _, side := range sides {
		if strings.HasPrefix(Name(arn), a.Route+"-"+string(side)+"-") {
			return side, true
		}
	}
	return "", false
}

// Groups returns the route's target groups.
func (a *AWS) Groups() []elbsim.Group {
	return slices.DeleteFunc(a.Sim.API().Groups(), func(g elbsim.Group) bool {
		_, ours := a.side(g.ARN)
		return !ours
	})
}

// Rules returns the rule that holds the weights and the preview rule. Either may be the zero Rule.
func (a *AWS) Rules() (main, preview elbsim.Rule) {
	if !a.Weighted() {
		return main, preview
	}
	for _, r := range a.Sim.API().Rules(a.Listener) {
		ours := slices.ContainsFunc(r.Forward().Groups, func(g elbsim.Weighted) bool {
			_, ours := a.side(g.ARN)
			return ours
		})
		byHeader := slices.ContainsFunc(r.Conditions, func(c elbsim.Condition) bool { return c.Field == "http-header" })
		if ours && byHeader {
			preview = r
		} else if ours {
			main = r
		}
	}
	return main, preview
}

// Look implements Simulator.
func (a *AWS) Look() Picture {
	if a.owned == nil {
		a.owned = map[string]bool{a.Listener: a.Type != TargetGroup}
	}
	main, preview := a.Rules()
	a.owned[main.ARN], a.owned[preview.ARN] = true, true
	p := Picture{Rule: ruleOf(main), Groups: map[string]Group{}}
	for _, g := range preview.Forward().Groups {
		if g.Weight > 0 {
			p.Preview = Name(g.ARN)
		}
	}
	for _, g := range a.Groups() {
		a.owned[g.ARN] = true
		group := Group{Targets: Targets{}}
		if a.Weighted() {
			group.Side, _ = a.side(g.ARN)
		}
		for _, t := range g.Targets {
			group.Targets.Put(t.ID, t.State)
		}
		p.Groups[g.Name] = group
	}
	return p
}

// Put adds a target by its state on AWS.
func (t Targets) Put(address, state string) {
	switch state {
	case elbsim.Draining:
	case elbsim.UnhealthyDraining:
		t[address] = Unhealthy
	default:
		t[address] = Health(state)
	}
}

func ruleOf(r elbsim.Rule) Rule {
	rule := Rule{Weights: map[string]int{}}
	for _, g := range r.Forward().Groups {
		rule.Weights[Name(g.ARN)] = g.Weight
	}
	for _, c := range r.Conditions {
		rule.Parked = rule.Parked || c.Field == "host-header" && strings.HasSuffix(c.Values[0], ".invalid")
	}
	for _, action := range r.Actions {
		if action.Type != "forward" {
			rule.Actions = append(rule.Actions, action.Type)
		}
	}
	return rule
}

// Request implements Simulator.
func (a *AWS) Request() string {
	if a.Type == ALB || a.Type == TargetGroup {
		r := request(a.Host)
		r.AddCookie(&http.Cookie{Name: elbsim.SessionCookie, Value: "signed-in"})
		return answerer(a.Sim.Handler(a.Listener), r)
	}
	a.flows++
	source := netip.AddrFrom4([4]byte{10, 9, byte(a.flows >> 8), byte(a.flows)})
	pick := a.Sim.PickFlow(a.Listener, elbsim.Flow{Source: netip.AddrPortFrom(source, 1024), Destination: netip.MustParseAddrPort("198.51.100.1:80"), Protocol: "tcp"})
	if !a.Sim.IsUp(pick.Target) {
		return ""
	}
	return ip(pick.Target)
}

// checkOwnership is rule 7, for a write that took effect. leaving is true for a deleted route.
func (a *AWS) checkOwnership(call elbsim.Call, leaving bool) (found Breaches) {
	api := a.Sim.API()
	for _, arn := range slices.Sorted(maps.Keys(a.OthersTags)) {
		if tags := api.Tags(arn); len(tags) > 0 && tags[a.OthersTags[arn]] == "" {
			found.add(7, "somebody's tag on %s is gone", Name(arn))
		}
	}
	for _, arn := range call.Resources {
		if !a.owned[arn] && strings.Contains(arn, ":elasticloadbalancing:") {
			found.add(7, "%s touched %s, which is not the route's", call.Action, Name(arn))
		}
	}
	arn := call.Resources[0]
	switch {
	case strings.HasPrefix(call.Action, "Delete"):
		if _, named := a.NamedGroups[arn]; named || arn == a.NamedRule {
			found.add(7, "%s was deleted, and the route did not create it", Name(arn))
		}
		return found
	case strings.HasSuffix(call.Action, "Tags"):
		return found
	case strings.HasPrefix(call.Action, "Create"):
		arn = call.Resources[len(call.Resources)-1]
	case arn == a.Unfed:
		found.add(7, "%s changed blue, which Consul does not feed", call.Action)
	}
	if tags := api.Tags(arn); !leaving && (tags["canarysync:route"] != a.Route || tags["canarysync:stack"] == "") {
		found.add(7, "%s wrote to %s, which does not carry the route's owner tags", call.Action, Name(arn))
	}
	return found
}

// Leftovers lists what a deleted route has left in the account.
func (a *AWS) Leftovers() (left []string) {
	main, preview := a.Rules()
	if preview.ARN != "" || a.Type == ALB && main.ARN != a.NamedRule {
		left = append(left, "a rule")
	} else if p := a.Look(); main.ARN != "" && (p.Weight(Blue) != 100 || p.Forwards(Green)) {
		left = append(left, "a rule that is not back on blue")
	}
	arns := []string{main.ARN, a.Listener}
	for _, g := range a.Groups() {
		if _, named := a.NamedGroups[g.ARN]; !named {
			left = append(left, g.Name)
		}
		arns = append(arns, g.ARN)
	}
	for _, arn := range arns {
		for key := range a.Sim.API().Tags(arn) {
			if strings.HasPrefix(key, "canarysync:") {
				left = append(left, key+" on "+Name(arn))
			}
		}
	}
	return left
}
