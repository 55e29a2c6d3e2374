package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"time"
)

const (
	startLimit = 2 * time.Minute
	stopGrace  = 3 * time.Second
	outputKept = 1 << 20
)

// Spec describes a process to start.
type Spec struct {
	Path string
	Args []string
	// Env is the whole environment. Nil inherits this process's.
	Env []string
	Dir string
	// Ready, when set, is polled until it returns nil. See Serves and Listens.
	Ready func(context.Context) error
	// Output also receives what the process prints.
	Output io.Writer
}

// Process is a running program, in a process group of its own.
type Process struct {
	cmd    *exec.Cmd
	output tail
	done   chan struct{}
	stop   sync.Once
}

// Start runs a program until Stop. The context bounds only the wait for it to be ready.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	p := &Process{cmd: exec.Command(spec.Path, spec.Args...), done: make(chan struct{})}
	var out io.Writer = &p.output
	if spec.Output != nil {
		out = io.MultiWriter(out, spec.Output)
	}
	p.cmd.Env, p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = spec.Env, spec.Dir, out, out
	p.cmd.SysProcAttr, p.cmd.WaitDelay = ownGroup(), time.Second

	started := make(chan error)
	go func() {
		// Linux signals the child when the thread that started it ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	if err := p.await(ctx, spec.Ready); err != nil {
		p.Stop()
		return nil, fmt.Errorf("starting %s: %w\n%s", filepath.Base(spec.Path), err, p.Output())
	}
	return p, nil
}

// Run starts a program for the length of a test, and shows its output if the test fails.
func Run(t TB, spec Spec) *Process {
	t.Helper()
	p, err := Start(context.Background(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Stop()
		if t.Failed() {
			out := p.Output()
			t.Logf("%s ended with:\n%s", filepath.Base(spec.Path), out[max(0, len(out)-4096):])
		}
	})
	return p
}

func (p *Process) await(ctx context.Context, ready func(context.Context) error) error {
	if ready == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return fmt.Errorf("it ended with %s", p.cmd.ProcessState)
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Output returns the end of what the process has printed.
func (p *Process) Output() string { return p.output.String() }

// Stop ends the process and its group, and waits for it. It may be called again.
func (p *Process) Stop() {
	p.stop.Do(func() {
		select {
		case <-p.done:
			return
		default:
		}
		signalGroup(p.cmd.Process, false)
		select {
		case <-p.done:
		case <-time.After(stopGrace):
			signalGroup(p.cmd.Process, true)
			<-p.done
		}
	})
}

// Serves is ready once a GET of the URL answers 200.
func Serves(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answered %s", url, resp.Status)
		}
		return nil
	}
}

// Listens is ready once the address takes connections.
func Listens(addr string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

var handedOut sync.Map

// FreePort returns an unused loopback port. It lies below the range that the kernel gives to
// outgoing connections, so none of them takes it before the program binds it.
func FreePort() int {
	for range 1000 {
		port := 12000 + rand.IntN(20000)
		if _, taken := handedOut.LoadOrStore(port, true); taken {
			continue
		}
		if l, err := net.Listen("tcp", loopback(port)); err == nil {
			_ = l.Close()
			return port
		}
	}
	panic("no loopback port can be bound")
}

// FreeAddr returns 127.0.0.1 with a FreePort.
func FreeAddr() string { return loopback(FreePort()) }

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// tail keeps the end of a stream.
type tail struct {
	mu  sync.Mutex
	buf []byte
}

func (t *tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.buf = append(t.buf, b...); len(t.buf) > 2*outputKept {
		t.buf = append([]byte(nil), t.buf[len(t.buf)-outputKept:]...)
	}
	return len(b), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.buf)
}
