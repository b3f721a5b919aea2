package serverless_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
)

var warm = serverless.WithWarmScripts(serverless.WarmScripts{})

func ExampleWithWarmScripts() {
	const dir = "../examples/definitions"
	defs, err := serverless.Load(dir, serverless.WithScripts("script", dir),
		serverless.WithWarmScripts(serverless.WarmScripts{Interpreters: 8, Memory: 128 << 20}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(defs.IDs())
}

// The script holds a connection, which ends only with its process.
func TestAWarmInterpreterLastsUntilItsWorkerStops(t *testing.T) {
	t.Parallel()
	needs(t, "python3")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close() //nolint:errcheck // nothing is written
	dir := folder(t, "w.yaml", fmt.Sprintf(scriptCaller, "shop#pay"), "shop/scripts/pay.py", fmt.Sprintf(`import socket
held, calls = socket.create_connection(("127.0.0.1", %d)), []
def handler(ctx):
    calls.append(1)
    return {"data": {"calls": len(calls)}}`, listener.Addr().(*net.TCPAddr).Port))
	w := work(t, load(t, dir, serverless.WithScripts("local", dir), serverless.WithWarmScripts(serverless.WarmScripts{Idle: time.Hour})))
	w.wantOutput(w.start("w", `{}`), `{"calls": 1}`)
	w.wantOutput(w.start("w", `{}`), `{"calls": 2}`)
	held, err := listener.Accept()
	must(t, err)
	w.stop()
	_, _ = io.Copy(io.Discard, held) // a reset ends it too
	must(t, held.Close())
}

func TestAMissingPackageMakesTheInstanceStuckUntilItIsInstalled(t *testing.T) {
	t.Parallel()
	needs(t, "node")
	for name, opts := range map[string][]serverless.Option{"cold": nil, "warm": {warm}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := folder(t, "w.yaml", fmt.Sprintf(scriptCaller, "shop#pay"),
				"shop/scripts/pay.js", `const fee = require("fees"); module.exports = (c) => ({data: {fee, attempt: c.attempt}})`)
			w := work(t, load(t, dir, append(opts, serverless.WithScripts("local", dir))...))
			id := w.start("w", `{}`)
			wantError(t, w.await(id, runtime.WorkflowStuck, "").Err, `run "npm install fees" in `)
			must(t, os.Rename(folder(t, "fees/index.js", "module.exports = 30"), filepath.Join(dir, "shop", "node_modules")))
			must(t, w.admin.Resume(t.Context(), id))
			w.wantOutput(id, `{"fee": 30, "attempt": 1}`)
		})
	}
}

func TestALimitOfWarmScriptsCannotBeNegative(t *testing.T) {
	_, err := serverless.Load("testdata/transfer.sw.yaml", serverless.WithWarmScripts(serverless.WarmScripts{Memory: -1}))
	wantError(t, err, "a limit of WithWarmScripts is negative")
}

// BenchmarkWarmScripts reports the steps a second with a process for each call, with warm interpreters, and their ratio.
// The cold worker runs one round, and the warm one b.N.
func BenchmarkWarmScripts(b *testing.B) {
	for _, c := range []struct{ program, file, code string }{
		{"node", "add.js", `module.exports = async (ctx) => ({data: {n: ctx.data.n + 1}})`},
		{"python3", "add.py", `def handler(ctx): return {"data": {"n": ctx.data["n"] + 1}}`},
	} {
		b.Run(c.program, func(b *testing.B) {
			if _, err := exec.LookPath(c.program); err != nil {
				b.Skip(err)
			}
			dir := folder(b, "shop/scripts/"+c.file, c.code, "w.yaml", `id: w
functions: [{name: f, operation: "local://shop#add"}]
states: [{name: S, type: operation, end: true, actions: [`+strings.Repeat("{functionRef: f}, ", stepsInInstance)+`]}]`)
			cold := stepRate(b, load(b, dir, serverless.WithScripts("local", dir)), oneRound())
			quick := stepRate(b, load(b, dir, serverless.WithScripts("local", dir), warm), b.Loop)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(cold, "cold-steps/s")
			b.ReportMetric(quick, "warm-steps/s")
			b.ReportMetric(quick/cold, "warm/cold")
		})
	}
}

const instancesInRound, stepsInInstance = 16, 25

func oneRound() func() bool {
	rounds := 0
	return func() bool {
		rounds++
		return rounds == 1
	}
}

// stepRate has a new worker run rounds of instances, and checks their results.
func stepRate(b *testing.B, defs *serverless.Definitions, another func() bool) float64 {
	w := runtime.NewWorker(testdb.Open(b, testdb.SQLitePath(b)))
	must(b, defs.Register(w))
	ctx, stop := context.WithCancel(b.Context())
	var working errgroup.Group
	working.Go(func() error { return w.Run(ctx) })
	defer func() {
		stop()
		must(b, working.Wait())
	}()

	began, steps := time.Now(), 0
	for another() {
		var round errgroup.Group
		for range instancesInRound {
			first := steps
			steps += stepsInInstance
			round.Go(func() error { return countFrom(ctx, w.Client(), first) })
		}
		must(b, round.Wait())
	}
	return float64(steps) / time.Since(began).Seconds()
}

func countFrom(ctx context.Context, client runtime.Client, first int) error {
	id, err := client.Start(ctx, "w", json.RawMessage(fmt.Sprintf(`{"n": %d}`, first)))
	if err != nil {
		return err
	}
	var output struct{ N int }
	if err := client.Result(ctx, id, &output); err != nil {
		return err
	}
	if output.N != first+stepsInInstance {
		return fmt.Errorf("counting from %d ended at %d", first, output.N)
	}
	return nil
}
