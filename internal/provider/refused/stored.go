package refused

import (
	"cmp"
	"encoding/json"
	"net"
	"slices"
	"strconv"
	"strings"

	"canarysync/internal/core/lb"
)

// maxBytes bounds a stored List, which shares one item of the table with the rest of a route's state.
// It holds over 1,000 targets that were refused for one reason. What does not fit is tried again sooner.
const maxBytes = 24 << 10

// placeholder stands for the target in a stored reason, so that reasons which differ only there are one.
const placeholder = "{target}"

// cause is what targets that were refused together have in common.
type cause struct {
	Group string `json:"group"`
	refusal
}

type storedCause struct {
	cause
	Targets []string `json:"targets"`
}

// MarshalJSON stores each cause once, and first those that stand for the most targets.
func (l List) MarshalJSON() ([]byte, error) {
	targets := map[cause][]string{}
	for at, r := range l.refusals {
		r.Why = strings.ReplaceAll(r.Why, at.target.ID, placeholder)
		targets[cause{at.group, r}] = append(targets[cause{at.group, r}], at.target.String())
	}
	var all []storedCause
	for c, names := range targets {
		slices.Sort(names)
		all = append(all, storedCause{c, names})
	}
	slices.SortFunc(all, func(a, b storedCause) int {
		return cmp.Or(len(b.Targets)-len(a.Targets), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Targets[0], b.Targets[0]))
	})
	return json.Marshal(fitting(all))
}

func fitting(all []storedCause) (kept []storedCause) {
	room := maxBytes - len("[]")
	for _, c := range all {
		head, _ := json.Marshal(storedCause{cause: c.cause}) // strings and numbers always encode
		room -= len(head) + len(",")
		for i, name := range c.Targets {
			if room -= len(name) + len(`"",`); room < 0 {
				c.Targets = c.Targets[:i]
				break
			}
		}
		if len(c.Targets) == 0 {
			break
		}
		kept = append(kept, c)
	}
	return kept
}

// UnmarshalJSON opens what MarshalJSON stored.
func (l *List) UnmarshalJSON(data []byte) error {
	var all []storedCause
	if err := json.Unmarshal(data, &all); err != nil {
		return err
	}
	for _, c := range all {
		for _, name := range c.Targets {
			target, r := ParseTarget(name), c.refusal
			r.Why = strings.ReplaceAll(r.Why, placeholder, target.ID)
			l.put(key{c.Group, target}, r)
		}
	}
	return nil
}

// ParseTarget is the inverse of lb.Target's String.
func ParseTarget(name string) lb.Target {
	id, port, err := net.SplitHostPort(name)
	if err != nil {
		return lb.Target{ID: name}
	}
	number, _ := strconv.Atoi(port) // String wrote it
	return lb.Target{ID: id, Port: number}
}
