package script

import "syscall"

// dieWithParent keeps the script of a worker that was killed from running beside its own next attempt.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
