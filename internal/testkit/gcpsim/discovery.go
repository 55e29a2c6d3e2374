package gcpsim

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// discovery is Google's own description of the Compute API. It shares nothing with the Sim or the
// adapter, so it catches a mistake that both make.
type discovery struct {
	BasePath   string
	Parameters map[string]parameter
	Schemas    map[string]*schema
	Resources  map[string]struct{ Methods map[string]method }
}

type method struct {
	HTTPMethod, Path  string
	Parameters        map[string]parameter
	Request, Response *schema
}

type parameter struct{ Location, Pattern string }

type schema struct {
	Ref                         string `json:"$ref"`
	Type, Format                string
	Enum                        []string
	Properties                  map[string]*schema
	Items, AdditionalProperties *schema
}

// loadDiscovery reads the document that ships in the SDK's module.
var loadDiscovery = sync.OnceValues(func() (*discovery, error) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the Google SDK's module: %w", err)
	}
	data, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "compute", "v1", "compute-api.json"))
	if err != nil {
		return nil, err
	}
	d := &discovery{}
	return d, json.Unmarshal(data, d)
})

// CheckDiscovery holds Compute calls and their successful replies against the discovery document:
// verb, path, parameters, fields, types and enums. Fields named in newer pass unchecked.
func CheckDiscovery(calls []Call, newer ...string) error {
	d, err := loadDiscovery()
	if err != nil {
		return err
	}
	checked := map[string]bool{}
	for _, c := range calls {
		key := fmt.Sprint(c.Verb, c.Path, c.Query, string(c.Body), string(c.Reply))
		if c.Method == "token" || c.Method == "generateAccessToken" || checked[key] {
			continue
		}
		checked[key] = true
		if err := d.call(c, newer); err != nil {
			return fmt.Errorf("%s %s: %w", c.Verb, c.Path, err)
		}
	}
	return nil
}

func (d *discovery) call(c Call, newer []string) error {
	resource, name, _ := strings.Cut(c.Method, ".")
	m, known := d.Resources[resource].Methods[name]
	want, got := strings.Split(d.BasePath+m.Path, "/"), strings.Split(c.Path, "/")
	if !known || m.HTTPMethod != c.Verb || len(want) != len(got) {
		return errors.New("no such method")
	}
	for i, part := range want {
		p, variable := m.Parameters[strings.Trim(part, "{}")]
		if variable = variable && part[0] == '{'; !variable && part != got[i] {
			return errors.New("no such path")
		}
		if variable && p.Pattern != "" && !regexp.MustCompile("^(?:"+p.Pattern+")$").MatchString(got[i]) {
			return fmt.Errorf("%q is no valid %s", got[i], part)
		}
	}
	for key := range c.Query {
		if m.Parameters[key].Location != "query" && d.Parameters[key].Location != "query" {
			return fmt.Errorf("no such parameter: %s", key)
		}
	}
	if (m.Request == nil) != (len(c.Body) == 0) {
		return errors.New("the request's body is missing or unexpected")
	}
	if err := d.body("request", c.Body, m.Request, newer); err != nil || c.Status != http.StatusOK {
		return err
	}
	return d.body("reply", c.Reply, m.Response, newer)
}

func (d *discovery) body(at string, data []byte, s *schema, newer []string) error {
	if s == nil {
		return nil
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	return d.value(at, value, s, newer)
}

func (d *discovery) value(at string, value any, s *schema, newer []string) error {
	if s.Ref != "" {
		s = d.Schemas[s.Ref]
	}
	var errs []error
	fits := false
	switch v := value.(type) {
	case map[string]any:
		fits = s.Type == "object"
		for key, item := range v {
			switch {
			case s.Properties[key] != nil:
				errs = append(errs, d.value(at+"."+key, item, s.Properties[key], newer))
			case s.AdditionalProperties != nil:
				errs = append(errs, d.value(at+"."+key, item, s.AdditionalProperties, newer))
			case !slices.Contains(newer, key):
				errs = append(errs, fmt.Errorf("%s has no field %s", at, key))
			}
		}
	case []any:
		fits = s.Type == "array"
		for i := 0; fits && i < len(v); i++ {
			errs = append(errs, d.value(at+"[]", v[i], s.Items, newer))
		}
	case string:
		_, notBytes := base64.StdEncoding.DecodeString(v)
		fits = s.Type == "string" && (s.Enum == nil || slices.Contains(s.Enum, v)) && (s.Format != "byte" || notBytes == nil)
	case float64:
		fits = s.Type == "number" || s.Type == "integer" && v == math.Trunc(v) && (s.Format != "uint32" || v >= 0)
	case bool:
		fits = s.Type == "boolean"
	}
	if !fits {
		return fmt.Errorf("%s is %v, which is no valid %s", at, value, s.Type)
	}
	return errors.Join(errs...)
}
