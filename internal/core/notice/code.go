package notice

// Code names a kind of notice. Scripts match on codes, so none is ever renamed.
type Code string

// The codes of the planner's guards. Each is also the name of its file in package plan.
const (
	NotOurs         Code = "not_ours"
	Suspended       Code = "suspended"
	ConsulUnknown   Code = "consul_unknown"
	StaleRead       Code = "stale_read"
	Shadowed        Code = "shadowed"
	NotFit          Code = "not_fit"
	OtherBalancer   Code = "other_load_balancer"
	Unscreened      Code = "unscreened"
	SharedGroup     Code = "shared_group"
	Untried         Code = "untried"
	MassFailure     Code = "mass_failure"
	MinHealthy      Code = "min_healthy"
	Replacement     Code = "replacement"
	Capacity        Code = "capacity"
	RecentlyInUse   Code = "recently_in_use"
	RecentlyChanged Code = "recently_changed"
)

// The codes of what is decided about the weight.
const (
	NoWayBack  Code = "no_way_back"
	FailedOver Code = "failed_over"
	NoFailover Code = "no_failover"
	HighLoad   Code = "high_load"
	Degraded   Code = "degraded"
	MovedBack  Code = "moved_back"
	Retagging  Code = "retagging"
	Nomad      Code = "nomad"
	Latecomers Code = "instances_replaced"
	Draining   Code = "draining"
	WeightFrom Code = "weight_from"
	Queued     Code = "version_waiting"
	Mixed      Code = "older_version_serves"
	AbortedUse Code = "aborted_version_serves"
)

// The codes of what lies outside the route.
const (
	Closed       Code = "closed"
	GroupBehind  Code = "group_behind"
	GroupSplit   Code = "group_split"
	WaveAhead    Code = "wave_waiting"
	FleetUnknown Code = "fleet_unknown"
)

// The codes of what a read shows, or a call comes to.
const (
	Unusable       Code = "unusable"
	Unsupported    Code = "unsupported"
	Advice         Code = "advice"
	Busy           Code = "busy"
	InstanceUnfit  Code = "instance_skipped"
	TargetRefused  Code = "target_refused"
	Starting       Code = "targets_starting"
	Unhealthy      Code = "targets_unhealthy"
	Parked         Code = "rule_parked"
	StickyClients  Code = "sticky_clients"
	CuttingOver    Code = "cutting_over"
	GroupReplacing Code = "group_replacing"
	CallFailed     Code = "call_failed"
	Unfinished     Code = "unfinished"
	StateTooLarge  Code = "state_too_large"
)

// rules gives the safety rule behind each code that has one.
var rules = map[Code]int{
	ConsulUnknown: 1,
	Untried:       2, Replacement: 2, Parked: 2, CuttingOver: 2, GroupReplacing: 2,
	NotFit: 3, Unscreened: 3, NoWayBack: 3,
	FailedOver: 4, NoFailover: 4,
	MinHealthy: 5, RecentlyInUse: 5,
	MassFailure: 6,
	NotOurs:     7, Shadowed: 7, SharedGroup: 7,
	OtherBalancer: 8, InstanceUnfit: 8, TargetRefused: 8,
	StaleRead: 9, RecentlyChanged: 9,
	StickyClients: 10, MovedBack: 10,
	Capacity: 11, HighLoad: 11,
	Retagging: 12, Latecomers: 12,
	Degraded: 13, Draining: 13, AbortedUse: 13, Mixed: 13, GroupSplit: 13,
}
