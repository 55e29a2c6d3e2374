// Package clouds opens each load balancer with its own cloud's adapter.
package clouds

import (
	"context"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"canarysync/internal/clock"
	"canarysync/internal/core/lb"
	"canarysync/internal/provider/elb"
	"canarysync/internal/route"
)

// Adapter opens one cloud's load balancers.
type Adapter interface {
	Open(r route.Route, b route.LoadBalancer, owner lb.Owner, memo lb.Memo) lb.Session
}

// optional holds the adapters that a build tag of the type's name has linked in.
var optional = map[string]func(aws.Config, clock.Clock) Adapter{}

// Clouds is every cloud that this build knows.
type Clouds struct {
	AWS    *elb.Cloud
	others map[string]func() Adapter
}

// New builds nothing of a cloud until one of its load balancers is opened.
func New(cfg aws.Config) *Clouds {
	c := &Clouds{AWS: elb.New(cfg), others: map[string]func() Adapter{}}
	for name, build := range optional {
		c.others[name] = sync.OnceValue(func() Adapter { return build(cfg, c.AWS.Clock) })
	}
	return c
}

// WithClock replaces the real clock of every adapter. Call it before the first Open.
func (c *Clouds) WithClock(clk clock.Clock) *Clouds {
	c.AWS.Clock = clk
	return c
}

// Open starts one pass's dealings with a load balancer.
func (c *Clouds) Open(r route.Route, b route.LoadBalancer, owner lb.Owner, memo lb.Memo) lb.Session {
	if b.OnAWS() {
		return c.AWS.Open(r, b, owner, memo)
	}
	if adapter, linked := c.others[b.Type]; linked {
		return adapter().Open(r, b, owner, memo)
	}
	return absent{b.Type, memo}
}

// Strayed returns the rules of an Application Load Balancer's listener that are not as expected.
func (c *Clouds) Strayed(ctx context.Context, listener route.LoadBalancer, expected []lb.RuleWeight) ([]lb.RuleWeight, error) {
	return c.AWS.Strayed(ctx, listener, expected)
}

// absent is a load balancer of a type that this build lacks. It stops only itself.
type absent struct {
	kind string
	memo lb.Memo
}

func (a absent) Read(context.Context, lb.Request) (lb.View, error) { return lb.View{}, a.err() }
func (a absent) Apply(context.Context, lb.Op) error                { return a.err() }
func (a absent) Memo() lb.Memo                                     { return a.memo }

func (a absent) err() error {
	return fmt.Errorf("this build leaves out type %s; deploy the stack again after `CLOUDS=gcp,azure sam build`, or build the CLI with `make install`", a.kind)
}
