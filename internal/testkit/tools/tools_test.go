//go:build unix

package tools

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type verdict struct {
	TB
	outcome string
}

func (v *verdict) Skip(...any)  { v.outcome = "skipped" }
func (v *verdict) Fatal(...any) { v.outcome = "failed" }

func TestAMissingProgramSkipsATestButFailsItInCI(t *testing.T) {
	for ci, want := range map[string]string{"": "skipped", "true": "failed"} {
		t.Setenv("CI", ci)
		v := &verdict{TB: t}
		Need(v, "no-such-program")
		assert.Equal(t, want, v.outcome)
	}
}

func TestALauncherThatFailsIsNotTheProgram(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("PATH", dir)
	launcher := filepath.Join(dir, "moto_server")
	require.NoError(t, os.WriteFile(launcher, []byte("#!/bin/sh\nexit 127\n"), 0o700))
	_, err := search("moto_server")
	assert.ErrorContains(t, err, "make tools")

	require.NoError(t, os.WriteFile(launcher, []byte("#!/bin/sh\n"), 0o700))
	path, err := search("moto_server")
	require.NoError(t, err)
	assert.Equal(t, launcher, path)
}

func TestAProgramThatEndsEarlyShowsItsOutput(t *testing.T) {
	_, err := Start(t.Context(), Spec{Path: "sh", Args: []string{"-c", "echo port taken; exit 3"}, Ready: func(context.Context) error { return errors.New("not yet") }})
	require.ErrorContains(t, err, "exit status 3")
	assert.True(t, strings.HasSuffix(err.Error(), "port taken\n"))
}

func TestStopEndsTheProcess(t *testing.T) {
	p := Run(t, Spec{Path: "sleep", Args: []string{"600"}})
	require.NoError(t, syscall.Kill(p.Pid(), 0))
	p.Stop()
	assert.ErrorIs(t, syscall.Kill(p.Pid(), 0), syscall.ESRCH)
}
