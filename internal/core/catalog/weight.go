package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Weight is what weight_from yields. With neither Found nor Problem, Consul holds no weight.
type Weight struct {
	Percent int
	Found   bool
	// Problem says why the weight cannot be read.
	Problem string
	// Warning is worth telling although the weight was read.
	Warning string
}

// ParseWeight reads a weight kept in Consul. where names the place for people. Without weighted, the
// only weights are 0 and 100.
func ParseWeight(text, where string, weighted bool) Weight {
	percent, err := strconv.Atoi(strings.Trim(text, " \t\r\n\"%\uFEFF"))
	switch {
	case err != nil || percent < 0 || percent > 100:
		return Weight{Problem: fmt.Sprintf("%s is %.40q; set it to a whole number from 0 to 100", where, text)}
	case !weighted && percent%100 != 0:
		return Weight{Problem: fmt.Sprintf("%s is %d, but a load balancer of this route has no weights; set it to 0 or 100", where, percent)}
	}
	return Weight{Percent: percent, Found: true}
}

// MetaWeight returns the lowest weight in the instances' meta. Health plays no part, so that an
// instance turning critical never raises the weight.
func (p Pool) MetaWeight(key string, weighted bool) Weight {
	if p.WhyUnknown != "" {
		return Weight{Problem: p.WhyUnknown}
	}
	seen := map[int]bool{}
	for _, app := range p.Apps {
		text, ok := app.Meta[key]
		if !ok {
			continue
		}
		if w := ParseWeight(text, "", weighted); w.Found {
			seen[w.Percent] = true
			continue
		}
		return ParseWeight(text, fmt.Sprintf("meta %q of instance %q", key, app.Name()), weighted)
	}
	if len(seen) == 0 {
		return Weight{}
	}
	values := slices.Sorted(maps.Keys(seen))
	w := Weight{Percent: values[0], Found: true}
	if len(values) > 1 {
		w.Warning = fmt.Sprintf("green's instances disagree on meta %q %v, so the lowest counts; give them all one value", key, values)
	}
	return w
}
