package testkit

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	// Patience is how long a helper waits for what should take moments, on a loaded machine.
	Patience   = 90 * time.Second
	shownBytes = 6 << 10
)

// A Process is a running program whose output is captured.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

// Start runs cmd until the test ends, and logs the end of its output if the
// test fails. It captures whichever of Stdout and Stderr is not set.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	cmd.SysProcAttr, cmd.WaitDelay = diesWithTest(), 5*time.Second
	Must(t, cmd.Start())
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // ProcessState holds the outcome
	}()
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			t.Logf("%s\nstdout: %s\nstderr: %s", p, tail(p.Stdout()), tail(p.Stderr()))
		}
	})
	return p
}

// Run runs cmd to its end, which must be a success, and returns its standard output.
func Run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	p := Start(t, cmd)
	if code := p.Wait(); code != 0 {
		t.Fatalf("%s exited with %d", p, code)
	}
	return p.Stdout()
}

// RunToExit runs cmd to its end, expects an exit code of it, and returns all that it printed.
func RunToExit(t testing.TB, cmd *exec.Cmd, wantCode int) string {
	t.Helper()
	p := Start(t, cmd)
	if code := p.Wait(); code != wantCode {
		t.Errorf("%s exited with %d, want %d", p, code, wantCode)
	}
	return p.Stdout() + p.Stderr()
}

func (p *Process) String() string {
	return fmt.Sprintf("%s %s (pid %d)", filepath.Base(p.cmd.Path), strings.Join(p.cmd.Args[1:], " "), p.PID())
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Signal sends a signal, such as SIGSTOP to freeze the process and SIGCONT to thaw it.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	Must(p.t, p.cmd.Process.Signal(signal))
}

// Kill is kill -9, and returns once the process has gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.done
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait returns the exit code, which is -1 after death by a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%s is still running after %v", p, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Await is Eventually with Patience, and fails at once if the process ends first.
func (p *Process) Await(check func() error) {
	p.t.Helper()
	Eventually(p.t, Patience, func() error {
		p.t.Helper()
		exited := p.Exited()
		err := check()
		if err != nil && exited {
			p.t.Fatalf("%s ended (%v): %v", p, p.cmd.ProcessState, err)
		}
		return err
	})
}

// AwaitOutput waits for text on standard output or standard error.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	p.Await(func() error {
		if !strings.Contains(p.Stdout(), text) && !strings.Contains(p.Stderr(), text) {
			return fmt.Errorf("%s has not printed %q", p, text)
		}
		return nil
	})
}

// AwaitListening waits until addr takes connections.
func (p *Process) AwaitListening(addr string) {
	p.t.Helper()
	p.Await(func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// An output may be read while the process writes to it.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func tail(text string) string { return text[max(len(text)-shownBytes, 0):] }
