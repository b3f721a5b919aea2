package upgrade

// This file is the program of both sides. It is compiled into the test for today's side, and copied into the release's source
// for the other. So it may use only what the release has, and nothing from the other files.

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/sagagen/saga/internal/compat/testdata/v1/flow"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/store/mysql"
	"github.com/sagagen/saga/store/sqlite"
)

// The program's environment.
const (
	sourceVariable = "SAGA_TEST_UPGRADE_SOURCE"
	ledgerVariable = "SAGA_TEST_UPGRADE_LEDGER"
)

// lease is what the tests wait for after a kill. A worker that lost it while alive would let go of the steps that they hold.
const lease = 4 * time.Second

// A request is a line of the program's input, and a reply the line of output that answers it.
type (
	request struct{ Verb, ID, Plan string }
	reply   struct{ Value, Err string }
)

// A call is what a handler tells the ledger. Undoes is the key of the step that a rollback undoes.
type call struct{ Instance, Handler, Key, Undoes string }

// runProgram opens the store, says how that went, and then answers requests until its input ends.
func runProgram() {
	ctx, in, out := context.Background(), json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	answer := func(value any, err error) {
		r := reply{Value: fmt.Sprint(value)}
		if err != nil {
			r.Err = err.Error()
		}
		_ = out.Encode(r) // it fails only if the test has gone, and the input then ends
	}
	st, err := openStore(ctx, os.Getenv(sourceVariable))
	if answer("", err); err != nil {
		return
	}
	p := &program{admin: runtime.NewAdmin(st), worker: runtime.NewWorker(st, runtime.WithLease(lease), runtime.WithGrace(time.Second))}
	flow.RegisterTransfer(p.worker, bank{})
	for r := (request{}); in.Decode(&r) == nil; {
		answer(p.serve(ctx, r))
	}
}

func openStore(ctx context.Context, source string) (*store.Store, error) {
	if filepath.IsAbs(source) {
		return sqlite.Open(ctx, source)
	}
	return mysql.Open(ctx, source)
}

// A program is a client, and from the request "work" on also a worker.
type program struct {
	admin  *runtime.Admin
	worker *runtime.Worker
	stop   func() error
}

func (p *program) serve(ctx context.Context, r request) (any, error) {
	transfers := flow.NewTransferClient(p.worker.Client())
	switch r.Verb {
	case "work":
		working, cancel := context.WithCancel(ctx)
		ended := make(chan error)
		go func() { ended <- p.worker.Run(working) }()
		p.stop = func() error { cancel(); return <-ended }
		return "", nil
	case "stop":
		return "", p.stop()
	case "start":
		_, err := transfers.Start(ctx, flow.Order{Cents: 500, Plan: r.Plan}, runtime.WithID(r.ID))
		return "", err
	case "approve":
		return "", transfers.Get(r.ID).SendApproval(ctx, flow.Approval{By: "Ada"})
	case "cancel":
		return "", p.worker.Client().Cancel(ctx, r.ID)
	case "terminate":
		return "", p.admin.Terminate(ctx, r.ID)
	case "restart":
		return "", p.admin.Restart(ctx, r.ID)
	case "delete":
		return "", p.admin.Delete(ctx, r.ID)
	case "result":
		var result string
		err := p.worker.Client().Result(ctx, r.ID, &result)
		if failure, ok := errors.AsType[*runtime.WorkflowError](err); ok {
			return failure.Status, nil
		}
		return "complete " + result, err
	case "describe":
		instance, err := p.worker.Client().Describe(ctx, r.ID)
		return fmt.Sprint(instance.Status, " ", instance.Err), err
	case "history":
		events, err := p.worker.Client().History(ctx, r.ID)
		var kinds bytes.Buffer
		for _, e := range events {
			fmt.Fprint(&kinds, e.Kind, " ")
		}
		return &kinds, err
	case "workers":
		workers, err := p.admin.Workers(ctx)
		return len(workers), err
	}
	return "", fmt.Errorf("no request is called %q", r.Verb)
}

// bank leaves everything to the ledger. Like a real one, it finishes what it was asked even if the caller gives up.
type bank struct{}

func (bank) tell(ctx context.Context, handler string) error {
	step := runtime.Step(ctx)
	body, err := json.Marshal(call{step.InstanceID, handler, step.IdempotencyKey, step.Forward.IdempotencyKey})
	if err != nil {
		return err
	}
	response, err := http.Post(os.Getenv(ledgerVariable), "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	if err := response.Body.Close(); err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	return runtime.NonRetryable(&flow.Declined{Code: response.StatusCode})
}

func (b bank) Debit(ctx context.Context, _ int) (flow.Receipt, error) {
	return flow.Receipt{Key: runtime.Step(ctx).IdempotencyKey}, b.tell(ctx, "Debit")
}

func (b bank) Refund(ctx context.Context, cents int, r *flow.Receipt, _ error) error {
	if cents != 500 || r == nil || r.Key != runtime.Step(ctx).Forward.IdempotencyKey {
		return fmt.Errorf("the refund got %d cents and the receipt %+v", cents, r)
	}
	return b.tell(ctx, "Refund")
}

func (b bank) Credit(ctx context.Context, _ string) error         { return b.tell(ctx, "Credit") }
func (b bank) Reclaim(ctx context.Context, _ string) error        { return b.tell(ctx, "Reclaim") }
func (b bank) Revoke(ctx context.Context, _ *flow.Approval) error { return b.tell(ctx, "Revoke") }
