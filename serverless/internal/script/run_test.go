package script

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/history"
)

func TestAModuleThatIsMissingAtLoadMakesTheScriptUnavailable(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, file, code, want string }{
		{"require", "pay.js", `require("@acme/absent/deep")`, `the package @acme/absent/deep is not installed: run "npm install @acme/absent" in DIR`},
		{"import", "pay.mjs", `import "absent"`, `the package absent is not installed: run "npm install absent" in DIR`},
		{"own file", "pay.js", `require("./absent")`, `the file ./absent is missing`},
		{"newer node", "pay.js", `require("node:absent")`, `may be too old`},
		{"import", "pay.py", "import absent.deep", `the module absent is not installed: install the package that has it, with "`},
		{"wrapped", "pay.py", "try: import absent\nexcept ImportError: raise ImportError('no')", `the module absent is not installed`},
	} {
		coldAndWarm(t, c.name+" "+c.file, func(t *testing.T, limits *Limits) {
			s := open(t, limits, c.file, c.code, "../../package.json", "{}")
			_, err := s.pay("a")
			wantError(t, err, strings.Replace(c.want, "DIR", s.dir, 1))
			if !isUnavailable(err) || strings.Contains(err.Error(), "\n") || len(s.log()) > 0 {
				t.Errorf("want one line that is marked as unavailable, and no log: %#v, %q", err, s.log())
			}
		})
	}
}

// The handler may have acted, so the attempt counts.
func TestAModuleThatIsMissingInAHandlerFailsTheAttempt(t *testing.T) {
	t.Parallel()
	for file, code := range map[string]string{"pay.js": `require("absent")`, "pay.py": "import absent"} {
		coldAndWarm(t, file, func(t *testing.T, limits *Limits) {
			s := open(t, limits, file, counter(file, code))
			_, err := s.pay("a")
			if wantError(t, err, "absent is not installed"); isUnavailable(err) {
				t.Error("the error says that the call was not made")
			}
			s.write("node_modules/absent/index.js", "")
			s.write("absent.py", "")
			s.want("a", "1")
		})
	}
}

func TestAnInterpreterThatCannotRunTheRunnerMakesTheScriptUnavailable(t *testing.T) {
	t.Parallel()
	for _, warm := range []bool{false, true} {
		s := open(t, nil, "pay.js", "")
		found, err := Find(s.dir, "local://shop#pay")
		must(t, err)
		tooNew := mode{[]string{"-e", "syntax of ?! the future"}, "node 99"}
		found.language = &language{cold: tooNew, warm: tooNew}
		if warm {
			s = open(t, &roomy)
		}
		_, err = s.run(t.Context(), found, "a", nil)
		if wantError(t, err, "pay.js needs node 99 or later"); !isUnavailable(err) {
			t.Errorf("%v counts as an attempt", err)
		}
		found.program = filepath.Join(s.dir, "absent")
		_, err = s.run(t.Context(), found, "a", nil)
		if wantError(t, err, "pay.js cannot be started"); !isUnavailable(err) {
			t.Errorf("%v counts as an attempt", err)
		}
	}
}

// parents start a child that holds a tether, and never return.
var parents = map[string]string{
	"pay.js": `require("child_process").spawnSync(process.execPath, ["-e", "require('net').connect(PORT, '127.0.0.1')"])`,
	"pay.py": `subprocess.run([sys.executable, "-c", "import socket; socket.create_connection(('127.0.0.1', PORT)).recv(1)"])`,
}

func TestCancellingACallEndsTheChildrenOfItsScript(t *testing.T) {
	t.Parallel()
	for file, code := range parents {
		coldAndWarm(t, file, func(t *testing.T, limits *Limits) {
			child := newTether(t)
			s := open(t, limits, file, counter(file, child.in(code)))
			ctx, cancel := context.WithCancel(t.Context())
			failed := make(chan error)
			go func() {
				_, err := s.try(ctx, "shop#pay", "a", "a")
				failed <- err
			}()
			awaitEnd := child.accept()
			cancel()
			if err := <-failed; !errors.Is(err, context.Canceled) {
				t.Errorf("the call ended with %v", err)
			}
			awaitEnd()
			s.want("b", "1")
		})
	}
}

// The test runs itself as the worker.
func TestKillingTheWorkerEndsTheChildrenOfItsScripts(t *testing.T) {
	t.Parallel()
	const variable = "SCRIPTS_OF_DOOMED_WORKER"
	if dir := os.Getenv(variable); dir != "" {
		s := open(t, &roomy)
		s.dir = dir
		s.want("a", "no result")
	}
	child := newTether(t)
	s := open(t, nil, "pay.py", counter("pay.py", child.in(parents["pay.py"])))
	worker := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	worker.Env = append(os.Environ(), variable+"="+s.dir, "TMPDIR="+s.dir)
	must(t, worker.Start())
	awaitEnd := child.accept()
	must(t, worker.Process.Kill())
	_ = worker.Wait() // it was killed
	awaitEnd()
}

func TestOutputIsLoggedUnderItsCallWithoutSecrets(t *testing.T) {
	t.Parallel()
	for file, code := range map[string]string{
		"pay.js": `module.exports = (c) => { for (const s of [process.stdout, process.stderr]) { s.write(c.data + " hun"); s.write("ter2") } }`,
		"pay.py": "import sys\ndef handler(c):\n for s in sys.stdout, sys.stderr: s.write(c.data + ' hun'); s.write('ter2')",
	} {
		coldAndWarm(t, file, func(t *testing.T, limits *Limits) {
			s := open(t, limits, file, code)
			s.secret = "hunter2"
			s.want("a", "null")
			s.want("b", "null")
			if want := []string{"a: a [secret]", "a: a [secret]", "b: b [secret]", "b: b [secret]"}; !slices.Equal(s.log(), want) {
				t.Errorf("the log is %q, want %q", s.log(), want)
			}
		})
	}
}

func TestLargeValuesPassAndAnOversizedResultIsRefused(t *testing.T) {
	t.Parallel()
	for file, code := range map[string]string{
		"pay.js": `module.exports = (c) => ({data: c.data === "a" ? "x".repeat(13 << 20) : c.data})`,
		"pay.py": `def handler(c): return {"data": "x" * (13 << 20) if c.data == "a" else c.data}`,
	} {
		coldAndWarm(t, file, func(t *testing.T, limits *Limits) {
			s := open(t, limits, file, code)
			if _, err := s.pay("a"); !errors.Is(err, history.ErrTooLarge) {
				t.Errorf("the call ended with %v", err)
			}
			large := strings.Repeat("é\r\n\x1a😀", 30_000)
			if got, err := s.try(t.Context(), "shop#pay", "b", large); err != nil || got != large {
				t.Errorf("%d bytes came back as %d, with %v", len(large), len(got), err)
			}
		})
	}
}

func TestAScriptThatEndsWithNoResultFailsOnlyItsOwnCall(t *testing.T) {
	t.Parallel()
	for i, c := range []struct{ file, code, want string }{
		{"pay.js", `process.exit(3)`, "ended with no result: exit status 3"},
		{"pay.js", `await new Promise(() => {})`, "ended before its function returned"},
		{"pay.js", `await new Promise(() => setTimeout(() => { throw new Error("no") }))`, "ended with no result: exit status 1"},
		{"pay.py", `sys.exit(3)`, "ended with no result: exit status 3"},
	} {
		coldAndWarm(t, fmt.Sprint(i), func(t *testing.T, limits *Limits) {
			s := open(t, limits, c.file, counter(c.file, c.code))
			s.want("before", "1")
			_, err := s.pay("a")
			wantError(t, err, c.want)
			s.want("after", "1")
		})
	}
}

func TestAScriptsStandardInputIsEmpty(t *testing.T) {
	t.Parallel()
	for file, code := range map[string]string{"pay.js": `for await (const _ of process.stdin) calls++`, "pay.py": `assert not sys.stdin.read()`} {
		coldAndWarm(t, file, func(t *testing.T, limits *Limits) { open(t, limits, file, counter(file, code)).want("a", "1") })
	}
}
