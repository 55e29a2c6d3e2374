package elbsim

import (
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

const (
	maxConditionValues = 5
	maxWildcards       = 5
)

var (
	hostPattern   = regexp.MustCompile(`^[A-Za-z0-9*?_.-]*\.[A-Za-z*?]+$`)
	pathPattern   = regexp.MustCompile(`^[A-Za-z0-9_.$/~"'@:+&*?%-]+$`)
	headerPattern = regexp.MustCompile("^[A-Za-z0-9!#$%&'+.^_`|~-]{1,40}$")
	methodPattern = regexp.MustCompile(`^[A-Z_-]{1,40}$`)
)

// checkMatch checks all of a rule but its actions.
func checkMatch(r *Rule, others []*Rule) error {
	if r.Default {
		if len(r.Conditions)+len(r.Transforms)+r.Priority > 0 {
			return refuse("OperationNotPermitted", "A default rule has only actions")
		}
		return nil
	}
	if err := inRange("Priority", r.Priority, 1, maxPriority); err != nil {
		return err
	}
	if slices.ContainsFunc(others, func(o *Rule) bool { return o.Listener == r.Listener && o.Priority == r.Priority }) {
		return priorityInUse(r.Priority)
	}
	for _, t := range r.Transforms {
		if len(t.Rewrites) == 0 || t.Type != "host-header-rewrite" && t.Type != "url-rewrite" {
			return invalid("A transform needs a known type and its rewrites")
		}
	}
	if matchesFamily(r.Conditions) {
		return nil
	}
	return checkConditions(r.Conditions)
}

func matchesFamily(conditions []Condition) bool {
	return len(conditions) == 1 && oneOf("ipv4", "ipv6")(conditions[0].Family)
}

func checkConditions(conditions []Condition) error {
	values, wildcards := 0, 0
	seen := map[string]bool{}
	for _, c := range conditions {
		if seen[c.Field] && c.Field != "http-header" && c.Field != "query-string" {
			return invalid("A rule can only have one '%s' condition", c.Field)
		}
		seen[c.Field] = true
		if err := checkCondition(c); err != nil {
			return err
		}
		values += len(c.Values) + len(c.Regex) + len(c.Query)
		text := strings.Join(c.Values, "")
		for _, pair := range c.Query {
			text += pair.Key + pair.Value
		}
		wildcards += strings.Count(text, "*") + strings.Count(text, "?")
	}
	switch {
	case values == 0:
		return invalid("A condition must be specified")
	case values > maxConditionValues:
		return invalid("A rule can only have '%d' condition values", maxConditionValues)
	case wildcards > maxWildcards:
		return invalid("A rule can only have '%d' wildcards", maxWildcards)
	}
	return nil
}

func checkCondition(c Condition) error {
	valid := func(string) bool { return true }
	switch c.Field {
	case "host-header":
		valid = hostPattern.MatchString
	case "path-pattern":
		valid = pathPattern.MatchString
	case "http-request-method":
		valid = methodPattern.MatchString
	case "source-ip":
		valid = func(v string) bool { _, err := netip.ParsePrefix(v); return err == nil }
	case "http-header":
		if !headerPattern.MatchString(c.Header) || strings.EqualFold(c.Header, "host") {
			return invalid("HTTP header name '%s' is not valid in an 'http-header' condition", c.Header)
		}
	case "query-string":
	default:
		return invalid("Condition field '%s' is not valid", c.Field)
	}
	if len(c.Values)+len(c.Regex)+len(c.Query) == 0 || len(c.Values) > 0 && len(c.Regex) > 0 {
		return invalid("A '%s' condition must have either values or regex values", c.Field)
	}
	for _, v := range c.Values {
		if v == "" || len(v) > 128 || !valid(v) {
			return invalid("Condition value '%s' is not valid for field '%s'", v, c.Field)
		}
	}
	for _, v := range c.Regex {
		if _, err := regexp.Compile(v); err != nil || len(v) > 128 {
			return invalid("Regex value '%s' is not valid for field '%s'", v, c.Field)
		}
	}
	return nil
}

func (r *Rule) matches(req *http.Request) bool {
	for _, c := range r.Conditions {
		if !c.matches(req) {
			return false
		}
	}
	return true
}

func (c Condition) matches(req *http.Request) bool {
	switch c.Field {
	case "host-header":
		return c.matchesText(strings.ToLower(hostOf(req.Host)))
	case "path-pattern":
		return c.matchesText(req.URL.Path)
	case "http-header":
		return slices.ContainsFunc(req.Header.Values(c.Header), c.matchesText)
	case "http-request-method":
		return slices.Contains(c.Values, req.Method)
	case "source-ip":
		ip, _ := netip.ParseAddr(hostOf(req.RemoteAddr))
		return slices.ContainsFunc(c.Values, func(v string) bool { return netip.MustParsePrefix(v).Contains(ip) })
	}
	for key, values := range req.URL.Query() {
		for _, pair := range c.Query {
			matchesValue := func(v string) bool { return globFold(pair.Value, v) }
			if (pair.Key == "" || globFold(pair.Key, key)) && slices.ContainsFunc(values, matchesValue) {
				return true
			}
		}
	}
	return false
}

func (c Condition) matchesText(text string) bool {
	match := globFold
	if c.Field == "path-pattern" {
		match = glob
	}
	return slices.ContainsFunc(c.Values, func(v string) bool { return match(v, text) }) ||
		slices.ContainsFunc(c.Regex, func(v string) bool { return regexp.MustCompile(v).MatchString(text) })
}

func hostOf(addr string) string {
	if host, _, err := net.SplitHostPort(addr); err == nil {
		return host
	}
	return addr
}

func globFold(pattern, text string) bool {
	return glob(strings.ToLower(pattern), strings.ToLower(text))
}

// glob matches * and ?. Unlike in path.Match, they match a slash too.
func glob(pattern, text string) bool {
	if !strings.ContainsAny(pattern, "*?") {
		return pattern == text
	}
	expr := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
	return regexp.MustCompile("^" + expr + "$").MatchString(text)
}
