package route

import (
	"path"
	"strings"
)

// What the AWS types share: ARNs, and the groups that they name or create.

var (
	targetTypes    = []string{"ip", "instance"}
	ipAddressTypes = []string{"ipv4", "ipv6"}
	checkProtocols = []string{"TCP", "HTTP", "HTTPS"}
)

const elbARN = `arn:aws[a-z-]*:elasticloadbalancing:[a-z0-9-]+:\d{12}:`

var (
	listenerForm = newForm(elbARN+`listener/(app|net|gwy)/[\w-]+/\w+/\w+`, 300,
		"a listener's ARN, arn:aws:elasticloadbalancing:REGION:ACCOUNT:listener/KIND/NAME/ID/ID")
	ruleForm = newForm(elbARN+`listener-rule/app/[\w-]+/\w+/\w+/\w+`, 300,
		"default, or a rule's ARN, arn:aws:elasticloadbalancing:REGION:ACCOUNT:listener-rule/app/NAME/ID/ID/ID")
	groupForm = newForm(elbARN+`targetgroup/[\w-]+/\w+`, 300,
		"a target group's ARN, arn:aws:elasticloadbalancing:REGION:ACCOUNT:targetgroup/NAME/ID")
	roleForm = newForm(`arn:aws[a-z-]*:iam::\d{12}:role/[!-~]+`, 2048, "a role's ARN, arn:aws:iam::ACCOUNT:role/NAME")
	vpcForm  = newForm(`vpc-[0-9a-z]+`, 32, "a VPC's ID, such as vpc-0123456789abcdef0")
)

// listenerKinds maps the word in a listener's ARN to its type.
var listenerKinds = map[string]string{"app": TypeALB, "net": TypeNLB, "gwy": TypeGWLB}

// arn is an ARN that has passed its form.
type arn struct{ region, account, resource string }

func splitARN(text string) arn {
	parts := strings.SplitN(text, ":", 6)
	return arn{parts[3], parts[4], parts[5]}
}

// createsGroup reports whether a side that is fed from Consul has no existing group.
func createsGroup(r Route, b AWS) bool {
	if b.Type == TypeTargetGroup {
		return false
	}
	return b.GreenTargetGroupARN == "" || (b.Weighted() && r.FeedsBlue() && b.BlueTargetGroupARN == "")
}

func checkAWS(at place, r Route, b AWS) {
	checkARNs(at, b)
	if createsGroup(r, b) {
		at.key("vpc_id").matches(b.VPCID, vpcForm)
	} else {
		at.refuse(b.Settings, "shapes only a group that canarysync creates, and this entry names existing ones; remove it",
			"vpc_id", "protocol", "protocol_version", "target_type", "ip_address_type")
	}
	at.key("deregistration_delay").seconds(b.DeregistrationDelay, 0, 3600)
	checkHealthCheck(at, r, b)
	checkAttributes(at.key("attributes"), b)
	checkBalancerTags(at, r, b)
}

func checkARNs(at place, b AWS) {
	at.key("listener_arn").matches(b.ListenerARN, listenerForm)
	at.key("blue_target_group_arn").matches(b.BlueTargetGroupARN, groupForm)
	at.key("green_target_group_arn").matches(b.GreenTargetGroupARN, groupForm)
	at.key("role_arn").matches(b.RoleARN, roleForm)
	if !listenerForm.fits(b.Key()) && !groupForm.fits(b.Key()) {
		return
	}
	home := splitARN(b.Key())
	if roleForm.fits(b.RoleARN) && splitARN(b.RoleARN).account != home.account {
		at.key("role_arn").fail("is in account %s, so it cannot manage a load balancer in %s; name a role of that account", splitARN(b.RoleARN).account, home.account)
	}
	if !listenerForm.fits(b.ListenerARN) {
		return
	}
	if actual := listenerKinds[strings.Split(home.resource, "/")[1]]; actual != b.Type {
		at.key("listener_arn").fail("is a listener of type %s, not %s; change the type or the ARN", actual, b.Type)
	}
	beside := func(at place, group string) {
		if !groupForm.fits(group) {
			return
		}
		if g := splitARN(group); g.region != home.region || g.account != home.account {
			at.fail("is in %s of account %s, and its listener in %s of %s; name a group in the listener's region and account",
				g.region, g.account, home.region, home.account)
		}
	}
	beside(at.key("blue_target_group_arn"), b.BlueTargetGroupARN)
	beside(at.key("green_target_group_arn"), b.GreenTargetGroupARN)
}

func groupClaims(at place, r Route, b AWS) (claims []claim) {
	add := func(key, group string, fed bool) {
		if group != "" {
			claims = append(claims, claim{at.key(key), group, "target group " + path.Base(path.Dir(group)), "name another group", !fed})
		}
	}
	add("green_target_group_arn", b.GreenTargetGroupARN, true)
	add("blue_target_group_arn", b.BlueTargetGroupARN, r.FeedsBlue())
	return claims
}

// defaultActionClaims is for an entry that takes over its listener's default action.
func defaultActionClaims(at place, r Route, b AWS) []claim {
	return append(groupClaims(at, r, b), claim{
		at: at.key("listener_arn"), id: b.ListenerARN, what: "this listener's default action", remedy: "use another listener, or merge the routes",
	})
}
