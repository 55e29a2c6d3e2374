package oracle

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
)

// Status is an instance's health in Consul.
type Status string

// The statuses.
const (
	Passing     Status = "passing"
	Warning     Status = "warning"
	Critical    Status = "critical"
	Maintenance Status = "maintenance"
)

// Instance is a registration in Consul. Its Pool is a colour, or under version_meta a version.
type Instance struct {
	Pool       string
	Status     Status
	Datacenter string
}

type instance struct {
	Instance
	listed, refused bool
	// stopped and broken apps fail a probe. One that is broken has never passed any, and passes its health check.
	stopped, broken bool
	// was is a stranger's pool, which a pass that was cut off may have stored.
	was string
	// tried is true once the route has sent it traffic.
	tried bool
	// retagged is true for one that went from green to blue, until the release that it ends is reported.
	retagged bool
}

func (i instance) eligible() bool { return i.listed && (i.Status == Passing || i.Status == Warning) }

// catalog is Consul, as the oracle was told of it.
type catalog struct {
	instances map[string]instance
	// holds is each side's pool. For versions, it is that of the last target that the route put there.
	holds map[Side]string
	// displaced is the last version that served on each side before another took it.
	displaced map[Side]string
	// reinstated is the version that an abort may have taken a side from, to give it back to the displaced one.
	reinstated map[Side]string
	// unseen is the version that was in blue's group from the start, until a pass has found it in Consul, and stored that.
	unseen string
	// first is the first version that was registered.
	first string
	// presumed is the version that counts as tried only for having been the first in blue.
	presumed string
	// tried are the pools to which the route has sent traffic.
	tried map[string]bool
	// spent are those from which it has taken all traffic again.
	spent map[string]bool
	// contested are the idle sides for which another version has been waiting.
	contested map[Side]bool
	// hasReadConsul is true once a pass has run to its end with Consul's answers and the load balancers'.
	hasReadConsul bool
	// published is the value for weight_from, and inMeta whether green's instances carry it.
	published string
	inMeta    bool
}

func newCatalog(t Terms) catalog {
	c := catalog{
		instances: map[string]instance{}, holds: map[Side]string{}, displaced: map[Side]string{}, reinstated: map[Side]string{},
		tried: map[string]bool{}, spent: map[string]bool{}, contested: map[Side]bool{},
	}
	if !t.ByVersion {
		c.holds[Blue], c.holds[Green], c.tried[string(Blue)] = string(Blue), string(Green), true
	}
	return c
}

// Register notes a new or changed registration.
func (o *Oracle) Register(address string, now Instance) {
	i := o.instances[address]
	o.first = cmp.Or(o.first, now.Pool)
	if i.listed && i.Pool != now.Pool {
		i.retagged = true
		o.retagging = true
	}
	if len(o.holds) == 0 && o.inBlue(address) {
		o.holds[Blue], o.tried[now.Pool], o.unseen = now.Pool, true, now.Pool
	}
	i.Instance, i.listed = now, true
	o.instances[address] = i
}

func (o *Oracle) inBlue(address string) bool {
	return slices.ContainsFunc(o.balancers, func(b *Balancer) bool { return (view{b, b.last}).targetsOf(Blue)[address] != "" })
}

// Deregister notes that an instance has left Consul.
func (o *Oracle) Deregister(address string) {
	i := o.instances[address]
	i.listed, o.churned = false, true
	if !o.hasReadConsul && slices.ContainsFunc(o.balancers, func(b *Balancer) bool { return !b.Weighted() }) {
		i.Pool, i.was = "stranger", i.Pool // nothing will ever tell the route whose target that was
	}
	o.instances[address] = i
	if o.unseen == i.Pool && !slices.ContainsFunc(o.members(Blue, instance.isListed), o.inBlue) {
		// It has gone before the route could know of it, and is new if it comes back.
		o.unseen, o.tried[i.Pool] = "", false
		delete(o.holds, Blue)
	}
}

// Refused notes that the load balancers on AWS will not register an instance.
func (o *Oracle) Refused(address string) {
	i := o.instances[address]
	i.refused = true
	o.instances[address] = i
}

// Publish notes a new value for weight_from, in the KV store or in the meta of all green's instances.
func (o *Oracle) Publish(value string, inMeta bool) { o.published, o.inMeta = value, inMeta }

// wanted returns the weight that the file or weight_from asks for. It is unset while the value is
// unreadable, which keeps the live weight.
func (o *Oracle) wanted() int {
	if o.published == "" || o.inMeta && len(o.members(Green, instance.isListed)) == 0 {
		return o.configured
	}
	if weight, err := strconv.Atoi(o.published); err == nil {
		return weight
	}
	return unset
}

func (i instance) isListed() bool { return i.listed }

func (o *Oracle) feeds(side Side) bool { return side == Green || o.terms.FeedsBlue }

// members lists the addresses of those instances of a side that pass a test.
func (c *catalog) members(side Side, test func(instance) bool) (addresses []string) {
	for address, i := range c.instances {
		if i.Pool == c.holds[side] && test(i) {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

// sideOf returns the side that an address's pool is on, or "" for a stranger.
func (c *catalog) sideOf(address string) Side {
	for _, side := range sides {
		if i, known := c.instances[address]; known && i.Pool == c.holds[side] {
			return side
		}
	}
	return ""
}

// deserted reports whether the pass can know that Consul has no eligible instance for a side that it feeds.
func (o *Oracle) deserted(side Side) bool {
	return o.feeds(side) && !o.blind() && len(o.members(side, instance.eligible)) == 0
}

// mayHaveInstances reports whether a side has an eligible instance, or may have been promised to a version that has.
func (o *Oracle) mayHaveInstances(side Side) bool {
	return !o.deserted(side) || o.inTransit(side) || o.contested[side] && len(o.waiting()) > 0
}

// inTransit reports whether a side's instances have been retagged, and serve from it until that is a promotion.
func (o *Oracle) inTransit(side Side) bool {
	return side == Green && o.retagging && len(o.members(Blue, func(i instance) bool { return i.retagged && i.eligible() })) > 0
}

// waiting lists the versions in Consul that are on neither side, and have never had traffic.
func (o *Oracle) waiting() []string {
	versions := map[string]bool{}
	for address, i := range o.instances {
		if o.terms.ByVersion && i.listed && o.sideOf(address) == "" && !o.tried[i.Pool] {
			versions[i.Pool] = true
		}
	}
	return slices.Sorted(maps.Keys(versions))
}

// noteRivals marks the idle sides that the route may have promised to a waiting version.
func (o *Oracle) noteRivals() {
	for _, side := range sides {
		if len(o.waiting()) > 0 && o.idle(side) {
			o.contested[side] = true
		}
	}
}

// settleHolds notes what a whole pass shows of the sides' versions.
func (o *Oracle) settleHolds() {
	o.unseen = ""
	for _, side := range sides {
		o.settleHolder(side)
	}
}

// settleHolder notes where a side's targets show that it has gone to a version without a registration.
func (o *Oracle) settleHolder(side Side) {
	pools := o.poolsIn(side)
	if version, reinstated := o.reinstated[side]; reinstated && pools[version] && !pools[o.holds[side]] {
		o.holds[side] = version // the abort undid no promotion after all
		delete(o.reinstated, side)
	}
	for _, version := range o.waiting() {
		if pools[version] && len(pools) == 1 && o.idle(side) {
			// It has its side back, where its targets still were, unless the other version has only lost its own.
			o.place(version, side)
			o.contested[side] = true
		}
	}
}

// poolsIn lists the pools that a side's targets are from, and "" if it has none on some load balancer.
func (o *Oracle) poolsIn(side Side) map[string]bool {
	pools := map[string]bool{}
	for _, b := range o.balancers {
		addresses := (view{b, b.last}).targetsOf(side).without(nil)
		for _, name := range b.last.GroupsOf(side) {
			addresses = append(addresses, b.last.Groups[name].Targets.without(nil)...)
		}
		if len(addresses) == 0 {
			pools[""] = true
		}
		for _, address := range addresses {
			pools[o.instances[address].Pool] = true
		}
	}
	return pools
}

// fresh reports whether a side has, or could be given, something that rollout.auto would release.
func (o *Oracle) fresh(side Side) bool {
	if o.terms.ByVersion {
		return len(o.waiting()) > 0 || o.holds[side] != "" && (!o.tried[o.holds[side]] || o.askedForGreen && o.holds[side] == o.presumed)
	}
	return len(o.members(side, func(i instance) bool { return i.listed && !i.tried })) > 0
}

// noteTraffic marks what the route has sent traffic to.
func (o *Oracle) noteTraffic(side Side, targets Targets) {
	o.tried[o.holds[side]], o.contested[side] = true, false
	if o.presumed == o.holds[side] {
		o.presumed = ""
	}
	if slices.ContainsFunc(o.accounts, func(a account) bool { return a.goingBack && a.base != side }) {
		return // what comes to an aborted side is new, even while a failover gives it traffic
	}
	for address := range targets {
		if i, known := o.instances[address]; known {
			i.tried = true
			o.instances[address] = i
		}
	}
}
