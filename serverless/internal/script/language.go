package script

import (
	"context"
	"errors"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	_ "embed"
)

var (
	//go:embed runner.js
	nodeRunner string
	//go:embed warm.js
	nodeWarm string
	//go:embed runner.py
	pythonRunner string
	//go:embed warm.py
	pythonWarm string
)

// language says how to start an interpreter.
type language struct {
	// find returns the path of the interpreter's program.
	find       func() (string, error)
	cold, warm mode
}

type mode struct {
	arguments []string
	// needs names the oldest version that will do.
	needs string
}

var (
	// The function keeps the runner's names from being global, where a script would see them.
	node = &language{
		find: func() (string, error) { return onPath("node") },
		cold: mode{[]string{"-e", "(() => {" + nodeRunner + "serveOnce()})()"}, "node 14"},
		warm: mode{[]string{"-e", "(() => {" + nodeRunner + nodeWarm + "serveWarm()})()"}, "node 18"},
	}
	python = &language{
		find: findPython,
		cold: mode{[]string{"-u", "-B", "-c", pythonRunner + "serve_once()"}, "Python 3.6"},
		warm: mode{[]string{"-u", "-B", "-c", pythonRunner + pythonWarm + "serve_warm()"}, "Python 3.8"},
	}
)

var extensions = []struct {
	name     string
	language *language
}{{".js", node}, {".mjs", node}, {".cjs", node}, {".py", python}}

func onPath(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", errors.New(program + ", which is not on the PATH")
	}
	return path, nil
}

// windowsPython remembers the Python that was found, since the search starts processes.
var windowsPython struct {
	sync.Mutex
	path string
}

func findPython() (string, error) {
	if runtime.GOOS != "windows" {
		return onPath("python3")
	}
	windowsPython.Lock()
	defer windowsPython.Unlock()
	_, err := exec.LookPath(windowsPython.path)
	if err != nil {
		windowsPython.path, err = workingPython()
	}
	return windowsPython.path, err
}

// workingPython tries the names that Python has on Windows. A name on the PATH proves nothing there: it may be Python 2,
// or the stub that only advertises the Microsoft Store. So each is asked for the path of its interpreter.
func workingPython() (string, error) {
	const question = "import sys; sys.stdout.buffer.write(sys.executable.encode())" // Python 2 has no buffer
	for _, command := range [][]string{{"python3"}, {"python"}, {"py", "-3"}} {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		cmd := exec.CommandContext(ctx, command[0], append(command[1:], "-c", question)...)
		cmd.Env, cmd.WaitDelay = environment(), pipeDelay
		answer, err := cmd.Output()
		cancel()
		if path := strings.TrimSpace(string(answer)); err == nil && path != "" {
			return path, nil
		}
	}
	return "", errors.New("Python 3, and none of python3, python and py on the PATH starts it") //nolint:staticcheck // it is a name
}
