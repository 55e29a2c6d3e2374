package sketch

import (
	"fmt"
	"slices"
	"strings"

	"canarysync/internal/core/lb"
)

// opText writes an op as "register green g1 g2", "urgent shift blue=100 green=0" or "delete rule".
func (w *world) opText(b *balancer, op lb.Op) string {
	var words []string
	if len(w.balancers) > 1 {
		words = append(words, b.config.Name)
	}
	if op.Urgent {
		words = append(words, "urgent")
	}
	if words = append(words, string(op.Verb)); op.Forward != nil {
		return strings.Join(append(words, forwardText(*op.Forward)), " ")
	}
	words = append(words, op.Resource)
	for _, t := range op.Targets {
		words = append(words, w.nameOf(t))
	}
	return strings.Join(words, " ")
}

func forwardText(f lb.Forward) string {
	var words []string
	for _, share := range f.Shares {
		words = append(words, fmt.Sprintf("%s=%d", share.Group, share.Weight))
	}
	if f.Parked {
		words = append(words, "parked")
	}
	return strings.Join(words, " ")
}

func (w *world) parseOp(b *balancer, words []string) lb.Op {
	op := lb.Op{Verb: lb.Verb(words[0])}
	if op.Verb == lb.Shift {
		op.Resource, op.Forward = "rule", new(w.parseForward(b, words[1:]))
		return op
	}
	op.Resource = w.resource(b, words[1]).Key
	for _, name := range words[2:] {
		op.Targets = append(op.Targets, w.address(name))
	}
	return op
}

func (w *world) parseForward(b *balancer, words []string) lb.Forward {
	f := lb.Forward{Sticky: b.view.Rule.Forward.Sticky}
	for _, word := range words {
		if word == "parked" {
			f.Parked = true
			continue
		}
		group, weight, _ := strings.Cut(word, "=")
		f.Shares = append(f.Shares, lb.Share{Group: w.group(b, group).Key, Weight: w.number(weight)})
	}
	return f
}

// remember puts an op among the recent writes. It was planned from the last accepted shift, or else the read.
func (w *world) remember(b *balancer, op lb.Op, accepted bool) {
	var before lb.Forward
	if b.view.Rule != nil && b.view.Rule.Exists() {
		before = b.view.Rule.Forward
	}
	for _, write := range b.memory.Writes {
		if write.Verb == lb.Shift && write.Landed {
			before = write.Forward
		}
	}
	memory, number := b.memory.Sending(op, before, w.now)
	if b.memory = memory.Failed(number, w.now); accepted {
		b.memory = memory.Landed(number, op.Targets, w.now)
	}
}

// carryOut makes a write, which the next read shows.
func (w *world) carryOut(b *balancer, op lb.Op) {
	w.remember(b, op, true)
	switch r := w.resource(b, op.Resource); op.Verb {
	case lb.Create:
		r.ID, r.Owner, r.Tags, r.Settings = r.Key, w.owner, nil, nil
	case lb.Tag:
		r.Owner, r.Tags = w.owner, nil
	case lb.Configure:
		r.Settings = nil
	case lb.Register, lb.Deregister:
		health := map[lb.Verb]lb.Health{lb.Register: lb.Initial, lb.Deregister: lb.Draining}[op.Verb]
		for _, t := range op.Targets {
			setHealth(w.group(b, op.Resource), t, health)
		}
	case lb.Shift:
		if b.view.Rule.Forward = *op.Forward; op.New {
			r.ID, r.Owner = r.Key, w.owner
		}
	case lb.Disown:
		r.Owner = lb.Owner{}
	case lb.Unstack:
		r.Owner.Stack = ""
	case lb.Delete:
		r.ID, r.Owner = "", lb.Owner{}
		b.view.Groups = slices.DeleteFunc(b.view.Groups, func(g lb.Group) bool { return g.Retired && !g.Exists() })
		b.view.Extras = slices.DeleteFunc(b.view.Extras, func(e lb.Resource) bool { return e.Retired && !e.Exists() })
	}
}
