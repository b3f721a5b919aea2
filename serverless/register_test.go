package serverless_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/serverless"
)

// echo returns the function's operation under its name, and fails for the operation test://fail.
var echo = serverless.WithFunc("test", func(_ context.Context, c serverless.Call) (any, error) {
	if c.Operation == "test://fail" {
		return nil, serverless.Errorf("no", "it failed")
	}
	return map[string]string{c.Function: c.Operation}, nil
})

func TestAnInstanceKeepsTheDefinitionThatItStartedWith(t *testing.T) {
	t.Parallel()
	const text = `
id: w
functions: [{name: %[1]s, operation: "test://%[1]s"}]
events: [{name: %[1]s, type: %[1]s}]
states:
  - {name: Begin, type: inject, data: {}, transition: %[1]s}
  - {name: %[1]s, type: event, onEvents: [{eventRefs: [%[1]s], actions: [functionRef: %[1]s]}], end: true}`
	testdb.Each(t, func(t *testing.T, source string) {
		st := testdb.Open(t, source)
		before := workOn(t, st, load(t, folder(t, "w.yaml", fmt.Sprintf(text, "old")), echo))
		old := before.start("w", "{}")
		before.await(old, runtime.WaitStarted, "old")
		before.stop()

		defs := load(t, folder(t, "w.yaml", fmt.Sprintf(text, "new")), echo)
		after := workOn(t, st, defs)
		recent := after.start("w", "{}")
		after.await(recent, runtime.WaitStarted, "new")
		for name, id := range map[string]string{"old": old, "new": recent} {
			reached, err := defs.Router(after.Worker).Deliver(t.Context(), serverless.Event{ID: "1", Source: "s", Type: name})
			if must(t, err); !slices.Equal(reached, []string{id}) {
				t.Fatalf("the event %s reached %q, want %s", name, reached, id)
			}
			after.wantOutput(id, fmt.Sprintf(`{"%[1]s": "test://%[1]s"}`, name))
		}
	})
}

const undoneOrder = `
id: order
functions: [{name: pay, operation: "test://pay"}, {name: ship, operation: "test://fail"}, {name: refund, operation: "test://%s"}]
states:
  - {name: Pay, type: operation, actions: [functionRef: pay], compensatedBy: Refund, transition: Pause}
  - {name: Pause, type: sleep, duration: PT1H, transition: Ship}
  - {name: Ship, type: operation, actions: [functionRef: ship], end: true}
  - {name: Refund, type: operation, usedForCompensation: true, actions: [functionRef: refund]}`

func TestStatesAndCompensationCanBeRead(t *testing.T) {
	t.Parallel()
	defs := load(t, folder(t, "w.yaml", fmt.Sprintf(undoneOrder, "refund")), echo, serverless.CompensateOnError())
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		must(t, defs.Register(env.Worker()))
		id, err := env.Client().Start(t.Context(), "order", nil)
		must(t, err)
		if err = env.Client().Result(t.Context(), id, nil); serverless.ErrorCode(err) != "no" {
			t.Errorf("the result %v has not the code of the function's error", err)
		}
		i, err := env.Client().Describe(t.Context(), id)
		must(t, err)
		var states []string
		for _, v := range i.States {
			states = append(states, fmt.Sprintf("%s %s %s+%s %s %s %v", v.Name, v.Status, v.Started.Sub(i.Created), v.Ended.Sub(v.Started), v.Input, v.Output, v.Err))
		}
		if want := []string{
			`Pay complete 0s+0s {} {"pay":"test://pay"} <nil>`,
			`Pause complete 0s+1h0m0s {"pay":"test://pay"} {"pay":"test://pay"} <nil>`,
			`Ship errored 1h0m0s+0s {"pay":"test://pay"}  function "ship": it failed (no)`,
			`Refund complete 1h0m0s+0s {"pay":"test://pay"} {"pay":"test://pay","refund":"test://refund"} <nil>`,
		}; !slices.Equal(states, want) {
			t.Errorf("the states are\n%s", strings.Join(states, "\n"))
		}
		events, err := env.Client().History(t.Context(), id)
		must(t, err)
		var rollback []string
		for _, e := range events {
			if strings.HasPrefix(string(e.Kind), "rollback") {
				rollback = append(rollback, fmt.Sprint(e.Kind, " ", e.Step, e.Steps))
			}
		}
		want := []string{"rollback_started [Pay]", "rollback_step_started Pay[]", "rollback_step_completed Pay[]", "rollback_completed []"}
		if !slices.Equal(rollback, want) || i.Rollback == nil || i.Rollback.Outcome != runtime.OutcomeComplete {
			t.Errorf("the rollback is %+v, with the events %q", i.Rollback, rollback)
		}
	})
}

func TestAParentHearsThatItsChildCouldNotCompensate(t *testing.T) {
	t.Parallel()
	defs := load(t, folder(t, "order.yaml", fmt.Sprintf(undoneOrder, "fail"), "outer.yaml", `
id: definition
states:
  - {name: First, type: inject, data: {}, compensatedBy: Undo, transition: Second}
  - {name: Second, type: operation, actions: [subFlowRef: order], end: true}
  - {name: Undo, type: inject, data: {}, usedForCompensation: true}`), echo)
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		must(t, defs.Register(env.Worker()))
		gen.Register(env.Worker(), &gen.Workflow{Name: "go"}, func(ctx runtime.Context, _ gen.None) (json.RawMessage, error) {
			return gen.Child[json.RawMessage](ctx, &gen.Workflow{Name: "order"}, nil, nil)
		})
		rollbackOf := func(parent string) *runtime.RollbackResult {
			id, err := env.Client().Start(t.Context(), parent, nil)
			must(t, err)
			time.Sleep(time.Minute)
			must(t, env.Client().Cancel(t.Context(), id))
			failure, ok := errors.AsType[*runtime.WorkflowError](env.Client().Result(t.Context(), id, nil))
			if !ok || failure.Rollback == nil {
				t.Fatalf("the parent %s ended with %v", parent, failure)
			}
			return failure.Rollback
		}
		wantError(t, rollbackOf("go").Err, "the compensation of Pay failed")
		if r := rollbackOf("definition"); len(r.Skipped) != 1 || !strings.Contains(r.Skipped[0].Reason, "the compensation of Pay failed") {
			t.Errorf("the rollback of the definition is %+v", r)
		}
	})
}

func TestASubflowMayBeWrittenInGo(t *testing.T) {
	t.Parallel()
	defs := load(t, folder(t, "w.yaml", "id: w\nstates: [{name: S, type: operation, actions: [subFlowRef: Double], end: true}]"))
	wantError(t, defs.Check(), `w.yaml:2: no valid definition here has the id "Double"`)
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		type number struct{ N int }
		gen.Register(env.Worker(), &gen.Workflow{Name: "Double"}, func(_ runtime.Context, in number) (number, error) { return number{2 * in.N}, nil })
		must(t, defs.Register(env.Worker()))
		wantError(t, defs.Register(env.Worker()), `already has a workflow "w"`)
		got, err := gen.Execute[number](t.Context(), env.Client(), &gen.Workflow{Name: "w"}, number{21}, nil)
		if must(t, err); got.N != 42 {
			t.Errorf("the result is %v", got)
		}
	})
}

func TestRegisterNamesAllThatIsLacking(t *testing.T) {
	t.Parallel()
	defs := load(t, folder(t, "api.yaml", "openapi: 3.0.0\npaths: {}", "w.yaml", `id: w
secrets: [not-set]
events: [{name: E, type: e, kind: produced}]
functions:
  - {name: a, operation: "shop://a#b"}
  - {name: b, operation: "missing.yaml#b"}
  - {name: c, operation: "api.yaml#c"}
states: [{name: S, type: operation, actions: [functionRef: a, functionRef: b, functionRef: c], end: {produceEvents: [eventRef: E]}}]`))
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		wantProblems(t, defs.Register(env.Worker()), "2: SAGA_SECRET_not_set is not set", "3: there is no sink",
			"5: nothing runs the scheme shop", "6: missing.yaml: file does not exist", `7: has no operationId "c"`)
	})
}

func TestASecretThatCannotBeReadIsNoFailureOfTheFunction(t *testing.T) {
	t.Parallel()
	var open atomic.Bool
	defs := load(t, folder(t, "w.yaml", "secrets: [key]"+fmt.Sprintf(undoneOrder, "refund")), echo, serverless.CompensateOnError(),
		serverless.WithSecrets(func(context.Context, string) (string, error) {
			if !open.Load() {
				return "", errors.New("the vault is sealed")
			}
			return "sesame", nil
		}))
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		must(t, defs.Register(env.Worker()))
		id, err := env.Client().Start(t.Context(), "order", nil)
		must(t, err)
		time.Sleep(time.Second / 2)
		i, err := env.Client().Describe(t.Context(), id)
		if must(t, err); i.Status != runtime.StatusStuck {
			t.Errorf("it is %s", i.Status)
		}
		wantError(t, i.Err, "the vault is sealed")
		open.Store(true)
		wantError(t, env.Client().Result(t.Context(), id, nil), `state "Ship"`)
	})
}

// The vault is sealed after the payment. At two hours, the instance is already stuck when it is cancelled.
func TestACancellationLosesNoCompensationWhileAFunctionCannotRun(t *testing.T) {
	t.Parallel()
	for _, cancelAfter := range []time.Duration{time.Minute, 2 * time.Hour} {
		var sealed atomic.Bool
		defs := load(t, folder(t, "w.yaml", "secrets: [key]"+fmt.Sprintf(undoneOrder, "refund")), echo,
			serverless.WithSecrets(func(context.Context, string) (string, error) {
				if sealed.Load() {
					return "", errors.New("the vault is sealed")
				}
				return "sesame", nil
			}))
		sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
			must(t, defs.Register(env.Worker()))
			id, err := env.Client().Start(t.Context(), "order", nil)
			must(t, err)
			time.Sleep(time.Second)
			sealed.Store(true)
			time.Sleep(cancelAfter)
			must(t, env.Client().Cancel(t.Context(), id))
			time.Sleep(time.Minute)
			sealed.Store(false)
			wantError(t, env.Client().Result(t.Context(), id, nil), "cancelled")
			i, err := env.Client().Describe(t.Context(), id)
			must(t, err)
			if last := i.States[len(i.States)-1]; last.Name != "Refund" || last.Status != runtime.StatusComplete || i.Rollback == nil {
				t.Errorf("cancelled after %s, its last state is %s, %s", cancelAfter, last.Name, last.Status)
			}
		})
	}
}

func TestAFunctionThatCannotRunIsTriedLessAndLessOften(t *testing.T) {
	t.Parallel()
	var asked atomic.Int64
	defs := load(t, folder(t, "w.yaml", "secrets: [key]"+fmt.Sprintf(undoneOrder, "refund")), echo,
		serverless.WithSecrets(func(context.Context, string) (string, error) {
			asked.Add(1)
			return "", errors.New("the vault is sealed")
		}))
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		must(t, defs.Register(env.Worker()))
		asked.Store(0)
		_, err := env.Client().Start(t.Context(), "order", nil)
		must(t, err)
		time.Sleep(20 * time.Minute)
		if n := asked.Load(); n < 2 || n > 30 {
			t.Errorf("it was tried %d times in 20 minutes", n)
		}
	})
}

func TestALoopThatNeverEndsIsStoppedAndCompensated(t *testing.T) {
	t.Parallel()
	defs := load(t, folder(t, "w.yaml", `id: w
states:
  - {name: First, type: sleep, duration: PT1S, compensatedBy: Undo, transition: Loop}
  - {name: Loop, type: switch, dataConditions: [], defaultCondition: {transition: Loop}}
  - {name: Undo, type: sleep, duration: PT1S, usedForCompensation: true}`), serverless.CompensateOnError())
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		must(t, defs.Register(env.Worker()))
		_, err := gen.Execute[gen.None](t.Context(), env.Client(), &gen.Workflow{Name: "w"}, nil, nil)
		wantError(t, err, "25,000 states; end the loop, or use continueAs (rolled back)")
	})
}

func TestJitterSpreadsTheWaitsWithinItsBounds(t *testing.T) {
	t.Parallel()
	for _, jitter := range []string{"0.2", "PT2S"} {
		defs := load(t, folder(t, "w.yaml", `id: w
functions: [{name: f, operation: "test://fail"}]
retries: [{name: R, delay: PT10S, maxAttempts: 20, jitter: `+jitter+`}]
states: [{name: S, type: operation, actions: [{functionRef: f, retryRef: R}], end: true}]`), echo)
		var waits []time.Duration
		sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
			must(t, defs.Register(env.Worker()))
			_, err := gen.Execute[gen.None](t.Context(), env.Client(), &gen.Workflow{Name: "w"}, nil, nil)
			wantError(t, err, "it failed")
		}, runtime.WithObserver(runtime.ObserverFunc(func(_ context.Context, e runtime.HistoryEvent) {
			if e.Kind == runtime.AttemptErrored {
				waits = append(waits, e.Due.Sub(e.Time))
			}
		})))
		if least, most := slices.Min(waits), slices.Max(waits); len(waits) != 19 || least < 8*time.Second || most > 12*time.Second || least == most {
			t.Errorf("with the jitter %s, the waits are %v", jitter, waits)
		}
	}
}
