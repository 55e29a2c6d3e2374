package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/tools"
)

func TestSandboxUpServesUntilInterrupted(t *testing.T) {
	t.Parallel()
	tools.Need(t, "ps")
	cli, dir := filepath.Join(production(t), "canarysync"), t.TempDir()
	require.NoError(t, inCheckout("go", "build", "-ldflags=-s -w", "-o", dir, "./cmd/sandbox"))
	output, err := os.Create(filepath.Join(dir, "output"))
	require.NoError(t, err)
	defer output.Close()
	up := exec.CommandContext(t.Context(), filepath.Join(dir, "sandbox"), "up")
	up.Dir, up.Stdout, up.Stderr = tools.Root(), output, output
	up.Cancel = func() error { return up.Process.Signal(os.Interrupt) }
	require.NoError(t, up.Start())
	t.Cleanup(func() { _ = up.Wait() })

	var printed string
	until(t, "the guide is printed", func() bool {
		text, err := os.ReadFile(output.Name())
		require.NoError(t, err)
		printed = string(text)
		require.NotContains(t, printed, "sandbox:")
		return strings.Contains(printed, "Ctrl-C stops everything")
	})
	variables, user := map[string]string{}, shell{t: t, binary: cli, dir: dir}
	for _, export := range regexp.MustCompile(`(?m)^ *export (\w+)='(.*)'$`).FindAllStringSubmatch(printed, -1) {
		variables[export[1]], user = export[2], user.with(export[1]+"="+export[2])
	}
	for _, name := range []string{"AWS_ENDPOINT_URL", "CONSUL_HTTP_ADDR", "CONTROL"} {
		require.Regexp(t, `^http://127\.0\.0\.1:\d+$`, variables[name], name)
	}
	require.Equal(t, "true", variables["AWS_EC2_METADATA_DISABLED"])

	for _, file := range []string{"routes.yaml", "release.yaml", "nlb.yaml", "gwlb.yaml"} {
		assert.Equal(t, "converged", user.route(0, "apply", "-f", filepath.Join(variables["SANDBOX"], file), "--wait").Outcome)
	}
	for route, split := range map[string]string{"web": "v2 10.0%", "checkout": "v1 100.0%", "mqtt": "v2 25.0%"} {
		until(t, route+" has "+split, func() bool {
			resp, err := http.Get(variables["CONTROL"] + "/traffic?route=" + route)
			require.NoError(t, err)
			defer resp.Body.Close()
			text, err := io.ReadAll(resp.Body)
			require.NoError(t, err)
			return strings.Contains(string(text), split+", 0 of 200 failed")
		})
	}

	children := descendants(t, up.Process.Pid)
	for _, program := range []string{"consul", "moto_server", "aws-lambda-rie", "bin/reconcile"} {
		require.Contains(t, fmt.Sprint(children), program)
	}
	require.NoError(t, up.Process.Signal(os.Interrupt))
	require.NoError(t, up.Wait())
	running := processes(t)
	for pid, child := range children {
		assert.NotEqual(t, child.command, running[pid].command, "process %d still runs", pid)
	}
	assert.NoDirExists(t, variables["SANDBOX"])
}

type listed struct {
	parent  int
	command string
}

// processes lists those that run. One that has ended, and only waits to be collected, does not.
func processes(t *testing.T) map[int]listed {
	out, err := exec.Command("ps", "-A", "-ww", "-o", "pid=,ppid=,stat=,args=").Output()
	require.NoError(t, err)
	all := map[int]listed{}
	for line := range strings.Lines(string(out)) {
		var pid, parent int
		var state string
		if _, err := fmt.Sscan(line, &pid, &parent, &state); err == nil && !strings.HasPrefix(state, "Z") {
			all[pid] = listed{parent, strings.Join(strings.Fields(line)[3:], " ")}
		}
	}
	return all
}

func descendants(t *testing.T, ancestor int) map[int]listed {
	all, found := processes(t), map[int]listed{}
	for pid, p := range all {
		for above := p.parent; above > 1; above = all[above].parent {
			if above == ancestor {
				found[pid] = p
			}
		}
	}
	return found
}
