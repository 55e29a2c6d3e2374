package placeholder

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// promToken finds, left to right, the parts of a query that matter here: a comment, a regular expression
// operator, a string in any of the three quotes, and a placeholder outside all those.
var promToken = regexp.MustCompile(`#[^\n]*|=~|!~|` + "`[^`]*`|" + quotedOrPlaceholder.String())

// PromQL fills in a Prometheus query. Each placeholder must stand inside a quoted string.
func (v Values) PromQL(query string) (string, error) {
	var failure error
	pattern := false
	filled := promToken.ReplaceAllStringFunc(query, func(part string) string {
		switch part[0] {
		case '#':
			return part
		case '=', '!':
			pattern = true
			return part
		case '{':
			failure = cmp.Or(failure, fmt.Errorf("it has %q outside quotes; use it as a label's value, as in version=\"{{version}}\"", part))
			return part
		}
		text, err := v.fill(part, func(value string) (string, error) { return promString(value, part[0], pattern) })
		failure, pattern = cmp.Or(failure, err), false
		return text
	})
	return filled, failure
}

// promString is a value as it is written between quotes, in a regular expression if pattern is set.
func promString(value string, quote byte, pattern bool) (string, error) {
	if pattern {
		value = regexp.QuoteMeta(value)
	}
	if quote == '`' {
		if strings.Contains(value, "`") {
			return "", fmt.Errorf("the value %.80q holds a backquote; put its placeholder between double quotes", value)
		}
		return value, nil
	}
	// PromQL's escapes are Go's. Both quotes go in hexadecimal, which is valid between either.
	quoted := strconv.Quote(value)
	return strings.NewReplacer(`\\`, `\\`, `\"`, `\x22`, `'`, `\x27`).Replace(quoted[1 : len(quoted)-1]), nil
}
