package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"canarysync/internal/app/control"
	"canarysync/internal/app/message"
	"canarysync/internal/app/record"
	"canarysync/internal/core/event"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/memory"
	"canarysync/internal/testkit/rig"
)

const waveSoak = 3 * time.Minute

// service is one route.
type service struct {
	name, listener string
	grouped        bool
	leader         *service
	steps          []int
	instances      map[string][]rig.Instance
	// downUntil is when its load balancer answers again.
	downUntil time.Time
}

// world is a rig whose passes meet faults. A pass dies only at a write, so a seed replays although reads run side by side.
type world struct {
	*rig.Rig
	dice     *rand.Rand
	services []*service
	oracle   *oracle
	// operator meets no fault.
	operator *control.Control
	stormy   bool
	pass     *pass
	agenda   []appointment
	trace    []string
	tally    map[string]int
}

type appointment struct {
	at time.Time
	do func()
}

// pass is one invocation of the reconcile function.
type pass struct {
	*service
	// writesLeft counts down to the one at which it is killed, and is negative where it is not.
	writesLeft int
	// unreadable and unwritable are partitions of the table.
	unreadable, unwritable string
}

func (p *pass) dead() bool { return p != nil && p.writesLeft == 0 }

var errInjected = errors.New("simulated fault")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func pick[T any](dice *rand.Rand, from ...T) T { return from[dice.IntN(len(from))] }

// newWorld has a group of two or three routes, a wave after the first of them, and at times a wave after that.
func newWorld(seed uint64) *world {
	w := &world{Rig: rig.New(rig.Options{}), dice: rand.New(rand.NewPCG(seed, 0)), tally: map[string]int{}}
	w.oracle, w.operator = newOracle(w), new(*w.Control)
	w.Control.Work, w.Control.Inbox = post{w, w.Work}, post{w, w.Inbox}
	w.Worker.Work, w.Worker.Inbox, w.WorkFunc.Surveyor.Work = w.Control.Work, w.Control.Inbox, w.Control.Work
	w.operator.Work = w.Control.Work
	w.Worker.Records.Table = table{w, w.Worker.Records.Table}
	w.Worker.Budget.Records = w.Worker.Records
	w.AWS.Before(w.fate)
	w.AWS.AfterWrite(func(elbsim.Call) { w.oracle.look() })

	for _, name := range []string{"api", "web", "cart"}[:2+w.dice.IntN(2)] {
		w.add(&service{name: name, grouped: true})
	}
	w.add(&service{name: "eu", leader: w.services[0]})
	if w.dice.IntN(3) == 0 {
		w.add(&service{name: "asia", leader: w.services[len(w.services)-1]})
	}
	return w
}

func (w *world) add(s *service) {
	s.listener = w.AWS.AddListener(w.AWS.AddLoadBalancer(elbsim.LoadBalancer{Name: s.name}), "HTTPS", 443)
	s.steps, s.instances = pick(w.dice, []int{10, 50, 100}, []int{25, 100}, []int{5, 10, 50, 100}, []int{100}), map[string][]rig.Instance{}
	w.services = append(w.services, s)
	var steps []string
	for _, weight := range s.steps {
		steps = append(steps, fmt.Sprintf("{weight: %d, hold: %ds}", weight, pick(w.dice, 0, 20, 90)))
	}
	company := "group: shop"
	if s.leader != nil {
		company = fmt.Sprintf("after: {routes: [%s], soak: %s}", s.leader.name, waveSoak)
	}
	w.deploy(s, "v1")
	file := fmt.Sprintf(`{version: 1, routes: [{name: %s, consul: {service: %[1]s, version_meta: version}, safety: {settle: 30s},
  load_balancers: [{type: alb, listener_arn: %q, hosts: [%[1]s.example.com]}], rollout: {auto: true, deadline: 8m, steps: [%[3]s], %s}}]}`,
		s.name, s.listener, strings.Join(steps, ", "), company)
	w.logf("%s", file)
	must(0, w.Apply(file))
}

func (w *world) deploy(s *service, version string) {
	w.logf("%s: %s is deployed", s.name, version)
	s.instances[version] = w.Boot(version, 2)
	for _, instance := range s.instances[version] {
		w.oracle.versions[instance.Target()] = version
		w.Consul.Register(s.name, instance.Instance)
	}
	w.Hook(s.name)
}

func (w *world) now() time.Time { return w.Clock.Now() }

func (w *world) logf(format string, args ...any) {
	w.trace = append(w.trace, w.now().Format(time.TimeOnly)+"  "+fmt.Sprintf(format, args...))
}

func (w *world) after(d time.Duration, do func()) {
	w.agenda = append(w.agenda, appointment{w.now().Add(d), do})
}

func (w *world) seconds(least, most int) time.Duration {
	return time.Duration(least+w.dice.IntN(most-least+1)) * time.Second
}

// runUntil stops at the first breach.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	ctx := context.Background()
	for end := w.now().Add(limit); len(w.oracle.found) == 0 && w.now().Before(end); {
		// Every second is whole, and no two things in it happen at one instant.
		w.Clock.Advance(w.now().Truncate(time.Second).Add(time.Second).Sub(w.now()))
		for i := 0; i < len(w.agenda); i++ {
			if a := w.agenda[i]; !a.at.After(w.now()) {
				w.agenda, i = slices.Delete(w.agenda, i, i+1), i-1
				a.do()
			}
		}
		if w.now().Second() == 0 {
			_ = w.Schedule.Handle(ctx) // a failed sweep is the next one's to make up for
		}
		for rig.Deliver(ctx, w.Inbox, w.CommandFunc.Handle) || rig.Deliver(ctx, w.Work, w.invoke) {
		}
		if done() {
			return true
		}
	}
	return false
}

func (w *world) run(d time.Duration) { w.runUntil(d, func() bool { return false }) }

func (w *world) invoke(ctx context.Context, batch events.SQSEvent) (events.SQSEventResponse, error) {
	var work message.Work
	must(0, json.Unmarshal([]byte(batch.Records[0].Body), &work))
	p := &pass{writesLeft: -1, service: w.services[slices.IndexFunc(w.services, func(s *service) bool { return s.name == work.Route })]}
	switch fate := w.dice.IntN(20); {
	case !w.stormy:
	case fate < 3:
		p.writesLeft = 1 + w.dice.IntN(6)
	case fate == 3:
		p.unreadable = pick(w.dice, "fleet", "budget")
	case fate == 4:
		p.unwritable = pick(w.dice, "state", "budget", "history#"+p.name)
	}
	w.Clock.Advance(time.Millisecond)
	w.pass = p
	defer func() { w.pass = nil }()
	w.tally["passes"]++
	return w.WorkFunc.Handle(ctx, batch)
}

// writes reports whether the pass lives to make a write.
func (w *world) writes(what string) bool {
	if p := w.pass; p != nil && p.writesLeft > 0 {
		if p.writesLeft--; p.dead() {
			w.logf("  %s is killed at %s", p.name, what)
			w.tally["kills"]++
		}
	}
	return !w.pass.dead()
}

func (w *world) fate(call elbsim.Call) elbsim.Fault {
	if p := w.pass; p != nil && (w.now().Before(p.downUntil) || p.dead() || call.Write && !w.writes(call.Action)) {
		return elbsim.Fault{Status: 500}
	}
	return elbsim.Fault{}
}

// table is the table as passes see it.
type table struct {
	w *world
	record.Table
}

func (t table) Get(ctx context.Context, key record.Key) (record.Item, error) {
	if p := t.w.pass; p.dead() || p.unreadable == key.Partition {
		return record.Item{}, errInjected
	}
	return t.Table.Get(ctx, key)
}

func (t table) takes(item record.Item) bool {
	if t.w.pass.unwritable == item.Partition {
		t.w.tally["table failures"]++
		return false
	}
	return t.w.writes("the table's " + item.Partition)
}

func (t table) Put(ctx context.Context, item record.Item) (int64, error) {
	if !t.takes(item) {
		return 0, errInjected
	}
	return t.Table.Put(ctx, item)
}

func (t table) Set(ctx context.Context, item record.Item) error {
	if !t.takes(item) {
		return errInjected
	}
	var e event.Event
	must(0, json.Unmarshal(item.Body, &e))
	t.w.oracle.hear(e)
	return t.Table.Set(ctx, item)
}

// post is a queue that loses, repeats and holds back wakes.
type post struct {
	w *world
	*memory.Queue
}

func (q post) Send(_ context.Context, messages ...message.Outgoing) error {
	w := q.w
	for _, m := range messages {
		if !w.writes("a queue") {
			return errInjected
		}
		send := func() { must(0, q.Queue.Send(context.Background(), m)) }
		switch fate := w.dice.IntN(8); {
		case !w.stormy || fate > 3 || bytes.Contains(m.Body, []byte(`"abort"`)): // the copy of an abort is no wake
			send()
		case fate < 2:
			w.tally["wakes lost"]++
		case fate == 2:
			send()
			fallthrough
		default:
			w.after(w.seconds(1, 60), send)
		}
	}
	return nil
}
