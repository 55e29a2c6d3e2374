package dryrun

import (
	"canarysync/internal/app/control"
	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// What an apply does to a route, as --json says it.
const (
	Created   = "created"
	Changed   = "changed"
	Unchanged = "unchanged"
	Pruned    = "pruned"
	Skipped   = "skipped"
)

// Diff is how a stack's routes differ from some files. It is a --json document.
type Diff struct {
	Differs     bool          `json:"differs"`
	Routes      []RouteDiff   `json:"routes"`
	OnlyInStack []OnlyInStack `json:"only_in_stack"`
	// OtherRoutes counts those of other owners, which are no difference.
	OtherRoutes int       `json:"other_routes"`
	Refusals    []Refusal `json:"refusals"`
	Warnings    []string  `json:"warnings"`
}

// RouteDiff is one of the files' routes.
type RouteDiff struct {
	Route       string             `json:"route"`
	Change      string             `json:"change"`
	File        string             `json:"file"`
	Line        int                `json:"line"`
	Differences []route.Difference `json:"differences"`
	// Effects are what the change does beyond its keys.
	Effects []string `json:"effects,omitempty"`
	Skipped string   `json:"skipped,omitempty"`
}

// OnlyInStack is a stored route that the files lack.
type OnlyInStack struct {
	Route  string `json:"route"`
	Owner  string `json:"owner,omitempty"`
	Pruned bool   `json:"pruned"`
	// Leaving is true where an earlier deletion is not through.
	Leaving bool `json:"being_deleted,omitempty"`
	// Effect says where a deletion sends traffic.
	Effect  string `json:"effect,omitempty"`
	Skipped string `json:"skipped,omitempty"`
}

// Diff makes a document of the review.
func (r Review) Diff() Diff {
	d := Diff{
		Differs: len(r.Lacking) > 0, Routes: []RouteDiff{}, OnlyInStack: []OnlyInStack{}, OtherRoutes: r.Others,
		Refusals: append([]Refusal{}, r.Refusals...), Warnings: append([]string{}, r.Warnings...),
	}
	for _, one := range r.Routes {
		at := r.set.Problem(one.Definition.Name, "", "")
		d.Differs = d.Differs || !one.Unchanged()
		d.Routes = append(d.Routes, RouteDiff{
			Route: one.Definition.Name, Change: ChangeOf(one.Applied), File: at.File, Line: at.Line,
			Differences: append([]route.Difference{}, one.Differences...), Effects: effectsOf(one.Applied), Skipped: one.Skipped,
		})
	}
	for _, l := range r.Lacking {
		def := l.Intent.Route
		only := OnlyInStack{Route: def.Name, Owner: def.Owner, Pruned: l.Pruned, Leaving: l.Leaving(), Skipped: l.Skipped}
		if l.Pruned && def.LeavesRuleToBlue() {
			only.Effect = "its existing rule would stay, and send all traffic to " + l.State.Rollout.Name(lb.Blue)
		}
		d.OnlyInStack = append(d.OnlyInStack, only)
	}
	return d
}

// ChangeOf is Created, Changed or Unchanged.
func ChangeOf(a control.Applied) string {
	switch {
	case a.Created:
		return Created
	case a.Changed:
		return Changed
	}
	return Unchanged
}

func effectsOf(a control.Applied) (effects []string) {
	if a.Revived {
		effects = append(effects, "it is being deleted, and would stay")
	}
	if a.Cleared {
		effects = append(effects, "green_weight changes, so the stored weight would be cleared")
	}
	for _, label := range a.Dropped {
		effects = append(effects, label+" would go on serving as it is, and no longer follow Consul")
	}
	return effects
}
