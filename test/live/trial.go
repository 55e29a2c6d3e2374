package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"canarysync/internal/cli"
	"canarysync/internal/core/catalog"
)

// deployer makes and removes a stack from template.yaml.
type deployer interface {
	Deploy(ctx context.Context, stack string) error
	// Delete is called after a Deploy that failed, too.
	Delete(ctx context.Context, stack string) error
}

// registry is Consul's catalog.
type registry interface {
	Register(service string, instance catalog.Instance) error
	Deregister(node string) error
}

// cleanUpTimeout allows for a function in a VPC, whose network interfaces are slow to go.
const cleanUpTimeout = time.Hour

// trial is one run on one account.
type trial struct {
	account
	stack    string
	deployer deployer
	consul   registry
	// cli is where the command line runs. Its streams are the trial's to set.
	cli cli.Env
	out io.Writer
}

// run prints the answers last, whether or not the stack worked: they may say why it did not.
func (t *trial) run(ctx context.Context) error {
	t.announce("check the listener and Consul")
	if err := t.inspect(ctx); err != nil {
		return err
	}
	if err := t.register(); err != nil {
		return err
	}
	t.announce("ask the load balancers")
	answers, askErr := t.ask(ctx)
	stackErr := ctx.Err()
	if stackErr == nil {
		stackErr = t.throughStack(ctx)
	}
	consulErr := leftBehind("Consul node "+t.service(), t.consul.Deregister(t.service()))

	t.announce("what the account answered")
	for _, a := range answers {
		fmt.Fprintf(t.out, "%s\n    %s\n", a.question, a.text)
	}
	return errors.Join(askErr, stackErr, consulErr)
}

func (t *trial) announce(step string) { fmt.Fprintf(t.out, "\n== %s\n", step) }

// service names the run's service in Consul, and its node.
func (t *trial) service() string { return "canarysync-" + t.name }

// register lists the one server as an instance of each side.
func (t *trial) register() error {
	for i, side := range []string{"blue", "green"} {
		err := t.consul.Register(t.service(), catalog.Instance{
			Node: t.service(), ID: side, Tags: []string{side}, Address: t.target.Addr().String(), Port: int(t.target.Port()),
		})
		if err == nil {
			continue
		}
		err = fmt.Errorf("registering %s in Consul: %w; check CONSUL_HTTP_ADDR, and that CONSUL_HTTP_TOKEN may write that node and service", t.service(), err)
		if i > 0 {
			err = errors.Join(err, leftBehind("Consul node "+t.service(), t.consul.Deregister(t.service())))
		}
		return err
	}
	return nil
}

// throughStack deploys the stack, takes a route through it, and removes both.
func (t *trial) throughStack(ctx context.Context) error {
	t.announce("deploy " + t.stack)
	err := t.deployer.Deploy(ctx, t.stack)
	if err == nil {
		err = t.operate(ctx)
	}
	t.announce("clean up")
	ctx, cancel := cleanUpContext(ctx)
	defer cancel()
	// The stack goes first, or it would put back the rule and groups of a route that it still has.
	stackErr := leftBehind("stack "+t.stack, t.deployer.Delete(ctx, t.stack))
	return errors.Join(err, stackErr, t.sweep(ctx))
}

// cleanUpContext outlives Ctrl-C.
func cleanUpContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
}

// leftBehind names what a failed clean-up leaves to be removed by hand.
func leftBehind(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("left behind, to remove by hand: %s: %w", what, err)
}
