package route

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Problem is one thing wrong with a routes file. Line is 0 for a route that came from no file.
type Problem struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Path    string `json:"path,omitempty"`
	Route   string `json:"route,omitempty"`
	Message string `json:"message"`
}

// String gives the problem on one line, in the FILE:LINE form that editors follow.
func (p Problem) String() string {
	var parts []string
	switch {
	case p.File != "" && p.Line > 0:
		parts = append(parts, fmt.Sprintf("%s:%d", p.File, p.Line))
	case p.File != "":
		parts = append(parts, p.File)
	}
	where := p.Path
	if p.Route != "" {
		parts = append(parts, "route "+shown(p.Route))
		where = routePrefix.ReplaceAllString(where, "")
	}
	if where != "" {
		parts = append(parts, where)
	}
	return strings.Join(append(parts, p.Message), ": ")
}

// Problems is the error of every function here that reads or validates: all that is wrong, by line.
type Problems []Problem

// Error gives one problem a line.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

var (
	routePrefix = regexp.MustCompile(`^routes\[(\d+)\]\.?`)
	plainWord   = regexp.MustCompile(`^[\w.:/@=+-]+$`)
)

// shown quotes the user's text unless it is plain, so that it cannot steer a terminal.
func shown(text string) string {
	if len(text) <= 200 && plainWord.MatchString(text) {
		return text
	}
	return fmt.Sprintf("%.200q", text)
}

// report gathers problems, up to MaxProblems.
type report struct{ problems Problems }

func (r *report) full() bool { return len(r.problems) >= MaxProblems }

func (r *report) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(r.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	if r.full() {
		return append(r.problems, tooManyProblems(r.problems[0].File))
	}
	return r.problems
}

func tooManyProblems(file string) Problem {
	return Problem{File: file, Message: fmt.Sprintf("stopped after %d problems; mend these and run it again", MaxProblems)}
}

// place is a position in the file at which problems can be reported.
type place struct {
	*report
	path string
}

func (p place) key(name string) place {
	if p.path != "" {
		name = "." + name
	}
	return place{p.report, p.path + name}
}

// entry is the place of a key that the user chose, such as a tag's.
func (p place) entry(name string) place { return p.key(shown(name)) }

func (p place) item(i int) place { return place{p.report, p.path + "[" + strconv.Itoa(i) + "]"} }

func (p place) fail(format string, args ...any) { p.failAt(0, format, args...) }

func (p place) failAt(line int, format string, args ...any) {
	if !p.full() {
		p.problems = append(p.problems, Problem{Line: line, Path: p.path, Message: fmt.Sprintf(format, args...)})
	}
}

// parent returns the path that holds path, and "" at the top.
func parent(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

// either joins choices as "a, b or c".
func either(choices []string) string {
	if len(choices) < 2 {
		return strings.Join(choices, "")
	}
	last := len(choices) - 1
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}
