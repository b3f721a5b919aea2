package sagatest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/runtime/sagatest/internal/bank"
)

func balanced(b *bank.Bank, accounts ...string) func() error {
	return func() error {
		sum := 0
		for _, account := range accounts {
			sum += b.Balance(account)
		}
		if sum != 0 {
			return fmt.Errorf("the balances add up to %d", sum)
		}
		return nil
	}
}

func wantBroken(t *testing.T, c *sagatest.Counterexample, why string, faults ...string) {
	t.Helper()
	if c == nil {
		t.Fatal("no case broke the saga")
	}
	if got := fmt.Sprint(c.Faults); got != fmt.Sprint(faults) || !strings.Contains(c.Err.Error(), why) {
		t.Errorf("want %q after %q, got: %s", why, faults, c)
	}
}

func TestFindsPlantedBugs(t *testing.T) {
	for name, test := range map[string]struct {
		handlers func(*bank.Bank) bank.BankHandlers
		workflow string
		why      string
		faults   []string
	}{
		"a rollback ignores a nil output": {
			func(b *bank.Bank) bank.BankHandlers { return ignoresNil{b} }, "Transfer",
			"add up to -30", []string{"in Transfer, Bank.Debit fails after its effect"},
		},
		"a rollback is not idempotent": {
			func(b *bank.Bank) bank.BankHandlers { return refundsAgain{b} }, "Transfer", "add up to 30",
			[]string{"in Transfer, Bank.Credit fails before its effect", "in Transfer, the rollback of Bank.Debit fails after its effect"},
		},
		"a rollback is missing": {
			func(b *bank.Bank) bank.BankHandlers { return b }, "Donate",
			"add up to 30", []string{"in Donate, Bank.Gift fails after its effect"},
		},
		"a rollback panics on a nil output": {
			func(b *bank.Bank) bank.BankHandlers { return panicsOnNil{b} }, "Transfer",
			"the rollback of Bank.Debit failed: Bank.Refund panicked", []string{"in Transfer, Bank.Debit fails before its effect"},
		},
		"a step is not idempotent": {
			func(b *bank.Bank) bank.BankHandlers { return keyPerAttempt{b} }, "Transfer",
			"add up to -30", []string{"in Transfer, Bank.Debit runs twice"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			broken := sagatest.Find(t, func(t *testing.T, env *sagatest.Env) func() error {
				b := bank.New()
				bank.RegisterTransfer(env.Worker(), test.handlers(b))
				bank.RegisterDonate(env.Worker(), test.handlers(b))
				_, err := env.Client().Start(t.Context(), test.workflow, request)
				must(t, err)
				return balanced(b, "ann", "bob")
			})
			wantBroken(t, broken, test.why, test.faults...)
		})
	}
}

func forgetfulRefund(t *testing.T, env *sagatest.Env) func() error {
	b := bank.New()
	bank.RegisterTransfer(env.Worker(), ignoresNil{b})
	_, err := bank.NewTransferClient(env.Client()).Start(t.Context(), request)
	must(t, err)
	return balanced(b, "ann", "bob")
}

func TestCounterexampleShowsItsFaultsAndHistory(t *testing.T) {
	const want = `the balances add up to -30
faults:
  in Transfer, Bank.Debit fails after its effect
history:
  Transfer: workflow_started {"From":"ann","To":"bob","Cents":30}
  Transfer: step_started Bank.Debit [{"Account":"ann","Cents":30}]
  Transfer: step_errored Bank.Debit: sagatest: injected failure
  Transfer: rollback_started: sagatest: injected failure
  Transfer: rollback_step_started Bank.Debit
  Transfer: rollback_step_completed Bank.Debit
  Transfer: rollback_completed
  Transfer: workflow_errored: sagatest: injected failure`
	broken := sagatest.Find(t, forgetfulRefund)
	if got := broken.String(); got != want {
		t.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
	if !errors.Is(broken.History[2].Err, sagatest.ErrInjected) {
		t.Errorf("%v is not ErrInjected", broken.History[2].Err)
	}
}

// explored is exploredWith for the faults in steps alone.
func explored(t *testing.T, f func(runtime.Context, bank.BankSteps) error, opts ...sagatest.ExploreOption) []string {
	return exploredWith(t, f, append(opts, sagatest.Without(sagatest.Cancellations()...))...)
}

// exploredWith returns what the handlers of a workflow saw in each case. "code" is each run of the workflow's function.
func exploredWith(t *testing.T, f func(runtime.Context, bank.BankSteps) error, opts ...sagatest.ExploreOption) (cases []string) {
	sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
		j := new(journal)
		start(t, env, workflow(env.Worker(), "W", j, func(ctx runtime.Context, steps bank.BankSteps) error {
			j.note("code")
			return f(ctx, steps)
		}))
		return func() error {
			cases = append(cases, j.String())
			return nil
		}
	}, opts...)
	return cases
}

func wantCases(t *testing.T, got []string, want ...string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("case %d was %q, want %q", i+1, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("there were %d cases, want %d", len(got), len(want))
	}
}

func TestEveryFaultStrikesEveryStepAndRollback(t *testing.T) {
	wantCases(t, explored(t, func(ctx runtime.Context, steps bank.BankSteps) error { return debit(ctx, steps, "ann") }),
		"code, Debit 1",
		"code, Refund 1", "code, Debit 1, Refund 1", "code, Debit 1, Debit 2", "code, code, Debit 1", "code, Debit 1, code, Debit 1",
		// A rollback needs no replay of the code.
		"code, Refund 2", "code, Refund 1, Refund 2", "code, Refund 1, Refund 1", "code, Refund 1", "code, Refund 1, Refund 1",
		"code, Debit 1, Refund 2", "code, Debit 1, Refund 1, Refund 2", "code, Debit 1, Refund 1, Refund 1", "code, Debit 1, Refund 1",
		"code, Debit 1, Refund 1, Refund 1",
	)
}

func TestFaultsFollowTheStepsPolicy(t *testing.T) {
	retrying := func(n int) func(runtime.Context, bank.BankSteps) error {
		return func(ctx runtime.Context, steps bank.BankSteps) error {
			_, err := steps.Gift(ctx, toBob, runtime.Retries(n))
			return err
		}
	}
	crashes := []string{"code, code, Gift 1", "code, Gift 1, code, Gift 1"}
	wantCases(t, explored(t, retrying(0)), append([]string{"code, Gift 1", "code", "code, Gift 1", "code, Gift 1, Gift 1"}, crashes...)...)
	wantCases(t, explored(t, retrying(runtime.Unlimited)),
		append([]string{"code, Gift 1", "code, Gift 2", "code, Gift 1, Gift 2", "code, Gift 1, Gift 2"}, crashes...)...)
}

func TestStepWithADeadlineCanFailForGoodAndMayTakeManyAttempts(t *testing.T) {
	polling := []runtime.StepOption{runtime.Retries(runtime.Unlimited), runtime.MaxDelay(time.Second), runtime.Deadline(20 * time.Minute)}
	wantBroken(t, sagatest.Find(t, func(t *testing.T, env *sagatest.Env) func() error {
		result := execute(t, env, workflow(env.Worker(), "W", readyAt{bank.New(), 1001}, func(ctx runtime.Context, steps bank.BankSteps) error {
			_, err := steps.Gift(ctx, toBob, polling...)
			return err
		}))
		return func() error { return result }
	}), "injected failure", "in W, Bank.Gift fails before its effect")
}

// readyAt refuses a gift until an attempt.
type readyAt struct {
	*bank.Bank
	attempt int
}

func (b readyAt) Gift(ctx context.Context, p bank.Payment) (bank.Receipt, error) {
	if runtime.Step(ctx).Attempt < b.attempt {
		return bank.Receipt{}, errClosed
	}
	return b.Bank.Gift(ctx, p)
}

func TestCrashWorksOnAFullWorker(t *testing.T) {
	full := sagatest.WorkerOptions(runtime.WithMaxInstances(1), runtime.WithMaxRunningAttempts(1))
	cases := explored(t, transfer, full)
	if !slices.Contains(cases, "code, Debit 1, Credit 1, code, Credit 1") || len(cases) != 1+2*5+2*5+2*2*5 {
		t.Errorf("the %d cases were %q", len(cases), cases)
	}
}

func TestMaxFaultsEndsALoopThatRetriesByItself(t *testing.T) {
	insist := func(ctx runtime.Context, steps bank.BankSteps) error {
		for {
			if _, err := steps.Gift(ctx, toBob); err == nil {
				return nil
			}
		}
	}
	if got := len(explored(t, insist, sagatest.MaxFaults(3))); got != 1+5+2*5+4*5 {
		t.Errorf("there were %d cases", got)
	}
}

func TestFindsABugInAChildThatOnlyAFallbackStarts(t *testing.T) {
	fallback := func(handlers func(*bank.Bank) bank.BankHandlers) sagatest.Scenario {
		return func(t *testing.T, env *sagatest.Env) func() error {
			b := bank.New()
			askCat := workflow(env.Worker(), "AskCat", handlers(b), func(ctx runtime.Context, steps bank.BankSteps) error {
				return debit(ctx, steps, "cat")
			})
			start(t, env, workflow(env.Worker(), "Pay", b, func(ctx runtime.Context, steps bank.BankSteps) error {
				err := runtime.Scope(ctx, func(ctx runtime.Context) error { return debit(ctx, steps, "ann") })
				if err != nil {
					err = child(ctx, askCat)
				}
				if err == nil {
					_, err = steps.Credit(ctx, toBob)
				}
				return err
			}))
			return balanced(b, "ann", "bob", "cat")
		}
	}
	sagatest.Explore(t, fallback(func(b *bank.Bank) bank.BankHandlers { return b }))
	wantBroken(t, sagatest.Find(t, fallback(func(b *bank.Bank) bank.BankHandlers { return keepsFromCat{b} })), "add up to -30",
		"in Pay, Bank.Debit fails before its effect", "in Pay, Bank.Credit fails before its effect")
	wantBroken(t, sagatest.Find(t, fallback(func(b *bank.Bank) bank.BankHandlers { return refundsAgain{b} })), "add up to 30",
		"in Pay, Bank.Debit fails before its effect", "in Pay, Bank.Credit fails before its effect",
		"in Pay/AskCat, the rollback of Bank.Debit fails after its effect")
}

func TestParallelChildrenOfSeveralInstancesAreExploredTheSameWayEveryTime(t *testing.T) {
	explore := func() (cases []string) {
		sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
			b, j := bank.New(), new(journal)
			one := workflow(env.Worker(), "One", watched{b, j}, transfer)
			both := workflow(env.Worker(), "Both", nil, func(ctx runtime.Context, _ bank.BankSteps) error {
				_, err := runtime.Map(ctx, []int{1, 2}, 0, func(ctx runtime.Context, n int) (int, error) { return n, child(ctx, one) })
				return err
			})
			start(t, env, both)
			start(t, env, one)
			return func() error {
				cases = append(cases, j.String())
				return balanced(b, "ann", "bob")()
			}
		})
		return cases
	}
	first := explore()
	wantCases(t, explore(), first...)
	if lone := 2*5 + 2*5 + 2*2*5; len(first) <= 1+3*lone {
		t.Errorf("there were %d cases, so a child's failure led to no faults in its sibling", len(first))
	}
}

// watched writes down whose each credit is: the lone instance's, or that of the first or the second child.
type watched struct {
	*bank.Bank
	journal *journal
}

func (b watched) Credit(ctx context.Context, p bank.Payment) (bank.Receipt, error) {
	who := "lone"
	if id := runtime.Step(ctx).InstanceID; strings.Contains(id, "/") {
		who = id[len(id)-1:]
	}
	b.journal.note(who)
	return b.Bank.Credit(ctx, p)
}

func TestExploresLaterRunsAndDetachedChildren(t *testing.T) {
	broken := sagatest.Find(t, func(t *testing.T, env *sagatest.Env) func() error {
		b := bank.New()
		late := workflow(env.Worker(), "Late", ignoresNil{b}, func(ctx runtime.Context, steps bank.BankSteps) error {
			return errors.Join(runtime.Sleep(ctx, year), transfer(ctx, steps))
		})
		wf := &gen.Workflow{Name: "Twice"}
		gen.Register(env.Worker(), wf, func(ctx runtime.Context, again bool) (gen.None, error) {
			if !again {
				return gen.None{}, gen.Continue(ctx, wf, true)
			}
			return gen.None{}, child(ctx, late, runtime.Detached())
		})
		must(t, execute(t, env, wf))
		return balanced(b, "ann", "bob")
	})
	wantBroken(t, broken, "add up to -30", "in Twice@2/Late, Bank.Debit fails after its effect")
}

// custom registers a workflow "W" that calls one step, whose rollback has the given retries, and then fails.
func custom(env *sagatest.Env, retries int, undo func(context.Context) error) *gen.Workflow {
	policy := gen.Policy{Retries: retries, Delay: time.Second, Backoff: gen.Constant}
	step, wf := &gen.Step{Name: "Step", Rollback: &gen.Step{Name: "Undo", Policy: policy}}, &gen.Workflow{Name: "W"}
	gen.Register(env.Worker(), wf, func(ctx runtime.Context, _ gen.None) (gen.None, error) {
		_, err := gen.Call[gen.None](ctx, step, nil)
		return gen.None{}, errors.Join(err, errClosed)
	}, []gen.Handler{
		gen.Forward(step, func(context.Context, *gen.Args) (any, error) { return nil, nil }),
		gen.Undo(step, func(ctx context.Context, _ *gen.Args) (any, error) { return nil, undo(ctx) }),
	})
	return wf
}

func TestOperatorRetriesARollbackThatHasNoRetries(t *testing.T) {
	for _, nested := range []bool{false, true} {
		retried := 0
		sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
			undone := false
			wf := custom(env, 0, func(context.Context) error { undone = true; return nil })
			if inner := wf; nested {
				wf = workflow(env.Worker(), "Parent", nil, func(ctx runtime.Context, _ bank.BankSteps) error { return child(ctx, inner) })
			}
			id := start(t, env, wf)
			return func() error {
				events, err := env.Client().History(t.Context(), id)
				if slices.ContainsFunc(events, func(e runtime.HistoryEvent) bool { return e.Kind == runtime.RollbackRetried }) {
					retried++
				}
				if !undone {
					return errors.New("the step stands")
				}
				return err
			}
		})
		// The rollback fails in two ways, after a step that succeeded or that failed in two ways.
		if retried != 2*3 {
			t.Errorf("nested is %t: the operator retried in %d cases", nested, retried)
		}
	}
}

func TestCaseThatCannotEndIsBroken(t *testing.T) {
	onFailure := func(then func(runtime.Context)) *sagatest.Counterexample {
		return sagatest.Find(t, func(t *testing.T, env *sagatest.Env) func() error {
			start(t, env, workflow(env.Worker(), "W", bank.New(), func(ctx runtime.Context, steps bank.BankSteps) error {
				if debit(ctx, steps, "ann") != nil {
					then(ctx)
				}
				return nil
			}))
			return func() error { return nil }
		})
	}
	const fault = "in W, Bank.Debit fails before its effect"
	wantBroken(t, onFailure(func(runtime.Context) { panic("not thought of") }), "not thought of", fault)
	wantBroken(t, onFailure(func(ctx runtime.Context) { _ = runtime.Sleep(ctx, 190*year) }), "after a century", fault)

	wantBroken(t, sagatest.Find(t, func(t *testing.T, env *sagatest.Env) func() error {
		start(t, env, custom(env, gen.Unlimited, func(context.Context) error { return errClosed }))
		return func() error { return nil }
	}), "in W, the rollback of Step has not succeeded in 1000 attempts")
}

func TestInvariantWaitsForAbandonedAttempts(t *testing.T) {
	wantBroken(t, sagatest.Find(t, func(t *testing.T, env *sagatest.Env) func() error {
		b := bank.New()
		start(t, env, workflow(env.Worker(), "W", landsLate{b}, func(ctx runtime.Context, steps bank.BankSteps) error {
			return debit(ctx, steps, "ann", runtime.Retries(0))
		}))
		return balanced(b, "ann")
	}), "add up to 30")
}
