// Package placeholder fills a release's values into a check's query, where they stay text. It imports
// nothing of the product, so that validation can try a query before a release does.
package placeholder

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// Values are what the placeholders {{route}}, {{version}}, {{old_version}}, {{side}} and {{old_side}} stand for.
type Values struct{ Route, Version, OldVersion, Side, OldSide string }

var (
	placeholder = regexp.MustCompile(`\{\{[^{}]*\}\}`)
	// notInTag matches what Datadog turns into an underscore when it stores a tag.
	notInTag = regexp.MustCompile(`[^\pL\pN:./-]+`)
	// quotedOrPlaceholder finds, left to right, a string in either quote and a placeholder outside both.
	quotedOrPlaceholder = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + placeholder.String())
	plainWord           = regexp.MustCompile(`^[\w.:/+@-]+$`)
)

// fill replaces each placeholder by its value as escape writes it. A value must not be empty, since that
// would match the series that lack the label.
func (v Values) fill(text string, escape func(value string) (string, error)) (string, error) {
	var failure error
	filled := placeholder.ReplaceAllStringFunc(text, func(mark string) string {
		value, err := v.of(mark)
		if err == nil {
			value, err = escape(value)
		}
		failure = cmp.Or(failure, err)
		return value
	})
	return filled, failure
}

func (v Values) of(mark string) (string, error) {
	value, known := map[string]string{
		"route": v.Route, "version": v.Version, "old_version": v.OldVersion, "side": v.Side, "old_side": v.OldSide,
	}[strings.ToLower(strings.Trim(mark, "{} "))]
	switch {
	case !known:
		return "", fmt.Errorf("it has the unknown placeholder %q; use {{version}}, {{old_version}}, {{side}}, {{old_side}} or {{route}}", mark)
	case value == "":
		return "", fmt.Errorf("it uses %s, which this release has no value for; set consul.version_meta, or select by {{side}}", mark)
	}
	return value, nil
}

// Plain fills in a text that has no syntax, such as a dimension's value.
func (v Values) Plain(text string) (string, error) {
	return v.fill(text, func(value string) (string, error) { return value, nil })
}

// Datadog fills in a Datadog query, with each value spelt as Datadog stores a tag.
func (v Values) Datadog(query string) (string, error) {
	return v.fill(query, func(value string) (string, error) {
		return notInTag.ReplaceAllString(strings.ToLower(value), "_"), nil
	})
}

// CloudWatch fills in a metric math expression. A search nests one kind of quotes in the other, so a value that
// would need an escape is refused.
func (v Values) CloudWatch(expression string) (string, error) {
	var failure error
	filled := quotedOrPlaceholder.ReplaceAllStringFunc(expression, func(part string) string {
		text, err := v.fill(part, func(value string) (string, error) {
			switch {
			case part[0] == '{':
				return "", fmt.Errorf("it has %q outside quotes; use it as a dimension's value, as in Version = '{{version}}'", part)
			case !plainWord.MatchString(value):
				return "", fmt.Errorf("the value %.80q cannot stand in an expression; use metric and dimensions", value)
			}
			return value, nil
		})
		failure = cmp.Or(failure, err)
		return text
	})
	return filled, failure
}
