package bench

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/rig"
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

// Cost writes the monthly cost of stacks of three sizes.
func Cost(ctx context.Context, out io.Writer) error {
	template, err := os.ReadFile(filepath.Join(tools.Root(), "template.yaml"))
	if err != nil {
		return err
	}
	release, err := countRelease()
	if err != nil {
		return err
	}
	var months []month
	for _, routes := range []int{1, 20, 500} {
		m := newMeter()
		hour, err := countHour(ctx, routes, m)
		if err != nil {
			return err
		}
		months = append(months, month{
			usage:  usage{}.plus(hoursPerMonth, hour).plus(float64(releasesPerMonth*routes), release),
			routes: float64(routes), metrics: float64(len(m.metrics)), alarms: float64(strings.Count(string(template), "Type: AWS::CloudWatch::Alarm")),
		})
	}
	writeTable(out, []string{"A month of", "Price", "1 route", "20 routes", "500 routes"}, bill(months))
	return nil
}

// countHour runs a fleet for an hour in which each route replaces an instance: a new one starts, and
// the oldest goes a minute later.
func countHour(ctx context.Context, routes int, m *meter) (usage, error) {
	f, err := newFleet(ctx, routes, rig.Options{Log: m})
	if err != nil {
		return usage{}, err
	}
	m.attach(f.Rig)
	m.take()
	const seconds, lastStart = 3600, 3300
	for second := range seconds {
		for i, name := range f.names {
			switch second - i*lastStart/routes {
			case 0:
				f.boot(name, "green")
			case 60:
				f.Consul.Deregister(instance(i*targetsPerRoute+1, "").ID)
			default:
				continue
			}
			f.Hook(name)
			m.add(webhooks, 1)
		}
		if err := f.run(ctx, time.Second); err != nil {
			return usage{}, err
		}
	}
	m.add(schedules, seconds/60)
	used := m.take()
	return used, f.converged(ctx)
}

// countRelease returns what a release uses beyond an idle half hour of the same route.
func countRelease() (usage, error) {
	const stretch = 30 * time.Minute
	m := newMeter()
	r := rig.New(rig.Options{Log: m})
	m.attach(r)
	blue, _ := r.AddBlue(targetsPerRoute / 2)
	r.Start("v2", targetsPerRoute/2)
	if err := r.Apply(r.Routes(releaseKeys, "blue_target_group_arn: "+blue)); err != nil {
		return usage{}, err
	}
	r.Run(3 * time.Minute)
	m.take()
	r.Run(stretch)
	idle := m.take()

	r.Rate = 40
	if err := r.Do(rollout.Start); err != nil {
		return usage{}, err
	}
	r.Run(stretch)
	m.add(notifications, len(r.Notified))
	used := m.take().plus(-1, idle)
	if release := r.Web().State.Rollout.Release; release.Phase != rollout.Promoted {
		return usage{}, fmt.Errorf("the release should have been promoted, and is %s", release.Phase)
	}
	return used, nil
}
