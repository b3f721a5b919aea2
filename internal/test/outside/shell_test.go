package outside

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const sagaModule = "github.com/sagagen/saga"

// A shell is a directory, and what to add to the environment of the programs that run there.
type shell struct {
	dir string
	env []string
}

func checkout(t *testing.T) shell {
	t.Helper()
	root, err := filepath.Abs("../../..")
	must(t, err)
	return shell{dir: root}
}

func (s shell) with(env ...string) shell { return shell{s.dir, slices.Concat(s.env, env)} }

func (s shell) command(t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	// In a git hook, variables such as GIT_INDEX_FILE would lead git to the user's own repository.
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") })
	cmd.Dir, cmd.Env = s.dir, slices.Concat(inherited, []string{"GOWORK=off"}, s.env)
	return cmd
}

// run returns the program's standard output, trimmed.
func (s shell) run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := s.command(t, program, args...)
	cmd.Stderr = &stderr
	began := time.Now()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, out, &stderr)
	}
	t.Logf("%s: %s %s", time.Since(began).Round(100*time.Millisecond), program, strings.Join(args, " "))
	return strings.TrimSpace(string(out))
}

func write(t *testing.T, name string, data []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o777))
	must(t, os.WriteFile(name, data, 0o666))
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return data
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
