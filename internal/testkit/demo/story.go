package demo

import (
	"time"

	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/rig"
)

const (
	byTag     = "consul: {service: web, green: {tags: [canary]}, blue: {}}"
	byVersion = `consul: {service: web, version_meta: version}
rollout:
  auto: true
  steps: [{weight: 25, hold: 4m}, {weight: 100, hold: 4m}]
  checks: [{type: error_rate, max_percent: 2}]`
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
	s.stage("5. Sides now follow versions. v3 is registered, and fails one request in five.", false, func() {
		s.until("green to be emptied", s.converged)
		s.check(s.Apply(s.Routes(byVersion, "")))
		s.Drain()
		bad := s.boot("v3", 4)
		for _, i := range bad {
			i.App.SetErrorShare(0.2)
		}
		s.Register(bad...)
		s.until("the rollback", s.ended(1, rollout.RolledBack))
	})
	s.stage("6. v4 is registered, and is sound. Nobody edits a file or gives a command.", false, func() {
		s.Register(s.boot("v4", 4)...)
		s.until("the promotion", s.ended(2, rollout.Promoted))
	})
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
