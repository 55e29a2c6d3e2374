package azure_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/plan"
	"canarysync/internal/provider/azure"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/azuresim"
)

type fault = azuresim.Fault

func TestSignsInOnceAndWorksOverARealConnection(t *testing.T) {
	f := newFixture(t)
	server := httptest.NewTLSServer(f.sim)
	defer server.Close()
	cfg := f.sim.AWSConfig()
	cfg.BaseEndpoint, cfg.HTTPClient = new(server.URL), server.Client()
	f.Reconciler.Clouds = azure.New(cfg, azure.Options{ManagementURL: server.URL, LoginURL: server.URL, HTTPClient: server.Client(), Clock: f.Clock})
	f.Reconciler.Clouds.Open(f.job.Intent.Route, *f.entry(), lb.Owner{Route: "web"}, lb.Memo("not a memo"))
	require.Empty(t, f.sim.Calls())

	instances := f.start(2)
	f.converge()
	f.holds(instances...)
	require.Len(t, f.sim.Calls(azuresim.GetWebIdentityToken), 1)
	require.Len(t, f.sim.Calls(azuresim.SignIn), 1)
	for _, c := range f.sim.Calls() {
		require.Equal(t, c.Write(), c.IfMatch != "", c.Action)
	}
}

func TestAFaultIsNamedAndTheNextPassRecovers(t *testing.T) {
	echo := "It was " + azuresim.TokenPrefix + "made.up.1 that failed."
	for _, c := range []struct {
		action azuresim.Action
		fault  fault
		want   string
	}{
		{azuresim.GetWebIdentityToken, fault{Status: 403, Code: "AccessDenied", Message: "No."}, "failed: .*AccessDenied.*allow sts:GetWebIdentityToken"},
		{azuresim.GetWebIdentityToken, fault{Status: 400, Code: "Throttling"}, "stalled: .*throttled"},
		{azuresim.DiscoverTenant, fault{Status: 400, Code: "AADSTS90002", Message: "No such tenant."}, "failed: .*AADSTS90002.*check tenant_id"},
		{azuresim.SignIn, fault{Status: 400, Code: "AADSTS70021", Message: echo}, "failed: .*AADSTS70021.*federated credential"},
		{azuresim.SignIn, fault{LoseResponse: true}, "failed: .*no answer came from Entra ID"},
		{azuresim.SignIn, azuresim.Throttled, "stalled: .*throttled"},
		{azuresim.GetLoadBalancer, fault{Status: 401, Code: "InvalidAuthenticationTokenTenant", Message: echo}, "failed: .*check that tenant_id"},
		{azuresim.GetLoadBalancer, azuresim.Throttled, "stalled: .*throttled"},
		{azuresim.GetLoadBalancer, fault{LoseResponse: true}, "failed: .*no answer came from Azure"},
		{azuresim.GetPool, fault{Status: 503}, "failed: .*Service Unavailable"},
		{azuresim.AskHealth, fault{Status: 403, Code: "AuthorizationFailed"}, "failed: .*loadBalancingRules/health/action"},
		{azuresim.UpdateTags, fault{Outcome: azuresim.Vanishes}, "stalled: could not tag .*did not hold"},
		{azuresim.UpdateTags, azuresim.AnotherOperation, "stalled: .*another operation"},
		{azuresim.PutPool, azuresim.AnotherOperation, "stalled: .*another operation"},
		{azuresim.PutPool, azuresim.Locked, "stalled: .*another operation"},
		{azuresim.PutPool, azuresim.Throttled, "stalled: .*throttled"},
		{azuresim.PutPool, fault{Status: 409, Code: "ScopeLocked"}, "failed: .*read-only lock"},
		{azuresim.PutPool, fault{Status: 409, Code: "MissingSubscriptionRegistration"}, "stalled: .*MissingSubscriptionRegistration"},
		{azuresim.PutPool, fault{Status: 412}, "stalled: .*did not hold"},
		{azuresim.PutPool, fault{Status: 400, Code: "Bad", Message: "10.0.1.110 is wrong."}, "failed: .*refused by Azure"},
		{azuresim.PutPool, fault{Status: 403, Code: "LinkedAuthorizationFailed"}, "failed: .*joinLoadBalancer"},
		{azuresim.PutPool, fault{Outcome: azuresim.Superseded}, "stalled: .*another operation"},
		{azuresim.PutPool, fault{Outcome: azuresim.Vanishes}, "stalled: .*did not hold"},
		{azuresim.PutPool, fault{Outcome: azuresim.Fails, Takes: 3 * time.Second}, "failed: could not register .*operation failed in Azure"},
		{azuresim.PutPool, fault{Outcome: azuresim.FailsAndSticks}, "failed: could not configure .*operation failed in Azure"},
	} {
		t.Run(fmt.Sprint(c.action, c.fault), func(t *testing.T) {
			f := newFixture(t)
			instances := f.start(2)
			f.fail(c.action, always, c.fault)
			notices := f.pass()
			require.Regexp(t, "^"+c.want, notices)
			require.NotContains(t, notices, azuresim.TokenPrefix)
			require.Less(t, len(notices), 400)

			f.sim.Before(nil)
			f.converge()
			f.holds(instances...)
			require.Zero(t, app.Driver{Handler: f.sim.Handler(f.id, "http")}.Send(4).Failed)
		})
	}
}

func TestAWriteThatIsLostOrUnansweredOnceLandsInTheSamePass(t *testing.T) {
	for _, action := range []azuresim.Action{azuresim.PutPool, azuresim.UpdateTags} {
		for _, once := range []fault{{Outcome: azuresim.Vanishes}, {LoseResponse: true}, {Status: 500}} {
			t.Run(fmt.Sprint(action, once), func(t *testing.T) {
				f := newFixture(t)
				instances := f.start(2)
				f.fail(action, 1, once)
				require.Regexp(t, "^waiting: [^\n]*$", f.pass())
				f.holds(instances...)
				require.Len(t, f.sim.Calls(action), 2)
			})
		}
	}
}

func TestSomeoneElsesWriteBetweenReadAndWriteSurvives(t *testing.T) {
	f := newFixture(t)
	f.meddle(azuresim.UpdateTags, func() { f.sim.EditTags(f.id, func(tags map[string]string) { tags["cost"] = "42" }) })
	f.pass()
	require.Equal(t, map[string]string{"cost": "42", "canarysync:route:web": "web"}, f.sim.Tags(f.id))

	ours := f.start(1)
	f.meddle(azuresim.PutPool, func() {
		f.sim.EditPool(f.id, "web", func(p *azuresim.Pool) {
			p.Entries = []azuresim.Entry{{Name: "late", IP: "10.9.0.1", Network: azuresim.Network}}
		})
	})
	f.pass()
	require.Equal(t, []string{"10.9.0.1", ours[0].Address}, f.sim.Addresses(f.id, "web"))
}

func TestASlowWriteIsFollowedAcrossPasses(t *testing.T) {
	for name, outcome := range map[string]azuresim.Outcome{"success": azuresim.Succeeds, "failure": azuresim.Fails} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			instances := f.start(1)
			f.fail(azuresim.PutPool, 1, fault{Takes: time.Minute, Outcome: outcome})
			const waiting = "stalled: waiting for an operation on load balancer edge to finish"
			require.Equal(t, waiting, f.pass())
			instances = append(instances, f.start(1)...)
			require.Equal(t, waiting, f.pass())
			require.Len(t, f.sim.Calls(azuresim.PutPool), 1)

			f.Clock.Advance(time.Minute)
			if notices := f.pass(); outcome == azuresim.Fails {
				require.Contains(t, notices, "an earlier write to backend pool web is made again: the operation failed in Azure (InternalServerError")
			} else {
				require.NotContains(t, notices, "earlier write")
			}
			f.converge()
			f.holds(instances...)
		})
	}
}

func TestEntriesOfAFailedPoolDoNotReplaceServingOnes(t *testing.T) {
	f := newFixture(t, func(b *balancer) { b.Rules[0].Unprobed = true })
	old := f.start(1)
	f.converge()
	f.fail(azuresim.PutPool, always, fault{Outcome: azuresim.FailsAndSticks})
	fresh := f.start(1)
	f.Drop(old...)
	f.sync()
	f.holds(old[0], fresh[0])
	f.sim.Before(nil)
	f.converge()
	f.holds(fresh...)
}

// crash ends a pass as its nth write is carried out, and forgets all state. It reports whether the pass got so far.
func (f *fixture) crash(n int) (crashed bool) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	f.sim.Before(func(c azuresim.Call) fault {
		if c.Write() {
			if n--; n == 0 {
				cancel()
				return fault{LoseResponse: true, Takes: 15 * time.Second}
			}
		}
		return fault{}
	})
	_, err := f.Reconciler.Pass(ctx, f.job)
	require.NoError(f.t, err)
	f.sim.Before(nil)
	f.job.State = record.State{}
	return n <= 0
}

func TestAPassCutOffAfterAnyWriteIsFinishedByTheNext(t *testing.T) {
	for n := 1; n <= 3; n++ {
		t.Run(fmt.Sprint("write ", n), func(t *testing.T) {
			f := newFixture(t)
			f.define("", "lb_tags: {team: shop}")
			instances := f.start(2)
			require.True(t, f.crash(n))
			f.converge()
			f.holds(instances...)
			require.Equal(t, map[string]string{"team": "shop"}, f.plainTags())

			f.job.Intent.Leave = plan.Remove
			require.True(t, f.crash(n))
			f.leave(plan.Remove)
			f.holds()
			require.Empty(t, f.sim.Tags(f.id))
		})
	}
}
