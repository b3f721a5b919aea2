package sagatest_test

//go:generate go tool mockgen -destination mock_child_test.go -package sagatest_test github.com/sagagen/saga/examples/shop BuyWorkflow

import (
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/golang/mock/gomock"

	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/runtime/sagatest/internal/bank"
)

var lamp = shop.Order{Item: "lamp", Dollars: 20}

func TestRentBuysAndThenWaitsForTheReturn(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		buy := NewMockBuyWorkflow(gomock.NewController(t))
		buy.EXPECT().Execute(gomock.Any(), lamp).Return("sold", nil)

		shop.RegisterRent(env.Worker())
		env.Replace("Rent", func(ctx runtime.Context, o shop.Order) (string, error) {
			return shop.Rent(ctx, buy, o)
		})

		rental, err := shop.NewRentClient(env.Client()).Start(t.Context(), lamp)
		must(t, err)
		time.Sleep(7 * 24 * time.Hour)
		must(t, rental.SendReturn(t.Context(), shop.Return{Condition: "dusty"}))
		if condition, err := rental.Result(t.Context()); condition != "dusty" {
			t.Errorf("got %q, %v", condition, err)
		}
	})
}

func TestReplacementTakesCallsAndKeepsItsWorkflowsRules(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		checked := *deposit
		checked.Validate = gen.NewValidator(func(cents any) error {
			if cents == 0 {
				return errors.New("it is empty")
			}
			return nil
		})
		wf := &gen.Workflow{Name: "W", Events: []*gen.Event{&checked}}
		gen.Register(env.Worker(), wf, func(runtime.Context, int) (gen.None, error) { panic("the original") })
		var began []int
		env.Replace("W", func(ctx runtime.Context, total int) error {
			began = append(began, total)
			return runtime.Select(ctx, gen.OnCall(&checked, func(ctx runtime.Context, cents int) (int, error) {
				gen.PublishState(ctx, total+cents)
				return total + cents, gen.Continue(ctx, wf, total+cents)
			}))
		})

		instance := gen.Get[gen.None](env.Client(), "i")
		for _, want := range []int{31, 61} {
			total, err := gen.Ask[int](t.Context(), instance, &checked, 30, []runtime.SendOption{gen.OrStart(wf, 1)})
			must(t, err)
			time.Sleep(year)
			if state, err := gen.State[int](t.Context(), instance); total != want || state != want {
				t.Errorf("the reply is %d and the state %d, %v; want %d", total, state, err, want)
			}
		}
		wantError(t, env.Client().Send(t.Context(), "i", "Deposit", 0, runtime.WithReply(nil)), "it is empty")
		must(t, instance.Cancel(t.Context()))
		_, err := instance.Result(t.Context())
		if wantIs(t, err, runtime.ErrCancelled); !reflect.DeepEqual(began, []int{1, 31, 61}) {
			t.Errorf("the runs began with %v", began)
		}
	})
}

func TestReplacedChildTellsItsRealParent(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		shop.RegisterRent(env.Worker())
		shop.RegisterBuy(env.Worker(), nil)
		env.Replace("Buy", func(ctx runtime.Context) error {
			return gen.Send(ctx, shop.BindReturnEvent(), ctx.ParentID(), shop.Return{Condition: "unopened"})
		})
		if condition, err := shop.NewRentClient(env.Client()).Execute(t.Context(), lamp); condition != "unopened" {
			t.Errorf("got %q, %v", condition, err)
		}
	})
}

func TestStandInShowsWhatAWorkflowSends(t *testing.T) {
	sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
		received := env.StandIn("auditor")
		result := execute(t, env, workflow(env.Worker(), "W", bank.New(), func(ctx runtime.Context, steps bank.BankSteps) error {
			if err := debit(ctx, steps, "ann"); err != nil {
				return err
			}
			return errors.Join(gen.Send(ctx, approval, "auditor", "ann"), gen.Send(ctx, deposit, "auditor", 30))
		}))
		return func() error {
			want := `[{Approval "ann"} {Deposit 30}]`
			if result != nil {
				want = "[]"
			}
			if got := fmt.Sprintf("%s", received()); got != want {
				return fmt.Errorf("the auditor got %s, want %s", got, want)
			}
			return nil
		}
	})
}

func TestSendToDoPointsToReplace(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		refusal := make(chan error, 1)
		must(t, env.Do(func(ctx runtime.Context) error {
			id := ctx.InstanceID()
			time.AfterFunc(time.Minute, func() { refusal <- env.Client().Send(t.Context(), id, "Return", shop.Return{}) })
			return runtime.Sleep(ctx, time.Hour)
		}))
		wantError(t, <-refusal, "use Env.Replace")
	})
}

func TestReplaceFailsTheTestAndSaysWhy(t *testing.T) {
	nothing := func(runtime.Context) error { return nil }
	for want, test := range map[string]func(*testing.T, *sagatest.Env){
		"no workflow is registered": func(_ *testing.T, env *sagatest.Env) { env.Replace("Buy", nothing) },
		"want a function that takes": func(_ *testing.T, env *sagatest.Env) {
			env.Replace("Rent", func(runtime.Context, string) error { return nil })
		},
		"has been started already": func(t *testing.T, env *sagatest.Env) {
			start(t, env, &gen.Workflow{Name: "Rent"})
			env.Replace("Rent", nothing)
		},
		"Unexpected call": func(t *testing.T, env *sagatest.Env) {
			buy := NewMockBuyWorkflow(gomock.NewController(t))
			env.Replace("Rent", func(ctx runtime.Context, o shop.Order) (string, error) { return shop.Rent(ctx, buy, o) })
			start(t, env, &gen.Workflow{Name: "Rent"})
			time.Sleep(year)
		},
	} {
		t.Run(want[:2], func(t *testing.T) {
			mustFail(t, inEnv(func(t *testing.T, env *sagatest.Env) {
				shop.RegisterRent(env.Worker())
				test(t, env)
			}), want)
		})
	}
}
