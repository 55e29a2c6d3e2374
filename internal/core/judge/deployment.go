package judge

import (
	"slices"
	"strings"
)

// Deployment is a Nomad job's latest. It has no ID if there has been none.
type Deployment struct {
	ID, Status, Description string
	// Groups are the task groups that have canaries.
	Groups []TaskGroup
}

// TaskGroup is one part of a deployment. Canaries are the IDs of the allocations that were placed as such.
type TaskGroup struct {
	Canaries              []string
	Desired, Healthy      int
	Promoted, AutoPromote bool
}

// Name is what messages call it, with its ID as the nomad command shortens it.
func (d Deployment) Name() string { return "deployment " + d.ID[:min(len(d.ID), 8)] }

// Active reports whether it can still be promoted or failed.
func (d Deployment) Active() bool {
	return d.ID != "" && !slices.Contains([]string{"failed", "successful", "cancelled"}, d.Status)
}

// Promoted reports whether it has no canaries left to promote.
func (d Deployment) Promoted() bool {
	return !slices.ContainsFunc(d.Groups, func(g TaskGroup) bool { return !g.Promoted })
}

// among counts the group's canaries that have one of these service IDs, in which Nomad puts the allocation's.
func (g TaskGroup) among(services []string) (n int) {
	for _, allocation := range g.Canaries {
		if slices.ContainsFunc(services, func(id string) bool { return strings.Contains(id, allocation) }) {
			n++
		}
	}
	return n
}

// Placed reports whether there are services, and all are the deployment's canaries.
func (d Deployment) Placed(services []string) bool {
	return len(services) > 0 && !slices.ContainsFunc(services, func(id string) bool {
		return !slices.ContainsFunc(d.Groups, func(g TaskGroup) bool { return g.among([]string{id}) > 0 })
	})
}

// Judge passes a deployment that can be promoted, and whose canaries are exactly the new side's services.
// judged are the services that the release is about, which may have left that side since.
func (d Deployment) Judge(job string, services, judged []string) Result {
	switch {
	case d.ID == "":
		return lacking("Nomad has no deployment of job %q; check rollout.nomad's job and namespace, and that the job has an update block with canary", job).barring()
	case d.Status == "failed" && d.Placed(judged):
		return failed("%s has failed in Nomad: %.200q", d.Name(), d.Description)
	case d.Promoted() && d.Placed(judged):
		return passed("%s is promoted", d.Name())
	case !d.Placed(services):
		return lacking("the new side's instances are not known to be the canaries of %s, the latest of job %q; check that consul.green selects the job's canary_tags", d.Name(), job).barring()
	case d.Status != "running":
		return lacking("%s is %.20s in Nomad: %.200q; see `nomad deployment status %s`", d.Name(), d.Status, d.Description, d.ID).barring()
	}
	for _, g := range d.Groups {
		switch seen := g.among(services); {
		case g.AutoPromote:
			return lacking("Nomad would promote %s by itself, unjudged; take auto_promote out of job %q", d.Name(), job).barring()
		case seen > 0 && seen < g.Desired:
			return lacking("%d of the %d canaries of %s are in Consul so far", seen, g.Desired, d.Name())
		case g.Healthy < g.Desired:
			return lacking("Nomad calls %d of %d canaries of %s healthy so far", g.Healthy, g.Desired, d.Name())
		}
	}
	return passed("the canaries of %s are healthy, and can be promoted", d.Name())
}

// Rehearse says what reading the job outside a release shows.
func (d Deployment) Rehearse(job string) Result {
	if d.ID == "" {
		return Result{Verdict: Skipped, Detail: "Nomad answers, but has no deployment of job " + job + "; check rollout.nomad's job and namespace, unless the job is new"}
	}
	if slices.ContainsFunc(d.Groups, func(g TaskGroup) bool { return g.AutoPromote }) {
		return lacking("Nomad promotes by itself, unjudged; take auto_promote out of job %q", job)
	}
	return passed("the function can read %s, which is %.20s", d.Name(), d.Status)
}
