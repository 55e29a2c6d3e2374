package cli

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/app/control"
	"canarysync/internal/provider/consul"
	"canarysync/internal/testkit/elbsim"
)

// takePriority gives priority 1 to a rule that is no route's.
func (w *world) takePriority() {
	w.AWS.AddRule(w.Listener, elbsim.Rule{Priority: 1, Conditions: []elbsim.Condition{elbsim.Hosts("other.example.com")}, Actions: []elbsim.Action{elbsim.FixedResponse(404)}})
}

func TestApplyRefusesWhatPlanRefusesAndStoresNothing(t *testing.T) {
	for name, spoil := range map[string]func(w *world, file string) string{
		"a priority that is taken": func(w *world, file string) string { w.takePriority(); return file },
		"no such listener": func(w *world, file string) string {
			return w.edit(file, w.Listener, w.Listener[:len(w.Listener)-4]+"0000")
		},
		"a listener in another account": func(w *world, file string) string {
			file = w.edit(file, ":123456789012:listener/", ":444455556666:listener/")
			return w.edit(file, ":123456789012:targetgroup/", ":444455556666:targetgroup/")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			file, _, _ := w.canary("")
			file = w.edit(spoil(w, file), "routes:\n", "routes:\n"+w.another("api", "2"))
			_, refusal, found := strings.Cut(w.run(1, "plan", "-f", file, "--stack", "canarysync").out, "! refused")
			require.True(t, found)
			refusal, _, _ = strings.Cut(refusal, "\n")
			_, refusal, _ = strings.Cut(refusal, ": ")
			require.NotEmpty(t, refusal)

			o := w.run(1, "apply", "-f", file)
			assert.Contains(t, o.err, `route "web": alb/edge: `+refusal)
			assert.Contains(t, o.err, "no route was stored")
			assert.Contains(t, o.err, "--no-check")
			for _, name := range []string{"api", "web"} {
				_, err := w.Control.Route(t.Context(), name)
				assert.ErrorIs(t, err, control.ErrUnknownRoute)
			}
			assert.Empty(t, w.AWS.Writes())

			w.AWS.ResetCalls()
			assert.Contains(t, w.run(0, "apply", "-f", file, "--no-check").out, "web: created")
			assert.Empty(t, w.AWS.Calls())
		})
	}
}

func TestApplyChecksOnlyRoutesThatChanged(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("green_weight: 10")
	w.takePriority()
	w.run(0, "apply", "-f", file, "--no-check")
	assert.Equal(t, "web: unchanged\n", w.run(0, "apply", "-f", file).out)
	assert.Empty(t, w.AWS.Calls())

	w.run(1, "apply", "-f", w.edit(file, "green_weight: 10", "green_weight: 20"))
	assert.Equal(t, 10, *w.Web().Intent.Route.GreenWeight)
}

func TestApplyGoesOnWhenTheOperatorCannotReadALoadBalancer(t *testing.T) {
	for code, cause := range map[string]string{"AccessDenied": "access denied", "Throttling": "throttled"} {
		w := newWorld(t)
		file, _, _ := w.canary("")
		w.AWS.Before(func(elbsim.Call) elbsim.Fault { return elbsim.Fault{Code: code} })
		o := w.run(0, "apply", "-f", file)
		assert.Regexp(t, `warning: web: alb/edge is not checked.*`+cause, o.err)
		assert.Equal(t, "web: created\n", o.out)
	}
}

// unreachable fails a test that makes a request.
type unreachable struct{ t *testing.T }

func (u unreachable) RoundTrip(req *http.Request) (*http.Response, error) {
	u.t.Errorf("%s was called", req.URL)
	return nil, http.ErrHandlerTimeout
}

func TestApplyNeedsNoConsul(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("weight_from: {kv: canary/web}")
	var err error
	w.ConsulClient, err = consul.New(consul.Config{Address: "consul.invalid:8500", HTTPClient: &http.Client{Transport: unreachable{t}}})
	require.NoError(t, err)
	o := w.run(0, "apply", "-f", file)
	assert.Equal(t, "web: created\n", o.out)
	assert.Empty(t, o.err)
}
