package route

import "reflect"

// balancer reads an entry of load_balancers: first its own keys, since type decides the rest.
func (d *decoder) balancer(at place, pairs []pair, b *LoadBalancer) {
	rest := d.fill(at, pairs, reflect.ValueOf(b).Elem())
	t, known := typeNamed(b.Type)
	if known {
		settings := reflect.New(reflect.TypeOf(t.empty)).Elem()
		rest = d.fill(at, rest, settings)
		b.Settings = settings.Interface().(Settings)
	}
	// Another type's key is read too, because one that is null or empty counts as left out.
	for _, other := range registeredTypes() {
		if len(rest) == 0 {
			return
		}
		strays := reflect.New(reflect.TypeOf(other.empty)).Elem()
		rest = d.fill(at, rest, strays)
		for _, g := range given(strays.Interface()) {
			if here := at.key(g.key); known && !d.unread[here.path] {
				d.refuse(here, keyOfAnotherType, either(typesWith(balancerVariants(), g.key)), b.Type)
			}
		}
	}
}
