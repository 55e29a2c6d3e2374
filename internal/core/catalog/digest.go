package catalog

import (
	"encoding/json"
	"hash/fnv"
	"strconv"

	"canarysync/internal/route"
)

// Reads are all that a route asks of Consul.
type Reads struct {
	Queries []Query `json:"queries"`
	// Key is weight_from's, or nil.
	Key *KeyQuery `json:"key,omitempty"`
}

// ReadsOf lists a route's reads.
func ReadsOf(r route.Route) Reads {
	reads := Reads{Queries: Queries(r)}
	if from := r.WeightFrom; from != nil && from.KV != "" {
		reads.Key = &KeyQuery{Key: from.KV, Namespace: r.Consul.Namespace, Partition: r.Consul.Partition}
	}
	return reads
}

// KeyAnswer is what a KeyQuery returned.
type KeyAnswer struct {
	Value string
	Found bool
	// WhyUnknown is set if it could not be read.
	WhyUnknown string
}

// Digest changes with anything in the answers that a pass could act on, and not with their order. An answer that is
// in doubt counts as a change from a sound one, and as none from another in doubt.
func Digest(answers Answers, key KeyAnswer) string {
	var sum uint64
	add := func(parts ...any) {
		hash := fnv.New64a()
		_ = json.NewEncoder(hash).Encode(parts) // these types always encode, and a hash takes every write
		sum += hash.Sum64()
	}
	for q, answer := range answers {
		add(q, answer.WhyUnknown == "")
		for _, instance := range answer.Instances {
			add(q, instance)
		}
	}
	add(key.Value, key.Found, key.WhyUnknown == "")
	return strconv.FormatUint(sum, 36)
}

// AnyKnown reports whether some answer can be relied on. If none can, a pass has nothing to act on.
func (a Answers) AnyKnown() bool {
	for _, answer := range a {
		if answer.WhyUnknown == "" {
			return true
		}
	}
	return false
}
