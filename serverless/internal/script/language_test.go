//go:build unix

package script

import (
	"os"
	"path/filepath"
	"testing"
)

// Shell scripts stand in for what Windows has on its PATH.
func TestThePythonOfWindowsIsTheFirstThatWorks(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for _, c := range []struct{ program, code, want string }{
		{"python3", "echo 'Python was not found' >&2; exit 49", ""},
		{"py", `[ "$1" = -3 ] && printf launched`, "launched"},
		{"python", "printf plain", "plain"},
	} {
		must(t, os.WriteFile(filepath.Join(dir, c.program), []byte("#!/bin/sh\n"+c.code), 0o755))
		if got, err := workingPython(); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("with %s, it is %q and %v", c.program, got, err)
		}
	}
}
