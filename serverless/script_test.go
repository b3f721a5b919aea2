package serverless_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
)

const scriptCaller = `id: w
functions: [{name: f, operation: "local://%s"}]
retries: [{name: twice, delay: PT0.001S, maxAttempts: 2}]
states: [{name: S, type: operation, actions: [{functionRef: f, retryRef: twice}], end: true}]
`

// runScript returns the instance's result and the worker's log.
func runScript(t *testing.T, file, code string) (output json.RawMessage, log string, err error) {
	t.Helper()
	needs(t, map[bool]string{true: "python3", false: "node"}[strings.HasSuffix(file, ".py")])
	dir := folder(t, "w.yaml", fmt.Sprintf(scriptCaller, "shop#pay"), "shop/scripts/"+file, code)
	var logged bytes.Buffer
	w := work(t, load(t, dir, serverless.WithScripts("local", dir)), runtime.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))))
	output, err = w.result(w.start("w", `{"n": 1}`))
	w.stop()
	return output, logged.String(), err
}

func TestScripts(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, file, code, output, failure, logged string }{
		{
			name: "context", file: "pay.js", output: `{"attempt": 2, "keyed": true, "n": 2, "state": "S"}`, logged: "first try",
			code: `module.exports = async (c) => c.attempt == 1 ? (console.log("first try"), {error: {message: "no"}})
				: {data: {n: c.data.n + 1, attempt: c.attempt, keyed: c.idempotencyKey.length > 20, state: c.state}}`,
		},
		{
			name: "context", file: "pay.py", output: `{"attempt": 2, "keyed": true, "n": 2}`, logged: "try 2",
			code: "def handler(ctx):\n print('try', ctx.attempt, end='')\n if ctx.attempt == 1: raise ValueError()\n" +
				" return {'data': {'n': ctx.data['n'] + 1, 'attempt': ctx['attempt'], 'keyed': len(ctx.idempotency_key) > 20}}",
		},
		{name: "module", file: "pay.mjs", code: `export default () => ({data: {m: "é"}})`, output: `{"m": "é", "n": 1}`},
		{name: "error", file: "pay.js", code: `module.exports = () => ({error: {message: "declined", code: 402}})`, failure: "declined (402)"},
		{name: "exception", file: "pay.py", code: "def handler(ctx): return 1 / 0", failure: "ZeroDivisionError", logged: "Traceback"},
		{name: "exit", file: "pay.js", code: `module.exports = () => process.exit(3)`, failure: "pay.js ended with no result: exit status 3"},
		{name: "bare result", file: "pay.js", code: `module.exports = () => ({paid: true})`, failure: "must return {data: ...}"},
		{name: "no function", file: "pay.js", code: ``, failure: "must export a function"},
	} {
		t.Run(c.name+" "+c.file, func(t *testing.T) {
			t.Parallel()
			output, log, err := runScript(t, c.file, c.code)
			if c.failure != "" {
				wantError(t, err, c.failure)
			} else {
				must(t, err)
				wantJSON(t, output, c.output)
			}
			if !strings.Contains(log, c.logged) {
				t.Errorf("the log lacks %q:\n%s", c.logged, log)
			}
		})
	}
}

// JavaScript's numbers would round an account's number to that of another.
func TestALongIntegerPassesThroughAScriptWithItsDigits(t *testing.T) {
	t.Parallel()
	for program, script := range map[string][2]string{
		"node":    {"pay.js", "module.exports = (c) => ({data: {...c.data, seen: `${c.data.account}`, safe: c.data.safe - 1}})"},
		"python3": {"pay.py", "def handler(c): return {'data': {**c.data, 'seen': str(c.data['account']), 'safe': c.data['safe'] - 1}}"},
	} {
		t.Run(program, func(t *testing.T) {
			needs(t, program)
			const same = `"account": 1234567890123456789, "list": [-9007199254740993, 0.1234567890123456], "text": "\\\" 1234567890123456789 \\"`
			dir := folder(t, "w.yaml", fmt.Sprintf(scriptCaller, "shop#pay"), "shop/scripts/"+script[0], script[1])
			for _, opts := range [][]serverless.Option{nil, {warm}} {
				w := work(t, load(t, dir, append(opts, serverless.WithScripts("local", dir))...))
				w.wantOutput(w.start("w", `{"safe": 9007199254740991, `+same+`}`), `{"safe": 9007199254740990, "seen": "1234567890123456789", `+same+`}`)
			}
		})
	}
}

// The script holds a connection, which ends only with its process. If it is too slow to make one, the retry does.
func TestATimeoutEndsTheProcessOfAScript(t *testing.T) {
	t.Parallel()
	t.Run("cold", func(t *testing.T) { testTimeoutOfScript(t) })
	t.Run("warm", func(t *testing.T) { testTimeoutOfScript(t, warm) })
}

func testTimeoutOfScript(t *testing.T, opts ...serverless.Option) {
	t.Parallel()
	needs(t, "node")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close() //nolint:errcheck // nothing is written
	dir := folder(t, "w.yaml", strings.Replace(fmt.Sprintf(scriptCaller, "shop#hang"), ", maxAttempts: 2", "", 1)+"timeouts: {actionExecTimeout: PT1S}",
		"shop/scripts/hang.js", `module.exports = (c) => new Promise(() => require("net").connect(c.data.port, "127.0.0.1", () => { for (;;); }))`)
	w := work(t, load(t, dir, append(opts, serverless.WithScripts("local", dir))...))
	id := w.start("w", fmt.Sprintf(`{"port": %d}`, listener.Addr().(*net.TCPAddr).Port))
	held, err := listener.Accept()
	must(t, err)
	_, _ = io.Copy(io.Discard, held) // a reset ends it too
	must(t, held.Close())
	if e := w.await(id, runtime.AttemptErrored, "f"); serverless.ErrorCode(e.Err) != "timeout" {
		t.Errorf("the attempt failed with %v", e.Err)
	}
	must(t, w.admin.Terminate(t.Context(), id))
}

func TestAScriptsNameCannotLeaveItsFolder(t *testing.T) {
	t.Parallel()
	root := folder(t, "scripts/out.js", "", "inside/shop/scripts/in.js", "")
	must(t, os.Symlink(filepath.Join(root, "scripts/out.js"), filepath.Join(root, "inside/shop/scripts/link.js")))
	for name, want := range map[string]string{
		"..#out": "does not name a script", "shop/../..#out": "does not name a script", "shop#../../../scripts/out": "does not name a script",
		root + "#out": "does not name a script", "shop#link": "is a link that leads out", "shop#absent": "there is no script",
	} {
		_, err := serverless.Load(folder(t, "w.yaml", fmt.Sprintf(scriptCaller, name)), serverless.WithScripts("local", filepath.Join(root, "inside")))
		wantProblems(t, err, "2: "+want)
	}
}

func TestTheExamplesRun(t *testing.T) {
	t.Parallel()
	needs(t, "node")
	needs(t, "python3")
	const dir = "../examples/definitions"
	w := work(t, load(t, dir, serverless.WithScripts("script", dir)))
	want := map[string]string{
		w.start("marketplace", `{"items": [{"sku": "lamp", "cents": 2400, "count": 2}]}`): `{"parcels": ["2 x lamp"], "status": "closed", "total": 4800}`,

		w.start("quote", `{"failures": 2}`): `{"attempt": 3, "failures": 2, "rate": 1.08}`,
		w.start("quote", `{"failures": 4}`): `{"failures": 4, "rate": 1.07, "stale": true}`,

		w.start("order", `{"sku": "a", "cents": 1, "country": "AQ"}`): `{"sku": "a", "cents": 1, "country": "AQ", "status": "declined",
			"stock": "released", "payment": "refunded", "reason": "no carrier goes to Antarctica"}`,
		w.start("order", `{"sku": "a", "cents": 1, "country": "NO"}`): `{"sku": "a", "cents": 1, "country": "NO", "status": "shipped",
			"stock": "reserved", "payment": "charged"}`,
	}
	for id, output := range want {
		w.wantOutput(id, output)
	}
}
