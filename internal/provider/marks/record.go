package marks

import (
	"maps"
	"slices"
	"strings"

	"canarysync/internal/core/lb"
)

// HashWidth is the length of a key's hash, at which the 50 tags of a resource fit in one value.
const HashWidth = 5

// Record is a set of keys in one tag value.
type Record string

// Hash turns a key into HashWidth characters. Each cloud has its own.
type Hash func(key string) string

// Record returns the record of some keys.
func (h Hash) Record(keys []string) Record {
	hashes := make([]string, len(keys))
	for i, key := range keys {
		hashes[i] = h(key)
	}
	slices.Sort(hashes)
	return Record(strings.Join(slices.Compact(hashes), ""))
}

// Holds reports whether a record holds a key.
func (h Hash) Holds(r Record, key string) bool {
	hash := h(key)
	for at := 0; at+HashWidth <= len(r); at += HashWidth {
		if string(r[at:at+HashWidth]) == hash {
			return true
		}
	}
	return false
}

// Shared is one route's part in the tags of a load balancer that other routes tag too. Each route
// keeps a record there of the keys that it gives.
type Shared struct {
	Hash Hash
	// Mine is the key of this route's record.
	Mine string
	// Giver says, for messages, whose record a key holds. It is empty for a key that holds none.
	Giver func(key string) string
}

// Dispute is a tag that another route holds at another value.
type Dispute struct{ Key, Want, Live, Giver string }

// Compare sets the given tags against the live ones. Only a recorded tag that no other route gives is
// ever removed. One in dispute leaves this route's record, so that when every route changes its value,
// the last one left holding it is free to write it.
func (s Shared) Compare(live, given map[string]string) (changes []lb.Change, disputes []Dispute) {
	keys := slices.Sorted(maps.Keys(live))
	otherGiver := func(key string) string {
		for _, mark := range keys {
			if giver := s.Giver(mark); giver != "" && mark != s.Mine && s.Hash.Holds(Record(live[mark]), key) {
				return giver
			}
		}
		return ""
	}
	want := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if now, held := live[key]; held && now != given[key] && otherGiver(key) != "" {
			disputes = append(disputes, Dispute{Key: key, Want: given[key], Live: now, Giver: otherGiver(key)})
		} else {
			want[key] = given[key]
		}
	}
	if len(want) > 0 {
		want[s.Mine] = string(s.Hash.Record(slices.Collect(maps.Keys(want))))
	}
	return Changes(live, want, func(key string) bool {
		return key == s.Mine || s.Hash.Holds(Record(live[s.Mine]), key) && otherGiver(key) == ""
	}), disputes
}
