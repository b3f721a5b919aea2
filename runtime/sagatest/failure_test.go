package sagatest_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/golang/mock/gomock"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/runtime/sagatest/internal/bank"
)

const failingVariable = "SAGATEST_MUST_FAIL"

// mustFail runs test in a process of its own, and checks that it fails in good order with each of the parts in its
// output exactly once.
func mustFail(t *testing.T, test func(t *testing.T), parts ...string) {
	t.Helper()
	if os.Getenv(failingVariable) == t.Name() {
		test(t)
		return
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$", "-test.timeout=1m")
	cmd.Env = append(os.Environ(), failingVariable+"="+t.Name())
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 || strings.Contains(string(out), "UNREACHABLE") || strings.Contains(string(out), "DATA RACE") {
		t.Fatalf("the test ended with %v:\n%s", cmd.ProcessState, out)
	}
	for _, part := range parts {
		if n := strings.Count(string(out), part); n != 1 {
			t.Errorf("the output has %q %d times:\n%s", part, n, out)
		}
	}
}

func inEnv(f func(t *testing.T, env *sagatest.Env), opts ...runtime.WorkerOption) func(*testing.T) {
	return func(t *testing.T) { sagatest.Run(t, f, opts...) }
}

func TestWrongCallInAStepFailsTheTestAtOnce(t *testing.T) {
	for name, code := range map[string]func(runtime.Context, bank.BankSteps) error{
		"with a rollback to follow": transfer,
		"in a loop": func(ctx runtime.Context, steps bank.BankSteps) error {
			for debit(ctx, steps, "ann") != nil {
				_ = runtime.Sleep(ctx, time.Second)
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			mustFail(t, inEnv(func(t *testing.T, env *sagatest.Env) {
				began := time.Now()
				err := execute(t, env, workflow(env.Worker(), "W", NewMockBankHandlers(gomock.NewController(t)), code))
				t.Logf("after %s: %v", time.Since(began), err)
				time.Sleep(year)
			}), "Unexpected call", "after 0s: sagatest: Bank.Debit ended its goroutine")
		})
	}
}

func TestWrongCallInARollbackFailsTheTestAtOnce(t *testing.T) {
	mustFail(t, inEnv(func(t *testing.T, env *sagatest.Env) {
		b := NewMockBankHandlers(gomock.NewController(t))
		b.EXPECT().Debit(gomock.Any(), fromAnn).Return(bank.Receipt{}, runtime.NonRetryable(errClosed))
		t.Log("result:", execute(t, env, workflow(env.Worker(), "W", b, transfer)))
	}), "Unexpected call", "result: sagatest: Bank.Refund ended its goroutine")
}

func TestDoEndsTheTestWhenItsFunctionCannotReturn(t *testing.T) {
	for name, test := range map[string]struct {
		code func(runtime.Context, bank.BankSteps) error
		want string
	}{
		"a wrong call": {transfer, "Unexpected call"},
		"a wrong call after a long sleep": {func(ctx runtime.Context, steps bank.BankSteps) error {
			return errors.Join(runtime.Sleep(ctx, year), transfer(ctx, steps))
		}, "Unexpected call"},
		"a wrong call in a coroutine": {func(ctx runtime.Context, steps bank.BankSteps) error {
			return runtime.All(ctx, runtime.Go(ctx, func(ctx runtime.Context) (int, error) { return 0, transfer(ctx, steps) }))
		}, "Unexpected call"},
		"a panic": {func(runtime.Context, bank.BankSteps) error { panic("a bug") }, "Do: workflow code panicked"},
		"a wait outside the engine": {func(runtime.Context, bank.BankSteps) error {
			time.Sleep(time.Hour)
			return nil
		}, "Do: workflow code blocks"},
	} {
		t.Run(name, func(t *testing.T) {
			mustFail(t, inEnv(func(t *testing.T, env *sagatest.Env) {
				steps := NewMockBankSteps(gomock.NewController(t))
				_ = env.Do(func(ctx runtime.Context) error {
					t.Log("f was called")
					return test.code(ctx, steps)
				})
				t.Log("UNREACHABLE")
			}), "f was called", test.want)
		})
	}
}

func TestWrongWorkerOptionFailsTheTest(t *testing.T) {
	mustFail(t, inEnv(func(t *testing.T, _ *sagatest.Env) { t.Log("UNREACHABLE") }, runtime.WithMaxInstances(0)), "WithMaxInstances(0)")
}

func TestExploreFailsTheTestAndSaysWhy(t *testing.T) {
	holds := func() error { return nil }
	for name, test := range map[string]struct {
		scenario sagatest.Scenario
		option   sagatest.ExploreOption
		want     []string
	}{
		"a bug":        {forgetfulRefund, nil, []string{"add up to -30", "Bank.Debit fails after its effect", "Transfer: rollback_completed"}},
		"no faults":    {forgetfulRefund, sagatest.MaxFaults(0), []string{"MaxFaults(0)"}},
		"no step":      {func(*testing.T, *sagatest.Env) func() error { return holds }, nil, []string{"ran no step"}},
		"no invariant": {func(*testing.T, *sagatest.Env) func() error { return nil }, nil, []string{"no invariant"}},
		"the scenario's own check": {func(t *testing.T, env *sagatest.Env) func() error {
			must(t, execute(t, env, workflow(env.Worker(), "W", bank.New(), transfer)))
			return holds
		}, nil, []string{"in W, Bank.Debit fails before its effect", "W: rollback_completed"}},
		"a wrong call": {func(t *testing.T, env *sagatest.Env) func() error {
			b := NewMockBankHandlers(gomock.NewController(t))
			start(t, env, custom(env, 0, func(ctx context.Context) error { return b.Reclaim(ctx, toBob) }))
			return holds
		}, nil, []string{"Unexpected call", "faults: none"}},
	} {
		t.Run(name, func(t *testing.T) {
			mustFail(t, func(t *testing.T) {
				sagatest.Explore(t, test.scenario, test.option)
				t.Log("UNREACHABLE")
			}, test.want...)
		})
	}
}
