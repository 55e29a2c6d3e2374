package route

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// percentKeys may be written with a percent sign.
var percentKeys = []string{"green_weight", "weight", "panic_threshold", "max_percent"}

func lastKey(path string) string { return path[strings.LastIndex(path, ".")+1:] }

// setScalar reads text by the type that is wanted, never by YAML's guess: so "10" is a number,
// 010 is ten, and the version 1.10 keeps its zero.
func setScalar(into reflect.Value, key, text string) error {
	text = strings.TrimSpace(text)
	switch target := into.Addr().Interface().(type) {
	case *string:
		*target = text
	case *Duration:
		return target.UnmarshalText([]byte(text))
	case *Priority:
		return target.read(text)
	case *bool:
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			*target = true
		case "false", "no", "off":
			*target = false
		default:
			return fmt.Errorf("%.80q is neither true nor false; write one of them", text)
		}
	case *int:
		n, ok := wholeNumber(key, text)
		if !ok {
			return fmt.Errorf("%.80q is not a whole number in range; write digits alone, such as 10", text)
		}
		*target = n
	case *float64:
		n, ok := number(key, text)
		if !ok {
			return fmt.Errorf("%.80q is not a number; write one such as 1 or 0.5", text)
		}
		*target = n
	case *Bound:
		n, ok := number(key, text)
		if !ok {
			var d Duration
			if d.UnmarshalText([]byte(text)) != nil {
				return fmt.Errorf("%.80q is neither a number nor a duration; write one such as 0.01 or 500ms", text)
			}
			n = d.Std().Seconds()
		}
		*target = Bound(n)
	default:
		return fmt.Errorf("has the type %s, which the reader does not support", into.Type())
	}
	return nil
}

func number(key, text string) (float64, bool) {
	if slices.Contains(percentKeys, key) {
		text = strings.TrimSpace(strings.TrimSuffix(text, "%"))
	}
	if key == "percentile" {
		text = strings.TrimLeft(text, "pP")
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && finite(n)
}

func wholeNumber(key, text string) (int, bool) {
	n, ok := number(key, text)
	return int(n), ok && n == math.Trunc(n) && math.Abs(n) <= math.MaxInt32
}

func finite(n float64) bool { return !math.IsNaN(n) && !math.IsInf(n, 0) }

// spellings gives the one spelling of the values in which letter case and spaces mean nothing. Each type
// of load balancer has more.
var spellings = map[string]func(string) string{
	"type":         strings.ToLower,
	"service_kind": strings.ToLower,
	"datacenters":  strings.ToLower,
	"mode":         strings.ToLower,
	"method":       strings.ToUpper,
	"scheme":       strings.ToLower,
	"site":         strings.ToLower,
	"status":       withoutSpaces,
	"days":         spellDay,
	"from":         spellTime,
	"to":           spellTime,
	"events":       strings.ToLower,
	"statistic":    spellStatistic,
	"address": func(s string) string {
		if strings.Contains(s, "://") {
			return s // Nomad's
		}
		if form, key, ok := strings.Cut(s, ":"); ok {
			return strings.ToLower(strings.TrimSpace(form)) + ":" + strings.TrimSpace(key)
		}
		return strings.ToLower(s)
	},
}

func withoutSpaces(s string) string { return strings.ReplaceAll(s, " ", "") }

func spellingOf(key string) func(string) string {
	for _, t := range registeredTypes() {
		if respell := t.spellings[key]; respell != nil {
			return respell
		}
	}
	return spellings[key]
}

// normalise respells a text field, or each text in a list or a map.
func normalise(key string, field reflect.Value) {
	respell := spellingOf(key)
	switch {
	case respell == nil:
	case field.Kind() == reflect.String:
		field.SetString(respell(field.String()))
	case field.Kind() == reflect.Slice:
		for i := range field.Len() {
			normalise(key, field.Index(i))
		}
	case field.Kind() == reflect.Map:
		for name, value := range field.Seq2() {
			field.SetMapIndex(name, reflect.ValueOf(respell(value.String())))
		}
	}
}
