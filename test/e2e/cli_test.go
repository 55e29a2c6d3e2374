package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/sandbox"
)

// answer is what the tests read of any command's --json. It is written out here, and not borrowed
// from the product, so that a renamed field fails.
type answer struct {
	routeAnswer
	Routes []routeAnswer
	Error  struct {
		Message  string
		Problems []struct {
			Line          int
			Path, Message string
		}
	}
	OK       bool
	Findings []struct{ Route, Check, Level, Detail string }
	Events   []struct{ Kind, Version string }
}

type routeAnswer struct {
	Route, Outcome, Detail, State, Change string
	Writes                                []struct{ Verb string }
	Report                                report
	// Status and plan have a report's fields as their own.
	report
}

type report struct {
	Converged     bool
	Notices       []notice
	LoadBalancers []struct {
		GreenWeight *int `json:"green_weight"`
		Outputs     map[string]string
		Notices     []notice
	} `json:"load_balancers"`
}

type notice struct{ Message string }

// said returns every notice's message, a line each.
func (r report) said() string {
	notices := slices.Clone(r.Notices)
	for _, b := range r.LoadBalancers {
		notices = append(notices, b.Notices...)
	}
	var lines []string
	for _, n := range notices {
		lines = append(lines, n.Message)
	}
	return strings.Join(lines, "\n")
}

// shell runs the command line in a folder outside the checkout.
type shell struct {
	t           *testing.T
	binary, dir string
	env         []string
}

// with returns a shell in which these variables override the others.
func (s shell) with(variables ...string) shell {
	s.env = slices.Concat(s.env, variables)
	return s
}

// save writes a file, and returns its name.
func (s shell) save(name, text string) string {
	s.t.Helper()
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
	return name
}

// process is a command that has been started.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	done           chan struct{}
}

func (s shell) start(args ...string) *process {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*patience)
	p := &process{t: s.t, cmd: exec.CommandContext(ctx, s.binary, args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = s.dir, sandbox.Environ(s.env), &p.stdout, &p.stderr
	p.cmd.WaitDelay = time.Second
	s.t.Cleanup(cancel)
	require.NoError(s.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the exit code is checked by whoever waits
		close(p.done)
	}()
	s.t.Cleanup(func() { <-p.done })
	return p
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// exits waits for the command, requires an exit code and returns the standard output.
func (p *process) exits(code int) string {
	p.t.Helper()
	<-p.done
	require.Equal(p.t, code, p.cmd.ProcessState.ExitCode(), "%s\n%s\n%s", p.cmd, &p.stdout, &p.stderr)
	return p.stdout.String()
}

func (p *process) answers(code int) answer {
	p.t.Helper()
	var a answer
	out := p.exits(code)
	require.NoError(p.t, json.Unmarshal([]byte(out), &a), out)
	return a
}

// run runs a command with --json, and requires an exit code.
func (s shell) run(code int, args ...string) answer {
	s.t.Helper()
	return s.start(append(args, "--json")...).answers(code)
}

// route is run for a command that lists its one route.
func (s shell) route(code int, args ...string) routeAnswer {
	s.t.Helper()
	routes := s.run(code, args...).Routes
	require.Len(s.t, routes, 1)
	return routes[0]
}
