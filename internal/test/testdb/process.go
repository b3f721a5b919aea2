package testdb

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
)

// Process is a child of a test.
type Process struct {
	*os.Process
	ended chan struct{}
	err   error
}

// StartProcess starts cmd and kills it when the test ends. On Linux it also dies with a test binary that is killed or
// times out, and so runs no clean-up.
func StartProcess(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	dieWithParent(cmd)
	p := &Process{ended: make(chan struct{})}
	started := make(chan error)
	go func() {
		// To the kernel the parent is this thread, which must therefore last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			p.err = cmd.Wait()
			close(p.ended)
		}
	}()
	if err := <-started; err != nil {
		tb.Fatal(err)
	}
	p.Process = cmd.Process
	tb.Cleanup(p.Kill)
	return p
}

// Kill sends SIGKILL, unless the process has ended, and waits until it has.
func (p *Process) Kill() {
	_ = p.Process.Kill()
	<-p.ended
}

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end, and returns an error unless its status was 0.
func (p *Process) Wait() error {
	<-p.ended
	return p.err
}
