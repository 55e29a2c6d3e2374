package demo

import (
	"time"

	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/rig"
)

const (
	byTag     = "consul: {service: web, green: {tags: [canary]}, blue: {}}"
	byVersion = `consul: {service: web, version_meta: version}
rollout:
  auto: true
  steps: [{weight: 25, hold: 4m}, {weight: 100, hold: 4m}]
  checks: [{type: http, body_contains: web}, {type: error_rate, max_percent: 2}]`
)

func (s *show) play() {
	var green []rig.Instance
	s.Register(s.boot("v1", 4)...)
	s.check(s.Apply(s.Routes(byTag, "")))
	s.until("the route to go live", s.converged)
	s.Rate = requestsPerSecond

	s.stage("1. Four v1 serve as blue. Four v2 join Consul as green, and become targets at 0%.", false, func() {
		green = s.boot("v2", 4, "canary")
		s.Register(green...)
		s.until("green's targets", s.converged)
	})
	s.stage("2. The weight moves to 50%.", false, func() {
		s.check(s.Do(rollout.SetWeight, 50))
		s.until("the weight", s.converged)
	})
	s.stage("3. Every green instance is replaced at once. Old targets stay until new ones are healthy.", false, func() {
		old := green
		green = s.boot("v2", 4, "canary")
		s.Register(green...)
		s.Drop(old...)
		s.until("the old targets to go", s.converged)
		s.stop(old)
		s.Run(30 * time.Second)
	})
	s.stage("4. Green crashes without warning, and blue takes over.", true, func() {
		s.stop(green)
		s.Drop(green...)
		s.until("the failover", func() bool { return s.Web().State.Rollout.Stored.Percent == 0 })
	})
	s.stage("5. Sides now follow versions. v3 passes its health check, and answers all else with an empty page.", false, func() {
		s.until("green to be emptied", s.converged)
		s.check(s.Apply(s.Routes(byVersion, "")))
		s.Drain()
		s.release("v3", func(a *app.App) { a.SetBehavior(app.Empty) })
		s.until("the rollback", s.ended(1, rollout.RolledBack))
	})
	s.stage("6. v4 fails one request in five, which is too few for the probe.", false, func() {
		s.release("v4", func(a *app.App) { a.SetErrorShare(0.2) })
		s.until("the rollback", s.ended(2, rollout.RolledBack))
	})
	s.stage("7. v5 is sound. Nobody edits a file or gives a command.", false, func() {
		s.release("v5", func(*app.App) {})
		s.until("the promotion", s.ended(3, rollout.Promoted))
	})
}

// release registers four instances of a version, each after prepare has had it.
func (s *show) release(version string, prepare func(*app.App)) {
	instances := s.boot(version, 4)
	for _, i := range instances {
		prepare(i.App)
	}
	s.Register(instances...)
}

func (s *show) converged() bool {
	r := s.Web()
	return !r.Pending() && r.State.Report.Converged
}

func (s *show) ended(number int, phase rollout.Phase) func() bool {
	return func() bool {
		r := s.Web().State.Rollout.Release
		return r != nil && r.Number == number && r.Phase == phase
	}
}
