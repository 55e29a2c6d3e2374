package route

import (
	"bytes"
	"encoding/json"
	"reflect"
)

// MarshalJSON writes the entry's own keys and its settings as one object. Adapters hash the text to
// tell whether an entry has changed, so the order of the keys must not change between versions.
func (b LoadBalancer) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	values := json.NewEncoder(&out)
	values.SetEscapeHTML(false) // the encoder that calls this method decides that
	out.WriteByte('{')
	for _, g := range given(b) {
		if out.Len() > 1 {
			out.WriteByte(',')
		}
		out.WriteString(`"` + g.key + `":`)
		if err := values.Encode(g.value.Interface()); err != nil {
			return nil, err
		}
	}
	out.WriteByte('}')
	return out.Bytes(), nil
}

// UnmarshalJSON reads what MarshalJSON writes. An entry of an unknown type opens with no settings.
func (b *LoadBalancer) UnmarshalJSON(data []byte) error {
	type ownKeys LoadBalancer
	*b = LoadBalancer{}
	if err := json.Unmarshal(data, (*ownKeys)(b)); err != nil {
		return err
	}
	t, known := typeNamed(b.Type)
	if !known {
		return nil
	}
	settings := reflect.New(reflect.TypeOf(t.empty))
	if err := json.Unmarshal(data, settings.Interface()); err != nil {
		return err
	}
	b.Settings = settings.Elem().Interface().(Settings)
	return nil
}
