package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/operator/call"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/test/cafe"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
)

// openCafe runs the application with the cafe's workflow, and starts the instance "table".
func (c *console) openCafe(opts ...runtime.WorkerOption) *cafe.Kitchen {
	c.t.Helper()
	kitchen := cafe.NewKitchen()
	c.alsoRegister = func(w *runtime.Worker) { cafe.RegisterTable(w, kitchen) }
	c.work(append(opts, runtime.WithDrain(0))...)
	_, err := c.admin.Client().Start(c.ctx, "Table", cafe.Party{Name: "Ada", Friends: "nobody"}, runtime.WithID("table"))
	c.must(err)
	return kitchen
}

// order returns the arguments of a call that waits as long as a loaded machine may need.
func order(dish string, more ...string) []string {
	payload, _ := json.Marshal(cafe.Order{Dish: dish, Cents: 5})
	return append([]string{"call", "table", "Order", "--timeout", "5m", "--payload", string(payload)}, more...)
}

func TestCallWritesTheReplyAndIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	c := consoleOn(t, testdb.MySQLDSN(t))
	kitchen := c.openCafe()
	const want = `{"dishes":["so\u001b[2Jup\u202e"],"cents":5}`
	for range 2 {
		if got := c.ok(order("so\x1b[2Jup\u202e", "--id", "1")...); got.stdout != want+"\n" {
			t.Errorf("got %q", got.stdout)
		}
	}
	got := decode[wire.Call](c.ok(order("so\x1b[2Jup\u202e", "--id", "1", "--json")...))
	if got.Outcome != call.Replied || got.CallID != "1" || string(got.Reply) != want || kitchen.Served.Load() != 1 {
		t.Errorf("got %+v after %d dishes", got, kitchen.Served.Load())
	}

	file := filepath.Join(t.TempDir(), "order.json")
	c.must(os.WriteFile(file, []byte(byteOrderMark+"{\r\n\"dish\": \"tea\"}\r\n"), 0o600))
	c.stdin = `{"name": "Grace"}`
	c.ok("call", "new", "Order", "--timeout", "5m", "--payload", "@"+file, "--or-start", "Table", "--input", "-").shows(`["tea"]`)
	c.ok("describe", "new").shows(`Input {"name":"Grace"}`, `State {"dishes":["tea"]`).lacks("saga.state")
	c.ok("send", "sent", "Pay", "--payload", "{}", "--or-start", "Table", "--input", "-")
	c.ok("describe", "sent").shows("Workflow Table")
}

func TestEachOutcomeOfACallHasItsOwnExitStatus(t *testing.T) {
	c := newConsole(t)
	kitchen := c.openCafe()
	c.run(3, order(cafe.SoldOut+"\x1b[2J")).says(`failed: sold out\x1b[2J`).lacks("\x1b", "ask again")
	c.run(3, order(cafe.SoldOut, "--json")).says(`"outcome":"failed"`, `"error":{"code":"call_failed"`)
	c.run(4, order("")).says("name a dish")
	c.run(4, []string{"call", "table", "Pay", "--payload", "{}"}).says("has no reply")
	c.run(4, order("", "--payload", "{")).says("--payload:1: invalid JSON")
	c.run(4, order("soup", "--input", "{}")).says("--input goes with --or-start")
	c.run(5, []string{"call", "nobody", "Order"}).says("nobody")
	c.fails("--timeout", order("soup", "--timeout", "0")...)

	c.run(8, order(cafe.Stew, "--id", "it's", "--timeout", "1ms")).says("still going on", `--id $'it\x27s'`)
	c.until(func() bool { return kitchen.Served.Load() == 3 })
	c.ok("describe", "table").shows(`Under way answering the call Order #3 {"dish":"stew"`, "Under way step_started Kitchen.Serve")
	close(kitchen.Stove)
	c.ok(order(cafe.Stew, "--id", "it's")...).shows(`{"dishes":["stew"]`)

	c.ok("terminate", "table")
	c.run(6, order("soup")).says("ended")
	c.stdin = strings.Repeat(" ", maxPayloadFile+1)
	c.run(7, order("", "--payload", "-")).says("too large")
}

func TestACallWhoseReplyCannotBeReadHasAnUnknownOutcome(t *testing.T) {
	c := newConsole(t)
	encrypt, err := codec.AESGCM(codec.Key{ID: "2027", Secret: make([]byte, 32)})
	c.must(err)
	c.openCafe(runtime.WithCodec(encrypt))
	c.run(9, order("soup", "--id", "1")).says("is unknown", "cannot be read", "--id 1")
}

func TestAnInterruptedCallSaysHowToAskAgain(t *testing.T) {
	c := newConsole(t)
	kitchen := c.openCafe()
	ctx, interrupt := context.WithCancel(c.ctx)
	defer interrupt()
	go func() {
		for kitchen.Served.Load() == 0 && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		interrupt()
	}()
	var stderr strings.Builder
	a := c.app()
	a.stdout, a.stderr = io.Discard, &stderr
	// The worker can have the call before its sender has heard that it is stored.
	if status := a.execute(ctx, order(cafe.Stew)); status != 8 && status != 9 || !strings.Contains(stderr.String(), "same command with: --id ") {
		t.Errorf("it exits with %d:\n%s", status, &stderr)
	}
}

func TestAConversationShowsInDescribeHistoryAndWorkflows(t *testing.T) {
	c := newConsole(t)
	c.openCafe()
	c.ok("workflows").shows("EVENTS CALLS", "Table", "Pay, Settled Order")
	c.ok("workflows", "Table").shows("Concurrency key the input's field Name", "Reuse a start with the id").
		shows("HEARTBEAT DEADLINE", "Kitchen.Serve", "5m 1h", "call Order", "event Pay", "event Settled (key Till)")
	c.ok("__complete", "call", "table", "").shows("Order").lacks("Pay")
	c.ok(order("soup")...)
	c.run(3, order(cafe.SoldOut))
	c.await("table", runtime.StatusWaiting)
	c.ok("describe", "table").shows("Status waiting", "Under way select_started Order or Pay due").lacks("Rollback", "error")
	c.ok("overview", "--json").shows(`"troubles":[]`)

	c.ok("send", "table", "Pay", "--payload", "{}")
	c.until(func() bool {
		return strings.Contains(c.ok("describe", "table").stdout, `wait_started Settled key "quick"`)
	})
	c.ok("describe", "table").shows("Metadata till=quick").lacks("Rollback", "error", "unsettled")
	c.ok("send", "table", "Settled", "--payload", `{"till": "quick"}`)
	c.await("table", runtime.StatusErrored)
	c.ok("history", "table").shows(
		`event_received Order by ann; a call; {"dish":"soup"`, "wait_completed Order a call", `call_answered Order {"dishes":["soup"]`,
		"select_started Order or Pay", "rollback_completed", "call_answered Order #2 sold out",
		"rollback_started Kitchen.Charge", `metadata_set {"till":"quick"}`, "send_started Pay #2 to nobody", "send_errored Pay #2 to nobody",
	)
	c.ok("history", "table", "--json").shows(`"is_call":true`, `"recipient":"nobody"`)
}
