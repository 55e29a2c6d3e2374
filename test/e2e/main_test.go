package e2e

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/sandbox"
	"canarysync/internal/testkit/tools"
)

// built is the folder of the binaries that the tests share.
var built string

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them run at once than there are processors. Parsing the
	// command line comes later, and so has the last word.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	var err error
	if built, err = os.MkdirTemp("", "canarysync-e2e-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(built)
	m.Run()
}

// production returns the folder of the four functions and of the command line, as `make install`
// leaves it.
func production(t *testing.T) string {
	t.Helper()
	needTools(t)
	require.NoError(t, buildProduction())
	return filepath.Join(built, "bin")
}

var buildProduction = sync.OnceValue(func() error {
	if err := inCheckout("make", "install", "PREFIX="+built, "DESTDIR="); err != nil {
		return err
	}
	return sandbox.Build(context.Background(), filepath.Join(built, "bin"))
})

func needTools(t *testing.T) {
	t.Helper()
	for _, program := range []string{"make", "consul", "moto_server", tools.SAMPython, "aws-lambda-rie"} {
		tools.Need(t, program)
	}
	require.NoError(t, noteSources())
}

// noteSources looks at what other processes build and deploy. Go's test cache knows only the files
// that this process touches, and would otherwise repeat a result after they have changed.
var noteSources = sync.OnceValue(func() error {
	for _, name := range []string{"cmd", "functions", "internal", "go.mod", "Makefile", "template.yaml"} {
		if err := filepath.WalkDir(filepath.Join(tools.Root(), name), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return err
		}
	}
	return nil
})

func inCheckout(program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = tools.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %v: %w\n%s", program, args, err, out)
	}
	return nil
}
