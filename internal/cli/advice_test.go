package cli

import (
	"context"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/core/plan"
)

func TestDeleteAtATerminalAsksFirst(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("green_weight: 10")
	w.run(0, "apply", "-f", file, "--wait")
	w.interactive = true
	for _, w.stdin = range []string{"", "\n", "no\n", "yellow\n"} {
		o := w.run(2, "delete", "web")
		assert.Regexp(t, `(?s)alb/edge.*Delete route web from stack canarysync\? \[y/N\].*nothing was changed`, o.err)
		assert.Contains(t, w.run(2, "delete", "web", "--keep").err, "no longer follow Consul")
		assert.Equal(t, plan.Stay, w.Web().Intent.Leave)
	}
	w.stdin = " Y\r\n"
	assert.Contains(t, w.run(0, "delete", "web").out, "web: deleted")

	w.stdin = ""
	w.run(0, "apply", "-f", file, "--wait")
	assert.NotContains(t, w.run(0, "delete", "web", "--yes").err, "[y/N]")
}

func TestOnlyAPersonAtATerminalIsAsked(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil || runtime.GOOS != "linux" {
		t.Skip("this needs Linux's /dev/ptmx")
	}
	defer terminal.Close()
	null, err := os.Open(os.DevNull)
	require.NoError(t, err)
	defer null.Close()
	assert.True(t, newApp(Env{Stdin: terminal, Stdout: null, Stderr: terminal}).Interactive())
	assert.False(t, newApp(Env{Stdin: null, Stdout: terminal, Stderr: terminal}).Interactive())
	assert.False(t, newApp(Env{Stdin: terminal, Stdout: terminal, Stderr: null}).Interactive())
}

// silentUser presses Ctrl-C instead of answering.
type silentUser struct {
	interrupt func()
	gone      <-chan struct{}
}

func (u silentUser) Read([]byte) (int, error) {
	u.interrupt()
	<-u.gone
	return 0, io.EOF
}

func TestCtrlCAtTheQuestionDeletesNothing(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("")
	w.run(0, "apply", "-f", file)
	w.interactive = true
	ctx, cancel := context.WithCancel(t.Context())
	env := w.env(io.Discard, io.Discard)
	env.Stdin = silentUser{cancel, t.Context().Done()}
	assert.Equal(t, 3, Run(ctx, []string{"delete", "web"}, env))
	assert.Equal(t, plan.Stay, w.Web().Intent.Leave)
}

func TestTheFirstPlanOfARouteWithAPreviewPasses(t *testing.T) {
	w := newWorld(t)
	blue, _ := w.AddBlue(2)
	w.Start("v2", 2)
	file := w.file(w.Routes("", "blue_target_group_arn: "+blue+"\nlistener_rule_priority: 10\npreview: {header: X-Canary, value: always, listener_rule_priority: 5}"))
	assert.NotContains(t, w.run(0, "plan", "-f", file).out, "blocked")
	assert.Contains(t, w.run(0, "sync", "-f", file).out, "preview_rule_arn")
}

func TestARefusedPlanWithOnlyTheVariableAdvisesTheFlag(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("")
	w.vars["CANARYSYNC_STACK"] = "canarysync"
	assert.Empty(t, w.run(0, "plan", "-f", file).err)
	w.run(0, "apply", "-f", file, "--wait")
	assert.Contains(t, w.run(1, "plan", "-f", file).err, "plan again with `--stack canarysync`")
	assert.Empty(t, w.run(0, "plan", "-f", file, "--stack", "canarysync").err)
}

func TestAMistypedRouteOrFlagGetsASuggestion(t *testing.T) {
	w := newWorld(t)
	file, _, _ := w.canary("")
	w.run(0, "apply", "-f", file)
	for _, line := range []string{"status wbe", "history Web", "weight webb 5", "delete we", "rollout abort wbe", "rollout wait wbe", "doctor wbe"} {
		assert.Contains(t, w.run(1, strings.Fields(line)...).err, "did you mean web?", line)
	}
	assert.Contains(t, decode[errorJSON](t, w.run(1, "status", "wbe", "--json")).Error.Message, "did you mean web?")
	assert.NotContains(t, w.run(1, "status", "api").err, "did you mean")

	for line, want := range map[string]string{
		"plan -f FILE wbe":           "web",
		"apply -f FILE --wiat":       "--wait",
		"apply -f FILE --nocheck":    "--no-check",
		"sync -f FILE --timout=5s":   "--timeout",
		"rollout abort web --stak x": "--stack",
		"rollout start web --ver 2":  "--version",
	} {
		assert.Contains(t, w.run(2, strings.Fields(strings.ReplaceAll(line, "FILE", file))...).err, "did you mean "+want+"?", line)
	}
	for _, flag := range []string{"--force", "-x"} {
		assert.NotContains(t, w.run(2, "apply", "-f", file, flag).err, "did you mean", flag)
	}
}

func TestATimeoutMayBeInDays(t *testing.T) {
	cmd, _, err := tree().Find([]string{"rollout", "wait"})
	require.NoError(t, err)
	require.NoError(t, cmd.ParseFlags([]string{"--timeout", "1d"}))
	assert.Equal(t, new(timeout(24*time.Hour)), cmd.Flag("timeout").Value)
	assert.ErrorContains(t, cmd.ParseFlags([]string{"--timeout", "1w"}), "1d")
}
