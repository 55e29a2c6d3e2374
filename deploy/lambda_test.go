package deploy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/message"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/memory"
	"canarysync/internal/testkit/rig"
	"canarysync/internal/testkit/sandbox"
	"canarysync/internal/testkit/tools"
)

// loopLimit is how often Lambda invokes one function in one chain of messages.
const loopLimit = 16

// trigger is a function and its queue, with the template's settings.
type trigger struct {
	queue  *memory.Queue
	handle func(context.Context, events.SQSEvent) (events.SQSEventResponse, error)
	// started is the most invocations that the poller starts at once, and admitted the most that Lambda runs.
	batchSize, started, admitted int
	allowsLoops                  bool
	visibility                   time.Duration
}

// lineage counts the invocations that led to a message, by function.
type lineage map[*trigger]int

// lambda stands in for Lambda's pollers, its throttling and its loop detection. An invocation takes a
// second, and what it sends carries on the longest chain in its batch.
type lambda struct {
	*rig.Rig
	t           *testing.T
	inbox, work *trigger
	routes      []string
	running     lineage
	sent        map[string]lineage
	turnedAway  int
}

func newLambda(t *testing.T, stack sandbox.Translation) *lambda {
	l := &lambda{Rig: rig.New(rig.Options{}), t: t, sent: map[string]lineage{}}
	read := func(function, mapping, queue string) *trigger {
		f, m := propertiesOf(t, stack, function), propertiesOf(t, stack, mapping)
		return &trigger{
			batchSize: m.BatchSize, started: limit(m.ScalingConfig.MaximumConcurrency), admitted: limit(f.ReservedConcurrentExecutions),
			allowsLoops: f.RecursiveLoop == "Allow", visibility: time.Duration(propertiesOf(t, stack, queue).VisibilityTimeout) * time.Second,
		}
	}
	l.inbox, l.work = read("CommandFunction", "CommandFunctionInbox", "InboxQueue"), read("ReconcileFunction", "ReconcileFunctionWork", "WorkQueue")
	l.inbox.queue, l.inbox.handle, l.work.queue, l.work.handle = l.Inbox, l.CommandFunc.Handle, l.Work, l.WorkFunc.Handle
	l.Control.Work, l.Worker.Inbox = tracer{l, l.Work}, tracer{l, l.Inbox}
	return l
}

// limit reads a setting that is no limit where it is absent.
func limit(setting json.Number) int {
	if n, err := strconv.Atoi(setting.String()); err == nil {
		return n
	}
	return math.MaxInt
}

// tracer notes the lineage of what is sent to a queue, as the trace header does.
type tracer struct {
	lambda *lambda
	queue  *memory.Queue
}

func traceKey(body []byte, sent time.Time) string { return sent.String() + string(body) }

func (t tracer) Send(ctx context.Context, messages ...message.Outgoing) error {
	for _, m := range messages {
		t.lambda.sent[traceKey(m.Body, t.lambda.Clock.Now())] = t.lambda.running
	}
	return t.queue.Send(ctx, messages...)
}

func (l *lambda) tick() {
	l.Clock.Advance(time.Second)
	for _, tr := range []*trigger{l.inbox, l.work} {
		for n := 0; n < tr.started && l.invoke(tr, n >= tr.admitted); {
			n++
		}
	}
}

// invoke offers a function one batch, and reports whether there was one.
func (l *lambda) invoke(tr *trigger, throttled bool) bool {
	var batch []memory.Delivery
	var event events.SQSEvent
	chain := lineage{}
	for len(batch) < tr.batchSize {
		d, due := tr.queue.Receive()
		if !due {
			break
		}
		if its := l.sent[traceKey(d.Body, d.Sent)]; its[tr] >= chain[tr] {
			maps.Copy(chain, its)
		}
		batch = append(batch, d)
		event.Records = append(event.Records, events.SQSMessage{
			MessageId: d.MessageID, Body: string(d.Body), Attributes: map[string]string{"SentTimestamp": strconv.FormatInt(d.Sent.UnixMilli(), 10)},
		})
	}
	switch chain[tr]++; {
	case len(batch) == 0:
		return false
	case throttled, chain[tr] > loopLimit && !tr.allowsLoops:
		l.turnedAway++
		for _, d := range batch {
			tr.queue.Return(d, tr.visibility)
		}
	default:
		l.running = chain
		response, err := tr.handle(l.t.Context(), event)
		l.running = nil
		require.NoError(l.t, err)
		require.Empty(l.t, response.BatchItemFailures)
	}
	return true
}

// splitRoutes gives each of n routes a rule at 50%.
func (l *lambda) splitRoutes(n int) {
	l.Start("v2", 2)
	for i := range n {
		name := fmt.Sprint("web", i)
		blue, _ := l.AddBlue(1)
		file := l.Routes("green_weight: 50", fmt.Sprintf("blue_target_group_arn: %s\nlistener_rule_priority: %d\nhosts: [%s.example.com]", blue, i+1, name))
		require.NoError(l.t, l.Apply(strings.Replace(file, "name: web", "name: "+name, 1)))
		l.routes = append(l.routes, name)
	}
	l.Run(3 * time.Minute)
	require.Equal(l.t, n, l.split())
}

// split counts the rules that give weight to two groups.
func (l *lambda) split() (n int) {
	for _, rule := range l.AWS.API().Rules(l.Listener) {
		weights := rule.Weights()
		if maps.DeleteFunc(weights, func(_ string, weight int) bool { return weight == 0 }); len(weights) == 2 {
			n++
		}
	}
	return n
}

// abortAll returns how long the slowest route took.
func (l *lambda) abortAll() time.Duration {
	began := l.Clock.Now()
	for _, name := range l.routes {
		_, err := l.Control.Command(l.t.Context(), name, "", rollout.Command{Action: rollout.Abort, By: rig.Operator})
		require.NoError(l.t, err)
	}
	for l.split() > 0 && l.Clock.Now().Sub(began) < 5*time.Minute {
		l.tick()
	}
	return l.Clock.Now().Sub(began)
}

func TestABurstOfAbortsWaitsItsTurnAndIsNotThrottled(t *testing.T) {
	stack := created(t, "canarysync", tools.Region, parameters{"ReserveConcurrency": "true", "ReconcileConcurrency": "2"})
	slowestAbort := func(edit func(*lambda)) time.Duration {
		l := newLambda(t, stack)
		l.splitRoutes(6)
		edit(l)
		return l.abortAll()
	}
	assert.Less(t, slowestAbort(func(*lambda) {}), 10*time.Second)
	assert.Greater(t, slowestAbort(func(l *lambda) { l.work.started = math.MaxInt }), time.Minute, "without the trigger's cap")
}

func TestFollowUpsThatShareBatchesAreNotDroppedAsALoop(t *testing.T) {
	stack := created(t, "canarysync", tools.Region, nil)
	dropped := func(edit func(*lambda)) int {
		l := newLambda(t, stack)
		l.splitRoutes(6)
		edit(l)
		// A registration that stays throttled keeps each route's follow-ups going, and the wakes come in
		// turn, so that a new chain always joins an old one.
		l.AWS.Before(func(c elbsim.Call) elbsim.Fault {
			if c.Action == "RegisterTargets" {
				return elbsim.Fault{Code: "Throttling"}
			}
			return elbsim.Fault{}
		})
		l.Watching = false
		l.Start("v2", 1)
		for second := range 240 {
			if second%5 == 0 {
				l.Hook(l.routes[second/5%len(l.routes)])
			}
			l.tick()
		}
		return l.turnedAway
	}
	assert.Zero(t, dropped(func(*lambda) {}))
	assert.NotZero(t, dropped(func(l *lambda) { l.work.allowsLoops, l.inbox.allowsLoops = false, false }), "with loop detection on")
}
