package elb_test

import "canarysync/internal/route"

func entryOn(kind, listener, blue string) (entry route.AWS) {
	entry.Type, entry.ListenerARN, entry.BlueTargetGroupARN = kind, listener, blue
	return entry
}

// listed puts the world's entry, as the test has edited it, into its route, and returns it.
func (w *world) listed() route.LoadBalancer {
	*w.place = balancerOf(*w.entry)
	return *w.place
}

// balancerOf keeps the keys that the entry's type has.
func balancerOf(e route.AWS) route.LoadBalancer {
	b := e.LoadBalancer
	b.Settings = map[string]route.Settings{
		route.TypeALB: route.ALB{
			AWSCommon: e.AWSCommon, AWSListener: e.AWSListener, AWSWeighted: e.AWSWeighted, ALBRule: e.ALBRule,
			ProtocolVersion: e.ProtocolVersion, HealthCheckMatcher: e.HealthCheckMatcher, SlowStart: e.SlowStart,
		},
		route.TypeNLB: route.NLB{
			AWSCommon: e.AWSCommon, AWSListener: e.AWSListener, AWSWeighted: e.AWSWeighted,
			HealthCheckMatcher: e.HealthCheckMatcher, ProxyProtocol: e.ProxyProtocol, PreserveClientIP: e.PreserveClientIP,
		},
		route.TypeGWLB: route.GWLB{
			AWSCommon: e.AWSCommon, AWSListener: e.AWSListener, StickinessType: e.StickinessType, TargetFailover: e.TargetFailover,
		},
		route.TypeTargetGroup: route.TargetGroup{
			AWSCommon: e.AWSCommon, HealthCheckMatcher: e.HealthCheckMatcher,
			SlowStart: e.SlowStart, ProxyProtocol: e.ProxyProtocol, PreserveClientIP: e.PreserveClientIP,
		},
	}[e.Type]
	return b
}
