// Package promql fills a release's values into a Prometheus query, where they stay text. It imports
// nothing of the product, so that validation can try a query before a release does.
package promql

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Values are what the placeholders {{route}}, {{version}}, {{old_version}}, {{side}} and {{old_side}} stand for.
type Values struct{ Route, Version, OldVersion, Side, OldSide string }

var (
	placeholder = regexp.MustCompile(`\{\{[^{}]*\}\}`)
	// token finds, left to right, the parts of a query that matter here: a comment, a regular
	// expression operator, a string in any of the three quotes, and a placeholder outside all those.
	token = regexp.MustCompile(`#[^\n]*|=~|!~|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`|" + placeholder.String())
)

// Fill replaces the placeholders in query. Each must stand inside a quoted string, and have a value:
// an empty one would match the series that lack the label.
func Fill(query string, values Values) (string, error) {
	var failure error
	pattern := false
	filled := token.ReplaceAllStringFunc(query, func(part string) string {
		switch part[0] {
		case '#':
			return part
		case '=', '!':
			pattern = true
			return part
		case '{':
			failure = cmp.Or(failure, fmt.Errorf("the query has %q outside quotes; use it as a label's value, as in version=\"{{version}}\"", part))
			return part
		}
		defer func() { pattern = false }()
		return placeholder.ReplaceAllStringFunc(part, func(mark string) string {
			text, err := values.text(mark, part[0], pattern)
			failure = cmp.Or(failure, err)
			return text
		})
	})
	return filled, failure
}

// text is the value of mark as it is written between quotes, in a regular expression if pattern is set.
func (v Values) text(mark string, quote byte, pattern bool) (string, error) {
	value, known := map[string]string{
		"route": v.Route, "version": v.Version, "old_version": v.OldVersion, "side": v.Side, "old_side": v.OldSide,
	}[strings.ToLower(strings.Trim(mark, "{} "))]
	if !known {
		return "", fmt.Errorf("the query has the unknown placeholder %q; use {{version}}, {{old_version}}, {{side}}, {{old_side}} or {{route}}", mark)
	}
	if value == "" {
		return "", fmt.Errorf("the query uses %s, which this release has no value for; set consul.version_meta, or select by {{side}}", mark)
	}
	if pattern {
		value = regexp.QuoteMeta(value)
	}
	if quote == '`' {
		if strings.Contains(value, "`") {
			return "", fmt.Errorf("the value of %s holds a backquote; put it between double quotes in the query", mark)
		}
		return value, nil
	}
	// PromQL's escapes are Go's. Both quotes go in hexadecimal, which is valid between either.
	quoted := strconv.Quote(value)
	return strings.NewReplacer(`\\`, `\\`, `\"`, `\x22`, `'`, `\x27`).Replace(quoted[1 : len(quoted)-1]), nil
}
