package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"

	"canarysync/internal/app/control"
	"canarysync/internal/app/message"
	"canarysync/internal/app/record"
	"canarysync/internal/lambda/handler"
	"canarysync/internal/provider/clouds"
	"canarysync/internal/provider/consul"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
	"canarysync/test/soak/oracle"
)

// tally counts what a run exercised.
type tally map[string]int

func (t tally) add(what string) { t[what]++ }

// world is a rig with a gate on every call, and an oracle for each route. It runs in a synctest bubble.
type world struct {
	*rig.Rig
	seed     uint64
	services []*service
	// listeners has each region's ALB listener, which the routes share with a neighbour.
	listeners map[*elbsim.Sim]string
	// items is the table without the gate.
	items record.Table

	// forecast gives each pass its weather. Left nil, there is no fault.
	forecast func(pass int) weather
	// lossy makes messages get lost, repeated and held back.
	lossy      bool
	eachSecond func()
	eachPass   func(*pass)
	// The outages last until these times.
	consulBack, datacenterBack, tableBack time.Time
	consulFault                           consulsim.Fault

	mu      sync.Mutex
	passes  int
	pass    *pass
	repeats map[string]int
	synced  time.Time

	agenda    []appointment
	nextSweep time.Time
	began     time.Time
	trace     []string
	tally     tally
}

type appointment struct {
	at time.Time
	do func()
}

// pass is one invocation of the reconcile function.
type pass struct {
	weather
	*service
	calls []string
	// read is true once it has called a load balancer.
	read, killed bool
	// unstored is true once it has failed to store its state.
	unstored bool
	cancel   context.CancelFunc
}

// newWorld returns the route web, in a world of its own.
func newWorld(seed uint64, s shape) *service {
	opts := rig.Options{}
	if s.twoBalancers {
		opts.Regions = []string{farRegion}
	}
	r := rig.New(opts)
	w := &world{Rig: r, seed: seed, repeats: map[string]int{}, tally: tally{}, synced: time.Now(), began: r.Clock.Now()}
	w.nextSweep = w.began.Add(time.Minute)
	w.addNeighbours()
	w.Consul.AddDatacenter(datacenters[1])

	w.items = r.Control.Records.Table
	r.Control.Records.Table, r.Worker.Records.Table = table{w, w.items}, table{w, w.items}
	r.Worker.Budget.Records = r.Worker.Records
	r.Control.Work, r.Control.Inbox = post{w, "work", r.Work}, post{w, "inbox", r.Inbox}
	r.Worker.Work, r.Worker.Inbox = r.Control.Work, r.Control.Inbox
	r.AWSConfig.HTTPClient.(*http.Client).Transport = roundTripper(w.callAWS)
	if !s.twoBalancers {
		// Only a second region needs the signature, which is a good part of a call's cost.
		cfg := r.AWSConfig
		cfg.Credentials = aws.AnonymousCredentials{}
		r.Reconciler.Clouds = clouds.New(cfg).WithClock(r.Clock)
	}
	r.Reconciler.Consul = must(consul.New(consul.Config{Address: consulsim.Address, HTTPClient: &http.Client{Transport: roundTripper(w.callConsul)}}))
	r.WorkFunc.Surveyor.Consul, r.WorkFunc.Surveyor.Work = r.Reconciler.Consul, r.Control.Work
	return w.add(rig.Service, s)
}

const farRegion = "eu-west-1"

func (w *world) addNeighbours() {
	w.listeners = map[*elbsim.Sim]string{w.AWS: w.Listener}
	for _, sim := range w.Regions {
		if sim != w.AWS {
			w.listeners[sim] = sim.AddListener(sim.AddLoadBalancer(elbsim.LoadBalancer{Name: "edge"}), "HTTPS", 443)
		}
		forward := elbsim.ForwardTo(sim.AddGroup(elbsim.Group{Name: "neighbour"}))
		sim.AddRule(w.listeners[sim], elbsim.Rule{Priority: 50, Conditions: []elbsim.Condition{elbsim.Hosts("neighbour.example.com")}, Actions: []elbsim.Action{forward}})
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func decode[T any](body []byte) (v T) {
	must(0, json.Unmarshal(body, &v))
	return v
}

func (w *world) now() time.Time { return w.Clock.Now() }

func (w *world) service(name string) *service {
	return w.services[slices.IndexFunc(w.services, func(s *service) bool { return s.name == name })]
}

// direct is the stack's control with no gate, so that using it takes no time and meets no fault.
func (w *world) direct() *control.Control {
	c := *w.Control
	c.Records.Table, c.Work, c.Inbox = w.items, w.Work, w.Inbox
	return &c
}

// found lists what the oracles have found so far.
func (w *world) found() (all oracle.Breaches) {
	for _, s := range w.services {
		all = append(all, s.oracle.Found...)
	}
	return all
}

func (w *world) sound() bool { return len(w.found()) == 0 }

func (w *world) logf(format string, args ...any) {
	w.trace = append(w.trace, fmt.Sprintf("%8.3fs  ", w.now().Sub(w.began).Seconds())+fmt.Sprintf(format, args...))
}

// after puts something on the agenda.
func (w *world) after(d time.Duration, do func()) {
	w.agenda = append(w.agenda, appointment{w.now().Add(d), do})
}

func (w *world) run(d time.Duration) { w.runUntil(d, func() bool { return false }) }

// runUntil is the rig's RunUntil with an agenda. It stops at the first breach.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	for end := w.now().Add(limit); w.sound() && w.now().Before(end); w.Clock.Advance(time.Second) {
		for i := 0; i < len(w.agenda); i++ {
			if a := w.agenda[i]; !a.at.After(w.now()) {
				w.agenda, i = slices.Delete(w.agenda, i, i+1), i-1
				a.do()
			}
		}
		if !w.nextSweep.After(w.now()) {
			w.nextSweep = w.nextSweep.Add(time.Minute)
			_ = w.Schedule.Handle(context.Background()) // a failed sweep is the next one's to make up for
		}
		for w.sound() && (rig.Deliver(context.Background(), w.Inbox, w.receive) || rig.Deliver(context.Background(), w.Work, w.invoke)) {
		}
		if w.eachSecond != nil {
			w.eachSecond()
		}
		if done() {
			return true
		}
	}
	return false
}

// letter is a command in the inbox.
type letter struct {
	Route  string    `json:"route"`
	Action string    `json:"action"`
	Weight *int      `json:"green_weight,omitempty"`
	ID     string    `json:"id"`
	At     time.Time `json:"at"`
	// Wake is set on a message that the stack has sent to itself.
	Wake *message.Work `json:"wake,omitempty"`
}

// receive runs the command function, and tells the oracle of a command that it neither returned nor refused.
func (w *world) receive(ctx context.Context, batch events.SQSEvent) (events.SQSEventResponse, error) {
	refused := w.DeadLetters.Len()
	response, err := w.CommandFunc.Handle(ctx, batch)
	m := decode[letter]([]byte(batch.Records[0].Body))
	taken := err == nil && len(response.BatchItemFailures) == 0 && w.DeadLetters.Len() == refused
	queued := handler.SentAt(batch.Records[0], w.now())
	if m.Wake != nil {
		if taken && m.Wake.Abort != nil {
			w.logf("%s: the copy of an abort arrives", m.Route)
			w.service(m.Route).oracle.Reminded(queued)
		}
		return response, err
	}
	if w.logf("%s: message %s (%s) arrives; taken: %t", m.Route, m.ID, m.Action, taken); taken {
		cmd := oracle.Command{Action: m.Action, ID: m.ID, Sent: m.At}
		if m.Weight != nil {
			cmd.Weight = *m.Weight
		}
		w.service(m.Route).oracle.Delivered(cmd, queued)
	}
	return response, err
}

// functionTimeout is the reconcile function's.
const functionTimeout = time.Minute

// invoke runs the reconcile function under the pass's weather.
func (w *world) invoke(ctx context.Context, batch events.SQSEvent) (events.SQSEventResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, functionTimeout)
	defer cancel()
	p := w.begin(w.service(decode[struct{ Route string }]([]byte(batch.Records[0].Body)).Route))
	p.cancel = cancel
	mark, began := len(w.trace), w.now()

	response, err := w.WorkFunc.Handle(ctx, batch)
	if w.pass = nil; !p.read && len(w.trace) == mark {
		w.trace = w.trace[:mark-1]
	}
	if p.read {
		w.tally.add("passes")
		p.hearReport(began)
	}
	p.oracle.EndPass(p.killed)
	if w.eachPass != nil {
		w.eachPass(p)
	}
	if p.killed && p.redeliver {
		err = errors.New("the function was killed")
	}
	return response, err
}

// hearReport hands the oracle the report of a pass, if that says converged.
func (p *pass) hearReport(began time.Time) {
	state, err := p.direct().Records.State(context.Background(), p.name)
	if err != nil || !state.Report.Converged || state.Report.At.Before(began) {
		return
	}
	for i, b := range state.Report.Balancers {
		p.sites[i].ClaimConverged(b.GreenWeight)
	}
}

// begin gives a pass its weather.
func (w *world) begin(s *service) *pass {
	w.passes++
	p := &pass{service: s}
	if w.forecast != nil {
		p.weather = w.forecast(w.passes)
	}
	if w.now().Before(w.consulBack) {
		p.consul = w.consulFault
	}
	if w.now().Before(w.datacenterBack) {
		p.farDatacenter = consulsim.ServerError
	}
	w.Consul.SetFault(p.consul)
	w.Consul.SetDatacenterFault(datacenters[1], p.farDatacenter)
	var unknown []string
	if p.consul != consulsim.None {
		unknown = datacenters
	} else if p.farDatacenter != consulsim.None && s.twoDatacenters {
		unknown = datacenters[1:]
	}
	clear(w.repeats)
	w.pass = p
	s.oracle.BeginPass(unknown)
	w.logf("pass %d of %s %s", w.passes, s.name, p.weather)
	return p
}

// report is a failure as people read it.
func (w *world) report() string {
	var b strings.Builder
	for _, s := range w.services {
		b.WriteString(s.file())
	}
	fmt.Fprintf(&b, "\n%s\n", strings.Join(w.trace, "\n"))
	for _, s := range w.services {
		b.WriteString(s.describe())
	}
	for _, found := range w.found() {
		fmt.Fprintln(&b, "in all, seed", w.seed, found)
	}
	return b.String()
}
