package sketch

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"canarysync/internal/core/catalog"
	"canarysync/internal/core/judge"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
	"canarysync/internal/core/rollout"
)

// give takes one part of what is given.
func (w *world) give(part string) {
	on, part := w.scope(part)
	if head, words, found := strings.Cut(part, ":"); found {
		w.giveTargets(on, head, strings.Fields(words))
		return
	}
	if subject, condition, found := strings.Cut(part, " is "); found {
		w.setCondition(on, subject, condition)
		return
	}
	words := strings.Fields(part)
	if !w.giveToRoute(words[0], words[1:]) {
		for _, b := range on {
			w.giveToBalancer(b, words[0], words[1:])
		}
	}
}

// scope takes "first" or "second" off a part, and returns the load balancers that it is about.
func (w *world) scope(part string) ([]*balancer, string) {
	for i, b := range w.balancers {
		if rest, found := strings.CutPrefix(part, b.config.Name+" "); found {
			return w.balancers[i : i+1], rest
		}
	}
	return w.balancers, part
}

// giveTargets takes "green v2: ok ok", or "old-green: ok ok" for an earlier group of green's targets.
func (w *world) giveTargets(on []*balancer, head string, words []string) {
	fleet, version, _ := strings.Cut(head, " ")
	side, retired := strings.CutPrefix(fleet, "old-")
	require.Contains(w.t, []string{"blue", "green", "next"}, side)
	if !retired {
		w.setTargets(on, fleet, version, words)
		return
	}
	for _, b := range on {
		g := w.newGroup(fleet, lb.Side(side))
		g.Retired = true
		w.setMembers(&g, side[0], words)
		b.view.Groups = append(slices.DeleteFunc(b.view.Groups, func(old lb.Group) bool { return old.Key == fleet }), g)
	}
}

func (w *world) giveToRoute(verb string, args []string) (known bool) {
	switch verb {
	case "look":
		w.look()
	case "pass":
		w.pass()
	case "wait":
		w.now = w.now.Add(w.duration(args[0]))
	case "after":
		w.now = w.now.Add(w.duration(args[0]))
		w.pass()
	case "$":
		w.command(args[0], args[1:])
	case "route":
		for _, word := range args {
			key, value, _ := strings.Cut(word, "=")
			w.editRoute(key, value)
		}
	case "checks": // pass, fail or no_evidence, which "barring" may follow
		w.verdict, w.bars = judge.Verdict(args[0]), slices.Contains(args, "barring")
		require.Contains(w.t, []judge.Verdict{judge.Pass, judge.Fail, judge.Lacking}, w.verdict)
	case "told": // Nomad has been asked to promote
		w.state = w.state.Telling()
	case "key": // what weight_from's key holds
		w.keyWeight = catalog.ParseWeight(args[0], "the key", true)
	case "retag": // these instances are blue's now
		for _, name := range args {
			i, registered := w.instances[name]
			require.True(w.t, registered, "%s is not in Consul", name)
			i.Tags = nil
			w.instances[name] = i
		}
	case "delete":
		if w.leave = plan.Remove; slices.Contains(args, "--keep") {
			w.leave = plan.Keep
		}
	default:
		return false
	}
	return true
}

func (w *world) giveToBalancer(b *balancer, verb string, args []string) {
	switch verb {
	case "live":
		b.view.Rule.Forward.Shares = split(w.number(args[0])).Shares
	case "forward":
		b.view.Rule.Forward = w.parseForward(b, args)
	case "wrote", "sent":
		w.remember(b, w.parseOp(b, args), verb == "wrote")
	case "member": // "member blue g1 unhealthy" changes only what one group says of one target
		setHealth(w.group(b, args[0]), w.address(args[1]), w.health(args[2]))
	case "healthy": // every target that had no verdict has passed its health check
		for _, g := range b.view.Groups {
			for i := range g.Members {
				if g.Members[i].Health == lb.Initial {
					g.Members[i].Health = lb.Healthy
				}
			}
		}
	default:
		w.t.Fatalf("%q cannot be given", verb)
	}
}

// command takes "$ weight 30" or "$ approve --step=2". --sent=10m makes it a message of that age.
func (w *world) command(action string, args []string) {
	cmd := rollout.Command{Action: rollout.Action(action), By: "ops", At: w.now}
	for _, arg := range args {
		switch flag, value, _ := strings.Cut(arg, "="); flag {
		case "--version":
			cmd.Version = value
		case "--step":
			cmd.Step = w.number(value)
		case "--release":
			cmd.Release, cmd.Finding = w.number(value), "a check failed"
		case "--force":
			cmd.Force = true
		case "--sent":
			cmd.Queued, cmd.At = true, w.now.Add(-w.duration(value))
		default:
			cmd.Weight = w.number(arg)
		}
	}
	if cmd, w.answer = w.state.Bind(cmd, w.now); w.answer != nil {
		return
	}
	state, events, err := w.state.Apply(w.definition(), cmd, w.now)
	w.state, w.unseen, w.answer = state, append(w.unseen, events...), err
}
