package promql_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"canarysync/internal/route/promql"
)

var values = promql.Values{Route: "web", Version: `1.2+"b'\`, OldVersion: "{{side}}", Side: "green", OldSide: "blue"}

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
		got, err := promql.Fill(query, values)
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
		_, err := promql.Fill(query, promql.Values{Side: "green", Version: "a`b"})
		assert.ErrorContains(t, err, want)
	}
}
