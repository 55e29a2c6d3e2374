package record

import (
	"time"

	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
)

type storedReport struct {
	At           time.Time              `json:"at,omitzero"`
	Converged    bool                   `json:"converged,omitempty"`
	WantedWeight *int                   `json:"wanted_weight,omitempty"`
	WeightFrom   string                 `json:"weight_from,omitempty"`
	Balancers    []storedBalancerReport `json:"load_balancers,omitempty"`
	Notices      []storedNotice         `json:"notices,omitempty"`
}

type storedBalancerReport struct {
	Label       string            `json:"name"`
	GreenWeight *int              `json:"green_weight,omitempty"`
	Blue        *storedSideReport `json:"blue,omitempty"`
	Green       *storedSideReport `json:"green,omitempty"`
	Outputs     map[string]string `json:"outputs,omitempty"`
	Notices     []storedNotice    `json:"notices,omitempty"`
}

type storedSideReport struct {
	Fit           bool              `json:"fit,omitempty"`
	Dead          bool              `json:"dead,omitempty"`
	Reachable     bool              `json:"reachable,omitempty"`
	OnlyLeftovers bool              `json:"only_leftovers,omitempty"`
	QuietAt       time.Time         `json:"quiet_at,omitzero"`
	Wanted        *int              `json:"wanted,omitempty"`
	Instances     int               `json:"instances,omitempty"`
	Targets       map[lb.Health]int `json:"targets,omitzero"`
}

type storedNotice struct {
	Level   notice.Level `json:"level"`
	Code    notice.Code  `json:"code,omitempty"`
	Rule    int          `json:"safety_rule,omitempty"`
	Message string       `json:"message"`
	Until   time.Time    `json:"until,omitzero"`
}

func storeReport(r Report) storedReport {
	return storedReport{
		At: r.At, Converged: r.Converged, WantedWeight: r.WantedWeight, WeightFrom: r.WeightFrom, Notices: each(r.Notices, storeNotice),
		Balancers: each(r.Balancers, func(b BalancerReport) storedBalancerReport {
			return storedBalancerReport{
				Label: b.Label, GreenWeight: b.GreenWeight, Blue: (*storedSideReport)(b.Blue), Green: (*storedSideReport)(b.Green),
				Outputs: b.Outputs, Notices: each(b.Notices, storeNotice),
			}
		}),
	}
}

func (s storedReport) load() Report {
	return Report{
		At: s.At, Converged: s.Converged, WantedWeight: s.WantedWeight, WeightFrom: s.WeightFrom, Notices: each(s.Notices, storedNotice.load),
		Balancers: each(s.Balancers, func(b storedBalancerReport) BalancerReport {
			return BalancerReport{
				Label: b.Label, GreenWeight: b.GreenWeight, Blue: (*SideReport)(b.Blue), Green: (*SideReport)(b.Green),
				Outputs: b.Outputs, Notices: each(b.Notices, storedNotice.load),
			}
		}),
	}
}

func storeNotice(n notice.Notice) storedNotice { return storedNotice(n) }

func (s storedNotice) load() notice.Notice { return notice.Notice(s) }
