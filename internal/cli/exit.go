package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"canarysync/internal/app/status"
	"canarysync/internal/core/words"
	"canarysync/internal/route"
)

// exit is an exit code. As an error, it ends a command that has already printed its result.
type exit int

const (
	exitDone exit = iota
	exitFailed
	exitUsage
	exitNotConverged
	exitRolledBack
)

func (e exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// and combines two routes' codes. A failure outranks all else.
func (e exit) and(other exit) exit {
	if e == exitFailed || other == exitFailed {
		return exitFailed
	}
	return max(e, other)
}

func exitOf(o status.Outcome) exit {
	switch o {
	case status.Failed:
		return exitFailed
	case status.NotConverged, status.TimedOut, status.Interrupted, status.NoWayBack:
		return exitNotConverged
	case status.RolledBack:
		return exitRolledBack
	}
	return exitDone
}

func (e exit) style() style {
	switch e {
	case exitDone:
		return green
	case exitNotConverged:
		return yellow
	}
	return red
}

// usageError is bad usage or invalid input.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func (e usageError) Unwrap() error { return e.error }

// errorJSON is what --json prints for a command that has no result.
type errorJSON struct {
	Error struct {
		Code     exit            `json:"exit_code"`
		Message  string          `json:"message"`
		Problems []route.Problem `json:"problems,omitempty"`
	} `json:"error"`
}

// finish reports a command's error, and returns the exit code.
func (a *app) finish(ctx context.Context, err error) exit {
	code, reported := errors.AsType[exit](err)
	if err == nil || reported {
		if code == exitDone && a.out.broken != nil {
			a.err.say(red, "canarysync: the output could not be written: %v", a.out.broken)
			return exitFailed
		}
		return code
	}
	problems, invalid := errors.AsType[route.Problems](err)
	switch _, usage := errors.AsType[usageError](err); {
	case usage || invalid:
		code = exitUsage
	case ctx.Err() != nil:
		code, err = exitNotConverged, errors.New("interrupted; it is safe to run the command again")
	default:
		code = exitFailed
	}
	if a.json {
		var doc errorJSON
		doc.Error.Code, doc.Error.Message, doc.Error.Problems = code, err.Error(), problems
		a.out.json(doc)
		return code
	}
	if invalid {
		for _, p := range problems {
			a.err.say(plain, "%s", p)
		}
		subject := "the file has"
		if slices.ContainsFunc(problems, func(p route.Problem) bool { return p.File != problems[0].File }) {
			subject = "the files have"
		}
		err = fmt.Errorf("%s %s; nothing was changed", subject, words.Count(len(problems), "problem"))
	}
	a.complain(err)
	return code
}

// complain prints an error, or a line for each of several.
func (a *app) complain(err error) {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) && strings.Contains(err.Error(), "\n") {
		for _, one := range joined.Unwrap() {
			a.complain(one)
		}
		return
	}
	a.err.say(red, "canarysync: %v", err)
}
