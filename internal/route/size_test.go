package route_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"canarysync/internal/route"
)

// denseFiles are as large as a file may be, and hold millions of values.
func denseFiles() map[string][]byte {
	fill := func(open, entry, end string) []byte {
		return []byte(open + strings.Repeat(entry, (route.MaxFileBytes-len(open)-len(end))/len(entry)) + end)
	}
	return map[string][]byte{
		"flow map":        fill("{", "a,", "}"),
		"flow list":       fill("[", "a,", "]"),
		"pairs in a list": fill("[", "a: b,", "]"),
		"empty lists":     fill("[", "[],", "]"),
		"JSON":            fill("{", `"a":1,`, `"a":1}`),
		"block list":      fill("", "-\n", ""),
		"block map":       fill("", "a:\n", ""),
		"explicit keys":   fill("", "?\n", ""),
		"after a bracket": fill("x: '{'\n", "a:\n", ""),
	}
}

func TestADenseFileIsRefusedBeforeItIsParsed(t *testing.T) {
	for name, data := range denseFiles() {
		// The parser would stop at this first character, with another message.
		data[0], data[1] = '@', data[0]
		_, err := route.Parse("dense", data)
		assert.ErrorContains(t, err, "holds more than 1000000 values, by its punctuation", name)
	}
}

func TestPunctuationInsideWordsIsNotCounted(t *testing.T) {
	mustParse(t, clean+"# "+strings.Repeat("a:b-", route.MaxValues+1))
}

func BenchmarkRefuseDenseFile(b *testing.B) {
	for name, data := range denseFiles() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := route.Parse("dense", data); err == nil {
					b.Fatal("the file was accepted")
				}
			}
		})
	}
}
