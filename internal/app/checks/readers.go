package checks

import (
	"context"
	"time"

	"canarysync/internal/core/judge"
)

// CloudWatch reads traffic and alarms. It is called concurrently.
type CloudWatch interface {
	Traffic(ctx context.Context, q TrafficQuery) (Traffic, error)
	// Alarms returns those of the named alarms that exist: with an error, those read before it.
	Alarms(ctx context.Context, place Place, names []string) ([]Alarm, error)
}

// TrafficQuery asks for whole minutes of an Application Load Balancer's traffic.
type TrafficQuery struct {
	RoleARN string
	// LoadBalancer, New and Old are ARNs. Without Old, only the new side is read.
	LoadBalancer, New, Old string
	// Percentiles are those wanted of the new side's response times.
	Percentiles []float64
	From, To    time.Time
}

// Traffic holds the minutes for which CloudWatch has anything, in order.
type Traffic struct {
	Windows []judge.Window
	// Timings are by percentile.
	Timings map[float64][]judge.Timing
}

// Place is a region and an account. Empty fields mean the function's own.
type Place struct{ Region, RoleARN string }

// Alarm is a metric, composite or log alarm. State is OK, ALARM or INSUFFICIENT_DATA.
type Alarm struct{ Name, ARN, State, Reason string }

// Prometheus answers a query with one number. It is called concurrently.
type Prometheus interface {
	Value(ctx context.Context, q Query) (float64, error)
}

// Query is an instant query for the server at URL. TokenSecret, if set, names its bearer token.
type Query struct{ URL, TokenSecret, Text string }
