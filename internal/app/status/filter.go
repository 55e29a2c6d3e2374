package status

import (
	"slices"
)

// Beside the states, a filter can name these.
const (
	NeedsPerson = "needs_person"
	IsClosed    = "closed"
)

// FilterStates are the values of a Filter's States.
var FilterStates = []string{
	NeedsPerson, IsClosed, string(StateDegraded), string(StateStuck), string(StateFailed), string(StateSuspended), string(StatePending),
	string(StateReleasing), string(StateWaiting), string(StateNotConverged), string(StateConverged), string(StateDeleting),
}

// Filter chooses routes that are in one of some states, and have one of some owners. An empty list allows any.
type Filter struct{ States, Owners []string }

// Takes reports whether a route passes. One with a release under way is releasing, whatever else it is.
func (f Filter) Takes(r Route) bool {
	is := func(state string) bool {
		return state == string(r.State) || state == NeedsPerson && r.NeedsPerson != "" || state == IsClosed && r.Closed != nil ||
			state == string(StateReleasing) && r.Release != nil && r.Release.Active || state == string(StateSuspended) && r.Suspended
	}
	return (len(f.States) == 0 || slices.ContainsFunc(f.States, is)) && (len(f.Owners) == 0 || slices.Contains(f.Owners, r.Owner))
}
