package bench

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/clock"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/lambdarig"
	"canarysync/internal/testkit/tools"
)

const (
	hoursPerMonth    = 730
	releasesPerMonth = 4
	releaseKeys      = `rollout:
  steps: [{weight: 5, hold: 5m}, {weight: 25, hold: 10m}, {weight: 100, hold: 10m}]
  checks: [{type: error_rate, max_percent: 1}, {type: latency, percentile: 99, max: 500ms}]`
)

// month is what a stack uses in one.
type month struct {
	usage
	routes, metrics, alarms float64
}

// Cost writes the monthly cost of stacks of four sizes.
func Cost(ctx context.Context, out io.Writer, opts Options) error {
	dir, err := os.MkdirTemp("", "canarysync-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &session{Options: opts, dir: dir}
	if _, err := virtual("cost").run(s, ctx); err != nil {
		return err
	}
	writeTable(out, s.details[0].Head, s.details[0].Rows)
	return nil
}

func (s *session) cost(t *testing.T) []row {
	template, err := os.ReadFile(filepath.Join(tools.Root(), "template.yaml"))
	require.NoError(t, err)
	var release usage
	synctest.Test(t, func(t *testing.T) { release = countRelease(t) })
	var months []month
	for _, size := range []struct {
		routes  int
		counted time.Duration
	}{{1, time.Hour}, {20, time.Hour}, {500, 10 * time.Minute}, {2000, 5 * time.Minute}} {
		synctest.Test(t, func(t *testing.T) {
			m := newMeter()
			hour := countHour(t, size.routes, size.counted, m)
			s.note("an hour of %d routes: %.0f reconcile invocations for %.0f s, %.0f Consul reads", size.routes, hour[reconciles], hour[reconcileSeconds], hour[consulReads])
			months = append(months, month{
				usage:  usage{}.plus(hoursPerMonth, hour).plus(float64(releasesPerMonth*size.routes), release),
				routes: float64(size.routes), metrics: float64(len(m.metrics)), alarms: float64(strings.Count(string(template), "Type: AWS::CloudWatch::Alarm")),
			})
		})
	}
	s.details = append(s.details, table{[]string{"A month of", "Price", "1 route", "20 routes", "500 routes", "2,000 routes"}, bill(months)})
	return nil
}

// countHour returns what a fleet uses in an hour, going by the part of one that is counted. In an hour
// each route replaces an instance: a new one starts, and an old one goes a minute later.
func countHour(t *testing.T, routes int, counted time.Duration, m *meter) usage {
	const leadIn = 2 * time.Minute
	d := deploy(t, layout{routes: routes, log: m})
	ctx, stop := context.WithCancel(t.Context())
	var churn sync.WaitGroup
	defer churn.Wait()
	defer stop()
	for i, member := range d.routes {
		churn.Go(func() {
			for n, pause := 0, time.Duration(i)*time.Hour/time.Duration(routes); (clock.Real{}).Sleep(ctx, pause) == nil; n++ {
				d.boot(member, "green")
				d.Hook(member.name)
				time.Sleep(time.Minute)
				member.consul.Deregister(instance(i*targetsPerRoute+2*n+1, "").ID)
				d.Hook(member.name)
				pause = time.Hour - time.Minute
			}
		})
	}
	time.Sleep(leadIn)
	m.take(d.Stack)
	time.Sleep(counted)
	return usage{}.plus(ratio(time.Hour, counted), m.take(d.Stack))
}

// countRelease returns what a release uses beyond an idle half hour of the same route.
func countRelease(t *testing.T) usage {
	const stretch, requestsPerSecond = 30 * time.Minute, 40
	m, r := newMeter(), lambdarig.NewRig(elbsim.Options{})
	stack := lambdarig.Start(t, r, lambdarig.Options{Log: m, AWS: meteredCloudWatch{r.Regions.Transport(), m}})
	blue, _ := r.AddBlue(targetsPerRoute / 2)
	r.Start("v2", targetsPerRoute/2)
	require.NoError(t, r.Apply(r.Routes(releaseKeys, "blue_target_group_arn: "+blue)))
	time.Sleep(3*time.Minute + 30*time.Second)
	m.take(stack)
	time.Sleep(stretch)
	idle := m.take(stack)

	require.NoError(t, r.Do(rollout.Start))
	for range stretch / time.Second {
		time.Sleep(time.Second)
		r.Client.Send(requestsPerSecond)
	}
	require.Equal(t, rollout.Promoted, r.Web().State.Rollout.Release.Phase)
	return m.take(stack).plus(-1, idle)
}
