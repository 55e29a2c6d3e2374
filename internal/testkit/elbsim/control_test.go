package elbsim_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/require"

	"canarysync/internal/clock"
	"canarysync/internal/testkit/elbsim"
)

func TestDescribeOutputIsNotValidModifyInput(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	require.NoError(t, w.InsertAction(w.rule, elbsim.OIDC()))
	require.NoError(t, w.EditRule(w.rule, func(r *elbsim.Rule) {
		r.Transforms = []elbsim.Transform{{Type: "url-rewrite", Rewrites: []elbsim.Rewrite{{Regex: "^/a", Replace: "/b"}}}}
	}))
	before, got := w.API().Rule(w.rule), w.describeRule()
	require.Nil(t, got.Actions[0].AuthenticateOidcConfig.ClientSecret)
	require.Equal(t, w.blue, *got.Actions[1].TargetGroupArn)
	require.Equal(t, "/b", *got.Transforms[0].UrlRewriteConfig.Rewrites[0].Replace)

	requireCode(t, "ValidationError", errOf(w.client.ModifyRule(t.Context(), &elb.ModifyRuleInput{RuleArn: &w.rule, Conditions: got.Conditions})))
	requireCode(t, "InvalidLoadBalancerAction", w.modify(got.Actions...))
	got.Actions[0].AuthenticateOidcConfig.UseExistingClientSecret = new(true)
	require.NoError(t, w.modify(got.Actions...))
	require.Equal(t, before, w.API().Rule(w.rule))

	require.NoError(t, w.modify(w.forward(1, 1)))
	require.Len(t, w.API().Rule(w.rule).Actions, 1, "a list is replaced whole")
}

func TestCreatingAnIdenticalGroupReturnsTheExistingOneUntagged(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	out, err := w.createGroup(func(in *elb.CreateTargetGroupInput) {
		in.Name, in.Tags = new("blue"), []types.Tag{{Key: new("k"), Value: new("v")}}
	})
	require.NoError(t, err)
	require.Equal(t, w.blue, *out.TargetGroups[0].TargetGroupArn)
	require.Equal(t, "200", *out.TargetGroups[0].Matcher.HttpCode)
	require.Equal(t, []string{w.alb}, out.TargetGroups[0].LoadBalancerArns)
	require.Empty(t, w.API().Tags(w.blue))
}

func TestSettingsAndTagsReadBack(t *testing.T) {
	w, ctx := newWorld(t, elbsim.Options{}), t.Context()
	out, err := w.client.ModifyTargetGroup(ctx, &elb.ModifyTargetGroupInput{TargetGroupArn: &w.blue, HealthCheckPath: new("/up")})
	require.NoError(t, err)
	require.Equal(t, "/up", *out.TargetGroups[0].HealthCheckPath)

	require.NoError(t, w.tag("a", "1"))
	require.NoError(t, w.tag("b", "2"))
	require.NoError(t, errOf(w.client.RemoveTags(ctx, &elb.RemoveTagsInput{ResourceArns: []string{w.rule}, TagKeys: []string{"a"}})))
	tags, err := w.client.DescribeTags(ctx, &elb.DescribeTagsInput{ResourceArns: []string{w.rule}})
	require.NoError(t, err)
	require.Equal(t, []types.Tag{{Key: new("b"), Value: new("2")}}, tags.TagDescriptions[0].Tags)

	listeners, err := w.client.ModifyListener(ctx, &elb.ModifyListenerInput{ListenerArn: &w.listener, DefaultActions: []types.Action{w.forward(100, 0)}})
	require.NoError(t, err)
	require.Equal(t, w.forward(100, 0).ForwardConfig.TargetGroups, listeners.Listeners[0].DefaultActions[0].ForwardConfig.TargetGroups)

	balancers, err := w.client.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerArns: []string{w.alb}})
	require.NoError(t, err)
	require.Equal(t, elbsim.DefaultVPC, *balancers.LoadBalancers[0].VpcId)
	limits, err := w.client.DescribeAccountLimits(ctx, &elb.DescribeAccountLimitsInput{})
	require.NoError(t, err)
	require.Contains(t, limits.Limits, types.Limit{Name: new("rules-per-application-load-balancer"), Max: new("100")})
}

func TestRulesPageByPriorityAndMaySwap(t *testing.T) {
	w := newWorld(t, elbsim.Options{PageSize: 2})
	require.NoError(t, w.createRule(9, "a.example.com"))
	other := w.Writes()[0].Resources[3]
	require.NoError(t, errOf(w.client.SetRulePriorities(t.Context(), &elb.SetRulePrioritiesInput{RulePriorities: []types.RulePriorityPair{
		{RuleArn: &w.rule, Priority: new(int32(9))}, {RuleArn: &other, Priority: new(int32(10))},
	}})))
	var pages [][]string
	for p := elb.NewDescribeRulesPaginator(w.client, &elb.DescribeRulesInput{ListenerArn: &w.listener}); p.HasMorePages(); {
		page, err := p.NextPage(t.Context())
		require.NoError(t, err)
		var priorities []string
		for _, r := range page.Rules {
			priorities = append(priorities, *r.Priority)
		}
		pages = append(pages, priorities)
	}
	require.Equal(t, [][]string{{"9", "10"}, {"default"}}, pages)
	require.Equal(t, 9, w.API().Rule(w.rule).Priority)
}

func TestAGroupIsInUseUntilTheDataPlaneDropsIt(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	remove := func() error {
		return errOf(w.client.DeleteTargetGroup(t.Context(), &elb.DeleteTargetGroupInput{TargetGroupArn: &w.blue}))
	}
	requireCode(t, "ResourceInUse", remove())
	require.NoError(t, errOf(w.client.DeleteRule(t.Context(), &elb.DeleteRuleInput{RuleArn: &w.rule})))
	requireCode(t, "ResourceInUse", remove())
	w.settle(nil)
	require.NoError(t, remove())
	require.NoError(t, remove())
	require.Empty(t, w.API().Group("blue").ARN)
}

func TestATargetGoesThroughItsStatesOnTheClock(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	w.SetInitial(greenAddr, 90*time.Second)
	after := func(seconds time.Duration, state string) {
		t.Helper()
		w.clock.Advance(seconds * time.Second)
		require.EqualValues(t, state, w.health(w.green)[0].TargetHealth.State)
	}
	after(600, elbsim.Unused)
	require.NoError(t, w.modify(w.forward(100, 0)))
	after(89, elbsim.Initial)
	after(1, elbsim.Healthy)
	w.SetUp(greenAddr, false)
	after(9, elbsim.Healthy)
	after(1, elbsim.Unhealthy)

	in := &elb.DeregisterTargetsInput{TargetGroupArn: &w.green, Targets: []types.TargetDescription{{Id: new("10.0.5.5")}}}
	require.NoError(t, errOf(w.client.DeregisterTargets(t.Context(), in)))
	after(0, elbsim.Unhealthy) // without its port, nothing was removed
	in.Targets[0] = *w.health(w.green)[0].Target
	require.Equal(t, "us-east-1b", *in.Targets[0].AvailabilityZone)
	require.NoError(t, errOf(w.client.DeregisterTargets(t.Context(), in)))
	after(299, elbsim.Draining)
	w.clock.Advance(time.Second)
	require.Empty(t, w.health(w.green))
}

func TestEveryKindOfTargetRegisters(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	l := w.AddListener(w.AddLoadBalancer(elbsim.LoadBalancer{Name: "dual", Dualstack: true}), "HTTPS", 443)
	for addr, spec := range map[string]elbsim.Group{
		"i-0abc:80":            {Name: "vm", TargetType: "instance"},
		"[2001:db8:0:1::5]:80": {Name: "six", IPAddressType: "ipv6"},
		"172.16.0.1:50051":     {Name: "grpc", ProtocolVersion: "GRPC"},
		"arn:aws:lambda:us-east-1:123456789012:function:web": {Name: "fn", TargetType: "lambda"},
	} {
		group := w.AddGroup(spec)
		w.SetUp(addr, true)
		require.NoError(t, w.Register(group, addr))
		w.settle(w.SetWeights(l, elbsim.Weighted{ARN: group, Weight: 1}))
		require.Len(t, w.health(group), 1)
		reply := httptest.NewRecorder()
		w.Handler(l).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
		require.Equal(t, addr+"\n", reply.Body.String())
	}
}

func TestFaults(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	var fault elbsim.Fault
	var seen []int
	w.Before(func(elbsim.Call) elbsim.Fault { return fault })
	w.AfterWrite(func(elbsim.Call) { seen = append(seen, w.API().Rule(w.rule).Weight(w.green)) })

	fault = elbsim.Fault{Code: "AccessDenied", Status: 403}
	requireCode(t, "AccessDenied", w.modify(w.forward(90, 10)))
	fault = elbsim.Fault{Status: 500, Apply: true}
	requireCode(t, "InternalFailure", w.modify(w.forward(80, 20)))
	fault = elbsim.Fault{Drop: true, Apply: true}
	require.ErrorIs(t, w.modify(w.forward(70, 30)), syscall.ECONNRESET)
	require.Equal(t, []int{20, 30}, seen)
	require.Equal(t, []string{w.rule, w.blue, w.green}, w.Writes()[0].Resources)

	fault = elbsim.Fault{Stale: 5 * time.Second}
	require.Len(t, w.describeRule().Actions[0].ForwardConfig.TargetGroups, 1)
	w.clock.Advance(5 * time.Second)
	require.Len(t, w.describeRule().Actions[0].ForwardConfig.TargetGroups, 2)
}

func TestThrottlingRefillsOnTheClock(t *testing.T) {
	w := newWorld(t, elbsim.Options{Throttle: true})
	for _, allowed := range []int{40, 10} {
		for range allowed {
			w.describeRule()
		}
		requireCode(t, "Throttling", errOf(w.client.DescribeLoadBalancers(t.Context(), nil)))
		w.clock.Advance(time.Second)
	}
}

func TestMuxFollowsRegionAndAssumedRole(t *testing.T) {
	clk := clock.NewFake()
	mux := elbsim.Mux{elbsim.New(clk, elbsim.Options{}), elbsim.New(clk, elbsim.Options{Region: "eu-west-1", Account: "210987654321"})}
	far := mux[1].AddLoadBalancer(elbsim.LoadBalancer{Name: "far"})
	server := httptest.NewServer(mux)
	defer server.Close()
	cfg := config(server.Client().Transport)
	cfg.BaseEndpoint, cfg.Region = &server.URL, "eu-west-1"
	requireCode(t, "AccessDenied", errOf(elb.NewFromConfig(cfg).DescribeLoadBalancers(t.Context(), nil)))

	cfg.Credentials = stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), "arn:aws:iam::210987654321:role/sync")
	out, err := elb.NewFromConfig(cfg).DescribeLoadBalancers(t.Context(), nil)
	require.NoError(t, err)
	require.Equal(t, far, *out.LoadBalancers[0].LoadBalancerArn)
	who, err := sts.NewFromConfig(cfg).GetCallerIdentity(t.Context(), nil)
	require.NoError(t, err)
	require.Equal(t, "210987654321", *who.Account)
}

func TestSubnetsAreFilteredAndPaged(t *testing.T) {
	w := newWorld(t, elbsim.Options{PageSize: 1})
	for i := range 2 {
		w.AddSubnet(elbsim.Subnet{VPC: "vpc-2", IPv4: netip.MustParsePrefix(fmt.Sprintf("10.9.%d.0/24", i))})
	}
	page := func(token string) string {
		response, err := (&http.Client{Transport: w.Transport()}).PostForm("http://127.0.0.1", url.Values{
			"Action": {"DescribeSubnets"}, "Version": {"2016-11-15"}, "NextToken": {token},
			"Filter.1.Name": {"vpc-id"}, "Filter.1.Value.1": {"vpc-2"},
		})
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return string(body)
	}
	require.Regexp(t, `<subnetSet><item>.*<cidrBlock>10.9.0.0/24<.*<nextToken>page-1<`, page(""))
	require.Regexp(t, `<cidrBlock>10.9.1.0/24<.*</subnetSet></DescribeSubnetsResponse>$`, page("page-1"))
}
