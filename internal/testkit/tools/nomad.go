package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Nomad is a running agent that is both server and client, and runs tasks with raw_exec.
type Nomad struct {
	*Process
	URL        string
	path, data string
}

// nomadConfig keeps the agent on loopback. Without the denylist, a client asks the clouds' metadata addresses.
const nomadConfig = `
data_dir             = %q
bind_addr            = "127.0.0.1"
log_level            = "warn"
disable_update_check = true
advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}
ports {
  http = %d
  rpc  = %d
  serf = %d
}
server {
  enabled          = true
  bootstrap_expect = 1
  raft_multiplier  = 1
}
client {
  enabled           = true
  network_interface = "lo"
  cpu_total_compute = 8000
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean"
    "driver.allowlist"     = "raw_exec"
  }
}
plugin "raw_exec" {
  config { enabled = true }
}
consul {
  address          = %q
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
`

// RunNomad starts Nomad for the length of a test. Its jobs register their services in consul.
func RunNomad(t TB, consul *Consul) *Nomad {
	t.Helper()
	dir, port := t.TempDir(), FreePort()
	n := &Nomad{URL: "http://" + loopback(port), path: Need(t, "nomad"), data: filepath.Join(dir, "data")}
	config := filepath.Join(dir, "agent.hcl")
	text := fmt.Appendf(nil, nomadConfig, n.data, port, FreePort(), FreePort(), strings.TrimPrefix(consul.URL, "http://"))
	if err := os.WriteFile(config, text, 0o600); err != nil {
		t.Fatal(err)
	}
	n.Process = Run(t, Spec{Path: n.path, Args: []string{"agent", "-config", config}, Env: n.Env(), Dir: dir, Ready: n.ready})
	return n
}

// Env is an environment in which the nomad command finds this agent, and no other.
func (n *Nomad) Env() []string {
	return []string{"NOMAD_ADDR=" + n.URL, "PATH=" + filepath.Dir(n.path) + string(filepath.ListSeparator) + os.Getenv("PATH")}
}

// Command runs the nomad command, and returns what it prints.
func (n *Nomad) Command(args ...string) (string, error) {
	cmd := exec.Command(n.path, args...)
	cmd.Env = n.Env()
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// Collect has the folders of the allocations that have ended removed, and counts those that are left.
func (n *Nomad) Collect() (left int, err error) {
	if out, err := n.Command("operator", "api", "/v1/client/gc"); err != nil {
		return 0, fmt.Errorf("%w: %s", err, out)
	}
	folders, err := os.ReadDir(filepath.Join(n.data, "alloc"))
	return len(folders), err
}

// Get decodes an answer of the HTTP API.
func (n *Nomad) Get(ctx context.Context, path string, into any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, n.URL+path, http.NoBody)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return json.NewDecoder(resp.Body).Decode(into)
}

func (n *Nomad) ready(ctx context.Context) error {
	var nodes []struct{ Status string }
	err := n.Get(ctx, "/v1/nodes", &nodes)
	if err == nil && (len(nodes) == 0 || nodes[0].Status != "ready") {
		return errors.New("the client is not ready yet")
	}
	return err
}
