package soak

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
	"canarysync/test/soak/oracle"
)

var datacenters = []string{"dc1", "dc2"}

// service is one route in a world, with its instances. Whatever it does, it tells its oracle.
type service struct {
	*world
	shape
	name   string
	oracle *oracle.Oracle
	sites  []*site

	// fleet is what Consul lists. An instance's pool is its one tag: a colour, or a version.
	fleet []rig.Instance
	unfed []rig.Instance
	down  map[string]bool
	// published is the value for weight_from.
	published string
	deleted   bool
	lastWrite time.Time
	// wroteUnstored is true once a pass has written what it could not store. A later one may take that for a hand edit.
	wroteUnstored bool
}

// add sets up a route's load balancers and first instances. It does not apply the route.
func (w *world) add(name string, s shape) *service {
	v := &service{world: w, shape: s, name: name, down: map[string]bool{}, oracle: oracle.New(s.terms(), w.Clock.Now, w.tally.add)}
	w.services = append(w.services, v)
	first := string(blue)
	if s.kind == versioned {
		first = "v1"
	}
	var blues []rig.Instance
	if s.kind != greenOnly {
		blues = v.boot(first, 3)
	}
	v.addSites(blues)
	if s.kind == unfedBlue {
		v.unfed = blues
	} else {
		v.launch(blues)
	}
	if s.weightFrom != "" {
		v.publish(strconv.Itoa(s.weight))
	}
	if s.kind != versioned {
		v.start(green, 3)
	}
	v.setAlarm(false)
	return v
}

// traced is an instance's app, which also says where it is.
func traced(i rig.Instance) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(oracle.InstanceHeader, i.Address)
		i.App.ServeHTTP(w, r)
	})
}

func (w *service) boot(pool string, n int) []rig.Instance {
	booted := w.Boot(pool, n, rig.Tagged(pool))
	for i := range booted {
		booted[i].Datacenter = datacenters[0]
		if w.twoDatacenters {
			booted[i].Datacenter = pick(w.dice(booted[i].ID), datacenters...)
		}
	}
	return booted
}

// start runs and registers new instances of a colour or a version.
func (w *service) start(pool oracle.Side, n int) []rig.Instance {
	return w.launch(w.boot(string(pool), n))
}

func (w *service) launch(instances []rig.Instance) []rig.Instance {
	for _, i := range instances {
		for _, l := range w.sites {
			l.serve(i.Address, traced(i), true)
		}
	}
	w.fleet = append(w.fleet, instances...)
	w.edit("start", instances, func(*rig.Instance) {})
	return instances
}

// edit changes the registrations of those of some instances that Consul still lists.
func (w *service) edit(what string, instances []rig.Instance, change func(*rig.Instance)) {
	for n := range w.fleet {
		i := &w.fleet[n]
		if !holds(instances, *i) {
			continue
		}
		if change(i); w.weightFrom == fromMeta {
			i.Meta[w.weightKey()] = w.published
		}
		w.Consul.Register(w.name, i.Instance)
		w.oracle.Register(i.Address, oracle.Instance{Pool: i.Tags[0], Status: oracle.Status(i.Status), Datacenter: i.Datacenter})
	}
	w.changed(what, instances)
}

func (w *service) changed(what string, instances []rig.Instance) {
	if len(instances) == 0 {
		return
	}
	var names []string
	for _, i := range instances {
		names = append(names, oracle.Short(i.Address)+strings.TrimPrefix("@"+i.Datacenter, "@dc1"))
	}
	if w.logf("%s: %s %s: %s", w.name, what, instances[0].Tags[0], strings.Join(names, " ")); w.Watching {
		w.Hook(w.name)
	}
}

func holds(instances []rig.Instance, one rig.Instance) bool {
	return slices.ContainsFunc(instances, func(i rig.Instance) bool { return i.ID == one.ID })
}

func (w *service) drop(instances ...rig.Instance) {
	for _, i := range instances {
		w.Consul.Deregister(i.ID)
		w.oracle.Deregister(i.Address)
	}
	w.fleet = slices.DeleteFunc(slices.Clone(w.fleet), func(i rig.Instance) bool { return holds(instances, i) })
	w.changed("deregister", instances)
}

func (w *service) mark(status oracle.Status, instances ...rig.Instance) {
	w.edit("mark "+string(status), instances, func(i *rig.Instance) { i.Status = catalog.Status(status) })
}

// retag makes green's instances blue's.
func (w *service) retag() {
	w.edit("retag", w.pool(green), func(i *rig.Instance) { i.Tags = []string{string(blue)} })
}

// publish sets the value for weight_from.
func (w *service) publish(value string) {
	w.logf("%s: weight_from is %q", w.name, value)
	w.published = value
	w.oracle.Publish(value, w.weightFrom == fromMeta)
	if w.weightFrom == fromKV {
		w.Consul.SetKey(w.weightKey(), value)
	} else {
		w.edit("set meta on", w.pool(green), func(*rig.Instance) {})
	}
}

// power starts or stops apps, which the load balancers notice and Consul does not.
func (w *service) power(up bool, instances ...rig.Instance) {
	for _, i := range instances {
		w.logf("%s: app %s up=%t", w.name, oracle.Short(i.Address), up)
		w.down[i.ID] = !up
		w.oracle.SetStopped(i.Address, !up)
		for _, l := range w.sites {
			l.serve(i.Address, traced(i), up)
		}
	}
}

// spoil makes apps answer 404 to all but health checks, from before any probe has seen them, or mends them.
func (w *service) spoil(broken bool, instances ...rig.Instance) {
	for _, i := range instances {
		w.logf("%s: app %s broken=%t", w.name, oracle.Short(i.Address), broken)
		if i.App.SetBehavior(""); broken {
			i.App.SetBehavior(app.NotFound)
		}
		w.oracle.SetBroken(i.Address, broken)
	}
}

func (w *service) pool(name oracle.Side) []rig.Instance {
	return slices.DeleteFunc(slices.Clone(w.fleet), func(i rig.Instance) bool { return i.Tags[0] != string(name) })
}

func (w *service) setAlarm(firing bool) {
	state := "OK"
	if firing {
		state = "ALARM"
	}
	w.logf("%s: the alarm is %s", w.name, state)
	w.AWS.SetAlarm(elbsim.Alarm{Name: w.alarm(), State: state})
	w.oracle.SetAlarm(firing)
}

// do gives a command as the CLI does.
func (w *service) do(action rollout.Action, weight ...int) error {
	cmd := rollout.Command{Action: action, By: rig.Operator}
	if len(weight) > 0 {
		cmd.Weight = weight[0]
	}
	_, err := w.Control.Command(context.Background(), w.name, "", cmd)
	if w.logf("%s: command %s %d: %v", w.name, action, cmd.Weight, err); err == nil {
		w.oracle.Accepted(oracle.Command{Action: string(action), Weight: cmd.Weight, Sent: w.now()})
	}
	return err
}

// reapply applies a changed file, and takes the change back if it is refused.
func (w *service) reapply(change func()) error {
	was := w.shape
	change()
	err := w.Apply(w.file())
	if w.logf("%s: apply green_weight %d, HTTP2 %t: %v", w.name, w.weight, w.http2, err); err != nil {
		w.shape = was
	} else if w.weight != was.weight {
		w.oracle.Reweighted(w.weight)
	}
	return err
}

func (w *service) remove() {
	err := w.Control.Delete(context.Background(), w.name, false, rig.Author)
	if w.logf("%s: delete the route: %v", w.name, err); err == nil {
		w.deleted = true
		w.oracle.Deleted()
	}
}

// byHand is somebody at the console.
func (w *service) byHand(l *site, edit func() error) {
	l.HandEdit(func() { must(0, edit()) })
	w.logf("%s: hand edit on %s -> %s", w.name, l.Name, l.Look())
}

func (w *service) describe() string {
	var b strings.Builder
	for _, l := range w.sites {
		fmt.Fprintf(&b, "%s on %s: %s\n", w.name, l.Name, l.Look())
	}
	if r, err := w.direct().Route(context.Background(), w.name); err == nil {
		for _, n := range r.State.Report.AllNotices() {
			fmt.Fprintf(&b, "last report: %s: %s\n", n.Level, n.Message)
		}
	}
	return b.String() + w.oracle.String()
}
