//go:build !linux

package testdb

import "os/exec"

// Only Linux can tie a process's life to its parent's. Elsewhere scripts/test ends the whole process group.
func dieWithParent(*exec.Cmd) {}
