package catalog

import (
	"maps"
	"time"
)

// resync is how long agents get to register again with a catalog that lost its data. In a cluster
// of up to 128 nodes they do so every minute.
const resync = 2 * time.Minute

// Marks notices a catalog that went back in time: a restored snapshot, or a server that restarted
// without its data. It is stored with the route, and holds a mark for each service and datacenter.
type Marks map[string]Mark

// Mark is the last index that a service was read at, and when one was last seen to fall.
type Mark struct {
	Index   uint64
	Rewound time.Time
}

// Observe returns the marks to keep, and the answers with those in doubt that agents may not have
// caught up with. A lower index is doubted for a while and then taken as the new mark.
func (m Marks) Observe(answers Answers, now time.Time) (Marks, Answers) {
	next, checked := Marks{}, maps.Clone(answers)
	for q, answer := range answers {
		key := q.Service + "/" + q.Datacenter + "/" + q.Namespace + "/" + q.Partition + "/" + q.Peer + "/" + q.Filter
		mark := m[key]
		if answer.WhyUnknown == "" {
			if answer.Index < mark.Index {
				mark.Rewound = now
			}
			// The index of a service without instances is borrowed from others, and is no mark to keep.
			if mark.Index = 0; len(answer.Instances) > 0 {
				mark.Index = answer.Index
			}
			if now.Sub(mark.Rewound) < resync {
				answer.WhyUnknown = "Consul's catalog went back in time, as after a restart or a restore; its agents get two minutes to register again"
			} else {
				mark.Rewound = time.Time{}
			}
		}
		next[key], checked[q] = mark, answer
	}
	return next, checked
}
