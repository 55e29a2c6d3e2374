package sketch

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// editRoute takes one word of "route KEY=VALUE ...".
func (w *world) editRoute(key, value string) {
	r := &w.route
	w.revision++
	switch key {
	case "green_weight":
		r.GreenWeight = new(w.number(value))
	case "weight_from":
		r.WeightFrom = &route.WeightFrom{KV: "weight"}
	case "min_healthy":
		r.Safety.MinHealthy = new(w.number(value))
	case "panic_threshold":
		r.Safety.PanicThreshold = new(w.number(value))
	case "max_load":
		r.Safety.MaxLoad = new(float64(w.number(value)))
	case "failover":
		on, err := strconv.ParseBool(value)
		require.NoError(w.t, err)
		r.Safety.Failover = &on
	case "steps": // "10,50!,100": each is held for 5m, and "!" needs an approval. The deadline is 1h.
		r.Rollout = &route.Rollout{}
		for step := range strings.SplitSeq(value, ",") {
			weight, approve := strings.CutSuffix(step, "!")
			r.Rollout.Steps = append(r.Rollout.Steps, route.Step{Weight: w.number(weight), Hold: route.Duration(5 * time.Minute), Approve: approve})
		}
	case "auto":
		r.Rollout.Auto = true
	case "http": // a check that has a say before the first traffic
		r.Rollout.Checks = []route.Check{{Type: route.CheckHTTP}}
	case "nomad":
		r.Rollout.Nomad = &route.Nomad{Job: "web"}
	case "by_version": // an instance's version decides its side
		r.Consul.VersionMeta, r.Consul.Green, r.Consul.Blue = "version", nil, nil
	case "version_meta": // beside the selectors
		r.Consul.VersionMeta = "version"
	case "two_datacenters":
		r.Consul.Datacenters = []string{"dc1", "dc2"}
	case "two_balancers":
		w.addBalancer("second")
	case "no_stack":
		w.owner.Stack = ""
	default:
		for _, b := range w.balancers {
			w.reshape(b, key)
		}
	}
}

// reshape takes the words that change what a load balancer is made of.
func (w *world) reshape(b *balancer, key string) {
	switch key {
	case "sticky": // cookies last 10m
		b.view.Rule.WantSticky, b.view.Rule.Forward.Sticky = 10*time.Minute, 10*time.Minute
	case "wants_sticky": // and the rule does not have it yet
		b.view.Rule.WantSticky = 10 * time.Minute
	case "preview":
		b.view.Extras = append(b.view.Extras, w.newResource("preview"))
	case "unfed_blue": // someone else fills blue
		settings := b.config.Settings.(route.ALB)
		settings.BlueTargetGroupARN = "blue"
		b.config.Settings, w.route.Consul.Blue = settings, nil
		w.group(b, "blue").Created, w.group(b, "blue").Named = false, true
	case "no_blue":
		w.route.Consul.Blue = nil
		b.view.Groups = slices.DeleteFunc(b.view.Groups, func(g lb.Group) bool { return g.Side == lb.Blue })
		if b.view.Rule != nil {
			b.view.Rule.Forward.Shares = []lb.Share{{Group: "green", Weight: 100}}
		}
	case "no_weights": // one group, called pool
		var settings route.TargetGroup
		settings.GreenTargetGroupARN = b.config.Name
		b.config.Type, b.config.Settings = route.TypeTargetGroup, settings
		b.view.Capabilities.Weights, b.view.Rule, b.view.Groups = false, nil, []lb.Group{w.newGroup("pool", lb.Green)}
	case "listener": // of a load balancer without weights, forwarding nowhere yet
		b.view.Rule = &lb.Rule{Resource: w.newResource("rule")}
	default:
		w.t.Fatalf("%q is no word for a route", key)
	}
}
