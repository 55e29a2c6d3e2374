package judge

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANomadDeployment(t *testing.T) {
	const id = "0a1b2c3d-4e5f"
	both := []string{"_nomad-task-alloc1-group-web-http", "_nomad-task-alloc2-group-web-http"}
	for name, c := range map[string]struct {
		edit     func(*Deployment)
		services []string
		judged   []string
		want     Verdict
		bars     bool
		detail   string
	}{
		"with healthy canaries passes": {func(*Deployment) {}, both, both, Pass, false, "deployment 0a1b2c3d are healthy"},
		"that does not exist bars":     {func(d *Deployment) { *d = Deployment{} }, both, both, Lacking, true, `no deployment of job "web"`},
		"whose canaries are others bars": {
			func(d *Deployment) { d.Groups[0].Canaries = []string{"alloc3"} }, both, both, Lacking, true, "check that consul.green selects"},
		"beside an instance that is not its own bars": {func(*Deployment) {}, append([]string{"web-7"}, both...), both, Lacking, true, ""},
		"that would promote itself bars":              {func(d *Deployment) { d.Groups[0].AutoPromote = true }, both, both, Lacking, true, "take auto_promote out"},
		"that is paused bars":                         {func(d *Deployment) { d.Status = "paused" }, both, both, Lacking, true, "nomad deployment status " + id},
		"with a canary that is not in Consul waits":   {func(*Deployment) {}, both[:1], both, Lacking, false, "1 of the 2 canaries"},
		"with a canary that is not healthy waits":     {func(d *Deployment) { d.Groups[0].Healthy = 1 }, both, both, Lacking, false, "Nomad calls 1 of 2"},
		"that has failed fails":                       {func(d *Deployment) { d.Status = "failed" }, nil, both, Fail, false, "has failed in Nomad"},
		"that failed before this release does not":    {func(d *Deployment) { d.Status = "failed" }, []string{"alloc9"}, []string{"alloc9"}, Lacking, true, ""},
		"that is promoted passes":                     {func(d *Deployment) { d.Groups[0].Promoted = true }, nil, both, Pass, false, "is promoted"},
	} {
		t.Run(name, func(t *testing.T) {
			d := Deployment{ID: id, Status: "running", Groups: []TaskGroup{{Canaries: []string{"alloc1", "alloc2"}, Desired: 2, Healthy: 2}}}
			c.edit(&d)
			got := d.Judge("web", c.services, c.judged)
			expect(t, got, c.want, c.detail)
			assert.Equal(t, c.bars, got.Bars)
		})
	}
}

func TestARehearsalFindsAJobThatPromotesItself(t *testing.T) {
	d := Deployment{ID: "0a1b2c3d", Status: "successful", Groups: []TaskGroup{{}}}
	expect(t, d.Rehearse("web"), Pass, "")
	d.Groups[0].AutoPromote = true
	expect(t, d.Rehearse("web"), Lacking, "take auto_promote out")
}
