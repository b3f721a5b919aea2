package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/test/depot"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

// desk is a console whose application writes each real effect to a ledger.
type desk struct {
	*console
	*depot.Depot
	stop func() // the worker
}

// eachDesk runs a test on SQLite and on MySQL.
func eachDesk(t *testing.T, test func(*desk)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, source string) {
		d := &desk{console: consoleOn(t, source), Depot: depot.New()}
		d.alsoRegister = d.Register
		d.stop = d.work()
		test(d)
	})
}

// order starts orders, and waits until they have ended or wait for an approval.
func (d *desk) order(o depot.Order, ids ...string) {
	d.t.Helper()
	for _, id := range ids {
		_, err := d.admin.Client().Start(d.ctx, "Fulfil", o, runtime.WithID(id))
		d.must(err)
	}
	for _, id := range ids {
		if o.Approvals > 0 {
			d.await(id, runtime.StatusWaiting)
		} else {
			d.rest(id)
		}
	}
}

// rest waits until an instance has ended and has nothing pending.
func (d *desk) rest(id string) (i wire.Instance) {
	d.t.Helper()
	d.until(func() bool {
		i = decode[wire.Instance](d.ok("describe", id, "--json"))
		return i.Status.Ended() && len(i.Pending) == 0
	})
	return i
}

// agrees checks the ledger of an instance that is at rest, and the states that describe gives its effects.
func (d *desk) agrees(id, ledger, states string) {
	d.t.Helper()
	var described []string
	for _, e := range d.rest(id).Effects {
		described = append(described, string(e.State))
	}
	wantSame(d.t, "the ledger of "+id, d.Ledger(id), strings.Fields(ledger)...)
	wantSame(d.t, "the effects of "+id, described, strings.Fields(states)...)
}

// suggested returns the arguments of the first command after a text in what a command has written.
func (r reply) suggested(after string) (args []string) {
	r.t.Helper()
	_, rest, _ := strings.Cut(r.stdout+r.stderr, after)
	_, rest, ok := strings.Cut(rest, "saga ")
	if !ok {
		r.t.Fatalf("saga %q suggests nothing after %q:\n%s%s", r.args, after, r.stdout, r.stderr)
	}
	line, _, _ := strings.Cut(rest, "\n")
	for i, part := range strings.Split(line, "'") {
		if isQuoted := i%2 == 1; isQuoted {
			args = append(args, part)
		} else {
			args = append(args, strings.Fields(part)...)
		}
	}
	return args
}

// code returns that of the error which a command with --json has written.
func (r reply) code() wire.Code {
	r.t.Helper()
	var failure wire.Failure
	if err := json.Unmarshal([]byte(r.stderr), &failure); err != nil {
		r.t.Fatalf("saga %q: %v in %s", r.args, err, r.stderr)
	}
	return failure.Error.Code
}
