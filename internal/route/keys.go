package route

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// field is a struct's field, with its key in the file.
type field struct {
	key string
	reflect.StructField
}

var fieldCache sync.Map

// fieldsOf lists a struct's fields in order, with those of an embedded struct in its place.
func fieldsOf(t reflect.Type) []field {
	if fields, ok := fieldCache.Load(t); ok {
		return fields.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if key := keyOf(f); key != "" && key != "-" {
			fields = append(fields, field{key, f})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

func keyOf(f reflect.StructField) string {
	key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return key
}

func keysIn(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}

// keysOf lists the keys that a struct takes. A load balancer takes those of every type.
func keysOf(t reflect.Type) []string {
	if t == reflect.TypeFor[LoadBalancer]() {
		return balancerKeys()
	}
	return keysIn(fieldsOf(t))
}

var balancerKeys = sync.OnceValue(func() []string {
	keys := keysIn(fieldsOf(reflect.TypeFor[LoadBalancer]()))
	for _, f := range SettingsFields() {
		keys = append(keys, keyOf(f))
	}
	return keys
})

// keyValue is a key that has a value.
type keyValue struct {
	key   string
	value reflect.Value
}

// given lists the keys of a struct that have a value, in the order in which they are written.
func given(object any) []keyValue {
	v := reflect.ValueOf(object)
	all := appendGiven(nil, v, fieldsOf(v.Type()))
	if b, ok := object.(LoadBalancer); ok && b.Settings != nil {
		settings := reflect.ValueOf(b.Settings)
		t, _ := typeNamed(b.Settings.describe().name)
		all = appendGiven(all, reflect.Indirect(settings), t.fields)
	}
	return all
}

func appendGiven(all []keyValue, object reflect.Value, fields []field) []keyValue {
	for _, f := range fields {
		v := object.FieldByIndex(f.Index)
		empty := v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
		if !empty {
			all = append(all, keyValue{f.key, v})
		}
	}
	return all
}

func isGiven(all []keyValue, key string) bool {
	return slices.ContainsFunc(all, func(g keyValue) bool { return g.key == key })
}
