package route

import (
	"strconv"
	"strings"
	"time"
)

var healthPathForm = newForm(`/[!-~]*`, 1024, "a path that starts with / and has no spaces")

// checkHealthCheck checks what holds for every AWS type.
func checkHealthCheck(at place, r Route, b AWS) {
	if !Or(b.EnableHealthCheck, true) {
		at.key("enable_health_check").fail("AWS does not let health checks be turned off for IP or instance targets; " +
			"remove this key, and widen health_check_matcher if the service has no health page")
	}
	at.key("health_check_path").matches(b.HealthCheckPath, healthPathForm)
	at.key("health_check_interval").seconds(b.HealthCheckInterval, 5, 300)
	at.key("health_check_timeout").seconds(b.HealthCheckTimeout, 2, 120)
	at.key("health_check_healthy_threshold").between(b.HealthCheckHealthyThreshold, 2, 10)
	at.key("health_check_unhealthy_threshold").between(b.HealthCheckUnhealthyThreshold, 2, 10)
	if port := b.HealthCheckPort; port != "" && port != "traffic-port" {
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			at.key("health_check_port").fail("%.80q is not valid; use traffic-port or a port from 1 to 65535", port)
		}
	}
	// Only on an ALB is the check HTTP unless the file says otherwise.
	tcpByDefault := b.HealthCheckProtocol == "" && b.Type != TypeALB && createsGroup(r, b)
	if b.HealthCheckProtocol == "TCP" || tcpByDefault {
		at.refuse(b.Settings, "has no meaning for a TCP health check; add health_check_protocol: HTTP or HTTPS, or remove this key",
			"health_check_path", "health_check_matcher")
	}
}

// checkHealthTiming compares timeout with interval. The defaults, in seconds, are those of a
// created group; an existing one keeps its own, which are unknown here.
func checkHealthTiming(at place, r Route, b AWS, defaultInterval int, mayEqual bool) {
	if b.HealthCheckTimeout == nil || (b.HealthCheckInterval == nil && !createsGroup(r, b)) {
		return
	}
	timeout := *b.HealthCheckTimeout
	interval := Or(b.HealthCheckInterval, Duration(time.Duration(defaultInterval)*time.Second))
	if timeout > interval || (timeout == interval && !mayEqual) {
		at.key("health_check_timeout").fail("%s does not fit within the interval of %s; shorten it or lengthen health_check_interval", timeout.Std(), interval.Std())
	}
}

// codes is a range of status codes that a matcher may name.
type codes struct{ low, high int }

var (
	albCodes  = codes{200, 499}
	nlbCodes  = codes{200, 599}
	grpcCodes = codes{0, 99}
)

// admit reports whether matcher is a list of codes and rising ranges, all within c.
func (c codes) admit(matcher string) bool {
	for part := range strings.SplitSeq(matcher, ",") {
		floor := c.low
		for _, code := range strings.SplitN(part, "-", 2) {
			n, err := strconv.ParseUint(code, 10, 16)
			if err != nil || int(n) < floor || int(n) > c.high {
				return false
			}
			floor = int(n)
		}
	}
	return true
}

// checkMatcher passes a matcher that any one of the ranges admits.
func checkMatcher(at place, b AWS, ranges ...codes) {
	if b.HealthCheckMatcher == "" {
		return
	}
	for _, c := range ranges {
		if c.admit(b.HealthCheckMatcher) {
			return
		}
	}
	c := ranges[0]
	at.key("health_check_matcher").fail(`%.80q is not valid; use codes from %d to %d, as in "%d", "%d,%d" or "%d-%d"`,
		b.HealthCheckMatcher, c.low, c.high, c.low, c.low, c.low+2, c.low, c.low+99)
}
