package elb_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/require"

	"canarysync/internal/clock"
	"canarysync/internal/core/lb"
	"canarysync/internal/provider/elb"
	"canarysync/internal/route"
	"canarysync/internal/testkit/elbsim"
)

// world is one route on one simulated load balancer, with the memo carried from pass to pass.
type world struct {
	*testing.T
	clock *clock.Fake
	sim   *elbsim.Sim
	cloud *elb.Cloud

	balancer, listener, blue string

	route route.Route
	// entry is for tests to edit, and listed copies it to its place in route.
	entry   *route.AWS
	place   *route.LoadBalancer
	owner   lb.Owner
	req     lb.Request
	memo    lb.Memo
	session lb.Session
}

// config reaches only the transport, which answers in-process.
func config(transport http.RoundTripper) aws.Config {
	return aws.Config{
		Region:       "us-east-1",
		BaseEndpoint: new("http://127.0.0.1"),
		Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
		HTTPClient:   &http.Client{Transport: transport},
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.RateLimiter = ratelimit.None
				o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
			})
		},
	}
}

func newWorld(t *testing.T, opts elbsim.Options) *world {
	w := &world{T: t, clock: clock.NewFake(), owner: lb.Owner{Route: "web", Stack: "prod"}}
	w.sim = elbsim.New(w.clock, opts)
	w.cloud = elb.New(config(w.sim.Transport()))
	w.cloud.Clock = w.clock
	w.route = route.Route{Name: "web", LoadBalancers: make([]route.LoadBalancer, 1, 2)}
	w.entry, w.place = &route.AWS{}, &w.route.LoadBalancers[0]
	return w
}

// newALB has an existing blue group, and leaves green and the rule to be created.
func newALB(t *testing.T) *world { return newWorld(t, elbsim.Options{}).withALB() }

func (w *world) withALB() *world {
	w.balancer = w.sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "edge"})
	w.listener = w.sim.AddListener(w.balancer, "HTTPS", 443)
	w.blue = w.sim.AddGroup(elbsim.Group{Name: "legacy"})
	*w.entry = entryOn(route.TypeALB, w.listener, w.blue)
	w.entry.Hosts, w.entry.ListenerRulePriority = []string{"web.example.com"}, new(route.Priority(10))
	return w
}

func newNLB(t *testing.T, listenerProtocol, groupProtocol string) *world {
	w := newWorld(t, elbsim.Options{})
	w.balancer = w.sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "edge", Type: elbsim.NLB})
	w.blue = w.sim.AddGroup(elbsim.Group{Name: "legacy", Protocol: groupProtocol})
	w.listener = w.sim.AddListener(w.balancer, listenerProtocol, 443, elbsim.ForwardTo(w.blue))
	*w.entry = entryOn(route.TypeNLB, w.listener, w.blue)
	return w
}

// newGWLB has a listener on an empty placeholder, which is w.blue.
func newGWLB(t *testing.T, opts elbsim.Options) *world {
	w := newWorld(t, opts)
	w.balancer = w.sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "inspect", Type: elbsim.GWLB})
	w.blue = w.sim.AddGroup(elbsim.Group{Name: "placeholder", Protocol: "GENEVE"})
	w.listener = w.sim.AddListener(w.balancer, "", 0, elbsim.ForwardTo(w.blue))
	*w.entry = entryOn(route.TypeGWLB, w.listener, w.blue)
	return w
}

// useRule names an existing rule that forwards to blue after the given actions.
func (w *world) useRule(before ...elbsim.Action) string {
	arn := w.sim.AddRule(w.listener, elbsim.Rule{
		Priority:   10,
		Conditions: []elbsim.Condition{elbsim.Hosts("web.example.com")},
		Actions:    append(before, elbsim.ForwardTo(w.blue)),
		Transforms: []elbsim.Transform{{Type: "url-rewrite", Rewrites: []elbsim.Rewrite{{Regex: "^/old", Replace: "/new"}}}},
	})
	w.entry.ListenerRuleARN, w.entry.Hosts, w.entry.ListenerRulePriority = arn, nil, nil
	return arn
}

// other returns a world for a second route or listener in the same account.
func (w *world) other(name string, b route.AWS) *world {
	o := *w
	o.route = route.Route{Name: name, LoadBalancers: []route.LoadBalancer{balancerOf(b)}}
	o.entry, o.place, o.owner.Route, o.memo, o.listener = &b, &o.route.LoadBalancers[0], name, nil, b.ListenerARN
	return &o
}

// pass opens a session, clears the call log and reads.
func (w *world) pass(full bool) lb.View {
	w.Helper()
	w.sim.ResetCalls()
	w.session = w.cloud.Open(w.route, w.listed(), w.owner, w.memo)
	w.req.Full = full
	return w.read()
}

func (w *world) wake() lb.View  { w.Helper(); return w.pass(false) }
func (w *world) sweep() lb.View { w.Helper(); return w.pass(true) }

// cold is a pass with no memo.
func (w *world) cold() lb.View {
	w.Helper()
	w.memo = nil
	return w.wake()
}

func (w *world) read() lb.View {
	w.Helper()
	view, err := w.session.Read(w.Context(), w.req)
	require.NoError(w, err)
	w.memo = w.session.Memo()
	return view
}

func (w *world) try(op lb.Op) error {
	err := w.session.Apply(w.Context(), op)
	w.memo = w.session.Memo()
	return err
}

func (w *world) do(verb lb.Verb, key string, targets ...lb.Target) {
	w.Helper()
	require.NoError(w, w.try(lb.Op{Verb: verb, Resource: key, Targets: targets}))
}

func (w *world) shift(to lb.Forward) {
	w.Helper()
	require.NoError(w, w.try(shiftOp(to)))
}

func shiftOp(to lb.Forward) lb.Op { return lb.Op{Verb: lb.Shift, Resource: "rule", Forward: &to} }

// split gives green a weight, and blue the rest.
func split(view lb.View, green int) lb.Forward {
	forward := lb.Forward{Sticky: view.Rule.WantSticky}
	for _, g := range view.Groups {
		if !g.Retired {
			forward.Shares = append(forward.Shares, lb.Share{Group: g.Key, Weight: g.Side.Share(green)})
		}
	}
	return forward
}

func greenOf(view lb.View) lb.Group {
	return view.Groups[slices.IndexFunc(view.Groups, func(g lb.Group) bool { return g.Side == lb.Green && !g.Retired })]
}

// outstanding lists the writes that bring a view to the file, with every current group in the rule.
func outstanding(view lb.View) []lb.Op {
	var ops []lb.Op
	converge := func(r lb.Resource) {
		if r.Retired {
			return
		}
		if !r.Exists() {
			ops = append(ops, lb.Op{Verb: lb.Create, Resource: r.Key})
			return
		}
		if len(r.Tags) > 0 {
			ops = append(ops, lb.Op{Verb: lb.Tag, Resource: r.Key, Changes: r.Tags})
		}
		if len(r.Settings) > 0 {
			ops = append(ops, lb.Op{Verb: lb.Configure, Resource: r.Key, Changes: r.Settings})
		}
	}
	for _, g := range view.Groups {
		converge(g.Resource)
	}
	if rule := view.Rule; rule != nil {
		if rule.Exists() {
			converge(rule.Resource)
		}
		if want := split(view, 10); len(rule.Forward.Shares) < len(want.Shares) {
			ops = append(ops, shiftOp(want))
		}
	}
	for _, r := range view.Extras {
		converge(r)
	}
	return ops
}

// converge writes until nothing is outstanding, and shows that a pass with no memo agrees.
func (w *world) converge() lb.View {
	w.Helper()
	view := w.sweep()
	for range 2 {
		require.Empty(w, view.Refusals)
		for _, op := range outstanding(view) {
			require.NoError(w, w.try(op))
		}
		view = w.read()
	}
	require.Empty(w, outstanding(view))
	fresh, err := w.cloud.Open(w.route, w.listed(), w.owner, nil).Read(w.Context(), w.req)
	require.NoError(w, err)
	require.Empty(w, outstanding(fresh))
	return view
}

func (w *world) calls() []string {
	return slices.Sorted(slices.Values(elbsim.Actions(w.sim.Calls(elbsim.ELB))))
}

// fail gives every call of an action a fault.
func (w *world) fail(action string, fault elbsim.Fault) {
	w.sim.Before(func(c elbsim.Call) elbsim.Fault {
		if c.Action == action {
			return fault
		}
		return elbsim.Fault{}
	})
}

func seconds(n int) *route.Duration { return new(route.Duration(time.Duration(n) * time.Second)) }

func target(id string) lb.Target { return lb.Target{ID: id, Port: 8080} }
