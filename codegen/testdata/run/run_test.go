// Package run executes the golden cases' generated code on the real engine, with their mocks as handlers.
// TestGoodCasesWork copies it into the module that holds them.
package run

import (
	"errors"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"go.uber.org/mock/gomock"

	children "example.com/cases/children"
	clashing "example.com/cases/clashing_parameters"
	clashingmock "example.com/cases/clashing_parameters/uber"
	generics "example.com/cases/generics"
	genericsmock "example.com/cases/generics/uber"
	order "example.com/cases/packages/a"
	"example.com/cases/packages/money"
	"example.com/cases/packages/review"
	reviewmock "example.com/cases/packages/review/uber"
	"example.com/cases/packages/shipping"
	shapes "example.com/cases/rollback_shapes"
	shapesmock "example.com/cases/rollback_shapes/uber"
	shared "example.com/cases/shared_rollback"
	sharedmock "example.com/cases/shared_rollback/uber"
	"example.com/cases/transfer"
	transfermock "example.com/cases/transfer/uber"
	audit "example.com/cases/workflow_options"
)

var (
	errDeclined = errors.New("declined")
	anyCtx      = gomock.Any()
	isDeclined  = gomock.Cond(func(err error) bool { return errors.Is(err, errDeclined) })
)

// failAfter runs a workflow that calls steps and then fails, so that they are rolled back.
func failAfter(t *testing.T, env *sagatest.Env, handlers []gen.Handler, steps func(runtime.Context) error) {
	t.Helper()
	wf := &gen.Workflow{Name: "failing"}
	gen.Register(env.Worker(), wf, func(ctx runtime.Context, _ gen.None) (gen.None, error) {
		if err := steps(ctx); err != nil {
			return gen.None{}, err
		}
		return gen.None{}, errDeclined
	}, handlers)
	if _, err := gen.Execute[gen.None](t.Context(), env.Client(), wf, gen.None{}, nil); !errors.Is(err, errDeclined) {
		t.Errorf("the workflow ended with %v", err)
	}
}

func TestDirectivesPolicyAndRollbacksApply(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		from, to := transfer.Payment{Account: "a", Cents: 5}, transfer.Payment{Account: "b", Cents: 5}
		bank := transfermock.NewMockBankHandlers(gomock.NewController(t))
		gomock.InOrder(
			bank.EXPECT().Debit(anyCtx, from).Return(transfer.Receipt{}, errors.New("busy")).Times(3),
			bank.EXPECT().Debit(anyCtx, from).Return(transfer.Receipt{ID: "r1"}, nil),
			bank.EXPECT().Credit(anyCtx, to).Return(transfer.Receipt{}, errDeclined).Times(6),
			bank.EXPECT().Reclaim(anyCtx, to),
			bank.EXPECT().Refund(anyCtx, from, &transfer.Receipt{ID: "r1"}, isDeclined),
		)
		transfer.RegisterTransfer(env.Worker(), bank)

		client := transfer.NewTransferClient(env.Client())
		started, err := client.Start(t.Context(), transfer.Request{From: "a", To: "b", Cents: 5})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := client.Get(started.ID()).Result(t.Context()); !errors.Is(err, errDeclined) {
			t.Errorf("the workflow ended with %v", err)
		}
	})
}

func TestRegistrationDoesNotTouchTheHandlers(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		clashing.RegisterPay(env.Worker(), nil)
		if _, err := clashing.NewPayClient(env.Client()).Execute(t.Context(), clashing.Receipt{}); err != nil {
			t.Error(err)
		}
	})
}

func TestRenamedParametersKeepTheirPlaces(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		bank := clashingmock.NewMockBankHandlers(gomock.NewController(t))
		gomock.InOrder(
			bank.EXPECT().Locals(anyCtx, 1, 2, 3, 4, 5, 6),
			bank.EXPECT().Undo(anyCtx, 1, 2, 3, 4, 5, 6, &clashing.Receipt{}, isDeclined),
		)
		steps, handlers := clashing.BindBankHandlers(bank)
		failAfter(t, env, handlers, func(ctx runtime.Context) error {
			_, err := steps.Locals(ctx, 1, 2, 3, 4, 5, 6)
			return err
		})
	})
}

func TestEveryShapeOfRollbackGetsItsArguments(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		receipt := shapes.Receipt{ID: "r1"}
		bank := shapesmock.NewMockBankHandlers(gomock.NewController(t))
		gomock.InOrder(
			bank.EXPECT().Bare(anyCtx),
			bank.EXPECT().NoOutput(anyCtx, 1, 2),
			bank.EXPECT().Value(anyCtx).Return([]shapes.Receipt{receipt}, nil),
			bank.EXPECT().Pointer(anyCtx, "stored").Return(&receipt, nil),
			bank.EXPECT().Pointer(anyCtx, "failed").Return(nil, runtime.NonRetryable(errDeclined)),

			bank.EXPECT().UndoPointer(anyCtx, "failed", gomock.Nil(), isDeclined),
			bank.EXPECT().UndoPointer(anyCtx, "stored", &receipt, isDeclined),
			bank.EXPECT().UndoValue(anyCtx, &[]shapes.Receipt{receipt}),
			bank.EXPECT().UndoNoOutput(anyCtx, 1, 2, isDeclined),
			bank.EXPECT().UndoBare(anyCtx),
		)
		steps, handlers := shapes.BindBankHandlers(bank)
		failAfter(t, env, handlers, func(ctx runtime.Context) error {
			// The mock checks that each is called.
			_ = steps.Bare(ctx)
			_ = steps.NoOutput(ctx, 1, 2)
			_, _ = steps.Value(ctx)
			_, _ = steps.Pointer(ctx, "stored")
			_, err := steps.Pointer(ctx, "failed")
			return err
		})
	})
}

func TestOneMethodServesInSeveralRoles(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		bank := sharedmock.NewMockBankHandlers(gomock.NewController(t))
		gomock.InOrder(
			bank.EXPECT().Debit(anyCtx, 1),
			bank.EXPECT().Charge(anyCtx, 2),
			bank.EXPECT().Credit(anyCtx, 3),

			bank.EXPECT().Debit(anyCtx, 3),
			bank.EXPECT().Credit(anyCtx, 2),
			bank.EXPECT().Credit(anyCtx, 1),
		)
		steps, handlers := shared.BindBankHandlers(bank)
		failAfter(t, env, handlers, func(ctx runtime.Context) error {
			return errors.Join(steps.Debit(ctx, 1), steps.Charge(ctx, 2), steps.Credit(ctx, 3))
		})
	})
}

func TestGenericPayloadsRoundTrip(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		after := generics.Pair[string, time.Time]{Key: "k", Value: time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)}
		seen := generics.Set[int]{7: true}
		page := generics.Page[generics.Pair[int, string]]{Items: []generics.Pair[int, string]{{Key: 1, Value: "one"}}}
		bank := genericsmock.NewMockBankHandlers(gomock.NewController(t))
		gomock.InOrder(
			bank.EXPECT().List(anyCtx, after, seen).Return(page, nil),
			bank.EXPECT().Forget(anyCtx, after, seen, &page),
		)
		steps, handlers := generics.BindBankHandlers(bank)
		failAfter(t, env, handlers, func(ctx runtime.Context) error {
			_, err := steps.List(ctx, after, seen)
			return err
		})
	})
}

func TestEventsAndChildrenCrossPackages(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		order.RegisterPlace(env.Worker(), nil, nil)
		shipping.RegisterShip(env.Worker())
		instance, err := order.NewPlaceClient(env.Client()).Start(t.Context(), money.Amount{Cents: 5})
		if err != nil {
			t.Fatal(err)
		}
		if err := instance.SendApproval(t.Context(), review.Approval{By: "ann"}); err != nil {
			t.Fatal(err)
		}
		if got, err := instance.Result(t.Context()); err != nil || got.Cents != 5 {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

func TestAnotherPackagesEventIsRolledBack(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		desk := reviewmock.NewMockDeskHandlers(gomock.NewController(t))
		desk.EXPECT().Revoke(anyCtx, &review.Approval{By: "ann"})
		order.RegisterPlace(env.Worker(), nil, desk)
		gen.Register(env.Worker(), &gen.Workflow{Name: "Ship"}, func(runtime.Context, gen.None) (gen.None, error) {
			return gen.None{}, errDeclined
		})
		instance, err := order.NewPlaceClient(env.Client()).Start(t.Context(), money.Amount{})
		if err != nil {
			t.Fatal(err)
		}
		if err := instance.SendApproval(t.Context(), review.Approval{By: "ann"}); err != nil {
			t.Fatal(err)
		}
		if _, err := instance.Result(t.Context()); !errors.Is(err, errDeclined) {
			t.Errorf("the workflow ended with %v", err)
		}
	})
}

func TestAWorkflowContinuesAndIsItsOwnChild(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		children.RegisterCountdown(env.Worker())
		if sum, err := children.NewCountdownClient(env.Client()).Execute(t.Context(), 9); err != nil || sum != 3+2+1 {
			t.Errorf("got %d, %v", sum, err)
		}
	})
}

func TestDirectivesRateAndTheScheduleApply(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		audit.RegisterAudit(env.Worker())
		client, began := audit.NewAuditClient(env.Client()), time.Now()
		for range 3 {
			if _, err := client.Execute(t.Context(), nil); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(began); took != 4*time.Second {
			t.Errorf("three starts at 30/m took %s", took)
		}

		if err := audit.ScheduleAudit(env.Worker(), runtime.Schedule{Name: "untimed"}, nil); !errors.Is(err, runtime.ErrInvalid) {
			t.Errorf("a schedule with no timing: %v", err)
		}
		if err := audit.ScheduleAudit(env.Worker(), runtime.Schedule{Name: "hourly", When: runtime.Every(time.Hour)}, []int{1999}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour)
		if _, err := client.Get("hourly/2000-01-01T01:00:00Z").Result(t.Context()); err != nil {
			t.Error(err)
		}
	})
}
