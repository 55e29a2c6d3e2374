package route

import (
	"slices"
	"strings"
)

var (
	attributeForm      = newForm(`[\w.]+`, 256, "the attribute's name in AWS, such as load_balancing.algorithm.type")
	attributeValueForm = newForm(`\PC+`, 1024, "printable characters")
)

// attributeKeys names the key that sets a target group attribute, on the types that have that key.
var attributeKeys = map[string]string{
	"deregistration_delay.timeout_seconds": "deregistration_delay",
	"slow_start.duration_seconds":          "slow_start",
	"proxy_protocol_v2.enabled":            "proxy_protocol",
	"preserve_client_ip.enabled":           "preserve_client_ip",
	"target_failover.on_deregistration":    "target_failover",
	"target_failover.on_unhealthy":         "target_failover",
}

func checkAttributes(at place, b AWS) {
	t, _ := variantNamed(balancerVariants(), b.Type)
	for _, name := range sortedKeys(b.Attributes) {
		entry := at.entry(name)
		entry.required(name, "the attribute's name")
		entry.matches(name, attributeForm)
		entry.matches(b.Attributes[name], attributeValueForm)
		if key := attributeKeys[name]; slices.Contains(t.Keys, key) {
			entry.fail(setByKey, key)
		}
	}
}

const setByKey = "is set by the key %s; use that instead"

// refuseStickinessAttributes is for the types on which one key sets both of them.
func refuseStickinessAttributes(at place, b AWS, key string) {
	for _, name := range []string{"stickiness.enabled", "stickiness.type"} {
		if _, given := b.Attributes[name]; given {
			at.key("attributes").entry(name).fail(setByKey, key)
		}
	}
}

func attributeIs(b AWS, name string, values ...string) bool {
	return slices.Contains(values, strings.ToLower(b.Attributes[name]))
}

func checkSlowStart(at place, b AWS) {
	if Or(b.SlowStart, 0) == 0 {
		return
	}
	at.key("slow_start").seconds(b.SlowStart, 30, 900)
	if attributeIs(b, "load_balancing.algorithm.type", "least_outstanding_requests", "weighted_random") {
		at.key("slow_start").fail("AWS allows it only with the round_robin algorithm; remove it or attributes.load_balancing.algorithm.type")
	}
}
