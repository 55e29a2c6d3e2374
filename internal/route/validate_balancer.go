package route

// claim is something that only one route may use.
type claim struct {
	at               place
	id, what, remedy string
	// shareable: several load balancers of that one route may use it.
	shareable bool
}

func claimsOf(at place, r Route) (claims []claim) {
	for i, b := range r.LoadBalancers {
		if s, known := b.settings(); known && b.Key() != "" {
			claims = append(claims, s.claims(at.key("load_balancers").item(i), r)...)
		}
	}
	return claims
}

func checkBalancers(at place, r Route) {
	if len(r.LoadBalancers) == 0 {
		at.fail("is required; add at least one, such as {type: alb, listener_arn: ARN, hosts: [web.example.com]}")
	}
	hasBlue := r.HasBlue()
	keys, labels, held := map[string]bool{}, map[string]bool{}, map[string]claim{}
	for i, b := range r.LoadBalancers {
		here := at.item(i)
		if at.full() || !checkVariant(here, b, b.Type) {
			continue
		}
		s, _ := b.settings()
		here.key("name").matches(b.Name, nameForm)
		here.key("datacenters").eachMatches(b.Datacenters, scopeForm)
		if r.Consul.Peer != "" {
			here.refuse(b, peerHasNoDatacenters, "datacenters")
		}
		if hasBlue && !r.FeedsBlue() && !b.NamesBlue() {
			if b.Weighted() {
				here.fail("has no blue side, though another load balancer of the route has; name its blue group, or feed blue with consul.blue")
			} else {
				here.fail("%s has no weights, so it can follow a route with two sides only if blue comes from Consul; add consul.blue, or give it a route of its own", weightless(b))
			}
		}
		s.check(here, r)

		switch {
		case b.Key() == "":
			continue
		case keys[b.Key()]:
			here.key(s.describe().identity).fail("is listed twice in this route; merge the two entries, or give one a route of its own")
			continue
		case labels[b.Label()]:
			here.key("name").fail("two load balancers of this route would be called %s; give each a name of its own", shown(b.Label()))
		}
		keys[b.Key()], labels[b.Label()] = true, true
		for _, c := range s.claims(here, r) {
			if first, taken := held[c.id]; taken && (!c.shareable || !first.shareable) {
				c.at.fail("this route already uses %s; %s", c.what, c.remedy)
			}
			held[c.id] = c
		}
	}
}

// weightless names the kind of an entry that has no weights.
func weightless(b LoadBalancer) string {
	if t, _ := typeNamed(b.Type); t.weightsKey != "" {
		return "type " + b.Type + " without " + t.weightsKey
	}
	return "type " + b.Type
}
