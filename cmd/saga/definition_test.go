package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

// definitions writes pairs of a name and a text into a new folder.
func (c *console) definitions(files ...string) string {
	dir := c.t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		c.must(os.MkdirAll(filepath.Dir(path), 0o755))
		c.must(os.WriteFile(path, []byte(files[i+1]), 0o644))
	}
	return dir
}

const greetingDefinition = `id: greet
functions: [{name: print, operation: sysout}]
events: [{name: Asked, type: asked}, {name: Greeted, type: greeted, kind: produced}]
states:
  - name: Greet
    type: operation
    actions: [functionRef: {refName: print, arguments: {message: '${ "hello " + .name }'}}]
    end: {produceEvents: [eventRef: Greeted]}`

func TestRunWritesOnlyTheOutputAndKeepsTheInstance(t *testing.T) {
	t.Parallel()
	c := emptyConsole(t, testdb.SQLitePath(t))
	dir := c.definitions("w.yaml", greetingDefinition)
	file := filepath.Join(dir, "w.yaml")
	first := c.ok("run", file, "--id", "one", "--input", `{"name": "Ann"}`).says("hello Ann", "produced an event")
	again := c.ok("run", file, "--id", "one", "--input", `{"name": "Ann"}`).lacks("hello")
	wantSame(t, "the outputs", []string{first.stdout, again.stdout}, `{"name":"Ann"}`+"\n", `{"name":"Ann"}`+"\n")
	c.ok("describe", "one").shows("States", "Greet complete")

	c.fails(`w.yaml:7: "hello " + .name: cannot add`, "run", file, "--input", `{"name": 7}`)
	c.fails("is a folder", "run", dir)
	c.fails("is not SCHEME=DIR", "run", file, "--scripts", dir)
	c.fails("--warm-scripts cannot be negative", "run", file, "--warm-scripts=-1")
	c.fails("--warm-memory needs --warm-scripts", "run", file, "--warm-memory", "64")
	c.fails("there is no sink", "serve", dir, "--listen", "127.0.0.1:0")
	c.ok("validate", dir).says("note:", "there is no sink")
	c.fails("give --scripts script=DIR", "run", "../../examples/definitions/flaky/quote.sw.yaml")
}

func TestRunSaysThatACompensationHasFailedThoughTheFlowHasCompleted(t *testing.T) {
	t.Parallel()
	c := emptyConsole(t, testdb.SQLitePath(t))
	file := filepath.Join(c.definitions("w.yaml", `id: pay
errors: [{name: Any, code: "*"}]
functions: [{name: refund, type: expression, operation: 'error("the bank is closed")'}]
states:
  - {name: Charge, type: inject, data: {}, compensatedBy: Refund, end: {compensate: true}}
  - {name: Refund, type: operation, usedForCompensation: true, actions: [functionRef: refund], onErrors: [{errorRef: Any, transition: Alert}]}
  - {name: Alert, type: inject, data: {alerted: true}, end: true}`), "w.yaml")
	c.ok("run", file, "--id", "one").shows(`{"alerted":true}`).says("The compensation of Charge has failed", "the bank is closed", "retry-rollback")
	c.ok("list", "--rollback", "failed").shows("one", "complete", "rollback failed")
	c.ok("retry-rollback", "--rollback", "failed", "--yes").shows("1 instance")
	c.ok("run", file, "--id", "one").says("The compensation of Charge has failed")
	c.ok("skip-rollback", "one", "--reason", "paid by cheque")
	c.ok("run", file, "--id", "one").shows(`{"alerted":true}`).lacks("has failed")
	c.ok("history", "one").shows("rollback_retried", "rollback_step_skipped", "paid by cheque")
}

func TestValidateListsEveryProblem(t *testing.T) {
	t.Parallel()
	c := emptyConsole(t, testdb.SQLitePath(t))
	dir := c.definitions("good.yaml", greetingDefinition, "bad.yaml", "id: w\nstart: T\nstates: [{name: S, type: sleep, duration: P, end: true}]")
	good, bad := filepath.Join(dir, "good.yaml"), filepath.Join(dir, "bad.yaml")
	c.fails("not valid: 1 of 2", "validate", good, bad).shows("good.yaml: valid\n", `bad.yaml:2: undefined state "T"`, "bad.yaml:3: duration")
	c.fails("not valid", "validate", "--json", dir).shows(`"valid":[]`, `"line":2`)
	c.ok("validate", "../../examples/definitions").shows("valid").says("note:", "nothing runs the scheme script")
	c.fails("FILE is missing", "validate")
	if _, err := os.Stat(c.env["SAGA_DB"]); err == nil {
		t.Error("it has made a database")
	}
}

func TestDiagramHasTwoFormats(t *testing.T) {
	t.Parallel()
	c := emptyConsole(t, testdb.SQLitePath(t))
	const file = "../../examples/definitions/flaky/quote.sw.yaml"
	c.ok("diagram", file).shows("flowchart TD", "call fetchRate<br>retry up to attempt 4, after 200ms ×2, on Busy")
	c.ok("diagram", file, "--format", "svg").shows("<svg", "call fetchRate", "</svg>")
	c.fails("neither mermaid nor svg", "diagram", file, "--format", "png")
}

// postJSON returns the status line and the body. header is pairs of a name and a value.
func (c *console) postJSON(url, body string, header ...string) string {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.ctx, http.MethodPost, url, strings.NewReader(body))
	c.must(err)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := http.DefaultClient.Do(request)
	c.must(err)
	answer, err := io.ReadAll(response.Body)
	c.must(err)
	c.must(response.Body.Close())
	return response.Status + " " + string(answer)
}

func TestServeStartsInstancesAndTakesEvents(t *testing.T) {
	t.Parallel()
	for _, token := range []string{"", "0123456789abcdef"} {
		c := emptyConsole(t, testdb.SQLitePath(t))
		c.env["SAGA_DASHBOARD_TOKEN"] = token
		ctx, stop := context.WithCancel(c.ctx)
		lines, status := c.background(ctx, "serve", "--listen", "127.0.0.1:0", c.definitions("w.yaml", `id: pay
events: [{name: Paid, type: paid, correlation: [contextAttributeName: order]}]
states: [{name: S, type: switch, eventConditions: [{eventRef: Paid, end: true}], defaultCondition: {end: true}}]`))
		if !lines.Scan() {
			t.Fatal("it does not listen")
		}
		api, auth := lines.Text()+"api/v1/", []string{"Authorization", "Bearer " + token}
		r := reply{t: t}
		r.has(c.postJSON(api+"instances", `{"workflow": "pay", "id": "one", "input": {"order": 7}}`, auth...), []string{"20", "one"})
		c.admin = runtime.NewAdmin(testdb.Open(t, c.env["SAGA_DB"]))
		c.await("one", runtime.StatusWaiting)

		const event = `{"specversion": "1.0", "id": "1", "source": "s", "type": "paid", "order": "7", "data": {"cents": 5}}`
		if token == "" {
			r.has(c.postJSON(api+"cloudevents", event, "Host", "site.invalid"), []string{"421"})
		} else {
			r.has(c.postJSON(api+"cloudevents", event), []string{"401"})
			r.has(c.postJSON(api+"cloudevents", event, "Authorization", "Bearer wrong"), []string{"401"})
		}
		r.has(c.postJSON(api+"cloudevents", event, auth...), []string{"202", `{"instances":["one"]}`})
		wantSame(t, "the output", []string{string(c.await("one", runtime.StatusComplete).Output)}, `{"cents":5,"order":7}`)
		stop()
		wantSame(t, "the exit status", []int{<-status}, 0)
	}
}

func TestARunKilledInMidCompensationFinishesItAfterARestart(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip(err)
	}
	testdb.Each(t, func(t *testing.T, source string) {
		t.Parallel()
		c := emptyConsole(t, source)
		dir := c.definitions("shop/scripts/do.js", `module.exports = async (ctx) => {
			require("fs").appendFileSync("calls", ctx.state + " " + ctx.idempotencyKey + "\n");
			if (ctx.state == process.env.HANG_IN) await new Promise(() => (console.log("hanging"), setInterval(() => {}, 1000)));
			return {data: {[ctx.state]: true}};
		}`, "w.yaml", `id: w
functions: [{name: do, operation: "local://shop#do"}]
states:
  - {name: A, type: operation, actions: [functionRef: do], compensatedBy: UndoA, transition: B}
  - {name: B, type: operation, actions: [functionRef: do], compensatedBy: UndoB, transition: C}
  - {name: C, type: operation, actions: [functionRef: do], compensatedBy: UndoC, end: {compensate: true}}
  - {name: UndoA, type: operation, actions: [functionRef: do], usedForCompensation: true}
  - {name: UndoB, type: operation, actions: [functionRef: do], usedForCompensation: true}
  - {name: UndoC, type: operation, actions: [functionRef: do], usedForCompensation: true}`)
		args := []string{"run", filepath.Join(dir, "w.yaml"), "--scripts", "local=" + dir, "--id", "one"}
		cmd := c.process(args...)
		cmd.Env = append(cmd.Env, "HANG_IN=UndoB", "PATH="+os.Getenv("PATH"))
		log, err := cmd.StderrPipe()
		c.must(err)
		process := testdb.StartProcess(t, cmd)
		for lines := bufio.NewScanner(log); lines.Scan() && !strings.Contains(lines.Text(), "hanging"); {
			t.Log(lines.Text())
		}
		process.Kill()
		c.ok("describe", "one").shows("rolling_back", "UndoC complete", "UndoB running")

		c.ok(args...).shows(`{"A":true,"B":true,"C":true,"UndoA":true,"UndoB":true,"UndoC":true}`)
		c.ok("describe", "one").shows("one complete steps undone", "Every step with a rollback was undone.")
		c.ok("workflows", "w").shows("Compensation UndoA undoes A")
		text, err := os.ReadFile(filepath.Join(dir, "shop/calls"))
		c.must(err)
		var states, keys []string
		for line := range strings.Lines(string(text)) {
			state, key, _ := strings.Cut(line, " ")
			states, keys = append(states, state), append(keys, key)
		}
		if wantSame(t, "the calls", states, "A", "B", "C", "UndoC", "UndoB", "UndoB", "UndoA"); !t.Failed() && keys[4] != keys[5] {
			t.Errorf("the call that ran again had another key: %q", keys)
		}
	})
}
