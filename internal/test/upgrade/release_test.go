package upgrade

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// release is the commit of the last release, which has format 1.
const release = "229a3f2709bf795385341c4d7a3d5b23301fed32"

func TestMain(m *testing.M) {
	if os.Getenv(sourceVariable) != "" {
		runProgram()
		return
	}
	m.Run()
}

// buildRelease compiles program_test.go against the release's source, and returns the program's path.
func buildRelease(t *testing.T) string {
	const root = "../../.."
	if exec.Command("git", "-C", root, "cat-file", "-e", release+"^{commit}").Run() != nil {
		t.Skip("needs the commit " + release + ", which this copy of the repository lacks: use a full clone, or run git fetch --unshallow")
	}
	archive := run(t, root, "git", "archive", "--format=zip", release, "go.mod", "go.sum", "internal", "runtime", "store")
	source, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, source))

	text, err := os.ReadFile("program_test.go")
	must(t, err)
	text = append(bytes.Replace(text, []byte("package upgrade"), []byte("package main"), 1), "\nfunc main() { runProgram() }\n"...)
	must(t, os.WriteFile(filepath.Join(dir, "main.go"), text, 0o666))
	program := filepath.Join(dir, "release.exe")
	run(t, dir, "go", "build", "-buildvcs=false", "-ldflags=-w", "-o", program, ".")
	return program
}

func run(t *testing.T, dir, program string, args ...string) []byte {
	t.Helper()
	var complaints bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "GOWORK=off"), &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, &complaints)
	}
	return out
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
