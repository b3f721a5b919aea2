package sagatest_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/runtime/sagatest/internal/bank"
)

// wantFoundOnlyBy checks that a scenario's bug is found with the fault, and not without the kinds.
func wantFoundOnlyBy(t *testing.T, scenario sagatest.Scenario, why, fault string, kinds ...sagatest.FaultKind) {
	t.Helper()
	wantBroken(t, sagatest.Find(t, scenario, sagatest.AllFaults()), why, fault)
	wantBroken(t, sagatest.Find(t, scenario, sagatest.Only(fault)), why, fault)
	sagatest.Explore(t, scenario, sagatest.AllFaults(), sagatest.Without(kinds...))
}

// moving is a scenario for a workflow that must leave ann's and bob's balances adding up to nothing.
func moving(handlers func(*bank.Bank) bank.BankHandlers, f func(runtime.Context, bank.BankSteps) error) sagatest.Scenario {
	return func(t *testing.T, env *sagatest.Env) func() error {
		b := bank.New()
		start(t, env, workflow(env.Worker(), "W", handlers(b), f))
		return balanced(b, "ann", "bob")
	}
}

func soundBank(b *bank.Bank) bank.BankHandlers { return b }

func giftForSure(ctx runtime.Context, steps bank.BankSteps) error {
	_, err := steps.Gift(ctx, toBob, runtime.Retries(runtime.Unlimited))
	return err
}

func TestCancellationFindsAStepAfterCommitThatCanBeStopped(t *testing.T) {
	scenario := moving(soundBank, func(ctx runtime.Context, steps bank.BankSteps) error {
		if err := debit(ctx, steps, "ann"); err != nil {
			return err
		}
		runtime.Commit(ctx)
		return giftForSure(ctx, steps)
	})
	const fault = "in W, Bank.Gift meets a cancellation before its effect"
	wantFoundOnlyBy(t, scenario, "add up to -30", fault, sagatest.CancelBefore)
	wantBroken(t, sagatest.Find(t, scenario), "add up to -30", fault)
}

// stopsHalfway posts a credit in two halves, and can stop between them. Its rollback expects both halves or neither.
type stopsHalfway struct{ *bank.Bank }

func (b stopsHalfway) Credit(ctx context.Context, p bank.Payment) (bank.Receipt, error) {
	key := runtime.Step(ctx).IdempotencyKey
	p.Cents /= 2
	if b.Post(key+"/1", p); ctx.Err() != nil {
		return bank.Receipt{}, ctx.Err()
	}
	return b.Post(key+"/2", p), nil
}

func (b stopsHalfway) Reclaim(ctx context.Context, p bank.Payment) error {
	if key := runtime.Step(ctx).Forward.IdempotencyKey; b.Balance(p.Account) == p.Cents {
		b.Void(key + "/1")
		b.Void(key + "/2")
	}
	return nil
}

func TestCancellationFindsABodyThatStopsHalfway(t *testing.T) {
	scenario := moving(func(b *bank.Bank) bank.BankHandlers { return stopsHalfway{b} }, transfer)
	wantFoundOnlyBy(t, scenario, "add up to 15", "in W, Bank.Credit meets a cancellation while it runs", sagatest.CancelDuring)
}

// heedful does nothing once its context has ended.
type heedful struct{ *bank.Bank }

func (b heedful) Gift(ctx context.Context, p bank.Payment) (bank.Receipt, error) {
	if err := ctx.Err(); err != nil {
		return bank.Receipt{}, err
	}
	return b.Bank.Gift(ctx, p)
}

func TestCancellationFindsARefundOfWhatWasDelivered(t *testing.T) {
	delivering := func(deliver func(runtime.Context, bank.BankSteps) error) sagatest.Scenario {
		return moving(func(b *bank.Bank) bank.BankHandlers { return heedful{b} }, func(ctx runtime.Context, steps bank.BankSteps) error {
			if err := debit(ctx, steps, "ann"); err != nil {
				return err
			}
			return deliver(ctx, steps)
		})
	}
	wantFoundOnlyBy(t, delivering(giftForSure), "add up to 30", "in W, Bank.Gift meets a cancellation after its effect", sagatest.CancelAfter)
	sagatest.Explore(t, delivering(func(ctx runtime.Context, steps bank.BankSteps) error {
		return runtime.Pivot(ctx, func(ctx runtime.Context) error { return giftForSure(ctx, steps) })
	}))
}

func TestCancellationFindsASleepThatCanBeCutShort(t *testing.T) {
	scenario := moving(soundBank, func(ctx runtime.Context, steps bank.BankSteps) error {
		if err := debit(ctx, steps, "ann"); err != nil {
			return err
		}
		runtime.Commit(ctx)
		if err := runtime.Sleep(ctx, year); err != nil {
			return err
		}
		return giftForSure(runtime.WithoutCancel(ctx), steps)
	})
	wantFoundOnlyBy(t, scenario, "add up to -30", "in W, Sleep meets a cancellation while it waits", sagatest.CancelWaiting)
}

func TestCancellationStrikesInAChildAndIsSentToItOrToItsParent(t *testing.T) {
	// The parent gives the money away in the child, and then calls afterwards with the child's error.
	family := func(afterwards func(runtime.Context, error) error) sagatest.Scenario {
		return func(t *testing.T, env *sagatest.Env) func() error {
			b := bank.New()
			pay := workflow(env.Worker(), "Pay", b, func(ctx runtime.Context, steps bank.BankSteps) error {
				_, err := steps.Credit(ctx, toBob)
				return err
			})
			start(t, env, workflow(env.Worker(), "W", b, func(ctx runtime.Context, steps bank.BankSteps) error {
				if err := debit(ctx, steps, "ann"); err != nil {
					return err
				}
				return afterwards(ctx, child(ctx, pay))
			}))
			return balanced(b, "ann", "bob")
		}
	}
	sagatest.Explore(t, family(func(_ runtime.Context, err error) error { return err }))
	wantBroken(t, sagatest.Find(t, family(func(_ runtime.Context, err error) error {
		if errors.Is(err, runtime.ErrCancelled) {
			return nil // it takes for granted that it has been cancelled itself
		}
		return err
	})), "add up to -30", "in W/Pay, Bank.Credit meets a cancellation before its effect")
	wantBroken(t, sagatest.Find(t, family(func(ctx runtime.Context, err error) error {
		if ctx.Err() != nil {
			runtime.Commit(runtime.WithoutCancel(ctx))
		}
		return err
	})), "add up to -30", "in W/Pay, Bank.Credit meets a cancellation before its effect, sent to W")
}

func TestStepsThatOnlyACancellationLeadsToGetFaultsToo(t *testing.T) {
	scenario := moving(func(b *bank.Bank) bank.BankHandlers { return keyPerAttempt{b} }, func(ctx runtime.Context, steps bank.BankSteps) error {
		if runtime.Sleep(ctx, time.Hour) == nil {
			return nil
		}
		return runtime.Regardless(ctx, func(ctx runtime.Context) error { return transfer(ctx, steps) })
	})
	wantBroken(t, sagatest.Find(t, scenario, sagatest.AllFaults()), "add up to -30",
		"in W, Sleep meets a cancellation while it waits", "in W, Bank.Debit runs twice")
}

func TestEachCancellationIsTriedOnce(t *testing.T) {
	cases := exploredWith(t, transfer)
	wantCases(t, cases[41:],
		"code, Refund 1", "code, Debit 1, Refund 1", "code, Debit 1, Refund 1",
		"code, Debit 1, Reclaim 1, Refund 1", "code, Debit 1, Credit 1, Reclaim 1, Refund 1", "code, Debit 1, Credit 1, Reclaim 1, Refund 1")
}

var (
	deposit  = &gen.Event{Name: "Deposit", Type: reflect.TypeFor[int](), Reply: reflect.TypeFor[int]()}
	approval = &gen.Event{Name: "Approval", Type: reflect.TypeFor[string](), Timeout: time.Hour}
)

// talking registers a workflow that takes deposits and approvals, and starts it.
func talking(t *testing.T, env *sagatest.Env, h bank.BankHandlers, f func(runtime.Context, bank.BankSteps) error) gen.Instance[gen.None] {
	wf := &gen.Workflow{Name: "W", Events: []*gen.Event{deposit, approval}}
	steps, handlers := bank.BindBankHandlers(h)
	gen.Register(env.Worker(), wf, func(ctx runtime.Context, _ gen.None) (gen.None, error) { return gen.None{}, f(ctx, steps) }, handlers)
	return gen.Get[gen.None](env.Client(), start(t, env, wf))
}

// account adds each deposit to a total, until it has been idle for an hour.
func account(total func() *int) func(runtime.Context, bank.BankSteps) error {
	return func(ctx runtime.Context, _ bank.BankSteps) (err error) {
		sum := total()
		for isOpen := true; isOpen && err == nil; {
			err = runtime.Select(ctx,
				gen.OnCall(deposit, func(_ runtime.Context, cents int) (int, error) { *sum += cents; return *sum, nil }),
				runtime.After(time.Hour, func(runtime.Context) error { isOpen = false; return nil }),
			)
		}
		return err
	}
}

func newTotal() *int { return new(int) }

// depositing is a scenario in which pay deposits 30 cents, and returns the total.
func depositing(total func() *int, pay func(ask func(id ...runtime.SendOption) (int, error)) (int, error)) sagatest.Scenario {
	return func(t *testing.T, env *sagatest.Env) func() error {
		instance := talking(t, env, nil, account(total))
		got, err := pay(func(id ...runtime.SendOption) (int, error) {
			return gen.Ask[int](t.Context(), instance, deposit, 30, id)
		})
		return func() error {
			if err == nil && got != 30 {
				return fmt.Errorf("the total is %d", got)
			}
			return nil
		}
	}
}

// retrying pays under each of the ids in turn, until it gets an answer.
func retrying(ids ...string) func(func(...runtime.SendOption) (int, error)) (int, error) {
	return func(ask func(...runtime.SendOption) (int, error)) (total int, err error) {
		for _, id := range ids {
			if total, err = ask(runtime.WithID(id)); err == nil {
				break
			}
		}
		return total, err
	}
}

func TestRepeatFindsACallWithNoID(t *testing.T) {
	scenario := depositing(newTotal, func(ask func(...runtime.SendOption) (int, error)) (int, error) { return ask() })
	wantFoundOnlyBy(t, scenario, "the total is 60", "the send of Deposit is repeated", sagatest.SendRepeated)
	wantBroken(t, sagatest.Find(t, scenario), "the total is 60", "the send of Deposit is repeated")
}

func TestLostAnswerFindsARetryUnderANewID(t *testing.T) {
	wantFoundOnlyBy(t, depositing(newTotal, retrying("a", "b")), "the total is 60", "the send of Deposit loses its answer", sagatest.SendUnconfirmed)
	sagatest.Explore(t, depositing(newTotal, retrying("a", "a")))
}

func TestCrashAtACallFindsStateThatIsKeptOutsideTheWorkflow(t *testing.T) {
	scenario := func(t *testing.T, env *sagatest.Env) func() error {
		shared := new(int)
		return depositing(func() *int { return shared }, retrying("a"))(t, env)
	}
	wantFoundOnlyBy(t, scenario, "the total is 60", "the send of Deposit meets a crash of the worker", sagatest.SendCrashes)
}

func approve(t *testing.T, instance gen.Instance[gen.None], what string) error {
	return instance.Send(t.Context(), approval, what, []runtime.SendOption{runtime.WithID(what)})
}

func TestLostEventFindsATimeoutThatIsTakenForSuccess(t *testing.T) {
	scenario := func(t *testing.T, env *sagatest.Env) func() error {
		b := bank.New()
		instance := talking(t, env, b, func(ctx runtime.Context, steps bank.BankSteps) error {
			if _, err := gen.Wait[string](ctx, approval, nil); errors.Is(err, runtime.ErrCancelled) {
				return err
			}
			return transfer(ctx, steps)
		})
		refused := approve(t, instance, "transfer")
		return func() error {
			events, err := instance.History(t.Context())
			wasReceived := slices.ContainsFunc(events, func(e runtime.HistoryEvent) bool { return e.Kind == runtime.EventReceived })
			if b.Balance("bob") != 0 && !wasReceived {
				return fmt.Errorf("bob was paid with no approval: %w", refused)
			}
			return err
		}
	}
	wantFoundOnlyBy(t, scenario, "no approval", "the send of Approval is lost", sagatest.SendLost)
}

func TestLateEventFindsAWaitThatTakesTheAnswerToAnEarlierQuestion(t *testing.T) {
	scenario := func(t *testing.T, env *sagatest.Env) func() error {
		var mistaken atomic.Bool
		instance := talking(t, env, nil, func(ctx runtime.Context, _ bank.BankSteps) error {
			for _, question := range []string{"small", "large"} {
				if answer, err := gen.Wait[string](ctx, approval, nil); err == nil && answer != question {
					mistaken.Store(true)
				}
			}
			return nil
		})
		_ = approve(t, instance, "small")
		return func() error {
			if mistaken.Load() {
				return errors.New("the large payment went out on the small one's approval")
			}
			return nil
		}
	}
	wantFoundOnlyBy(t, scenario, "the large payment", "the send of Approval is late", sagatest.SendLate)
}

func TestLateCallArrivesThoughItsCallerHasGivenUp(t *testing.T) {
	wantBroken(t, sagatest.Find(t, func(t *testing.T, env *sagatest.Env) func() error {
		var taken atomic.Bool
		instance := talking(t, env, nil, func(ctx runtime.Context, _ bank.BankSteps) error {
			take := gen.OnCall(deposit, func(runtime.Context, int) (int, error) { taken.Store(true); return 1, nil })
			wait := runtime.After(time.Hour, func(runtime.Context) error { return nil })
			return errors.Join(runtime.Select(ctx, take, wait), runtime.Select(ctx, take, wait))
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := gen.Ask[int](ctx, instance, deposit, 30, nil)
		return func() error {
			if errors.Is(err, context.DeadlineExceeded) && taken.Load() {
				return errors.New("the caller took a timeout for a failure")
			}
			return nil
		}
	}), "took a timeout for a failure", "the send of Deposit is late")
}

func TestSendsFromOtherGoroutinesEndBeforeTheInvariantIsChecked(t *testing.T) {
	sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
		instance := talking(t, env, nil, func(ctx runtime.Context, _ bank.BankSteps) error {
			_, err := gen.Wait[string](ctx, approval, nil)
			return err
		})
		var underWay atomic.Int64
		for _, delay := range []time.Duration{time.Second, time.Minute} {
			time.AfterFunc(delay, func() {
				underWay.Add(1)
				defer underWay.Add(-1)
				_ = instance.Send(context.Background(), approval, "it", nil)
			})
		}
		time.Sleep(2 * time.Minute) // the second send comes after the instance's end
		return func() error {
			if n := underWay.Load(); n > 0 {
				return fmt.Errorf("%d sends are under way", n)
			}
			return nil
		}
	}, sagatest.AllFaults())
}

func TestWorkflowMayGoOnWaitingForAnEventThatWasLost(t *testing.T) {
	for name, again := range map[string][]runtime.WaitOption{"in a loop": {runtime.Timeout(time.Second)}, "for long": {runtime.Timeout(190 * year)}} {
		t.Run(name, func(t *testing.T) {
			var result error
			sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
				instance := talking(t, env, nil, func(ctx runtime.Context, _ bank.BankSteps) error {
					_, err := gen.Wait[string](ctx, approval, nil)
					for errors.Is(err, runtime.ErrWaitTimeout) {
						_, err = gen.Wait[string](ctx, approval, again)
					}
					return err
				})
				_ = approve(t, instance, "it")
				_, result = instance.Result(t.Context())
				return func() error { return nil }
			}, sagatest.Only("the send of Approval is lost"))
			wantIs(t, result, runtime.ErrCancelled)
		})
	}
}

// Each of these scenarios is right, and knows only of faults in steps.
func TestScenarioThatExpectsOnlyFaultsInStepsPasses(t *testing.T) {
	holds := func() error { return nil }
	for name, scenario := range map[string]sagatest.Scenario{
		"every failure is an injected one": func(t *testing.T, env *sagatest.Env) func() error {
			id := start(t, env, workflow(env.Worker(), "W", bank.New(), transfer))
			result := env.Client().Result(t.Context(), id, nil)
			described, err := env.Client().Describe(t.Context(), id)
			if must(t, err); result != nil {
				wantIs(t, result, sagatest.ErrInjected)
				wantIs(t, described.Err, sagatest.ErrInjected)
			}
			return holds
		},
		"the workflow cannot fail": func(t *testing.T, env *sagatest.Env) func() error {
			inner := workflow(env.Worker(), "Inner", bank.New(), giftForSure)
			must(t, execute(t, env, workflow(env.Worker(), "W", nil, func(ctx runtime.Context, _ bank.BankSteps) error { return child(ctx, inner) })))
			return holds
		},
		"an event with no id is accepted, in time and once": func(t *testing.T, env *sagatest.Env) func() error {
			instance := talking(t, env, bank.New(), func(ctx runtime.Context, steps bank.BankSteps) error {
				if _, err := gen.Wait[string](ctx, approval, nil); err != nil {
					return err
				}
				if _, err := gen.Wait[string](ctx, approval, nil); err == nil {
					return errors.New("it was approved twice")
				}
				return transfer(ctx, steps)
			})
			time.Sleep(time.Minute)
			must(t, instance.Send(t.Context(), approval, "it", nil))
			if _, err := instance.Result(t.Context()); err != nil {
				wantIs(t, err, sagatest.ErrInjected)
			}
			return holds
		},
		"every failure has a rollback": func(t *testing.T, env *sagatest.Env) func() error {
			result := execute(t, env, workflow(env.Worker(), "W", bank.New(), func(ctx runtime.Context, steps bank.BankSteps) error {
				return errors.Join(runtime.Sleep(ctx, time.Hour), transfer(ctx, steps))
			}))
			if failed, ok := errors.AsType[*runtime.WorkflowError](result); ok && failed.Rollback == nil {
				t.Error("nothing was rolled back")
			}
			return holds
		},
		// Time cannot move while a goroutine waits for a mutex, and senders may share one.
		"a send takes no time": func(t *testing.T, env *sagatest.Env) func() error {
			instance, began := talking(t, env, bank.New(), transfer), time.Now()
			if must(t, approve(t, instance, "it")); time.Since(began) > 0 {
				t.Errorf("the send took %s", time.Since(began))
			}
			return holds
		},
	} {
		t.Run(name, func(t *testing.T) { sagatest.Explore(t, scenario) })
	}
}

func TestOnlyFailsTheTestIfThereIsNoSuchCase(t *testing.T) {
	mustFail(t, func(t *testing.T) {
		sagatest.Explore(t, moving(soundBank, transfer), sagatest.Only("in W, Bank.Gift runs twice"))
	}, "has no case with the faults")
}

func TestCallGivesUpWhereItWouldHang(t *testing.T) {
	onDeposit := func(f func(runtime.Context)) func(runtime.Context) error {
		return func(ctx runtime.Context) error {
			return runtime.Select(ctx, gen.OnCall(deposit, func(ctx runtime.Context, _ int) (int, error) { f(ctx); return 0, nil }))
		}
	}
	forEver := func(ctx runtime.Context) error { return runtime.Await(ctx, func() bool { return false }) }
	for want, code := range map[string]func(runtime.Context) error{
		"no Select with OnDeposit has taken it":            forEver,
		"the function given to OnDeposit has not returned": onDeposit(func(ctx runtime.Context) { _ = forEver(ctx) }),
		"is stuck: workflow code panicked":                 onDeposit(func(runtime.Context) { panic("a bug") }),
	} {
		sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
			instance := talking(t, env, nil, func(ctx runtime.Context, _ bank.BankSteps) error { return code(ctx) })
			_, err := gen.Ask[int](t.Context(), instance, deposit, 30, nil)
			wantError(t, err, want, "the call Deposit has not been answered")
		})
	}
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		instance := talking(t, env, nil, account(newTotal))
		must(t, env.Admin().Pause(t.Context(), instance.ID()))
		time.AfterFunc(50*year, func() { _ = env.Admin().Resume(context.Background(), instance.ID()) })
		_, err := gen.Ask[int](t.Context(), instance, deposit, 30, nil)
		must(t, errors.Join(err, env.Admin().Pause(t.Context(), instance.ID())))
		_, err = gen.Ask[int](t.Context(), instance, deposit, 30, nil)
		wantError(t, err, "nothing resumes it")
	})
}

func TestInstanceKeepsItsNameWhenItsIDIsReused(t *testing.T) {
	broken := sagatest.Find(t, func(t *testing.T, env *sagatest.Env) func() error {
		b := bank.New()
		wf := &gen.Workflow{Name: "W", Reuse: gen.ReuseEnded}
		steps, handlers := bank.BindBankHandlers(ignoresNil{b})
		gen.Register(env.Worker(), wf, func(ctx runtime.Context, pays bool) (gen.None, error) {
			if err := runtime.Sleep(ctx, time.Hour); err != nil || !pays {
				return gen.None{}, err
			}
			return gen.None{}, transfer(ctx, steps)
		}, handlers)
		begin := func(id string, pays bool) {
			_, err := env.Client().Start(t.Context(), "W", pays, runtime.WithID(id))
			must(t, err)
			time.Sleep(time.Minute)
		}
		begin("first", false)
		begin("second", false)
		time.Sleep(time.Hour)
		begin("first", true)
		begin("third", false)
		return balanced(b, "ann", "bob")
	})
	wantBroken(t, broken, "add up to -30", "in W@2, Bank.Debit fails after its effect")
}
