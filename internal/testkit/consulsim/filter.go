package consulsim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"canarysync/internal/core/catalog"
)

var (
	metaTerm = regexp.MustCompile(`^Service\.Meta\.(\w+)\s*==\s*"([^"\\]*)"$`)
	tagTerm  = regexp.MustCompile(`^"([^"\\]*)"\s+in\s+Service\.Tags$`)
)

// parseFilter reads the two simplest kinds of term, joined by "and" and perhaps in parentheses. It
// refuses the rest of Consul's language rather than guess at it.
func parseFilter(filter string) (func(catalog.Instance) bool, error) {
	var tags []string
	var meta [][2]string
	if filter != "" {
		for term := range strings.SplitSeq(filter, " and ") {
			term = strings.Trim(term, "() ")
			if m := metaTerm.FindStringSubmatch(term); m != nil {
				meta = append(meta, [2]string{m[1], m[2]})
			} else if m := tagTerm.FindStringSubmatch(term); m != nil {
				tags = append(tags, m[1])
			} else {
				return nil, fmt.Errorf(`the simulator reads only Service.Meta.KEY == "VALUE" and "TAG" in Service.Tags, not %s`, term)
			}
		}
	}
	return func(i catalog.Instance) bool {
		return !slices.ContainsFunc(tags, func(tag string) bool { return !slices.Contains(i.Tags, tag) }) &&
			!slices.ContainsFunc(meta, func(pair [2]string) bool {
				value, ok := i.Meta[pair[0]]
				return !ok || value != pair[1]
			})
	}, nil
}
