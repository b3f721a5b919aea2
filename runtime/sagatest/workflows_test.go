package sagatest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/runtime/sagatest/internal/bank"
)

var (
	errClosed = errors.New("the account is closed")
	request   = bank.Request{From: "ann", To: "bob", Cents: 30}
	fromAnn   = bank.Payment{Account: "ann", Cents: 30}
	toBob     = bank.Payment{Account: "bob", Cents: 30}
)

// workflow registers f with the bank's steps, for shapes that are not worth generating.
func workflow(w *runtime.Worker, name string, h bank.BankHandlers, f func(runtime.Context, bank.BankSteps) error) *gen.Workflow {
	wf := &gen.Workflow{Name: name}
	steps, handlers := bank.BindBankHandlers(h)
	gen.Register(w, wf, func(ctx runtime.Context, _ gen.None) (gen.None, error) { return gen.None{}, f(ctx, steps) }, handlers)
	return wf
}

func child(ctx runtime.Context, wf *gen.Workflow, opts ...runtime.ChildOption) error {
	_, err := gen.Child[gen.None](ctx, wf, nil, opts)
	return err
}

func start(t *testing.T, env *sagatest.Env, wf *gen.Workflow) string {
	t.Helper()
	id, err := env.Client().Start(t.Context(), wf.Name, nil)
	must(t, err)
	return id
}

func execute(t *testing.T, env *sagatest.Env, wf *gen.Workflow) error {
	t.Helper()
	return env.Client().Result(t.Context(), start(t, env, wf), nil)
}

func debit(ctx runtime.Context, steps bank.BankSteps, account string, opts ...runtime.StepOption) error {
	_, err := steps.Debit(ctx, bank.Payment{Account: account, Cents: 30}, opts...)
	return err
}

func transfer(ctx runtime.Context, steps bank.BankSteps) error {
	_, err := bank.Transfer(ctx, steps, request)
	return err
}

// journal is a set of handlers that only write down their calls, as "Debit 1" for the first attempt at Debit.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) note(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Join(j.lines, ", ")
}

func (j *journal) called(ctx context.Context) (bank.Receipt, error) {
	step := runtime.Step(ctx)
	j.note(fmt.Sprint(strings.TrimPrefix(step.Name, "Bank."), " ", step.Attempt))
	return bank.Receipt{}, nil
}

func (j *journal) Debit(ctx context.Context, _ bank.Payment) (bank.Receipt, error) {
	return j.called(ctx)
}
func (j *journal) Credit(ctx context.Context, _ bank.Payment) (bank.Receipt, error) {
	return j.called(ctx)
}
func (j *journal) Gift(ctx context.Context, _ bank.Payment) (bank.Receipt, error) {
	return j.called(ctx)
}

func (j *journal) Refund(ctx context.Context, p bank.Payment, _ *bank.Receipt) error {
	return j.Reclaim(ctx, p)
}

func (j *journal) Reclaim(ctx context.Context, _ bank.Payment) error {
	_, err := j.called(ctx)
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("got the error %v, want one with %q", err, parts)
	}
}

const year = 365 * 24 * time.Hour
