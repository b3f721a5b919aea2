package sagatest_test

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang/mock/gomock"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/runtime/sagatest/internal/bank"
)

func TestRunDrivesMocksThroughRetriesAndARollback(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		receipt, began := bank.Receipt{Key: "r"}, time.Now()
		b := NewMockBankHandlers(gomock.NewController(t))
		gomock.InOrder(
			b.EXPECT().Debit(gomock.Any(), fromAnn).Return(bank.Receipt{}, runtime.RetryAfter(errClosed, year)),
			b.EXPECT().Debit(gomock.Any(), fromAnn).Return(receipt, nil),
			b.EXPECT().Credit(gomock.Any(), toBob).Return(bank.Receipt{}, runtime.NonRetryable(errClosed)),
			b.EXPECT().Reclaim(gomock.Any(), toBob),
			b.EXPECT().Refund(gomock.Any(), fromAnn, &receipt),
		)
		bank.RegisterTransfer(env.Worker(), b)
		_, err := bank.NewTransferClient(env.Client()).Execute(t.Context(), request)
		if !errors.Is(err, errClosed) || time.Since(began) != year {
			t.Errorf("got %v after %s", err, time.Since(began))
		}
	})
}

func TestSleepMovesTimeAndTheOperatorSharesTheCodec(t *testing.T) {
	sealed, err := codec.AESGCM(codec.Key{ID: "k", Secret: make([]byte, 32)})
	must(t, err)
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		j := new(journal)
		id := start(t, env, workflow(env.Worker(), "W", j, func(ctx runtime.Context, steps bank.BankSteps) error {
			return errors.Join(debit(ctx, steps, "ann"), runtime.Sleep(ctx, time.Hour), debit(ctx, steps, "cat"))
		}))
		for _, want := range []string{"Debit 1", "Debit 1, Debit 1"} {
			time.Sleep(59 * time.Minute)
			if synctest.Wait(); j.String() != want {
				t.Errorf("the calls are %q, want %q", j, want)
			}
		}
		exported, err := env.Admin().Export(t.Context(), id)
		if must(t, err); !strings.Contains(string(exported), `"cat"`) {
			t.Errorf("the export is %s", exported)
		}
	}, runtime.WithCodec(sealed))
}

func TestRunEndsThoughWorkIsUnderWay(t *testing.T) {
	b := bank.New()
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		start(t, env, workflow(env.Worker(), "W", landsLate{b}, transfer))
		synctest.Wait()
	})
	if b.Balance("ann") == 0 || b.Balance("bob") != 0 {
		t.Error("the running attempt should have returned, and no other have started")
	}
}

func TestResultGivesUpWhereItWouldHang(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		broken := workflow(env.Worker(), "Broken", nil, func(runtime.Context, bank.BankSteps) error { panic("a bug") })
		parent := workflow(env.Worker(), "Parent", nil, func(ctx runtime.Context, _ bank.BankSteps) error { return child(ctx, broken) })
		for _, wf := range []*gen.Workflow{broken, parent} {
			id := start(t, env, wf)
			wantError(t, env.Client().Result(t.Context(), id, nil), "is stuck", "a bug", "env_test.go")
			must(t, env.Admin().Terminate(t.Context(), id))
		}
	})
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		waits := workflow(env.Worker(), "Waits", nil, func(ctx runtime.Context, _ bank.BankSteps) error {
			_, err := gen.Wait[string](ctx, &gen.Event{Name: "Approval"}, nil)
			return err
		})
		wantError(t, execute(t, env, waits), "still waiting after a century")
	})
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		wantError(t, execute(t, env, &gen.Workflow{Name: "Forgotten"}), "is the workflow Forgotten registered?")
		parent := workflow(env.Worker(), "Parent", nil, func(ctx runtime.Context, _ bank.BankSteps) error {
			_, err := gen.Child[gen.None](ctx, &gen.Workflow{Name: "Forgotten"}, nil, nil)
			return err
		})
		wantError(t, execute(t, env, parent), "is the workflow Forgotten registered?", "waits for it")
	})
}

func TestResultWaitsForWhatDoesCome(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		healed := time.Now().Add(30 * time.Minute)
		heals := workflow(env.Worker(), "Heals", nil, func(ctx runtime.Context, _ bank.BankSteps) error {
			if time.Now().Before(healed) {
				panic("not deployed yet")
			}
			return runtime.Sleep(ctx, 50*year)
		})
		must(t, execute(t, env, heals))

		broken := workflow(env.Worker(), "Broken", nil, func(runtime.Context, bank.BankSteps) error { panic("a bug") })
		must(t, execute(t, env, workflow(env.Worker(), "Carefree", nil, func(ctx runtime.Context, _ bank.BankSteps) error {
			return errors.Join(child(ctx, broken, runtime.Detached()), runtime.Sleep(ctx, 3*time.Hour))
		})))
	})
}

func TestResultTellsDeadlinesApart(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		id := start(t, env, workflow(env.Worker(), "W", nil, func(ctx runtime.Context, _ bank.BankSteps) error {
			return errors.Join(runtime.Sleep(ctx, time.Hour), context.DeadlineExceeded)
		}))
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		for i, ctx := range []context.Context{ctx, t.Context()} {
			err := env.Client().Result(ctx, id, nil)
			if !errors.Is(err, context.DeadlineExceeded) || errors.As(err, new(*runtime.WorkflowError)) != (i == 1) {
				t.Errorf("call %d returned %v", i, err)
			}
		}
		if err := env.Client().Result(t.Context(), "nobody", nil); !errors.Is(err, runtime.ErrNotFound) {
			t.Errorf("got %v", err)
		}
	})
}

func TestDoCallsItsFunctionOnceAndReturnsItsOwnError(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		steps := NewMockBankSteps(gomock.NewController(t))
		steps.EXPECT().Debit(gomock.Any(), fromAnn)
		steps.EXPECT().Credit(gomock.Any(), toBob).Return(bank.Receipt{}, errClosed)
		one := workflow(env.Worker(), "One", bank.New(), transfer)
		calls := 0
		err := env.Do(func(ctx runtime.Context) error {
			calls++
			must(t, errors.Join(runtime.Sleep(ctx, year), child(ctx, one)))
			return transfer(ctx, steps)
		})
		if err != errClosed || calls != 1 { //nolint:errorlint // it must be the very error, and no stored copy
			t.Errorf("got %v after %d calls", err, calls)
		}
		must(t, env.Do(func(runtime.Context) error { return nil }))
		wantError(t, env.Do(func(ctx runtime.Context) error { return gen.Continue(ctx, one, nil) }), "continue as new")
	})
}

func TestLinksNoDatabaseAndNoMockingLibrary(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".").Output()
	must(t, err)
	if others := strings.ReplaceAll(string(out), "github.com/sagagen/saga\n", ""); len(out) == 0 || strings.TrimSpace(others) != "" {
		t.Errorf("the package links:\n%s", out)
	}
}
