package record

import (
	"encoding/json"
	"strings"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/rollout"
	"canarysync/internal/route"
)

// Format 1 differs from format 2 in a state's rollout and memory, and in how an approval counts steps. Its
// other records open as they are. A converted record is stored in format 2 when it is next written.

type format1State struct {
	storedPasses
	Rollout   format1Rollout             `json:"rollout"`
	Balancers map[string]format1Balancer `json:"load_balancers"`
}

type format1Balancer struct {
	Config route.LoadBalancer `json:"config"`
	Memo   json.RawMessage    `json:"memo"`
	Memory format1Memory      `json:"memory"`
}

// upgradeCommand counts an approval's step from 1.
func upgradeCommand(c storedCommand) storedCommand {
	if c.Action == rollout.Approve {
		c.Step++
	}
	return c
}

func decodeFormat1State(header Header, body []byte) (State, error) {
	var old format1State
	if err := json.Unmarshal(body, &old); err != nil {
		return State{}, err
	}
	state := old.load(header)
	state.Rollout = old.rollout()
	state.Balancers = eachValue(old.Balancers, func(b format1Balancer) Balancer {
		return Balancer{Config: b.Config, Memo: b.Memo, Memory: old.memory(b, state.Rollout), KeepingSince: b.Memory.KeepingSince}
	})
	for _, b := range state.Report.Balancers {
		old.upgradeReport(b)
	}
	return state, nil
}

// upgradeReport fills in what can be told of the fields that format 1 lacks. The next pass replaces the report.
func (old format1State) upgradeReport(report BalancerReport) {
	for _, b := range old.Balancers {
		if b.Config.Label() != report.Label {
			continue
		}
		groups := old.groupKeys(b)
		for _, name := range lb.Sides {
			if side := report.Of(name); side != nil {
				side.Reachable = gives(report.GreenWeight, name) || b.Memory.mayHaveTraffic(name) || b.Memory.Groups[*groups.Of(name)].Pinned
			}
		}
	}
	for i, n := range report.Notices {
		if report.Notices[i].Code = format1Codes[n.Rule]; strings.HasPrefix(n.Message, "there is no way back") {
			report.Notices[i].Code = notice.NoWayBack
		}
	}
}

// format1Codes are for the safety rules that had one kind of notice.
var format1Codes = map[int]notice.Code{1: notice.ConsulUnknown, 6: notice.MassFailure, 7: notice.NotOurs, 10: notice.StickyClients}

// gives reports whether a green weight, if there is one, has traffic for a side.
func gives(weight *int, side lb.Side) bool { return weight != nil && side.Share(*weight) > 0 }
