package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// asProgram makes the test binary the saga command.
const asProgram = "SAGA_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	m.Run()
}

// console is an operator's shell, and an application on the same database.
type console struct {
	t        *testing.T
	ctx      context.Context
	env      map[string]string
	stdin    string
	terminal bool

	store *store.Store
	admin *runtime.Admin
	code  *rig.Rig
	// The application has one workflow, whose input says how it goes: "declined" fails Bank.Credit, "approval" waits for
	// that event, and "bug" panics while buggy is set. Bank.Refund fails while down is set.
	transfer    *rig.Workflow
	debit       *rig.Step
	credit      *rig.Step
	down, buggy atomic.Bool
	// alsoRegister, if it is set, gives the workers more workflows.
	alsoRegister func(*runtime.Worker)
}

// emptyConsole has no application, and its database is as the test has left it.
func emptyConsole(t *testing.T, source string) *console {
	ctx, cancel := context.WithTimeout(t.Context(), 9*time.Minute)
	t.Cleanup(cancel)
	return &console{t: t, ctx: ctx, env: map[string]string{"SAGA_DB": source, "SAGA_USER": "ann"}}
}

// newConsole makes the test parallel, and gives it an application on SQLite.
func newConsole(t *testing.T) *console {
	t.Parallel()
	return consoleOn(t, testdb.SQLitePath(t))
}

func consoleOn(t *testing.T, source string) *console {
	c := emptyConsole(t, source)
	c.store, c.code = testdb.Open(t, source), rig.Bare(t)
	c.admin = runtime.NewAdmin(c.store)
	c.debit, c.credit = c.code.Step("Bank.Debit"), c.code.Plain("Bank.Credit")
	c.debit.Rollback.Name = "Bank.Refund"
	var requests atomic.Int64
	c.debit.Undo = func(context.Context, string, *string, error) error {
		if c.down.Load() {
			return fmt.Errorf("provider: 503 Service Unavailable (request r%d)", requests.Add(1))
		}
		return nil
	}
	c.credit.Do = func(_ context.Context, in string) (string, error) {
		if in == "declined" {
			return "", errors.New("the account is closed")
		}
		return "receipt", nil
	}
	approval := c.code.Event("Approval")
	c.transfer = c.code.Workflow("Transfer", func(ctx runtime.Context, in string) (_ string, err error) {
		if _, err = c.debit.Call(ctx, in); err == nil && in == "approval" {
			in, err = approval.Wait(ctx)
		}
		if err != nil {
			return "", err
		}
		if in == "bug" && c.buggy.Load() {
			panic("nil map")
		}
		return c.credit.Call(ctx, in)
	})
	return c
}

// work runs the application until stop is called or the test ends. It returns once the worker has introduced itself.
func (c *console) work(opts ...runtime.WorkerOption) (stop func()) {
	c.t.Helper()
	w := runtime.NewWorker(c.store, append(opts, runtime.WithLogger(slog.New(slog.DiscardHandler)), runtime.WithLease(time.Minute))...)
	c.code.Register(w)
	if c.alsoRegister != nil {
		c.alsoRegister(w)
	}
	ctx, cancel := context.WithCancel(c.ctx)
	stopped := make(chan error, 1)
	go func() { stopped <- w.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-stopped; err != nil {
			c.t.Error(err)
		}
	})
	c.t.Cleanup(stop)
	c.until(func() bool {
		workers, err := c.admin.Workers(c.ctx)
		return err == nil && len(workers) > 0 && workers[0].Workflows != nil
	})
	return stop
}

// until is for what the store gives no signal of.
func (c *console) until(holds func() bool) {
	c.t.Helper()
	for !holds() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-c.ctx.Done():
			c.t.Fatal("gave up waiting")
		}
	}
}

// begin starts a transfer, and waits until it has a status.
func (c *console) begin(id, input string, status runtime.Status, opts ...runtime.StartOption) {
	c.t.Helper()
	_, err := c.admin.Client().Start(c.ctx, "Transfer", input, append(opts, runtime.WithID(id))...)
	c.must(err)
	c.await(id, status)
}

func (c *console) await(id string, status runtime.Status) (i runtime.Instance) {
	c.t.Helper()
	c.until(func() bool {
		i, _ = c.admin.Client().Describe(c.ctx, id)
		return i.Status == status
	})
	return i
}

func (c *console) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *console) app() *app {
	return &app{stdin: strings.NewReader(c.stdin), getenv: func(name string) string { return c.env[name] }, isTerminal: func(any) bool { return c.terminal }}
}

// process returns the command as a process of its own.
func (c *console) process(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.ctx, os.Args[0], args...)
	cmd.Env = []string{asProgram + "=1", "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + c.t.TempDir()}
	for name, value := range c.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// reply is what a command has written.
type reply struct {
	t              *testing.T
	args           []string
	stdout, stderr string
}

func (c *console) run(status int, args []string) reply {
	c.t.Helper()
	var stdout, stderr strings.Builder
	a := c.app()
	a.stdout, a.stderr = &stdout, &stderr
	if got := a.execute(c.ctx, args); got != status {
		c.t.Fatalf("saga %q exits with %d, want %d:\n%s%s", args, got, status, &stdout, &stderr)
	}
	return reply{c.t, args, stdout.String(), stderr.String()}
}

func (c *console) ok(args ...string) reply {
	c.t.Helper()
	return c.run(0, args)
}

// fails runs a command that must exit with 1 and name the cause.
func (c *console) fails(cause string, args ...string) reply {
	c.t.Helper()
	return c.run(1, args).says(cause)
}

var padding = regexp.MustCompile(` +`)

// shows checks that standard output has the parts in this order, however they are padded.
func (r reply) shows(parts ...string) reply {
	r.t.Helper()
	return r.has(r.stdout, parts)
}

// says is shows for standard error.
func (r reply) says(parts ...string) reply {
	r.t.Helper()
	return r.has(r.stderr, parts)
}

func (r reply) has(text string, parts []string) reply {
	r.t.Helper()
	rest := padding.ReplaceAllString(text, " ")
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			r.t.Fatalf("saga %q: %q is missing or out of order in:\n%s", r.args, part, text)
		}
	}
	return r
}

// lacks checks that neither stream has any of the parts.
func (r reply) lacks(parts ...string) reply {
	r.t.Helper()
	for _, part := range parts {
		if strings.Contains(r.stdout+r.stderr, part) {
			r.t.Fatalf("saga %q: %q is in:\n%s%s", r.args, part, r.stdout, r.stderr)
		}
	}
	return r
}

// decode reads standard output, which must be one JSON value.
func decode[T any](r reply) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil || r.stderr != "" {
		r.t.Fatalf("saga %q: %v in:\n%s\nwith the standard error:\n%s", r.args, err, r.stdout, r.stderr)
	}
	return value
}

func wantSame[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
