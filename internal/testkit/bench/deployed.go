package bench

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/control"
	"canarysync/internal/app/dryrun"
	"canarysync/internal/app/message"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/lambdarig"
	"canarysync/internal/testkit/rig"
)

const (
	targetsPerRoute = 20
	// routesPerALB leaves room for replacements under the quotas of 100 groups and 1,000 targets.
	routesPerALB = 40
	// One route in splitEvery has traffic on both sides.
	splitEvery = 10
	// heldRelease stays at its first step for longer than any measure takes.
	heldRelease = "rollout: {steps: [{weight: 25, hold: 12h}, {weight: 100}]}"
)

// member is one of a fleet's routes. It has a service, two groups and a rule of its own.
type member struct {
	name, listener string
	priority       int
	// weighting is its green_weight or its rollout, as YAML.
	weighting string
	split     bool
	// rule and green are ARNs.
	rule, green string
	consul      *consulsim.Consul
}

// layout says what a fleet has.
type layout struct {
	routes int
	// onlookers adds that many routes in mid-release, and as many quiet ones, for a storm to hold up.
	onlookers int
	log       io.Writer
}

// deployed is a stack of many routes in virtual time, with its functions running side by side.
type deployed struct {
	*lambdarig.Stack
	t   *testing.T
	rig *rig.Rig

	routes, releasing, quiet []*member
	services                 services

	mu     sync.Mutex
	booted int
	// awaited holds what is to be asked after each write to a resource.
	awaited map[string][]func()
}

// deploy returns a converged fleet that has run for two minutes under AWS's rate limits.
func deploy(t *testing.T, l layout) *deployed {
	// AWS raises the quota of 3,000 groups on request.
	r := lambdarig.NewRig(elbsim.Options{Quotas: elbsim.Quotas{Groups: 5000}})
	d := &deployed{t: t, rig: r, services: services{r.Consul, map[string]*consulsim.Consul{}}, awaited: map[string][]func(){}}
	var all []*member
	var listener string
	for i := range l.routes + 2*l.onlookers {
		if i%routesPerALB == 0 {
			listener = r.AWS.AddListener(r.AWS.AddLoadBalancer(elbsim.LoadBalancer{Name: fmt.Sprintf("edge-%d", i)}), "HTTPS", 443)
		}
		m := &member{name: fmt.Sprintf("service-%04d", i), listener: listener, priority: 1 + i%routesPerALB, weighting: "green_weight: 100", consul: consulsim.New()}
		switch {
		case i >= l.routes+l.onlookers:
		case i >= l.routes:
			m.weighting = heldRelease
		case i%splitEvery == splitEvery-1:
			m.weighting, m.split = "green_weight: 25", true
		}
		d.services.byName[m.name] = m.consul
		for n := range targetsPerRoute {
			// Being healthy at once saves the set-up two passes.
			r.AWS.SetInitial(target(d.boot(m, sideOf(n))), elbsim.None)
		}
		all = append(all, m)
	}
	d.routes, d.releasing, d.quiet = all[:l.routes], all[l.routes:][:l.onlookers], all[l.routes+l.onlookers:]
	d.setUp(all)

	r.AWS.Throttle(true)
	r.AWS.AfterWrite(d.written)
	d.Stack = lambdarig.Start(t, r, lambdarig.Options{Consul: d.services, Log: l.log})
	sleepToSweep()
	time.Sleep(2 * time.Minute)
	d.forget()
	return d
}

// setUp converges the routes and starts the releases, with no limit on calls and no schedule.
func (d *deployed) setUp(all []*member) {
	ctx, c := d.t.Context(), d.rig.Control
	d.Stack = lambdarig.Start(d.t, d.rig, lambdarig.Options{Consul: d.services, AWS: noGroupListed{d.rig.Regions.Transport()}, DescribeRate: 100_000})
	defer d.Stop()
	d.Paused.Store(true)
	settle := func() {
		for try := 0; ; try++ {
			d.drain()
			behind := d.behind()
			if len(behind) == 0 {
				return
			}
			require.Less(d.t, try, 5, "route %s does not converge: %v", behind[0].Intent.Route.Name, behind[0].State.Report.AllNotices())
			time.Sleep(30 * time.Second)
			for _, r := range behind {
				require.NoError(d.t, c.Wake(ctx, message.Work{Route: r.Intent.Route.Name, Cause: "bench"}))
			}
		}
	}
	priorities := map[string]int{}
	for _, m := range all {
		priorities[m.name] = m.priority
	}
	// One route of each listener at a time, so that a pass reads half of the rules on average.
	review := d.review(all, "")
	slices.SortStableFunc(review.Routes, func(a, b dryrun.Reviewed) int {
		return priorities[a.Definition.Name] - priorities[b.Definition.Name]
	})
	for _, one := range review.Routes {
		_, err := c.Store(ctx, review.Change(one.Definition))
		require.NoError(d.t, err)
		time.Sleep(time.Minute / time.Duration(len(all)))
	}
	settle()
	for _, m := range all {
		r, err := c.Route(ctx, m.name)
		require.NoError(d.t, err)
		outputs := r.State.Report.Balancers[0].Outputs
		m.rule, m.green = outputs["listener_rule_arn"], outputs["target_group_arn"]
	}
	if len(d.releasing) == 0 {
		return
	}
	for _, m := range d.releasing {
		_, err := c.Command(ctx, m.name, "", rollout.Command{Action: rollout.Start, By: rig.Operator})
		require.NoError(d.t, err)
	}
	settle()
	for _, m := range d.releasing {
		require.Equal(d.t, 25, d.greenWeight(m), "the release of %s", m.name)
	}
}

// sleepToSweep returns just before the schedule next runs.
func sleepToSweep() {
	time.Sleep(time.Until(time.Now().Truncate(time.Minute).Add(time.Minute - time.Millisecond)))
}

// drain waits until no message is left, which needs the schedule to be paused. It gives up after an hour.
func (d *deployed) drain() {
	for end := time.Now().Add(time.Hour); !d.Idle() && time.Now().Before(end); {
		time.Sleep(time.Second)
	}
	require.True(d.t, d.Idle(), "the queues are not empty after an hour without the schedule")
}

// stopSchedule returns once the last sweep's work is done.
func (d *deployed) stopSchedule() {
	d.Paused.Store(true)
	time.Sleep(time.Minute)
	d.drain()
}

// forget starts the counts afresh.
func (d *deployed) forget() {
	d.rig.AWS.ResetCalls()
	d.Take()
}

// behind returns the routes whose records say that something is left to do.
func (d *deployed) behind() []control.Route {
	routes, err := d.rig.Control.Routes(context.Background())
	require.NoError(d.t, err)
	return slices.DeleteFunc(routes, settled)
}

func settled(r control.Route) bool { return r.State.Report.Converged && !r.Pending() }

// load reads a folder of the members' routes, in which each rule also has a host in moreDomain, if that is given.
func (d *deployed) load(members []*member, moreDomain string) route.Set {
	dir := d.t.TempDir()
	for some := range slices.Chunk(members, 100) {
		text := []byte("version: 1\nroutes:\n")
		for _, m := range some {
			hosts := m.name + ".example.com"
			if moreDomain != "" {
				hosts += ", " + m.name + "." + moreDomain
			}
			text = fmt.Appendf(text, `  - name: %[1]s
    consul: {service: %[1]s, green: {tags: [green]}, blue: {tags: [blue]}}
    %s
    load_balancers:
      - {type: alb, listener_arn: "%s", listener_rule_priority: %d, hosts: [%s]}
`, m.name, m.weighting, m.listener, m.priority, hosts)
		}
		require.NoError(d.t, os.WriteFile(filepath.Join(dir, some[0].name+".yaml"), text, 0o600))
	}
	set, err := route.LoadSet([]string{dir}, nil)
	require.NoError(d.t, err)
	return set
}

// review and store are the two halves of `canarysync apply --no-check`.
func (d *deployed) review(members []*member, moreDomain string) dryrun.Review {
	review, err := dryrun.Compare(d.t.Context(), d.Operator.Control, d.load(members, moreDomain), dryrun.Options{Author: rig.Author})
	require.NoError(d.t, err)
	require.NoError(d.t, review.Refused("no route was stored"))
	return review
}

func (d *deployed) store(review dryrun.Review) {
	for _, one := range review.Routes {
		_, err := d.Operator.Control.Store(d.t.Context(), review.Change(one.Definition))
		require.NoError(d.t, err)
	}
}

// boot starts an instance and registers it in Consul.
func (d *deployed) boot(m *member, side string) catalog.Instance {
	d.mu.Lock()
	i := instance(d.booted, side)
	d.booted++
	d.mu.Unlock()
	d.rig.AWS.SetUp(target(i), true)
	m.consul.Register(m.name, i)
	return i
}

// greenWeight is the percentage that the simulator's rule sends to green.
func (d *deployed) greenWeight(m *member) int {
	rule, total := d.rig.AWS.API().Rule(m.rule), 0
	for _, weight := range rule.Weights() {
		total += weight
	}
	return 100 * rule.Weight(m.green) / total
}

// services gives each service a simulator of its own, so that a read costs the same in a fleet of any size.
type services struct {
	rest   *consulsim.Consul
	byName map[string]*consulsim.Consul
}

func (s services) RoundTrip(r *http.Request) (*http.Response, error) {
	return cmp.Or(s.byName[strings.TrimPrefix(r.URL.Path, "/v1/health/service/")], s.rest).RoundTrip(r)
}

// noGroupListed is for set-up only. It answers a listing of all the region's groups with none, where each
// new route would otherwise read those of every route before it, and find none of its own.
type noGroupListed struct{ next http.RoundTripper }

func (n noGroupListed) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if !bytes.HasPrefix(body, []byte("Action=DescribeTargetGroups&PageSize=")) {
		return n.next.RoundTrip(r)
	}
	w := httptest.NewRecorder()
	_, err = w.WriteString("<DescribeTargetGroupsResponse><DescribeTargetGroupsResult><TargetGroups/></DescribeTargetGroupsResult></DescribeTargetGroupsResponse>")
	return w.Result(), err
}
