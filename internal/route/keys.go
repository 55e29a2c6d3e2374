package route

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Variant is one value of a type key, with the keys that go with it.
type Variant struct {
	Type     string
	Keys     []string
	Required []string
	// Choices holds the values of each key that takes one of a fixed few.
	Choices map[string][]string
}

// Variants lists the types of a LoadBalancer, a Check or a Notify, and nothing for any other type.
func Variants(of reflect.Type) []Variant {
	switch of {
	case reflect.TypeFor[LoadBalancer]():
		var all []Variant
		for _, t := range balancerTypes() {
			all = append(all, t.Variant)
		}
		return all
	case reflect.TypeFor[Check]():
		return checkTypes
	case reflect.TypeFor[Notify]():
		return notifyTypes
	}
	return nil
}

func variantNamed(variants []Variant, name string) (Variant, bool) {
	i := slices.IndexFunc(variants, func(v Variant) bool { return v.Type == name })
	if i < 0 {
		return Variant{}, false
	}
	return variants[i], true
}

var keyCache sync.Map

// keysOf lists a struct's keys in the order of its fields.
func keysOf(t reflect.Type) []string {
	if keys, ok := keyCache.Load(t); ok {
		return keys.([]string)
	}
	keys := make([]string, t.NumField())
	for i := range keys {
		keys[i], _, _ = strings.Cut(t.Field(i).Tag.Get("json"), ",")
	}
	keyCache.Store(t, keys)
	return keys
}

// givenKeys lists the keys of a struct that have a value.
func givenKeys(object any) []string {
	v := reflect.ValueOf(object)
	var given []string
	for i, key := range keysOf(v.Type()) {
		if !v.Field(i).IsZero() {
			given = append(given, key)
		}
	}
	return given
}

// checkVariant checks an object's type, that it has that type's keys and no other's, and its
// fixed choices. It reports whether the type is known.
func checkVariant(at place, object any, typeName string) bool {
	v := reflect.ValueOf(object)
	variants := Variants(v.Type())
	typesWith := func(key string) (types []string) {
		for _, other := range variants {
			if slices.Contains(other.Keys, key) {
				types = append(types, other.Type)
			}
		}
		return types
	}
	variant, known := variantNamed(variants, typeName)
	if !known {
		if typeName == "" {
			at.key("type").fail("is required; add one of %s", either(typesWith("type")))
		} else {
			at.key("type").oneOf(typeName, typesWith("type"))
		}
		return false
	}
	given := givenKeys(object)
	for _, key := range given {
		if !slices.Contains(variant.Keys, key) {
			at.key(key).fail("is a key of type %s, not of %s; remove it", either(typesWith(key)), typeName)
		} else if choices := variant.Choices[key]; choices != nil {
			at.key(key).oneOf(v.Field(slices.Index(keysOf(v.Type()), key)).String(), choices)
		}
	}
	for _, key := range variant.Required {
		if !slices.Contains(given, key) {
			at.key(key).fail("is required for type %s; add it", typeName)
		}
	}
	return true
}
