package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/sandbox"
)

const (
	farAccount = "210987654321"
	farRole    = "arn:aws:iam::" + farAccount + ":role/canarysync"
)

// Many routes share one stack here, as they do in production, each on a load balancer of its own.
func TestRoutesSideBySide(t *testing.T) {
	t.Parallel()
	far := brisk
	far.Region, far.Account = "eu-west-1", farAccount
	s := deploy(t, sandbox.Options{Sim: brisk, OtherSims: []elbsim.Options{far}, Schedule: 30 * time.Second, Parameters: map[string]string{"AssumableRoleArns": farRole}})

	t.Run("each", func(t *testing.T) {
		for name, story := range map[string]func(*testing.T, stack){
			"replacing every instance and moving the weight fails no request": churn,
			"a route is created, edited, replaced and deleted":                lifecycle,
			"a default rule is taken over and given back":                     defaultRule,
			"another account is reached through its role":                     otherAccount,
			"a rule with a Cognito action is shifted and aborted":             cognito,
			"nlb":          nlb,
			"gwlb":         gwlb,
			"target_group": targetGroup,
			"the installed command line syncs outside the checkout": installed,
			"an imported task changes no traffic":                   imported,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				story(t, s.in(t))
			})
		}
	})

	t.Run("every load balancer right of the role has been used", func(t *testing.T) {
		granted := s.Granted(sandbox.Reconcile, "elasticloadbalancing", "ec2", "sts", "cognito-idp")
		require.NotEmpty(t, granted)
		var needed []string
		for _, call := range s.Calls(sandbox.Reconcile) {
			for _, need := range call.Needs {
				needed = append(needed, need.Action)
			}
		}
		slices.Sort(needed)
		assert.Subset(t, slices.Compact(needed), granted)
	})
	t.Run("the other policies keep up with the role", func(t *testing.T) {
		services := []string{"elasticloadbalancing", "ec2", "cognito-idp", "cloudwatch"}
		assert.Equal(t, s.Granted(sandbox.Reconcile, services...), s.Granted(sandbox.RoleIn(farAccount), services...))
		reads := slices.DeleteFunc(s.Granted(sandbox.Reconcile, "elasticloadbalancing"), func(action string) bool { return !strings.Contains(action, ":Describe") })
		assert.Equal(t, reads, s.Granted(sandbox.Reader, services...))
		assert.Subset(t, s.Granted(sandbox.Operator, services...), reads)
	})
}

func churn(t *testing.T, s stack) {
	w := s.site("churn")
	old := s.add(3, sandbox.InstanceSpec{Service: w.name})
	lossless(t, w.Driver)
	group := s.apply(w.routes(0)).group()
	s.watch()
	splits(t, w.Send, "v2", 0)

	// The old instances leave Consul before the new ones are healthy, and stop once they have drained.
	replace := func(version string) {
		fresh := s.add(3, sandbox.InstanceSpec{Service: w.name, Version: version})
		s.deregister(old...)
		s.serves(group, fresh...)
		for _, i := range old {
			i.Kill()
		}
		old = fresh
	}
	s.weight(w.name, 50)
	splits(t, w.Send, "v2", 50)
	replace("v3")
	splits(t, w.Send, "v3", 50)
	s.weight(w.name, 100)
	splits(t, w.Send, "v3", 100)
	replace("v4")
	splits(t, w.Send, "v4", 100)
	s.weight(w.name, 0)
	splits(t, w.Send, "v1", 100)
}

func lifecycle(t *testing.T, s stack) {
	w := s.site("life")
	instances := s.add(2, sandbox.InstanceSpec{Service: w.name})
	file := func(tags string, keys ...string) string {
		return routesFile(w.name, "consul: {service: life}", "green_weight: 50", "tags: "+tags, w.alb(keys...))
	}
	api := s.Sim.API()
	lossless(t, w.Driver)

	first := s.apply(file("{team: shop, tier: one}", "listener_rule_priority: 20", "lb_tags: {cost: web}", "preview: {header: X-Preview, value: next, listener_rule_priority: 10}"))
	splits(t, w.Send, "v2", 50)
	preview := w.Driver
	preview.Header = map[string][]string{"X-Preview": {"next"}}
	splits(t, preview.Send, "v2", 100)
	assert.Subset(t, api.Tags(first.group()), map[string]string{"team": "shop", "tier": "one", "canarysync:route": w.name, "canarysync:stack": sandbox.StackName})
	assert.Equal(t, "web", api.Tags(w.balancer)["cost"])

	edits := []string{"listener_rule_priority: 30", "health_check_path: /ready", "slow_start: 30s"}
	s.apply(file("{team: sales}", edits...))
	assert.Equal(t, 30, api.Rule(first.rule()).Priority)
	assert.Len(t, api.Rules(w.listener), 2, "the preview rule is gone")
	group := api.Group(first.group())
	assert.Equal(t, "/ready", group.HealthCheck.Path)
	assert.Equal(t, "30", group.Attributes["slow_start.duration_seconds"])
	assert.Equal(t, "sales", group.Tags["team"])
	assert.NotContains(t, group.Tags, "tier")
	assert.NotContains(t, api.Tags(w.balancer), "cost")

	replaced := s.apply(file("{team: sales}", append(edits, "protocol: HTTPS")...))
	assert.Equal(t, "HTTPS", api.Group(replaced.group()).Protocol)
	assert.Equal(t, targets(instances...), s.members(replaced.group()))
	assert.Empty(t, api.Group(first.group()).ARN, "the old group is deleted")
	splits(t, w.Send, "v2", 50)

	assert.Equal(t, "deleted", s.cli.run(0, "delete", w.name).Outcome)
	assert.Len(t, api.Rules(w.listener), 1)
	assert.Empty(t, api.Group(replaced.group()).ARN)
	assert.Empty(t, api.Tags(w.blue))
	splits(t, w.Send, "v1", 100)
	s.cli.run(1, "status", w.name)
}

func defaultRule(t *testing.T, s stack) {
	w := s.site("fallback")
	s.add(1, sandbox.InstanceSpec{Service: w.name})
	lossless(t, w.Driver)
	group := s.apply(routesFile(w.name, "consul: {service: fallback}", "green_weight: 70",
		"load_balancers: [{type: alb, listener_arn: '"+w.listener+"', listener_rule_arn: default, blue_target_group_arn: '"+w.blue+"'}]")).group()
	assert.Len(t, s.Sim.API().Rules(w.listener), 1)
	splits(t, w.Send, "v2", 70)

	assert.Equal(t, "deleted", s.cli.run(0, "delete", w.name).Outcome)
	splits(t, w.Send, "v1", 100)
	assert.Empty(t, s.Sim.API().Group(group).ARN)
	assert.Empty(t, s.Sim.API().Tags(w.listener))
}

func otherAccount(t *testing.T, s stack) {
	far := s.Sims[1]
	w := s.siteIn(far, "far")
	s.add(1, sandbox.InstanceSpec{Service: w.name})
	s.apply(routesFile(w.name, "consul: {service: far}", "green_weight: 40", w.alb("role_arn: "+farRole)))
	assert.Contains(t, s.TakeDenials(sandbox.Operator), "sts:AssumeRole", "only the stack may assume the role, so apply goes on unchecked")
	splits(t, w.Send, "v2", 40)
	require.NotEmpty(t, far.Writes())
	for _, call := range far.Writes() {
		assert.Equal(t, farAccount, call.Caller)
	}

	// The role's own policy counts there, and not the stack's.
	role := sandbox.RoleIn(farAccount)
	restore := s.Revoke(role, "elasticloadbalancing:ModifyRule")
	s.cli.run(0, "weight", w.name, "60")
	s.reports(w.name, "access denied to elasticloadbalancing:ModifyRule")
	splits(t, w.Send, "v2", 40)
	restore()
	s.weight(w.name, 70)
	assert.Equal(t, []string{"elasticloadbalancing:ModifyRule"}, s.TakeDenials(role))
}

// AWS reads the user pool's client with the rights of whoever writes such a rule.
func cognito(t *testing.T, s stack) {
	blue := s.Sim.AddGroup(elbsim.Group{Name: "login-blue"})
	listener := s.Sim.AddListener(s.Sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "login"}), "HTTPS", 443, elbsim.ForwardTo(blue))
	s.Sim.AddTargets(blue, targets(s.add(1, sandbox.InstanceSpec{Service: "login-blue", Version: "v1"})...)...)
	rule := s.Sim.AddRule(listener, elbsim.Rule{Priority: 1, Conditions: []elbsim.Condition{elbsim.Hosts("login.example.com")}, Actions: []elbsim.Action{elbsim.ForwardTo(blue)}})
	require.NoError(t, s.Sim.InsertAction(rule, elbsim.Cognito()))
	s.add(1, sandbox.InstanceSpec{Service: "login"})

	green := s.apply(routesFile("login", "consul: {service: login}", "green_weight: 30",
		"load_balancers: [{type: alb, listener_arn: '"+listener+"', listener_rule_arn: '"+rule+"', blue_target_group_arn: '"+blue+"'}]")).group()
	assert.Equal(t, 30, s.Sim.API().Rule(rule).Weight(green))

	// No other route of the stack needs this grant.
	const grant = "cognito-idp:DescribeUserPoolClient"
	restore := s.Revoke(sandbox.Reconcile, grant)
	s.cli.run(0, "weight", "login", "50")
	s.reports("login", "not authorized to perform: "+grant)
	assert.Equal(t, 30, s.Sim.API().Rule(rule).Weight(green))
	restore()

	s.abort("login")
	assert.Equal(t, []string{grant}, s.TakeDenials(sandbox.Reconcile))
	assert.Zero(t, s.Sim.API().Rule(rule).Weight(green))
	assert.NotNil(t, s.Sim.API().Rule(rule).Actions[0].Cognito)
}
