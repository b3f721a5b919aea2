//go:build unix

package script

import (
	"os/exec"
	"runtime"
	"sync"
	"syscall"
)

// group is a process group: an interpreter, and all that it starts.
type group struct {
	id    int
	guard *exec.Cmd // nil on a system with no shell

	mu     sync.Mutex
	closed bool // the id may then be another group's
}

// startGroup starts cmd in a group of its own. The same goroutine must call close.
func startGroup(cmd *exec.Cmd) (*group, error) {
	runtime.LockOSThread() // to the kernel, the parent is this thread
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		runtime.UnlockOSThread()
		return nil, err
	}
	return &group{id: cmd.Process.Pid, guard: startGuard(cmd.Process.Pid)}, nil
}

// startGuard adds a process that kills its group when the worker is gone, however that came about. It learns of it from
// the end of a pipe that only the worker has open.
func startGuard(id int) *exec.Cmd {
	guard := exec.Command("/bin/sh", "-c", "trap '' HUP INT TERM; read line; kill -s KILL 0")
	guard.Env, guard.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true, Pgid: id}
	if _, err := guard.StdinPipe(); err != nil || guard.Start() != nil {
		return nil
	}
	return guard
}

func (g *group) kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		_ = syscall.Kill(-g.id, syscall.SIGKILL) // it may be gone already
	}
}

// close kills what is left of the group, once the interpreter has been waited for.
func (g *group) close() {
	defer runtime.UnlockOSThread()
	g.kill()
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	if g.guard != nil {
		_ = g.guard.Wait() // it was killed
	}
}
