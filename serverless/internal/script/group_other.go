//go:build !unix && !windows

package script

import "os/exec"

// group is only the interpreter on this system.
type group struct{ cmd *exec.Cmd }

func startGroup(cmd *exec.Cmd) (*group, error) { return &group{cmd}, cmd.Start() }

func (g *group) kill() { _ = g.cmd.Process.Kill() }

func (g *group) close() {}
