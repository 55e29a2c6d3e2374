package bench

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

const (
	// A storm's writes are awaited for stormLimit, and those with a target of their own for targetLimit.
	stormLimit, targetLimit = 90 * time.Minute, 10 * time.Minute
	// never is the time of a write that did not come by then.
	never = time.Duration(math.MaxInt64)
)

// expect starts a stopwatch, which stops at the first write to a resource after which the simulator
// shows what is wanted. The function that it returns waits for that.
func (d *deployed) expect(arn string, limit time.Duration, shows func() bool) func() time.Duration {
	began, landed := time.Now(), make(chan time.Duration, 1)
	assert.False(d.t, shows(), "%s already shows what a write should bring", arn)
	var once sync.Once
	d.mu.Lock()
	defer d.mu.Unlock()
	d.awaited[arn] = append(d.awaited[arn], func() {
		if shows() {
			once.Do(func() { landed <- time.Since(began) })
		}
	})
	return func() time.Duration {
		select {
		case <-time.After(time.Until(began.Add(limit))):
			once.Do(func() { landed <- never })
			return <-landed
		case took := <-landed:
			return took
		}
	}
}

func (d *deployed) written(c elbsim.Call) {
	d.mu.Lock()
	asks := d.awaited[c.Resources[0]]
	d.mu.Unlock()
	for _, ask := range asks {
		ask()
	}
}

// timeAbort runs from the CLI's first read of the table to the write that takes green's traffic away.
func (d *deployed) timeAbort(m *member) time.Duration {
	landed := d.expect(m.rule, targetLimit, func() bool { return d.greenWeight(m) == 0 })
	_, err := d.Operator.Control.Command(d.t.Context(), m.name, "", rollout.Command{Action: rollout.Abort, By: rig.Operator})
	assert.NoError(d.t, err)
	return landed()
}

// timeUnwatched runs from a new instance in Consul to the write that registers it.
func (d *deployed) timeUnwatched(m *member) time.Duration { return d.newInstance(m, targetLimit)() }

// timeWatched is timeUnwatched with a watch, which calls the webhook.
func (d *deployed) timeWatched(m *member) time.Duration {
	landed := d.newInstance(m, stormLimit)
	assert.Equal(d.t, http.StatusAccepted, d.Hook(m.name))
	return landed()
}

func (d *deployed) newInstance(m *member, limit time.Duration) func() time.Duration {
	address := target(d.boot(m, "green"))
	return d.expect(m.green, limit, func() bool { return slices.Contains(d.rig.AWS.API().Group(m.green).Addrs(), address) })
}

// waits are how long some writes took.
type waits []time.Duration

// timeEach times one member at each of the moments from now. The waits are there once the group is done.
func timeEach(group *sync.WaitGroup, moments []time.Duration, members []*member, timed func(*member) time.Duration) waits {
	took := make(waits, len(moments))
	for i, moment := range moments {
		group.Go(func() {
			time.Sleep(moment)
			took[i] = timed(members[i])
		})
	}
	return took
}

// across picks n members, evenly from the first to the last.
func across(members []*member, n int) []*member {
	picked := make([]*member, n)
	for i := range picked {
		picked[i] = members[i*(len(members)-1)/(n-1)]
	}
	return picked
}

func (w waits) worst() time.Duration { return slices.Max(w) }

func (w waits) String() string {
	texts := make([]string, len(w))
	for i, took := range w {
		texts[i] = lasting(took)
	}
	return strings.Join(texts, ", ")
}

func lasting(d time.Duration) string {
	switch {
	case d == never:
		return "longer than was waited"
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < 5*time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	}
	return fmt.Sprintf("%.0f minutes", d.Minutes())
}
