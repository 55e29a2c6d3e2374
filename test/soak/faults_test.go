package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"canarysync/internal/app/message"
	"canarysync/internal/app/record"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/consulsim"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/memory"
)

const maxStale = 10 * time.Second

var errInjected = errors.New("simulated fault")

// weather is what goes wrong in one pass.
type weather struct {
	// flaky and stale are the percentages of calls that fail, and of reads that are out of date.
	flaky, stale int
	// lag makes every read this much out of date, or only those of the action lagging.
	lag     time.Duration
	lagging string
	// killAt is the call, from 1, from which on nothing lands. With redeliver, the wake comes again.
	killAt    int
	redeliver bool
	// killAfter kills the pass at the call that follows an action.
	killAfter string
	// deny is an action that AWS refuses.
	deny string
	// cutOff names a load balancer that throttles every call.
	cutOff string
	consul consulsim.Fault
	// abort has an operator abort while the pass reads Consul.
	abort bool
}

func (w weather) String() string {
	var parts []string
	for name, value := range map[string]any{"flaky": w.flaky, "stale": w.stale, "lag": w.lag, "denied": w.deny, "cut off": w.cutOff, "Consul": w.consul} {
		if text := fmt.Sprint(value); text != "" && text != "0" && text != "0s" {
			parts = append(parts, name+": "+text)
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

// dice depend only on the seed and the key, so no call's fate depends on another's.
func (w *world) dice(key string, n ...int) *rand.Rand {
	h := fnv.New64a()
	fmt.Fprint(h, key, n)
	return rand.New(rand.NewPCG(w.seed, h.Sum64()))
}

// gate gives a call its dice and its latency. Time in the bubble moves only once every goroutine
// waits, so concurrent calls leave the gate one at a time, in an order that the seed decides.
func (w *world) gate(ctx context.Context, key string) (*rand.Rand, error) {
	w.mu.Lock()
	w.repeats[key]++
	dice := w.dice(key, w.passes, w.repeats[key])
	w.mu.Unlock()
	time.Sleep(time.Millisecond + time.Duration(dice.Int64N(int64(20*time.Millisecond))))
	w.catchUp()
	if p := w.pass; p != nil {
		if p.calls = append(p.calls, key); len(p.calls) == p.killAt {
			w.logf("  killed at %s", key)
			w.tally.add("kills")
			p.killed = true
			p.cancel()
		}
		if p.killed {
			return dice, context.Canceled
		}
	}
	return dice, ctx.Err()
}

// catchUp moves the rig's clock on by the time that has passed in the bubble.
func (w *world) catchUp() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Clock.Advance(time.Since(w.synced))
	w.synced = time.Now()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (w *world) callConsul(r *http.Request) (*http.Response, error) {
	if _, err := w.gate(r.Context(), "consul "+r.URL.Path); err != nil {
		return nil, err
	}
	if p := w.pass; p.abort {
		// The operator's own calls are not the pass's.
		p.abort, w.pass = false, nil
		w.overtaken = w.abortAtOnce()
		w.pass = p
	}
	defer w.catchUp()
	return w.Consul.RoundTrip(r)
}

// abortAtOnce stores an abort in no time, so that none of the pass's calls falls within it.
func (w *world) abortAtOnce() bool {
	direct := *w.Control
	direct.Records.Table, direct.Work = watched{w, w.items}, w.Work
	_, err := direct.Command(context.Background(), "web", "", rollout.Command{Action: rollout.Abort, By: "operator"})
	w.logf("  abort during the pass: %v", err)
	return err == nil
}

func (w *world) callAWS(r *http.Request) (*http.Response, error) {
	body := must(io.ReadAll(r.Body))
	r.Body = io.NopCloser(bytes.NewReader(body))
	l := w.lanes[0]
	if strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/") {
		l = w.lanes[1]
	}
	form, _ := url.ParseQuery(string(body)) // CloudWatch's is not a form
	action, group := form.Get("Action"), form.Get("TargetGroupArn")
	if action == "" {
		action = path.Base(r.URL.Path)
	}
	subject := label(group+form.Get("ResourceArns.member.1")+form.Get("TargetGroupArns.member.1")) + form.Get("Name") + form.Get("Names.member.1")
	key := strings.TrimSpace(l.name + " " + action + " " + subject)
	dice, err := w.gate(r.Context(), key)
	if err != nil {
		l.troubled = true
		return nil, err
	}
	write := !strings.HasPrefix(action, "Describe") && form.Has("Action")
	fault, hangs := w.fate(l, dice, action, write)
	// Only the failure of a read, or of a write to the rule, excuses a pass from an abort or a failover.
	vital := !write || strings.HasSuffix(action, "Rule") || action == "AddTags"
	w.pass.read, l.troubled = true, l.troubled || vital && (fault != elbsim.Fault{Stale: fault.Stale}) || hangs
	l.sim.Before(func(elbsim.Call) elbsim.Fault { return fault })
	if write {
		before := w.pictures(l)
		l.sim.AfterWrite(func(call elbsim.Call) {
			if w.lastWrite = w.now(); action == w.pass.killAfter {
				w.pass.killAt = len(w.pass.calls) + 1
			}
			w.logf("  %s %s-> %s", key, call.Error, l.describe())
			w.wrote(l, call, before)
		})
	}
	response, err := l.sim.Transport().RoundTrip(r)
	switch {
	case err != nil || response.StatusCode != http.StatusOK:
		l.troubled = l.troubled || write && vital
		if action == "DeregisterTargets" {
			w.interrupted = w.now()
		}
		w.logf("  %s failed %s", key, fault.Code)
	case action == "DescribeRules":
		l.readRule(w.now().Add(-fault.Stale))
	case action == "DescribeTargetHealth":
		l.readGroup(group, shownMembers(response), w.now().Add(-fault.Stale))
	}
	if fault.Stale > 0 && w.pass.lag == 0 {
		w.logf("  %s is %s old", key, fault.Stale)
	}
	if hangs {
		select {
		case <-r.Context().Done():
		case <-time.After(10*time.Second + time.Duration(dice.Int64N(int64(time.Second)))):
		}
		w.catchUp()
		return nil, context.DeadlineExceeded
	}
	return response, err
}

// fate decides what becomes of a call to AWS. One that hangs times out.
func (w *world) fate(l *lane, dice *rand.Rand, action string, write bool) (fault elbsim.Fault, hangs bool) {
	p := w.pass
	switch {
	case l.cutOff:
		fault.Code = "Throttling"
	case action == p.deny:
		fault.Code = "AccessDenied"
	case dice.IntN(100) < p.flaky || write && dice.IntN(100) < 4*p.flaky:
		fault = []elbsim.Fault{{Code: "Throttling"}, {Status: 500}, {Drop: true}, {Drop: true}}[dice.IntN(4)]
		hangs = fault.Drop && dice.IntN(2) == 0
		fault.Apply = write && fault.Code == "" && dice.IntN(3) > 0
	case !write && dice.IntN(100) < p.stale:
		fault.Stale = time.Duration(1+dice.IntN(int(maxStale/time.Second))) * time.Second
	case !write && (p.lagging == "" || p.lagging == action):
		fault.Stale = p.lag
	}
	for what, happens := range map[string]bool{"throttles": fault.Code == "Throttling", "time-outs": hangs, "writes that land but fail": fault.Apply, "stale reads": fault.Stale > 0} {
		if happens {
			w.tally.add(what)
		}
	}
	return fault, hangs
}

// shownMembers reads the answer to DescribeTargetHealth, and leaves it to be read again.
func shownMembers(response *http.Response) members {
	body := must(io.ReadAll(response.Body))
	response.Body = io.NopCloser(bytes.NewReader(body))
	shown := members{}
	for _, member := range strings.Split(string(body), "<member>")[1:] {
		field := func(name string) string {
			_, rest, _ := strings.Cut(member, "<"+name+">")
			return rest[:strings.IndexByte(rest, '<')]
		}
		if state := field("State"); state != elbsim.Draining {
			shown[field("Id")+":"+field("Port")] = state
		}
	}
	return shown
}

// describe is a load balancer in one line.
func (l *lane) describe() string {
	rule, groups := l.rule(), l.groups()
	var b strings.Builder
	if rule.parked {
		b.WriteString("parked ")
	}
	for _, arn := range slices.Sorted(maps.Keys(groups)) {
		b.WriteString(label(arn))
		if weight, named := rule.weights[arn]; named {
			fmt.Fprintf(&b, "=%d", weight)
		}
		b.WriteString("[")
		for _, target := range slices.Sorted(maps.Keys(groups[arn])) {
			b.WriteString(" " + short(target) + strings.TrimSuffix(":"+groups[arn][target], ":healthy"))
		}
		b.WriteString(" ] ")
	}
	return b.String()
}

func short(target string) string {
	return strings.TrimSuffix(target[strings.LastIndexByte(target, '.'):], ":8080")
}

// watched is a table whose writes the oracle sees.
type watched struct {
	w *world
	record.Table
}

func (t watched) Put(ctx context.Context, item record.Item) (int64, error) {
	rev, err := t.Table.Put(ctx, item)
	if err == nil {
		t.w.stored(item.Partition, item.Body)
	}
	return rev, err
}

// table is a table behind the gate.
type table struct {
	w *world
	record.Table
}

// call makes a call unless it is to fail. A write that fails may land all the same.
func (t table) call(ctx context.Context, key string, do func() error) error {
	w := t.w
	dice, err := w.gate(ctx, "table "+key)
	if err != nil {
		return err
	}
	out := w.now().Before(w.tableBack)
	if !out && (w.pass == nil || dice.IntN(100) >= w.pass.flaky) {
		return do()
	}
	w.tally.add("table failures")
	w.unrecorded = true
	lands := !out && dice.IntN(2) == 0 && do() == nil
	w.logf("  table %s failed (landed: %t)", key, lands)
	return errInjected
}

func (t table) Get(ctx context.Context, key record.Key) (item record.Item, err error) {
	err = t.call(ctx, "Get "+key.Partition, func() error { item, err = t.Table.Get(ctx, key); return err })
	return item, err
}

func (t table) List(ctx context.Context, partition string, newest int) (items []record.Item, err error) {
	err = t.call(ctx, "List "+partition, func() error { items, err = t.Table.List(ctx, partition, newest); return err })
	return items, err
}

func (t table) Put(ctx context.Context, item record.Item) (rev int64, err error) {
	err = t.call(ctx, "Put "+item.Partition, func() error { rev, err = watched(t).Put(ctx, item); return err })
	return rev, err
}

func (t table) Set(ctx context.Context, item record.Item) error {
	return t.call(ctx, "Set "+item.Partition, func() error {
		if strings.HasPrefix(item.Partition, "history") {
			t.w.logf("  history: %s", decode[struct{ Summary string }](item.Body).Summary)
		}
		return t.Table.Set(ctx, item)
	})
}

func (t table) Delete(ctx context.Context, key record.Key, rev int64) error {
	return t.call(ctx, "Delete "+key.Partition, func() error { return t.Table.Delete(ctx, key, rev) })
}

// post is a queue behind the gate.
type post struct {
	w    *world
	name string
	*memory.Queue
}

func (q post) Send(ctx context.Context, messages ...message.Outgoing) error {
	w := q.w
	for _, m := range messages {
		dice, err := w.gate(ctx, "queue "+q.name)
		if err != nil {
			return err
		}
		if w.pass != nil && dice.IntN(100) < w.pass.flaky {
			return errInjected
		}
		send := func() { must(0, q.Queue.Send(context.Background(), m)) }
		later := time.Duration(1+dice.IntN(60)) * time.Second
		switch fate := dice.IntN(12); {
		case !w.lossy || fate > 2:
			send()
		case fate == 0:
			w.tally.add("messages lost")
		case fate == 1:
			w.tally.add("messages repeated")
			send()
			w.after(later, send)
		default:
			w.tally.add("messages held back")
			w.after(later, send)
		}
	}
	return nil
}
