//go:build mutants

package soak

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestMutants builds the simulation once for each mutation, and requires the oracle to name the rule
// that was switched off, in a seed that passes without the mutation.
func TestMutants(t *testing.T) {
	for _, m := range mutations {
		t.Run(fmt.Sprintf("rule %d %s", m.rule, m.name), func(t *testing.T) {
			m.catch(t, ".", fmt.Sprint("rule ", m.rule), func(seed uint64) bool { return play(t, seed).sound() })
		})
	}
	for promise, list := range fleetMutations {
		for _, m := range list {
			t.Run(promise+" "+m.name, func(t *testing.T) {
				m.catch(t, "./fleet", promise, func(seed uint64) bool {
					unmutated := exec.CommandContext(t.Context(), "go", "test", "-count=1", "./fleet")
					unmutated.Env = append(os.Environ(), fmt.Sprint("SOAK_SEED=", seed), "SOAK_SEEDS=1")
					return unmutated.Run() == nil
				})
			})
		}
	}
}

func (m mutation) catch(t *testing.T, folder, broken string, passesUnmutated func(seed uint64) bool) {
	soak := exec.CommandContext(t.Context(), m.build(t, folder), "-test.run=^TestSoak$", "-test.v")
	soak.Env = append(os.Environ(), "SOAK_SEED=1", "SOAK_SEEDS=1000", "SOAK_FAILURES=1000")
	out, err := soak.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, soak.Start())
	// The context ends with the test, and the run with it.
	t.Cleanup(func() { _ = soak.Wait() })
	caught := regexp.MustCompile(fmt.Sprintf(`seed (\d+) broke %s: .*`, broken))
	lines := bufio.NewScanner(out)
	for lines.Scan() {
		verdict := caught.FindStringSubmatch(lines.Text())
		if verdict != nil && passesUnmutated(must(strconv.ParseUint(verdict[1], 10, 64))) {
			t.Log(verdict[0])
			return
		}
	}
	require.NoError(t, lines.Err())
	t.Fatalf("no seed broke %s", broken)
}

func (m mutation) build(t *testing.T, folder string) string {
	dir := t.TempDir()
	mutated, overlay, binary := filepath.Join(dir, "mutated.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "soak.test")
	path, text := m.apply(t)
	require.NoError(t, os.WriteFile(mutated, []byte(text), 0o600))
	require.NoError(t, os.WriteFile(overlay, must(json.Marshal(struct{ Replace map[string]string }{map[string]string{path: mutated}})), 0o600))
	out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-overlay", overlay, "-o", binary, folder).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return binary
}
