package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"canarysync/internal/testkit/tools"
)

// virtualMeasures run in testing/synctest's virtual time, which only a test can have. TestOneVirtualMeasure
// takes the one that measureVariable names, and writes its figures to the file that figuresVariable names.
var virtualMeasures = map[string]func(*session, *testing.T) []row{
	"sweep":    (*session).sweep,
	"storm":    (*session).storms,
	"precheck": (*session).prechecks,
	"scale":    (*session).scale,
	"cost":     (*session).cost,
}

const (
	measureVariable = "CANARYSYNC_BENCH_MEASURE"
	figuresVariable = "CANARYSYNC_BENCH_FIGURES"
)

// figures are what a virtual measure hands back.
type figures struct {
	Rows    []row
	Details []table
}

// virtual is the measure that runs one of virtualMeasures, in this package's test binary.
func virtual(name string) measure {
	return measure{name, func(s *session, ctx context.Context) ([]row, error) {
		binary, file := filepath.Join(s.dir, "bench.test.exe"), filepath.Join(s.dir, name+".json")
		if _, err := os.Stat(binary); err != nil {
			build := exec.CommandContext(ctx, "go", "test", "-c", "-o", binary, "./internal/testkit/bench")
			build.Dir = tools.Root()
			if out, err := build.CombinedOutput(); err != nil {
				return nil, fmt.Errorf("building the measures: %w\n%s", err, out)
			}
		}
		cmd := exec.CommandContext(ctx, binary, "-test.run=^TestOneVirtualMeasure$", "-test.timeout=30m")
		cmd.Dir, cmd.Env = tools.Root(), append(os.Environ(), "GOGC=300", measureVariable+"="+name, figuresVariable+"="+file)
		cmd.Stderr = s.Log
		if out, err := cmd.Output(); err != nil {
			return nil, fmt.Errorf("%w\n%s", err, out)
		}
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		var got figures
		err = json.Unmarshal(text, &got)
		s.details = append(s.details, got.Details...)
		return got.Rows, err
	}}
}
