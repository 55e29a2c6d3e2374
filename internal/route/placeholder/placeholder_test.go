package placeholder_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"canarysync/internal/route/placeholder"
)

var values = placeholder.Values{Route: "web", Version: `1.2+"b'\`, OldVersion: "{{side}}", Side: "green", OldSide: "blue"}

func TestValuesAreEscapedForWhereTheyStand(t *testing.T) {
	for query, want := range map[string]string{
		`up{a="{{route}}-{{ Side }}",b!='{{old_side}}'}`: `up{a="web-green",b!='blue'}`,
		`up{v="{{version}}"}`:                            `up{v="1.2+\x22b\x27\\"}`,
		`up{v=~ "{{version}}-.*",w="{{version}}"}`:       `up{v=~ "1\\.2\\+\x22b\x27\\\\-.*",w="1.2+\x22b\x27\\"}`,
		"up{v=`{{version}}`}":                            "up{v=`1.2+\"b'\\`}",
		`up{v="{{old_version}}"}`:                        `up{v="{{side}}"}`,
		"up # it's {{version}}\n > 0":                    "up # it's {{version}}\n > 0",
		`up{a="#\"=~",code=~"5\\d{2}",s="{{side}}"}`:     `up{a="#\"=~",code=~"5\\d{2}",s="green"}`,
	} {
		got, err := values.PromQL(query)
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestAPlaceholderThatCannotStayTextIsRefused(t *testing.T) {
	for query, want := range map[string]string{
		`errors_{{side}}`:         "outside quotes",
		`up{v="{{build}}"}`:       "unknown placeholder",
		`up{v="{{old_version}}"}`: "set consul.version_meta",
		"up{v=`{{version}}`}":     "double quotes",
	} {
		_, err := placeholder.Values{Side: "green", Version: "a`b"}.PromQL(query)
		assert.ErrorContains(t, err, want)
	}
}

func TestADatadogQueryGetsTagsAsDatadogStoresThem(t *testing.T) {
	got, err := placeholder.Values{Version: "V1.2+B} OR *", Side: "green"}.Datadog("sum:errors{side:{{side}},version:{{version}}}")
	assert.NoError(t, err)
	assert.Equal(t, "sum:errors{side:green,version:v1.2_b_or_}", got)
}

func TestACloudWatchExpressionTakesOnlyPlainValuesInQuotes(t *testing.T) {
	got, err := placeholder.Values{Version: "1.2+b"}.CloudWatch(`SUM(SEARCH('{Shop,Version} Version="{{version}}"', 'Sum', 60))`)
	assert.NoError(t, err)
	assert.Equal(t, `SUM(SEARCH('{Shop,Version} Version="1.2+b"', 'Sum', 60))`, got)
	_, err = values.CloudWatch(`SELECT SUM(Errors) FROM Shop WHERE Version = '{{version}}'`)
	assert.ErrorContains(t, err, "cannot stand in an expression")
	_, err = values.CloudWatch(`m1 * {{side}}`)
	assert.ErrorContains(t, err, "outside quotes")
}
