package elb

import (
	"context"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// Quotas returns the use of the limits on rules, target groups and targets that bear on a load
// balancer, as far as AWS reports them. It costs a call for each of the load balancer's groups.
func (c *Cloud) Quotas(ctx context.Context, b route.LoadBalancer) ([]lb.Quota, error) {
	api := c.client(b)
	used, err := api.usage(ctx, b)
	if err != nil {
		return nil, explain(err)
	}
	limits := map[string]int{}
	for pages := elbv2.NewDescribeAccountLimitsPaginator(api, &elbv2.DescribeAccountLimitsInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(err)
		}
		for _, limit := range page.Limits {
			if n, err := strconv.Atoi(aws.ToString(limit.Max)); err == nil {
				limits[aws.ToString(limit.Name)] = n
			}
		}
	}
	var quotas []lb.Quota
	for _, q := range used {
		if limit, reported := limits[q.Name]; reported {
			quotas = append(quotas, lb.Quota{Name: q.Name, Used: q.Used, Limit: limit})
		}
	}
	return quotas, nil
}

func (c *client) usage(ctx context.Context, b route.LoadBalancer) ([]lb.Quota, error) {
	groups, err := c.listGroups(ctx)
	if err != nil {
		return nil, err
	}
	used := []lb.Quota{{Name: "target-groups", Used: len(groups)}}
	if b.Type == route.TypeTargetGroup {
		targets, err := c.countTargets(ctx, b.AWS().GreenTargetGroupARN)
		return append(used, lb.Quota{Name: "targets-per-target-group", Used: targets}), err
	}
	on, err := c.listener(ctx, b.AWS().ListenerARN)
	if err != nil {
		return nil, err
	}
	balancer := aws.ToString(on.LoadBalancerArn)
	var attached []string
	geneve := 0
	for _, g := range groups {
		if slices.Contains(g.LoadBalancerArns, balancer) {
			attached = append(attached, aws.ToString(g.TargetGroupArn))
		}
		if g.Protocol == types.ProtocolEnumGeneve {
			geneve++
		}
	}
	targets, err := c.countTargets(ctx, attached...)
	if err != nil {
		return nil, err
	}
	switch b.Type {
	case route.TypeNLB:
		return append(used, lb.Quota{Name: "targets-per-network-load-balancer", Used: targets}), nil
	case route.TypeGWLB:
		return append(used, lb.Quota{Name: "geneve-target-groups", Used: geneve},
			lb.Quota{Name: "targets-per-availability-zone-per-gateway-load-balancer", Used: targets}), nil
	}
	rules, err := c.countRules(ctx, balancer)
	return append(used,
		lb.Quota{Name: "rules-per-application-load-balancer", Used: rules},
		lb.Quota{Name: "target-groups-per-application-load-balancer", Used: len(attached)},
		lb.Quota{Name: "targets-per-application-load-balancer", Used: targets}), err
}

func (c *client) countTargets(ctx context.Context, groupARNs ...string) (int, error) {
	n := 0
	for _, arn := range groupARNs {
		members, err := c.members(ctx, arn)
		if err != nil {
			return 0, err
		}
		n += len(members)
	}
	return n, nil
}

// countRules counts over all of a load balancer's listeners, whose default rules are free.
func (c *client) countRules(ctx context.Context, balancerARN string) (int, error) {
	listeners, err := c.listListeners(ctx, balancerARN)
	if err != nil {
		return 0, err
	}
	n := 0
	for _, on := range listeners {
		rules, err := c.listRules(ctx, aws.ToString(on.ListenerArn))
		if err != nil {
			return 0, err
		}
		n += len(slices.DeleteFunc(rules, func(r types.Rule) bool { return aws.ToBool(r.IsDefault) }))
	}
	return n, nil
}
