package sagatest_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/runtime/sagatest/internal/bank"
)

var settled = &gen.Event{Name: "Settled", Type: reflect.TypeFor[bank.Receipt](), Key: "Key"}

// teller is a workflow that takes deposits, and then pays by whichever of two ways is settled first. Its fields are edits to it.
type teller struct{ acceptsAny, dropsTheCase, sendsNothing bool }

func (v teller) register(h bank.BankHandlers) func(*runtime.Worker) {
	return func(w *runtime.Worker) {
		steps, handlers := bank.BindBankHandlers(h)
		gen.Register(w, &gen.Workflow{Name: "Teller", Events: []*gen.Event{deposit, settled}}, func(ctx runtime.Context, _ gen.None) (string, error) {
			if err := v.takeDeposits(ctx, steps); err != nil {
				return "", err
			}
			return v.pay(ctx, steps)
		}, handlers)
	}
}

func (v teller) takeDeposits(ctx runtime.Context, steps bank.BankSteps) (err error) {
	onDeposit := gen.OnCall(deposit, func(ctx runtime.Context, cents int) (int, error) {
		gen.PublishState(ctx, cents)
		runtime.SetMetadata(ctx, "stage", "funded")
		if err := debit(ctx, steps, "ann"); err != nil || cents < 100 || v.acceptsAny {
			return cents, err
		}
		return 0, errClosed
	})
	if v.dropsTheCase {
		onDeposit = gen.OnKey(settled, "", func(runtime.Context, bank.Receipt) error { return nil })
	}
	for isOpen := true; isOpen && err == nil; {
		err = runtime.Select(ctx, onDeposit, runtime.After(time.Hour, func(runtime.Context) error { isOpen = false; return nil }))
	}
	return err
}

func (v teller) pay(ctx runtime.Context, steps bank.BankSteps) (string, error) {
	by := func(key string) func(runtime.Context) (string, error) {
		return func(ctx runtime.Context) (string, error) {
			_, credited := steps.Credit(ctx, toBob)
			_, err := gen.WaitKey[bank.Receipt](ctx, settled, key, nil)
			return key, errors.Join(credited, err)
		}
	}
	way, err := runtime.Race(ctx, by("wire"), by("card"))
	if err == nil && !v.sendsNothing {
		err = gen.Send(ctx, approval, "auditor", way)
	}
	return way, err
}

func TestReplayChecksCallsKeyedWaitsRacesAndSends(t *testing.T) {
	var exports [][]byte
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		teller{}.register(bank.New())(env.Worker())
		env.StandIn("auditor")
		instance := gen.Get[string](env.Client(), start(t, env, &gen.Workflow{Name: "Teller"}))
		export := func(after time.Duration) {
			time.Sleep(after)
			exported, err := env.Admin().Export(t.Context(), instance.ID())
			must(t, err)
			exports = append(exports, exported)
		}
		_, err := gen.Ask[int](t.Context(), instance, deposit, 30, nil)
		must(t, err)
		_, err = gen.Ask[int](t.Context(), instance, deposit, 900, nil)
		wantIs(t, err, errClosed)
		export(time.Minute)
		must(t, instance.Send(t.Context(), settled, bank.Receipt{Key: "another"}, nil))
		export(2 * time.Hour)
		must(t, instance.Send(t.Context(), settled, bank.Receipt{Key: "card"}, nil))
		if way, err := instance.Result(t.Context()); way != "card" {
			t.Fatalf("got %q, %v", way, err)
		}
		export(0)
	})
	for _, exported := range exports {
		must(t, sagatest.Replay(exported, teller{}.register(nil)))
	}
	for edited, want := range map[teller]string{
		{acceptsAny: true}:   "the code has a reply to Deposit there",
		{dropsTheCase: true}: "a select that took Deposit",
		{sendsNothing: true}: "a send of Approval",
	} {
		wantError(t, sagatest.Replay(exports[2], edited.register(nil)), want)
	}
}
