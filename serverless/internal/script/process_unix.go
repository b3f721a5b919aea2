//go:build unix

package script

import (
	"os/exec"
	"runtime"
	"syscall"
)

// runGroup runs cmd in a process group of its own, and leaves nothing of that group running.
func runGroup(cmd *exec.Cmd) error {
	runtime.LockOSThread() // to the kernel, the parent is this thread
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		return err
	}
	err := cmd.Wait()
	_ = cmd.Cancel() // as a rule, the group is gone already
	return err
}
