package script

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestAnInterpreterIsKeptAfterAResultAndAfterAnException(t *testing.T) {
	t.Parallel()
	for file, code := range map[string]string{"pay.js": `throw new Error("declined")`, "pay.py": `raise ValueError("declined")`} {
		s := open(t, &roomy, file, counter(file, code))
		s.want("b", "1")
		_, err := s.pay("a")
		wantError(t, err, "declined")
		s.want("c", "2")
	}
}

func TestAnInterpreterIsKeptAfterAnHTTPRequest(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "paid") }))
	defer server.Close()
	for file, code := range map[string]string{
		"pay.js": `await (await fetch("URL")).text()`,
		"pay.py": `import urllib.request as r; r.build_opener(r.ProxyHandler({})).open("URL").read()`,
	} {
		s := open(t, &roomy, file, counter(file, strings.Replace(code, "URL", server.URL, 1)))
		s.want("a", "1")
		s.want("a", "2")
		s.want("a", "3")
	}
}

func TestAnInterpreterIsReplacedAfterACallThatCouldAffectTheNext(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, file, code, reason string }{
		{"timer", "pay.js", `setTimeout(() => {}, 1e6)`, "left work behind (Timeout)"},
		{"rejection", "pay.js", `Promise.reject(new Error("lost"))`, "left an error that nothing handled"},
		{"directory", "pay.js", `process.chdir("..")`, "changed its directory"},
		{"environment", "pay.js", `process.env.ACCOUNT = "7"`, "changed its directory or its environment"},
		{"child", "pay.js", `(await import("child_process")).execSync("exit 0")`, "started a process"},
		{"thread", "pay.py", `threading.Timer(1e6, print).start()`, "left a thread running"},
		{"directory", "pay.py", `os.chdir("..")`, "changed its directory"},
		{"environment", "pay.py", `os.environ["ACCOUNT"] = "7"`, "its environment"},
		{"output", "pay.py", `sys.stdout.close()`, "its output"},
		{"child", "pay.py", `os.system("exit 0")`, "started a process"},
	} {
		t.Run(c.name+" "+c.file, func(t *testing.T) {
			t.Parallel()
			s := open(t, &roomy, c.file, counter(c.file, c.code))
			s.want("a", "1")
			s.wantLogged("a", c.reason)
			if len(s.interpreters()) > 0 {
				t.Error("the interpreter is still running")
			}
		})
	}
}

// The timer of call a fires once call b has begun, and b waits for that.
func TestWhatACallDoesLateIsLoggedUnderItAndFailsNoOther(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, code, logged, next string }{
		{"print", `process.stdout.write("late hun"); process.stdout.write("ter2\n")`, "late [secret]", "3"},
		{"throw", `throw new Error("late hunter2")`, "late [secret]", "1"},
		{"reject", `Promise.reject(new Error("late hunter2"))`, "late [secret]", "1"},
		{"exit", `process.exit(1)`, "process.exit is refused", "1"},
		{"chdir", `process.chdir("..")`, "process.chdir is refused", "1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := open(t, &roomy, "pay.js", `let calls = 0, wake;
				module.exports = async (ctx) => {
					if (ctx.data === "a") { const timer = setInterval(() => { if (wake) { clearInterval(timer); wake(); `+c.code+` } }, 1).unref() }
					if (ctx.data === "b") {
						process.stdout.write("own hun");
						await new Promise((resolve) => { const alive = setInterval(() => {}, 1e3); wake = () => { clearInterval(alive); setImmediate(resolve) } });
						console.log("ter2");
					}
					return {data: ++calls};
				}`)
			s.secret = "hunter2"
			s.want("a", "1")
			s.want("b", "2")
			s.want("c", c.next)
			s.wantLogged("a", c.logged)
			s.wantLogged("b", "own [secret]")
		})
	}
}

func TestCallsWithOtherSecretsShareNoInterpreter(t *testing.T) {
	t.Parallel()
	s := open(t, &roomy, "pay.py", counter("pay.py", ""))
	for _, c := range [][2]string{{"first", "1"}, {"second", "1"}, {"first", "2"}} {
		s.secret = c[0]
		s.want("b", c[1])
	}
}

func TestAnInterpreterThatDiedWhileIdleCostsNoAttempt(t *testing.T) {
	t.Parallel()
	for _, file := range languages {
		s := open(t, &roomy, file, counter(file, ""))
		s.want("b", "1")
		s.interpreters()[0].group.kill() // the next call may come before that is noticed
		s.want("b", "1")
		s.interpreters()[0].end()
		s.want("b", "1")
	}
}

// The script connects, and freezes in the same turn of its event loop.
func TestAnInterpreterThatFrozeWhileIdleCostsNoAttempt(t *testing.T) {
	t.Parallel()
	frozen := newTether(t)
	s := open(t, &roomy, "pay.js", counter("pay.js", frozen.in(`setInterval(() => {
		if (!require("fs").existsSync("scripts/freeze")) return;
		require("net").connect(PORT, "127.0.0.1");
		process.nextTick(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0));
	}, 5).unref()`)))
	s.want("a", "1")
	s.write("freeze", "")
	awaitEnd := frozen.accept()
	s.want("b", "1")
	awaitEnd()
}

func TestAnEditIsPickedUp(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, code, edited, text string }{
		{"pay.js", "", "pay.js", `module.exports = () => ({data: N})`},
		{"pay.js", `module.exports = () => ({data: require("../fee.json")})`, "../fee.json", `N`},
		{"pay.mjs", `import fee from "./fee.mjs"; export default () => ({data: fee})`, "fee.mjs", `export default N`},
		{"pay.py", "", "pay.py", `def handler(c): return {"data": N}`},
		{"pay.py", "import fee\ndef handler(c): return {'data': fee.cents}", "fee.py", `cents = N`},
	} {
		t.Run(c.edited, func(t *testing.T) {
			t.Parallel()
			s := open(t, &roomy, c.file, c.code)
			for _, fee := range []string{"1", "2"} {
				s.write(c.edited, strings.Replace(c.text, "N", fee, 1))
				s.want("a", fee)
			}
		})
	}
}

// Two folders have a module of the same name, and their scripts compete for too few interpreters.
func TestEachCallGetsItsOwnResultFromItsOwnModules(t *testing.T) {
	t.Parallel()
	const code = "import fee\ndef handler(c): return {'data': fee.name + c.data}"
	s := open(t, &Limits{Interpreters: 1, Memory: 1 << 30, Idle: time.Hour},
		"pay.py", code, "fee.py", "name = 'shop'", "../../bank/scripts/pay.py", code, "../../bank/scripts/fee.py", "name = 'bank'")
	var calls sync.WaitGroup
	for i := range 100 {
		calls.Go(func() {
			folder, id := []string{"shop", "bank"}[i%2], fmt.Sprint(i)
			if got, err := s.try(t.Context(), folder+"#pay", id, id); err != nil || got != folder+id {
				t.Errorf("call %s in %s gave %s and %v", id, folder, got, err)
			}
			if n := len(s.interpreters()); n > 1 {
				t.Errorf("there are %d interpreters", n)
			}
		})
	}
	calls.Wait()
}

func TestAnInterpreterThatHasGrownIsReplaced(t *testing.T) {
	t.Parallel()
	for file, code := range map[string]string{"pay.js": `globalThis.kept = Buffer.alloc(128 << 20, 1)`, "pay.py": `sys.kept = b"x" * (128 << 20)`} {
		s := open(t, &Limits{Interpreters: 1, Memory: 128 << 20, Idle: time.Hour}, file, counter(file, code))
		s.want("b", "1")
		s.want("a", "2")
		s.want("b", "1")
		s.wantLogged("a", "took more than 128 MiB")
	}
}

func TestAnIdleInterpreterEnds(t *testing.T) {
	t.Parallel()
	held := newTether(t)
	s := open(t, &Limits{Interpreters: 1, Memory: 1 << 30, Idle: time.Millisecond},
		"pay.py", counter("pay.py", held.in(`import socket; sys.kept = socket.create_connection(("127.0.0.1", PORT))`)))
	s.want("a", "1")
	held.accept()()
	if slices.ContainsFunc(s.log(), func(line string) bool { return strings.Contains(line, "not kept warm") }) {
		t.Errorf("it ended for another reason: %q", s.log())
	}
}
