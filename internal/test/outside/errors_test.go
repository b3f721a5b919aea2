//go:build unix

package outside

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// Each run of a program here is a fresh process, which has only the database and its own binary to go by.
func TestStoredErrorsMatchInOtherProcesses(t *testing.T) {
	root := checkout(t)
	// With other compiler flags than the user's, nothing in the build cache would fit.
	app := shell{dir: t.TempDir()}.with("GOFLAGS=" + root.run(t, "go", "env", "GOFLAGS") + " -mod=mod")
	must(t, os.CopyFS(app.dir, os.DirFS("testdata/errors")))
	write(t, filepath.Join(app.dir, "go.mod"), read(t, root.dir, "go.mod"))
	write(t, filepath.Join(app.dir, "go.sum"), read(t, root.dir, "go.sum"))
	app.run(t, "go", append(byCheckout(root).add, "-module=example.com/app")...)
	app.run(t, "go", "tool", "sagagen", "./...")
	app.run(t, "go", "build", raceFlag(), "-o", "bin/", "./worker", "./client")
	if bytes.Contains(read(t, app.dir, "bin", "client"), []byte("gatewayError")) {
		t.Fatal("the client links the error's type")
	}

	const all = "declared=true imported=true unlisted=true other=false"
	for _, c := range []struct{ program, arg, want string }{
		{"worker", "crash", "workflow: " + all},
		{"worker", "finish", "workflow: " + all + "\ncause: " + all + "\nforward: " + all},
		// Without the type, nothing can be asked about a sentinel that no generated code lists.
		{"client", "", "client: declared=true imported=true unlisted=false other=false"},
		{"worker", "result", "client: " + all},
	} {
		if got := app.run(t, filepath.Join(app.dir, "bin", c.program), c.arg); got != c.want {
			t.Errorf("%s %s printed:\n%s\nwant:\n%s", c.program, c.arg, got, c.want)
		}
	}
}
