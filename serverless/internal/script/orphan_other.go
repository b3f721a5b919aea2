//go:build unix && !linux

package script

import "syscall"

func dieWithParent(*syscall.SysProcAttr) {}
