// Package takeover writes the routes that take over an Application Load Balancer's listener as it is.
//
// Their first pass neither adds nor removes a target, and keeps every weight. A rule that cannot be
// given such a route is left out and named, because a route that is nearly right would move traffic.
package takeover

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// MaxServices is the most Consul services that are read, over all datacenters.
const MaxServices = 5000

// readsAtOnce bounds the load on Consul's servers.
const readsAtOnce = 8

// Source says which listener to take over, and where in Consul its services are.
type Source struct {
	ListenerARN, RoleARN string
	// Datacenters is empty for the agent's own.
	Datacenters          []string
	Namespace, Partition string
}

// Rule is one of a listener's rules, or its default action.
type Rule struct {
	// ARN is route.DefaultRule for the default action.
	ARN      string
	Priority int
	// Matches describes its conditions.
	Matches string
	// Shares is empty where the rule does not forward.
	Shares []Share
	// Sticky is how long a client stays with its group, or 0.
	Sticky time.Duration
	Owner  lb.Owner
	// ShadowedBy names an earlier rule that takes all of its requests.
	ShadowedBy string
}

// Share is a group's place in a forward action.
type Share struct {
	*Group
	Weight int
}

// Group is a target group. Rules that forward to the same group share one Group.
type Group struct {
	ARN, Name string
	// TargetType is AWS's word, such as ip or lambda.
	TargetType string
	Accepts    lb.Accepts
	// Members leaves out those that are draining.
	Members []lb.Member
	Owner   lb.Owner
}

// Listeners reads a listener's rules, by priority, with its default action last.
type Listeners interface {
	Inventory(ctx context.Context, listenerARN, roleARN string) ([]Rule, error)
}

// Consul reads the catalog.
type Consul interface {
	// Services lists the services in a query's datacenter, namespace and partition.
	Services(ctx context.Context, scope catalog.Query) ([]string, error)
	Instances(ctx context.Context, q catalog.Query) catalog.Answer
}

// Check refuses a source that no route could name.
func (s Source) Check() error {
	problems, _ := errors.AsType[route.Problems](route.Validate(route.Route{
		Name: "any", Consul: s.consul("any"), LoadBalancers: []route.LoadBalancer{route.NewLoadBalancer(s.entry(route.DefaultRule))},
	}))
	switch {
	case len(problems) == 0:
		return nil
	case strings.Contains(s.ListenerARN, ":listener/net/"), strings.Contains(s.ListenerARN, ":listener/gwy/"):
		return errors.New("that listener is not an Application Load Balancer's; write its route by hand, from the examples in deploy/routes")
	}
	first := problems[0]
	return fmt.Errorf("%s: %s", first.Path[strings.LastIndex(first.Path, ".")+1:], first.Message)
}

func (s Source) consul(service string) route.Consul {
	return route.Consul{Service: service, Datacenters: s.Datacenters, Namespace: s.Namespace, Partition: s.Partition}
}

func (s Source) entry(ruleARN string) (b route.ALB) {
	b.ListenerARN, b.RoleARN, b.ListenerRuleARN = s.ListenerARN, s.RoleARN, ruleARN
	return b
}

func (s Source) datacenters() []string {
	return catalog.Datacenters(route.Route{Consul: s.consul("")}, route.LoadBalancer{})
}

// Import reads the listener and Consul, and converts what it finds. It writes nothing.
func Import(ctx context.Context, listeners Listeners, consul Consul, source Source) (Result, error) {
	rules, err := listeners.Inventory(ctx, source.ListenerARN, source.RoleARN)
	if err != nil {
		return Result{}, fmt.Errorf("the listener cannot be read: %w", err)
	}
	answers, err := readCatalog(ctx, consul, source)
	if err != nil {
		return Result{}, err
	}
	return Convert(source, rules, answers), nil
}

// readCatalog reads every service or fails: one that is missing could hide that a match is ambiguous.
func readCatalog(ctx context.Context, consul Consul, source Source) (catalog.Answers, error) {
	var queries []catalog.Query
	for _, datacenter := range source.datacenters() {
		q := catalog.Query{Datacenter: datacenter, Namespace: source.Namespace, Partition: source.Partition}
		names, err := consul.Services(ctx, q)
		if err != nil {
			return nil, fmt.Errorf("the services cannot be listed: %w", err)
		}
		for _, name := range names {
			q.Service = strings.ToLower(name) // as a route's own queries have it
			queries = append(queries, q)
		}
	}
	if len(queries) > MaxServices {
		return nil, fmt.Errorf("there are %d services in Consul, and at most %d are read; give fewer datacenters, or use a token that sees fewer services", len(queries), MaxServices)
	}
	read := make([]catalog.Answer, len(queries))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for i, q := range queries {
		reads.Go(func() error {
			if read[i] = consul.Instances(ctx, q); read[i].WhyUnknown != "" {
				return fmt.Errorf("service %q cannot be read in full: %s", q.Service, read[i].WhyUnknown)
			}
			return nil
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	answers := catalog.Answers{}
	for i, q := range queries {
		answers[q] = read[i]
	}
	return answers, nil
}
