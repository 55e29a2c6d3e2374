package soak

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"

	"canarysync/internal/app/record"
	"canarysync/internal/provider/clouds"
	"canarysync/internal/provider/consul"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/rig"
)

// tally counts what a run exercised.
type tally map[string]int

func (t tally) add(what string) {
	if what != "" {
		t[what]++
	}
}

// world is a rig with a gate on every call, and an oracle behind it. It runs in a synctest bubble.
type world struct {
	*rig.Rig
	*oracle
	shape
	seed uint64
	// items is the table without the gate.
	items record.Table

	// forecast gives each pass its weather. Left nil, there is no fault.
	forecast func(pass int) weather
	// lossy makes messages get lost, repeated and held back.
	lossy      bool
	eachSecond func()
	eachPass   func(*pass)
	// The outages last until these times.
	consulBack, tableBack time.Time
	consulFault           consulsim.Fault

	mu      sync.Mutex
	passes  int
	pass    *pass
	repeats map[string]int
	synced  time.Time

	agenda    []appointment
	nextSweep time.Time
	began     time.Time
	lastWrite time.Time
	trace     []string

	fleet   []rig.Instance // registered in Consul
	unfed   []rig.Instance
	down    map[string]bool
	refused string
}

type appointment struct {
	at time.Time
	do func()
}

// pass is one invocation of the reconcile function.
type pass struct {
	weather
	calls  []string
	killed bool
	read   bool
	cancel context.CancelFunc
}

func newWorld(seed uint64, s shape) *world {
	opts := rig.Options{}
	if s.twoBalancers {
		opts.Regions = []string{"eu-west-1"}
	}
	r := rig.New(opts)
	w := &world{Rig: r, shape: s, seed: seed, repeats: map[string]int{}, down: map[string]bool{}, synced: time.Now(), began: r.Clock.Now()}
	w.oracle = &oracle{terms: s.terms(), now: r.Clock.Now, consul: map[string]listing{}, placed: map[string]string{}, tally: tally{}}
	w.nextSweep = w.began.Add(time.Minute)

	w.items = r.Control.Records.Table
	records := record.Records{Table: table{w, w.items}}
	r.Control.Records, r.Worker.Records = records, records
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
	w.build()
	return w
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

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
	for end := w.now().Add(limit); len(w.found) == 0 && w.now().Before(end); w.Clock.Advance(time.Second) {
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
		for len(w.found) == 0 && (rig.Deliver(context.Background(), w.Inbox, w.CommandFunc.Handle) || rig.Deliver(context.Background(), w.Work, w.invoke)) {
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

// functionTimeout is the reconcile function's.
const functionTimeout = time.Minute

// invoke runs the reconcile function under the pass's weather.
func (w *world) invoke(ctx context.Context, batch events.SQSEvent) (events.SQSEventResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, functionTimeout)
	defer cancel()
	w.passes++
	p := &pass{cancel: cancel}
	if w.forecast != nil {
		p.weather = w.forecast(w.passes)
	}
	if w.now().Before(w.consulBack) {
		p.consul = w.consulFault
	}
	w.Consul.SetFault(p.consul)
	clear(w.repeats)
	w.pass, w.blind, w.overtaken, w.unrecorded = p, p.consul != consulsim.None, false, false
	w.papers.beginPass()
	for _, l := range w.lanes {
		l.beginPass()
		l.cutOff = p.cutOff == l.name
	}
	w.logf("pass %d %s", w.passes, p.weather)
	mark := len(w.trace)

	response, err := w.WorkFunc.Handle(ctx, batch)
	if w.pass = nil; !p.read && len(w.trace) == mark {
		w.trace = w.trace[:mark-1]
	}
	if p.read {
		w.ended(p)
	}
	if w.eachPass != nil {
		w.eachPass(p)
	}
	if p.killed && p.redeliver {
		err = errors.New("the function was killed")
	}
	return response, err
}

func (w *world) ended(p *pass) {
	w.tally.add("passes")
	if p.killed || w.unrecorded {
		w.interrupted = w.now()
	}
	if w.blind {
		w.tally.add("passes with Consul down")
	}
	for _, l := range w.lanes {
		if !p.killed && !w.unrecorded && !l.troubled && !w.overtaken && l.toldRule != nil {
			w.judge(w.pictures(l), picture.checkDuties)
		}
	}
}

// report is a failure as people read it.
func (w *world) report() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n%s\n", w.file(), strings.Join(w.trace, "\n"))
	for _, l := range w.lanes {
		fmt.Fprintf(&b, "%s now: %s\n", l.name, l.describe())
	}
	if state, err := (record.Records{Table: w.items}).State(context.Background(), rig.Service); err == nil {
		for _, n := range state.Report.AllNotices() {
			fmt.Fprintf(&b, "last report: %s: %s\n", n.Level, n.Message)
		}
	}
	for _, found := range w.found {
		fmt.Fprintln(&b, found)
	}
	return b.String()
}
