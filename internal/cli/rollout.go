package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/rollout"
)

// releaseTimeout is long, because a release has deadlines of its own.
const releaseTimeout = 2 * time.Hour

func (a *app) rolloutCommand() *cobra.Command {
	return parent(&cobra.Command{
		Use: "rollout", Short: "Start, steer, follow or abort a release",
		Long: `A release moves all traffic to the other side in the steps of the route's rollout, and back if a
check fails. With --wait the exit code is 0 promoted, 4 rolled back, or 3 if time ran out or
there is no way back.`,
		Example: `  canarysync rollout start web --wait
  canarysync rollout approve web
  canarysync rollout abort web`,
	},
		a.releaseCommand(rollout.Start, "Start a release", "is asked for"),
		a.releaseCommand(rollout.Pause, "Stop a release's clock; a failing check still aborts it", "is paused"),
		a.releaseCommand(rollout.Resume, "Let a paused release go on; this gives no approval", "goes on"),
		a.releaseCommand(rollout.Approve, "Approve the step that a release is at", "has its approval for this step"),
		a.releaseCommand(rollout.Promote, "Skip to the end, still under the safety rules", "skips to its end"),
		a.releaseCommand(rollout.Abort, "Send all traffic back: undo the release, or the weight set by hand", "is aborted"),
		a.releaseWaitCommand(),
	)
}

func (a *app) releaseCommand(action rollout.Action, short, done string) *cobra.Command {
	var o order
	cmd := &cobra.Command{
		Use: string(action) + " ROUTE", Short: short, Args: takes("ROUTE"), ValidArgsFunction: a.completeRoutes,
		Example: fmt.Sprintf("  canarysync rollout %s web\n  canarysync rollout %[1]s web --wait --timeout 30m", action),
		RunE: a.run(func(ctx context.Context, args []string) error {
			o.route, o.Action = args[0], action
			o.said = func(after taken) string {
				if after.release == 0 {
					return "all traffic goes back to " + backTo(after.Stored)
				}
				return after.Release.Name() + " " + done
			}
			o.until = func(after taken) check {
				if after.release == 0 {
					return weightBack
				}
				return a.releaseEnd(ctx, after.stack, after.release, o.Version)
			}
			return a.command(ctx, o)
		}),
	}
	if action == rollout.Abort {
		o.add(cmd, "wait until the traffic is back, and exit 4", defaultTimeout)
	} else {
		o.add(cmd, "follow the release to its end: exit 0 promoted, 4 rolled back", releaseTimeout)
	}
	if action == rollout.Start {
		versionFlag(cmd, &o.Version, "release this value of consul.version_meta, once its instances are registered")
	}
	return cmd
}

// versionFlag refuses an empty value, which in a pipeline is an unset variable.
func versionFlag(cmd *cobra.Command, version *string, usage string) {
	cmd.Flags().Func("version", usage, func(text string) error {
		if *version = strings.TrimSpace(text); *version == "" {
			return usagef("name a version, or leave the flag out")
		}
		return nil
	})
}

func backTo(abort *rollout.Stored) string {
	if abort.Percent == 100 {
		return string(lb.Green)
	}
	return string(lb.Blue)
}

func (a *app) releaseWaitCommand() *cobra.Command {
	var version string
	var limit time.Duration
	cmd := &cobra.Command{
		Use: "wait ROUTE", Short: "Follow a release to its end: exit 0 promoted, 4 rolled back", Args: takes("ROUTE"), ValidArgsFunction: a.completeRoutes,
		Long: `Follow the running release, or give the result of the last one.

A pipeline under rollout.auto should give --version. That waits for the version's release to
appear, so an earlier release's result is never taken for it.`,
		Example: `  canarysync rollout wait web
  canarysync rollout wait web --version 1.4.2 --timeout 1h`,
		RunE: a.run(func(ctx context.Context, args []string) error {
			s, err := a.stack(ctx)
			if err != nil {
				return err
			}
			r, err := s.Control.Route(ctx, args[0])
			switch def := r.Intent.Route; {
			case err != nil:
				return err
			case def.Rollout == nil:
				return fmt.Errorf("route %q has no rollout in the routes file; add its steps and apply the file", def.Name)
			case version != "" && def.Consul.VersionMeta == "":
				return usagef("route %q has no consul.version_meta, so a release has no version; leave --version out", def.Name)
			}
			state := r.Rollout(a.Clock.Now())
			if last := state.Release; version == "" && last != nil && !last.Active() {
				a.err.say(yellow, "%s: no release is running; the last one was %s", args[0], last.Name())
			}
			done := commandResult{Action: "wait", Suspended: state.Suspended}
			done.result = a.awaitKept(ctx, wait{
				stack: s, route: args[0], rev: r.Intent.Rev, since: a.Clock.Now(), limit: limit, check: a.findRelease(ctx, s, version, &done.Release),
			})
			a.emit(done, func() { a.printResult(done.result) })
			return done.Outcome.exit()
		}),
	}
	versionFlag(cmd, &version, "wait for the release of this value of consul.version_meta")
	timeoutFlag(cmd, &limit, releaseTimeout)
	return cmd
}
