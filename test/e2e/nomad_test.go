package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/sandbox"
	"canarysync/internal/testkit/tools"
)

// The tasks listen on loopback, which no load balancer takes. So they have a made-up address in their meta, which
// the simulator maps back, at each of the ports that Nomad hands out.
const (
	taskAddress         = "10.0.9.1"
	firstPort, lastPort = 20000, 32000
)

// example returns the manual's first block in a language, with some of its text replaced.
func example(t *testing.T, language string, replacements ...string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(tools.Root(), "docs", "nomad.md"))
	require.NoError(t, err)
	text := string(regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(page)[1])
	for i := 0; i < len(replacements); i += 2 {
		require.Contains(t, text, replacements[i])
	}
	return strings.NewReplacer(replacements...).Replace(text)
}

// cluster is a stack beside a real Nomad, with the manual's job file in its folder.
type cluster struct {
	stack
	nomad *tools.Nomad
}

func newCluster(t *testing.T, versions ...string) cluster {
	s := deploy(t, sandbox.Options{Sim: brisk, Schedule: patience / 10})
	for port := firstPort; port <= lastPort; port++ {
		require.NoError(t, s.Sim.SetBackend(fmt.Sprint(taskAddress, ":", port), fmt.Sprint("127.0.0.1:", port)))
	}
	opt := t.TempDir()
	require.NoError(t, inCheckout("go", "build", "-o", filepath.Join(opt, "web"), "./test/e2e/testdata/web"))
	for _, version := range versions {
		require.NoError(t, os.Mkdir(filepath.Join(opt, version), 0o700))
		require.NoError(t, os.Link(filepath.Join(opt, "web"), filepath.Join(opt, version, "web")))
	}
	s.cli.save("web.nomad.hcl", example(t, "hcl",
		"/opt/web", opt, `"2m"`, `"3s"`, `"3m"`, `"15s"`, `"5s"`, `"1s"`,
		"meta {\n", "meta {\n address = \""+taskAddress+"\"\n",
		// Nomad otherwise asks for a newer Consul than the tests have.
		"network {", "constraint {\n attribute = \"${attr.consul.version}\"\n operator = \"semver\"\n value = \">= 1.7.0\"\n}\n network {"))
	c := cluster{s, tools.RunNomad(t, s.Consul)}
	t.Cleanup(c.stopTasks)
	return c
}

// stopTasks ends the job, whose tasks would outlive the agent.
func (c cluster) stopTasks() {
	out, err := c.nomad.Command("job", "stop", "-detach", "-no-shutdown-delay", "web")
	require.NoError(c.t, err, out)
	// Under root, a task's folder holds mounts until it is collected.
	until(c.t, "the tasks have ended and are collected", func() bool {
		left, err := c.nomad.Collect()
		require.NoError(c.t, err)
		return left == 0
	})
}

// running lists the job's version for each task that has not ended.
func (c cluster) running() (versions []string) {
	const each = `{{range .}}{{if or (eq .ClientStatus "running") (eq .ClientStatus "pending")}}{{.JobVersion}} {{end}}{{end}}`
	out, err := c.nomad.Command("job", "allocs", "-t", each, "web")
	require.NoError(c.t, err, out)
	return strings.Fields(out)
}

func (c cluster) awaitDeployment(status string) {
	c.t.Helper()
	until(c.t, "the deployment is "+status, func() bool {
		var latest struct{ Status string }
		require.NoError(c.t, c.nomad.Get(c.t.Context(), "/v1/job/web/deployment", &latest))
		return latest.Status == status
	})
}

// pipeline runs the manual's, and returns what it prints.
func (c cluster) pipeline(version string, code int) string {
	c.t.Helper()
	env := c.nomad.Env()
	sh := c.cli.with(env[0], env[1]+string(filepath.ListSeparator)+filepath.Dir(c.cli.binary), "VERSION="+version)
	sh.binary = "/bin/sh"
	return sh.start("-ec", example(c.t, "sh")).exits(code)
}

func TestNomadPromotesAGoodCanaryAndFailsABadOne(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "v1", "v2", "v3-empty")
	out, err := c.nomad.Command("job", "run", "-var", "version=v1", filepath.Join(c.cli.dir, "web.nomad.hcl"))
	require.NoError(t, err, out)
	c.apply(example(t, "yaml",
		"arn:aws:elasticloadbalancing:us-east-1:123456789012:listener/app/main/50dc6c495c0c9188/f2f7dc8efc522ab2", c.ListenerARN,
		"https://nomad.example.com:4646", c.nomad.URL, ", token_secret: canarysync/nomad", "",
		"service: web,", "service: web, address: 'meta:address',", "    rollout:", "    safety: {settle: 2s}\n    rollout:",
		"30s", "1s", "hold: 1m", "hold: 2s", "hold: 10m", "hold: 3s"))
	c.watch()
	stream := c.Traffic().Start(trafficEvery)
	defer stream.Stop()

	assert.Contains(t, c.pipeline("v2", 0), "promoted")
	assert.InDelta(t, 100, c.Traffic().Send(100).Percent("v2"), 0)
	c.awaitDeployment("successful")

	assert.Contains(t, c.pipeline("v3-empty", 1), "http failed")
	c.awaitDeployment("failed")
	until(t, "only the good version runs", func() bool { return strings.Join(c.running(), " ") == "1 1 1" })

	got := stream.Stop()
	t.Logf("%d of %d requests failed; answers by version: %v", got.Failed, got.Sent, got.Versions)
	assert.Zero(t, got.Failed, "%+v", got)
	assert.Zero(t, got.Versions["v3-empty"])
	assert.Positive(t, got.Versions["v1"])
}
