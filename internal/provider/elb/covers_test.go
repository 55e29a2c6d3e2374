package elb

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/stretchr/testify/assert"
)

// parseConditions reads "host a b; path ~regex; X-Name v; query k=v v".
func parseConditions(text string) (all conditions) {
	for part := range strings.SplitSeq(text, ";") {
		words := strings.Fields(part)
		var plain, regexes []string
		for _, word := range words[1:] {
			if regex, is := strings.CutPrefix(word, "~"); is {
				regexes = append(regexes, regex)
			} else {
				plain = append(plain, word)
			}
		}
		c := types.RuleCondition{Field: &words[0], Values: plain}
		switch {
		case words[0] == "host":
			c = hostCondition(plain...)
			c.HostHeaderConfig.RegexValues = regexes
		case words[0] == "path":
			c = types.RuleCondition{Field: new(fieldPath), PathPatternConfig: &types.PathPatternConditionConfig{Values: plain, RegexValues: regexes}}
		case words[0] == "method":
			c = types.RuleCondition{Field: new(fieldMethod), HttpRequestMethodConfig: &types.HttpRequestMethodConditionConfig{Values: plain}}
		case words[0] == "from":
			c = types.RuleCondition{Field: new(fieldSource), SourceIpConfig: &types.SourceIpConditionConfig{Values: plain}}
		case words[0] == "query":
			c = types.RuleCondition{Field: new(fieldQuery), QueryStringConfig: &types.QueryStringConditionConfig{}}
			for _, word := range plain {
				pair := types.QueryStringKeyValuePair{Value: &word}
				if key, value, keyed := strings.Cut(word, "="); keyed {
					pair = types.QueryStringKeyValuePair{Key: &key, Value: &value}
				}
				c.QueryStringConfig.Values = append(c.QueryStringConfig.Values, pair)
			}
		case strings.EqualFold(words[0][:2], "x-"):
			c = headerCondition(words[0], plain...)
		}
		all = append(all, c)
	}
	return all
}

func TestOneRuleTakesAllOfAnothersRequestsOnlyWhenThatIsCertain(t *testing.T) {
	for _, c := range []struct {
		outer, inner string
		covers       bool
	}{
		{"host web.example.com", "host WEB.example.com", true},
		{"host web.example.com", "host web.example.com; path /api", true},
		{"host web.example.com; path /api", "host web.example.com", false},
		{"host a.example.com b.example.com", "host b.example.com", true},
		{"host a.example.com", "host a.example.com b.example.com", false},
		{"host *.example.com", "host a.b.example.com *.eu.example.com", true},
		{"host *.example.com", "host example.com", false},
		{"host *.eu.example.com", "host *.example.com", false},
		{"host web?.example.com", "host web1.example.com web?.example.com", true},
		{"host web?.example.com", "host web*.example.com", false},
		{"host web1.example.com", "host web?.example.com", false},
		{"host *.example.com", "path /api", false},

		{"path /*", "host web.example.com", true},
		{"path *", "X-Team a", true},
		{"path /", "host web.example.com", false},
		{"path /api/*", "path /api/v1/* /api/", true},
		{"path /api/*", "path /api", false},
		{"path /api/*", "path /API/v1", false},
		{"path /*/img/*.png", "path /a/*/img/b?.png", true},
		{"path /*/img/*.png", "path /a/img/*", false},

		{"path ~^/a", "path ~^/a", true},
		{"path ~^/a", "path ~^/ab", false},
		{"path ~^/a", "path /a", false},
		{"path /a*", "path ~^/a", false},
		{"path /*", "path ~^/a", true},
		{"host regex*", "host ~x", false},

		{"X-Team a*", "x-team AB; X-Other 1", true},
		{"X-Team a", "X-Other a", false},
		{"X-Team *", "host web.example.com", false},
		{"X-Team a; X-Other 1", "X-Team a", false},

		{"method GET HEAD", "method GET", true},
		{"method GET", "method GET POST", false},
		{"method GET POST PUT", "path /a", false},

		{"from 10.0.0.0/8", "from 10.1.0.0/16 10.2.3.4/32", true},
		{"from 10.0.0.0/16", "from 10.0.0.0/8", false},
		{"from 0.0.0.0/0", "from 2001:db8::/32", false},
		{"from 0.0.0.0/0", "path /a", false},
		{"from 0.0.0.0/0 ::/0", "path /a", true},

		{"query v=1*", "query V=12", true},
		{"query 1", "query v=1", true},
		{"query v=1", "query 1", false},
		{"query v=1", "query w=1", false},
		{`query v=\*`, `query v=\a`, false},
		{`query v=??`, `query v=\?`, false},

		{"future a", "future a", false},
		{"path /a", "path /a; future a", true},
	} {
		assert.Equal(t, c.covers, parseConditions(c.outer).covers(parseConditions(c.inner)), "%q over %q", c.outer, c.inner)
	}
}
