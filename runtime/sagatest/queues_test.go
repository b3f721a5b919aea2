package sagatest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang/mock/gomock"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/runtime/sagatest/internal/bank"
	"github.com/sagagen/saga/runtime/sagatest/internal/vault"
)

// cards is a vault whose cards are a bank's accounts.
type cards struct{ bank bank.BankHandlers }

func (c cards) Charge(ctx context.Context, p bank.Payment) (bank.Receipt, error) {
	return c.bank.Debit(ctx, p)
}

func (c cards) Void(ctx context.Context, p bank.Payment, r *bank.Receipt) error {
	return c.bank.Refund(ctx, p, r)
}

func (cards) Forget(context.Context, *vault.Card) error { return nil }

func pay(t *testing.T, env *sagatest.Env) error {
	return vault.NewPayClient(env.Client()).Execute(t.Context(), request)
}

func TestStepOnAQueueAndItsRollbackReachTheMockThatServesIt(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		ctrl, receipt := gomock.NewController(t), bank.Receipt{Key: "r-1"}
		mockVault, mockBank := NewMockVaultHandlers(ctrl), NewMockBankHandlers(ctrl)
		gomock.InOrder(
			mockVault.EXPECT().Charge(gomock.Any(), fromAnn).Return(receipt, nil),
			mockBank.EXPECT().Credit(gomock.Any(), toBob).Return(bank.Receipt{}, runtime.NonRetryable(errClosed)),
			mockBank.EXPECT().Reclaim(gomock.Any(), toBob),
			mockVault.EXPECT().Void(gomock.Any(), fromAnn, &receipt),
		)
		vault.RegisterPay(env.Worker(), mockBank)
		vault.ServeVault(env.Worker(), mockVault)

		if err := vault.NewPayClient(env.Client()).Execute(t.Context(), request); !errors.Is(err, errClosed) {
			t.Errorf("got %v, want %v", err, errClosed)
		}
	})
}

func TestRetriesOnAQueueTakeOnlyTheirVirtualTime(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		mockVault := NewMockVaultHandlers(gomock.NewController(t))
		gomock.InOrder(
			mockVault.EXPECT().Charge(gomock.Any(), fromAnn).Return(bank.Receipt{}, runtime.RetryAfter(errClosed, year)),
			mockVault.EXPECT().Charge(gomock.Any(), fromAnn),
		)
		vault.RegisterPay(env.Worker(), bank.New())
		vault.ServeVault(env.Worker(), mockVault)
		began := time.Now()
		if must(t, pay(t, env)); time.Since(began) != year {
			t.Errorf("it took %s, want %s", time.Since(began), year)
		}
	})
}

func TestPinnedRunHasTheWorkersVersion(t *testing.T) {
	for want, opts := range map[string][]runtime.WorkerOption{"sagatest": nil, "v7": {runtime.WithVersion("v7")}} {
		sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
			b := bank.New()
			vault.RegisterPay(env.Worker(), b)
			vault.ServeVault(env.Worker(), cards{b})
			instance, err := vault.NewPayClient(env.Client()).Start(t.Context(), request)
			must(t, err)
			must(t, instance.Result(t.Context()))
			if exported, err := env.Admin().Export(t.Context(), instance.ID()); !strings.Contains(string(exported), `"version": "`+want+`"`) {
				t.Errorf("the run does not have the version %q: %v\n%s", want, err, exported)
			}
		}, opts...)
	}
}

func TestReplacedWorkflowHasItsEventUndoneOnAQueue(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		mockVault, calls := NewMockVaultHandlers(gomock.NewController(t)), 0
		gomock.InOrder(
			mockVault.EXPECT().Charge(gomock.Any(), fromAnn).Do(func(context.Context, bank.Payment) { time.Sleep(time.Minute) }),
			mockVault.EXPECT().Void(gomock.Any(), fromAnn, gomock.Any()),
			mockVault.EXPECT().Forget(gomock.Any(), &vault.Card{Account: "ann"}),
		)
		vault.RegisterCheckout(env.Worker())
		vault.ServeVault(env.Worker(), mockVault)
		received := env.StandIn("auditor")
		steps, _ := vault.BindVaultQueue()
		env.Replace("Checkout", func(ctx runtime.Context) error {
			calls++
			card, err := vault.WaitForCard(ctx)
			_, charged := steps.Charge(ctx, fromAnn)
			return errors.Join(err, charged, vault.SendCard(ctx, "auditor", card), errClosed)
		})

		instance, err := vault.NewCheckoutClient(env.Client()).Start(t.Context(), "bob")
		must(t, err)
		must(t, instance.SendCard(t.Context(), vault.Card{Account: "ann"}))
		if err := instance.Result(t.Context()); !errors.Is(err, errClosed) || calls != 1 || len(received()) != 1 {
			t.Errorf("got %v after %d calls of the function, and sent %s", err, calls, received())
		}
	})
}

func TestOnQueueReachesTheHandlersThatServeThatQueue(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		here, there := bank.New(), bank.New()
		bank.ServeBank(env.Worker(), there, "branch")
		must(t, execute(t, env, workflow(env.Worker(), "W", here, func(ctx runtime.Context, steps bank.BankSteps) error {
			return errors.Join(debit(ctx, steps, "ann"), debit(ctx, steps, "bob", runtime.OnQueue("branch")))
		})))
		if got := fmt.Sprint(here.Balance("ann"), here.Balance("bob"), there.Balance("ann"), there.Balance("bob")); got != "-30 0 0 -30" {
			t.Errorf("the balances are %s", got)
		}
	})
}

func TestWrongCallOnAQueueFailsTheTestAtOnce(t *testing.T) {
	mustFail(t, inEnv(func(t *testing.T, env *sagatest.Env) {
		vault.RegisterPay(env.Worker(), nil)
		vault.ServeVault(env.Worker(), NewMockVaultHandlers(gomock.NewController(t)))
		t.Log("result:", pay(t, env))
	}), "Unexpected call", "result: sagatest: Vault.Charge ended its goroutine")
}

func TestWaitingForAQueueThatNothingServesFailsTheTestAtOnce(t *testing.T) {
	const remedy = `on the queue "pci", and nothing serves it there; call the generated Serve… function of its type with env.Worker()`
	timed := func(f func(*testing.T, *sagatest.Env) error) func(*testing.T) {
		return inEnv(func(t *testing.T, env *sagatest.Env) {
			began := time.Now()
			vault.RegisterPay(env.Worker(), bank.New())
			vault.RegisterCheckout(env.Worker())
			err := f(t, env)
			t.Logf("after %s: %v", time.Since(began).Round(time.Millisecond), err != nil)
		}, runtime.WithLogger(slog.New(slog.DiscardHandler)))
	}
	checkout := func(t *testing.T, env *sagatest.Env) vault.CheckoutInstance {
		instance, err := vault.NewCheckoutClient(env.Client()).Start(t.Context(), "bob")
		must(t, err)
		return instance
	}

	t.Run("a step", func(t *testing.T) { mustFail(t, timed(pay), "the step Vault.Charge "+remedy, "after 0s: true") })
	t.Run("another queue is served", func(t *testing.T) {
		mustFail(t, timed(func(t *testing.T, env *sagatest.Env) error {
			vault.ServeVault(env.Worker(), nil, "pci-eu")
			return pay(t, env)
		}), "the step Vault.Charge "+remedy, "after 0s: true")
	})
	t.Run("a child's step, later", func(t *testing.T) {
		mustFail(t, timed(func(t *testing.T, env *sagatest.Env) error {
			instance := checkout(t, env)
			time.AfterFunc(time.Hour, func() { _ = instance.SendCard(t.Context(), vault.Card{Account: "ann"}) })
			return instance.Result(t.Context())
		}), "the step Vault.Charge "+remedy, "after 1h0m0s: true")
	})
	t.Run("a rollback", func(t *testing.T) {
		mustFail(t, timed(func(t *testing.T, env *sagatest.Env) error {
			instance := checkout(t, env)
			synctest.Wait()
			must(t, env.Client().Cancel(t.Context(), instance.ID()))
			return instance.Result(t.Context())
		}), "the rollback Vault.Forget "+remedy, "after 0s: true")
	})
	t.Run("Find, which would take it for the saga's bug", func(t *testing.T) {
		mustFail(t, func(t *testing.T) {
			sagatest.Find(t, func(t *testing.T, env *sagatest.Env) func() error {
				vault.RegisterPay(env.Worker(), bank.New())
				_ = pay(t, env)
				return func() error { return nil }
			})
		}, "the step Vault.Charge "+remedy)
	})
	t.Run("the log has it if the test waits in its own way", func(t *testing.T) {
		mustFail(t, inEnv(func(t *testing.T, env *sagatest.Env) {
			vault.RegisterPay(env.Worker(), bank.New())
			_, err := vault.NewPayClient(env.Client()).Start(t.Context(), request)
			must(t, err)
			time.Sleep(time.Hour)
			t.Error("bob has not been paid")
		}), "waits for the step Vault.Charge on the queue")
	})
}

func TestQueueCanBeLeftUnservedOnPurpose(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		b := bank.New()
		vault.RegisterPay(env.Worker(), b)
		bank.RegisterTransfer(env.Worker(), b)
		client := vault.NewPayClient(env.Client())
		patient, err := client.Start(t.Context(), request)
		must(t, err)
		impatient, err := client.Start(t.Context(), request)
		must(t, err)
		time.Sleep(year)

		must(t, execute(t, env, workflow(env.Worker(), "Other", b, func(ctx runtime.Context, _ bank.BankSteps) error { return runtime.Sleep(ctx, year) })))
		must(t, env.Client().Cancel(t.Context(), impatient.ID()))
		if err := impatient.Result(t.Context()); !errors.Is(err, runtime.ErrCancelled) {
			t.Errorf("got %v, want %v", err, runtime.ErrCancelled)
		}
		vault.ServeVault(env.Worker(), cards{b})
		if must(t, patient.Result(t.Context())); b.Balance("ann") != -30 {
			t.Errorf("ann has %d, want -30", b.Balance("ann"))
		}
	})
}

// payment is a scenario whose charge runs on a queue, with the given handlers.
func payment(handlers func(*bank.Bank) bank.BankHandlers) sagatest.Scenario {
	return func(t *testing.T, env *sagatest.Env) func() error {
		b := bank.New()
		vault.RegisterPay(env.Worker(), b)
		vault.ServeVault(env.Worker(), cards{handlers(b)})
		_ = pay(t, env)
		return balanced(b, "ann", "bob")
	}
}

func TestExploreTriesTheSameCasesOnAQueueAsOffIt(t *testing.T) {
	count := func(scenario sagatest.Scenario) (cases int) {
		sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
			cases++
			return scenario(t, env)
		}, sagatest.AllFaults())
		return cases
	}
	local := count(func(t *testing.T, env *sagatest.Env) func() error {
		b := bank.New()
		_ = execute(t, env, workflow(env.Worker(), "W", b, transfer))
		return balanced(b, "ann", "bob")
	})
	if queued := count(payment(func(b *bank.Bank) bank.BankHandlers { return b })); queued != local {
		t.Errorf("%d cases with a queue, and %d without", queued, local)
	}
}

func TestExploreHoldsWithChildrenEventsAndParallelStepsOnQueues(t *testing.T) {
	sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
		b := bank.New()
		vault.RegisterPay(env.Worker(), b)
		vault.RegisterCheckout(env.Worker())
		vault.ServeVault(env.Worker(), cards{b})
		instance, err := vault.NewCheckoutClient(env.Client()).Start(t.Context(), "bob")
		must(t, err)
		_ = instance.SendCard(t.Context(), vault.Card{Account: "ann"})
		return balanced(b, "ann", "bob")
	}, sagatest.AllFaults(), sagatest.MaxFaults(2))

	sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
		b := bank.New()
		bank.ServeBank(env.Worker(), b, "ann", "cat")
		err := execute(t, env, workflow(env.Worker(), "W", b, func(ctx runtime.Context, steps bank.BankSteps) error {
			_, err := runtime.Map(ctx, []string{"ann", "cat"}, 0, func(ctx runtime.Context, account string) (gen.None, error) {
				return gen.None{}, debit(ctx, steps, account, runtime.OnQueue(account))
			})
			return err
		}))
		return func() error {
			if sum := b.Balance("ann") + b.Balance("cat"); err == nil && sum != -60 || err != nil && sum != 0 {
				return fmt.Errorf("the balances add up to %d, and the workflow has failed: %t", sum, err != nil)
			}
			return nil
		}
	}, sagatest.AllFaults(), sagatest.MaxFaults(2))
}

// hasNoKey debits again whenever it is called.
type hasNoKey struct{ *bank.Bank }

func (b hasNoKey) Debit(_ context.Context, p bank.Payment) (bank.Receipt, error) {
	return b.Post(rand.Text(), bank.Payment{Account: p.Account, Cents: -p.Cents}), nil
}

func TestExploreFindsPlantedBugsOnAQueue(t *testing.T) {
	const charge = "in Pay, Vault.Charge "
	wantBroken(t, sagatest.Find(t, payment(func(b *bank.Bank) bank.BankHandlers { return ignoresNil{b} })),
		"add up to -30", charge+string(sagatest.FailsAfter))
	wantBroken(t, sagatest.Find(t, payment(func(b *bank.Bank) bank.BankHandlers { return refundsAgain{b} })),
		"add up to 30", "in Pay, Bank.Credit fails before its effect", "in Pay, the rollback of Vault.Charge fails after its effect")
	for _, kind := range []sagatest.FaultKind{sagatest.RunsTwice, sagatest.CrashAfter} {
		wantBroken(t, sagatest.Find(t, payment(func(b *bank.Bank) bank.BankHandlers { return hasNoKey{b} }), sagatest.Only(charge+string(kind))),
			"add up to -30", charge+string(kind))
	}
}

func TestCrashLosesAnAttemptOnAQueueAndUsesUpNoRetry(t *testing.T) {
	for kind, want := range map[sagatest.FaultKind]string{sagatest.CrashBefore: "[1]", sagatest.CrashAfter: "[1 1]"} {
		var attempts []int
		var events []runtime.EventKind
		sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
			attempts, events = nil, nil
			mockVault := NewMockVaultHandlers(gomock.NewController(t))
			mockVault.EXPECT().Charge(gomock.Any(), fromAnn).AnyTimes().Do(func(ctx context.Context, _ bank.Payment) {
				attempts = append(attempts, runtime.Step(ctx).Attempt)
			})
			vault.RegisterPay(env.Worker(), bank.New())
			vault.ServeVault(env.Worker(), mockVault)
			err := pay(t, env)
			return func() error { return err }
		}, sagatest.Only("in Pay, Vault.Charge "+string(kind)), sagatest.WorkerOptions(runtime.WithObserver(runtime.ObserverFunc(
			func(_ context.Context, e runtime.HistoryEvent) {
				if e.Step == "Vault.Charge" {
					events = append(events, e.Kind)
				}
			}))))
		wantEvents := []runtime.EventKind{runtime.StepStarted, runtime.AttemptOffered, runtime.AttemptLost, runtime.AttemptOffered, runtime.StepCompleted}
		if fmt.Sprint(attempts) != want || !slices.Equal(events, wantEvents) {
			t.Errorf("%s: the attempts are %v and the events %s; want %s and %s", kind, attempts, events, want, wantEvents)
		}
	}
}

func TestReplayChecksTheHandlersOfAQueueIfItIsServed(t *testing.T) {
	var exported []byte
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		vault.RegisterPay(env.Worker(), nil)
		instance, err := vault.NewPayClient(env.Client()).Start(t.Context(), request)
		must(t, err)
		synctest.Wait()
		exported, err = env.Admin().Export(t.Context(), instance.ID())
		must(t, err)
	})
	replay := func(serve func(*runtime.Worker)) error {
		return sagatest.Replay(exported, func(w *runtime.Worker) {
			vault.RegisterPay(w, nil)
			serve(w)
		})
	}
	must(t, replay(func(*runtime.Worker) {}))
	must(t, replay(func(w *runtime.Worker) { vault.ServeVault(w, nil) }))
	wantError(t, replay(func(w *runtime.Worker) {
		charge := &gen.Step{Name: "Vault.Charge", Params: []string{"p"}}
		gen.Serve(w, "Vault", "pci", nil, []gen.Handler{gen.Forward(charge, func(_ context.Context, args *gen.Args) (any, error) {
			args.Params(new(struct{ Account string }))
			return nil, args.Err()
		})})
	}), "Vault.Charge", "Cents")
}
