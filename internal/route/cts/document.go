package cts

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of an input file. docs/migration.md states them.
const (
	maxConfigBytes = 4 << 20
	maxStateBytes  = 64 << 20
	maxNesting     = 200
)

func readText(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; check the path", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if err != nil {
		return nil, fmt.Errorf("%w; give the path of a file", err)
	}
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB; check that it is the right file", path, limit>>20)
	}
	return data, nil
}

// readDocument returns a file of HCL or JSON in the JSON form, where a block is an object under its
// labels. CTS takes a block and an attribute for one another, and so does this form.
func readDocument(path string) ([]byte, error) {
	source, err := readText(path, maxConfigBytes)
	if err != nil {
		return nil, err
	}
	if nesting(source) > maxNesting {
		return nil, fmt.Errorf("%s nests more than %d levels deep; look for unclosed brackets", path, maxNesting)
	}
	if strings.EqualFold(filepath.Ext(path), ".json") {
		// This also refuses a repeated key, of which encoding/json would keep only the last.
		file, diags := hcljson.Parse(source, path)
		if !diags.HasErrors() {
			_, diags = file.Body.JustAttributes()
		}
		if diags.HasErrors() {
			return nil, diags
		}
		return source, nil
	}
	file, diags := hclsyntax.ParseConfig(source, path, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	return ctyjson.SimpleJSONValue{Value: bodyValue(file.Body.(*hclsyntax.Body), source)}.MarshalJSON()
}

// nesting bounds the parsers' recursion. Brackets in strings count too, which the limit leaves room for.
func nesting(source []byte) (deepest int) {
	depth := 0
	for _, c := range source {
		switch c {
		case '(', '[', '{':
			depth++
			deepest = max(deepest, depth)
		case ')', ']', '}':
			depth = max(0, depth-1)
		}
	}
	return deepest
}

func bodyValue(body *hclsyntax.Body, source []byte) cty.Value {
	fields := map[string]cty.Value{}
	for name, attribute := range body.Attributes {
		value, diags := attribute.Expr.Value(nil)
		if diags.HasErrors() {
			// CTS evaluates nothing, so to it "${x}" is text.
			value = cty.StringVal(strings.Trim(string(attribute.Expr.Range().SliceBytes(source)), `"`))
		}
		fields[name] = value
	}
	blocks := map[string][]cty.Value{}
	for _, block := range body.Blocks {
		value := bodyValue(block.Body, source)
		for _, label := range slices.Backward(block.Labels) {
			value = cty.ObjectVal(map[string]cty.Value{label: value})
		}
		blocks[block.Type] = append(blocks[block.Type], value)
	}
	for name, values := range blocks {
		fields[name] = cty.TupleVal(values)
	}
	return cty.ObjectVal(fields)
}

// decode fills each of into from the same JSON.
func decode(path string, data []byte, into ...any) error {
	for _, target := range into {
		err := json.Unmarshal(data, target)
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return fmt.Errorf("%s: %q cannot be given as %s; check it against the Consul-Terraform-Sync configuration reference", path, wrong.Field, wrong.Value)
		} else if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// many is a list that may be written as its only item.
type many[T any] []T

func (m *many[T]) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	if !bytes.HasPrefix(data, []byte("[")) {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]T)(m))
}

// text is a string, which may be written as a number or a boolean.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	value := string(data)
	if value == "null" || strings.ContainsAny(value[:1], `"[{`) {
		value = ""
		if err := json.Unmarshal(data, &value); err != nil {
			return err
		}
	}
	*t = text(strings.TrimSpace(value))
	return nil
}

// keys holds an object's keys, to name those that nothing reads.
type keys map[string]json.RawMessage

func (k keys) except(known ...string) (rest []string) {
	for key := range k {
		if !slices.Contains(known, key) {
			rest = append(rest, key)
		}
	}
	slices.Sort(rest)
	return rest
}
