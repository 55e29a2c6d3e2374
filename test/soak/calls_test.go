package soak

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
	"canarysync/test/soak/oracle"
)

func (w *world) callConsul(r *http.Request) (*http.Response, error) {
	if _, err := w.gate(r.Context(), "consul "+r.URL.Path+" "+r.URL.Query().Get("dc")); err != nil {
		return nil, err
	}
	if p := w.pass; p.abort {
		p.abort = false
		_, err := w.direct().Command(context.Background(), p.name, "", rollout.Command{Action: rollout.Abort, By: rig.Operator})
		if w.logf("  abort during the pass: %v", err); err == nil {
			p.oracle.Accepted(oracle.Command{Action: string(rollout.Abort), Sent: w.now()})
		}
	}
	w.pass.oracle.ShownConsul()
	defer w.catchUp()
	return w.Consul.RoundTrip(r)
}

// awsCall is a request to AWS, as far as its fate depends on it.
type awsCall struct {
	sim                *elbsim.Sim
	action, group, key string
	write              bool
	// listing is true for a read of all of a load balancer's listeners, which runs beside that of the route's own.
	listing bool
}

func (w *world) identify(r *http.Request) awsCall {
	body := must(io.ReadAll(r.Body))
	r.Body = io.NopCloser(bytes.NewReader(body))
	form, _ := url.ParseQuery(string(body)) // CloudWatch's is not a form
	c := awsCall{sim: w.AWS, action: form.Get("Action"), group: oracle.Name(form.Get("TargetGroupArn"))}
	if strings.Contains(r.Header.Get("Authorization"), "/"+farRegion+"/") {
		c.sim = w.Regions[1]
	}
	if c.write = c.action != "" && !strings.HasPrefix(c.action, "Describe"); c.action == "" {
		c.action = path.Base(r.URL.Path)
	}
	subject := c.group + oracle.Name(form.Get("ResourceArns.member.1")+form.Get("TargetGroupArns.member.1")) + form.Get("Name") + form.Get("Names.member.1")
	if c.listing = c.action == "DescribeListeners" && form.Has("LoadBalancerArn"); c.listing {
		subject = "of the load balancer"
	}
	c.key = strings.TrimSpace(c.sim.Region() + " " + c.action + " " + subject)
	return c
}

func (w *world) callAWS(r *http.Request) (*http.Response, error) {
	c, p := w.identify(r), w.pass
	dice, err := w.gate(r.Context(), c.key)
	at := slices.IndexFunc(p.sites, func(l *site) bool { return l.aws != nil && l.aws.Sim == c.sim })
	if c.action == "DescribeAlarms" || at < 0 {
		return w.callCloudWatch(c, r, dice, err)
	}
	l := p.sites[at]
	if err != nil {
		l.Troubled()
		return nil, err
	}
	fault, hangs := w.fate(l.Name, dice, c.action, c.write)
	if p.read = true; fault != (elbsim.Fault{}) {
		l.Flawed()
	}
	if c.sim.Before(func(elbsim.Call) elbsim.Fault { return fault }); c.write {
		before := l.Look()
		c.sim.AfterWrite(func(call elbsim.Call) {
			w.wrote(l, c.action, c.key+" "+call.Error)
			l.Wrote(before, oracle.Write{Acknowledged: call.Error == "", Call: &call, ToRule: setsWeights(call, l)})
		})
	}
	response, err := c.sim.Transport().RoundTrip(r)
	if c.write && (err != nil || response.StatusCode != http.StatusOK) {
		defer l.Attempted(strings.HasSuffix(c.action, "Rule") || c.action == "ModifyListener")
		if c.action == "DeregisterTargets" {
			l.AttemptedRemoval()
		}
	}
	switch {
	case err != nil || response.StatusCode != http.StatusOK:
		// Of the writes, only one that a shift depends on excuses the pass from an abort or a failover.
		vital := !l.Weighted() || strings.HasSuffix(c.action, "Rule") || c.action == "ModifyListener" || c.action == "AddTags"
		// A stale read of a new group fails, and the load balancer cannot be read without it.
		lacksGroup := fault.Stale > 0 && (c.action == "DescribeTargetGroups" || c.action == "DescribeTargetHealth")
		if injected := fault != (elbsim.Fault{Stale: fault.Stale}); lacksGroup || !c.write && injected || c.write && vital {
			l.Troubled()
		}
		l.Flawed()
		w.logf("  %s failed %s", c.key, fault.Code)
	case c.action == "DescribeRules" || c.action == "DescribeListeners" && !c.listing && l.aws.Type == oracle.NLB:
		l.ShownRule(fault.Stale)
	case c.action == "DescribeTargetHealth":
		l.ShownGroup(c.group, shownTargets(response), fault.Stale)
	}
	if fault.Stale > 0 && p.lag == 0 {
		w.logf("  %s is %s old", c.key, fault.Stale)
	}
	if hangs {
		l.Troubled()
		return nil, w.hang(r.Context(), dice)
	}
	return response, err
}

func setsWeights(call elbsim.Call, l *site) bool {
	main, _ := l.aws.Rules()
	return call.Action == "ModifyListener" || strings.HasSuffix(call.Action, "Rule") && slices.Contains(call.Resources, main.ARN)
}

func (w *world) wrote(l *site, action, what string) {
	p := w.pass
	p.wroteUnstored = p.wroteUnstored || p.unstored
	if p.lastWrite = w.now(); action == p.killAfter {
		p.killAt = len(p.calls) + 1
	}
	w.logf("  %s -> %s", what, l.Look())
}

func (w *world) hang(ctx context.Context, dice *rand.Rand) error {
	select {
	case <-ctx.Done():
	case <-time.After(10*time.Second + time.Duration(dice.Int64N(int64(time.Second)))):
	}
	w.catchUp()
	return context.DeadlineExceeded
}

func (w *world) callCloudWatch(c awsCall, r *http.Request, dice *rand.Rand, err error) (*http.Response, error) {
	if err != nil {
		return nil, err
	}
	fault, _ := w.fate(c.sim.Region(), dice, c.action, false)
	c.sim.Before(func(elbsim.Call) elbsim.Fault { return fault })
	response, err := c.sim.Transport().RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusOK {
		w.pass.oracle.ShownAlarm()
	}
	return response, err
}

// fate decides what becomes of a call to a load balancer. One that hangs times out.
func (w *world) fate(balancer string, dice *rand.Rand, action string, write bool) (fault elbsim.Fault, hangs bool) {
	p := w.pass
	switch {
	case p.cutOff == balancer:
		fault.Code = "Throttling"
	case action == p.deny && p.denyFrom > 1:
		p.denyFrom--
	case action == p.deny:
		fault.Code = "AccessDenied"
	case action == p.hang:
		fault.Drop, hangs = true, true
	case dice.IntN(100) < p.flaky || write && dice.IntN(100) < 4*p.flaky:
		fault = []elbsim.Fault{{Code: "Throttling"}, {Status: 500}, {Drop: true}, {Drop: true}}[dice.IntN(4)]
		hangs = fault.Drop && dice.IntN(2) == 0
		fault.Apply = write && fault.Code == "" && dice.IntN(3) > 0
	case !write && dice.IntN(100) < p.stale:
		fault.Stale = time.Duration(1+dice.IntN(int(maxStale/time.Second))) * time.Second
	case !write && (p.lagging == "" || p.lagging == action):
		fault.Stale = p.lag
	}
	for what, happens := range map[string]bool{"throttles": fault.Code == "Throttling", "time-outs": hangs, "writes that land but fail": fault.Apply, "stale reads": fault.Stale > 0} {
		if happens {
			w.tally.add(what)
		}
	}
	return fault, hangs
}

// shownTargets reads the answer to DescribeTargetHealth, and leaves it to be read again.
func shownTargets(response *http.Response) oracle.Targets {
	body := must(io.ReadAll(response.Body))
	response.Body = io.NopCloser(bytes.NewReader(body))
	shown := oracle.Targets{}
	for _, member := range strings.Split(string(body), "<member>")[1:] {
		field := func(name string) string {
			_, rest, _ := strings.Cut(member, "<"+name+">")
			return rest[:strings.IndexByte(rest, '<')]
		}
		shown.Put(field("Id"), field("State"))
	}
	return shown
}

var errReset = errors.New("connection reset by peer")

// gated puts Google Cloud or Azure behind the gate. Their reads are never stale, and a call that fails
// loses its connection, before or after it is carried out.
func (w *world) gated(l *site, cloud http.RoundTripper) roundTripper {
	return func(r *http.Request) (*http.Response, error) {
		action := path.Base(r.URL.Path)
		write := r.Method == http.MethodPut || r.Method == http.MethodPatch || strings.HasSuffix(action, "tachNetworkEndpoints")
		dice, err := w.gate(r.Context(), l.Name+" "+r.Method+" "+r.URL.Path)
		if err != nil {
			l.Troubled()
			return nil, err
		}
		w.pass.read = true
		fault, _ := w.fate(l.Name, dice, r.Method, write)
		fails := fault != elbsim.Fault{Stale: fault.Stale}
		if fails && write {
			defer l.Attempted(strings.Contains(r.URL.Path, "/urlMaps/"))
		}
		if fails {
			l.Troubled()
			if w.logf("  %s %s %s fails", l.Name, r.Method, action); !fault.Apply {
				return nil, errReset
			}
		}
		before := l.Look()
		response, err := cloud.RoundTrip(r)
		switch {
		case write && err == nil && response.StatusCode < 300:
			w.wrote(l, action, l.Name+" "+r.Method+" "+action)
			l.Wrote(before, oracle.Write{Acknowledged: !fails, ToRule: strings.Contains(r.URL.Path, "/urlMaps/")})
		case strings.Contains(r.URL.Path, "/urlMaps/"):
			l.ShownRule(0)
		case action == "listNetworkEndpoints":
			name := path.Base(path.Dir(r.URL.Path))
			l.ShownGroup(name, before.Groups[name].Targets, 0)
		case action == "health":
			l.ShownGroup("pool", before.Groups["pool"].Targets, 0)
		}
		if fails && err == nil {
			response.Body.Close()
			return nil, errReset
		}
		return response, err
	}
}
