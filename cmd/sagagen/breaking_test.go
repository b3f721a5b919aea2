package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestBreakingExitsWithOneForAHarmfulChange(t *testing.T) {
	p := newProject(t)
	for _, command := range []string{"init", "add .", "-c user.name=Test -c user.email=test@example.com commit -m Begin"} {
		git := exec.CommandContext(t.Context(), "git", strings.Fields(command)...)
		git.Dir, git.Env = p.dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", command, err, out)
		}
	}
	p.sagagen(exitOK, "", "breaking", "-against", "HEAD")
	p.write("bank.go", strings.Replace(source, "retries=1", "name=debit", 1))
	p.sagagen(exitFailure, "bank.go:6:2: the step Bank.Debit is gone", "breaking", "-against", "HEAD", "./...")
	p.sagagen(exitFailure, `sagagen: git knows no commit "v1"`, "breaking", "-against", "v1")
}

func TestBreakingNeedsARefAndGit(t *testing.T) {
	p := newProject(t)
	p.sagagen(exitUsage, "sagagen: -against is missing; name the git ref to compare with\nUsage: sagagen breaking", "breaking")
	p.sagagen(exitUsage, "sagagen: -against -tags: a git ref cannot begin with -", "breaking", "-against", "-tags", "eu")
	t.Setenv("PATH", t.TempDir())
	p.sagagen(exitFailure, "sagagen: the old source is read with git, which is not on the PATH", "breaking", "-against", "HEAD")
}
