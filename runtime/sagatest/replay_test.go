package sagatest_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/runtime/sagatest/internal/bank"
)

// version is a workflow that debits, sleeps for an hour and credits, as some version of a program has it.
type version struct {
	calls   string // d for Debit, s for the sleep, c for Credit, g for Gift
	without int    // which handler is missing, from 1
}

var deployed = version{calls: "dsc"}

// register takes "fail" and "continue" as inputs that say how the workflow ends.
func (v version) register(h bank.BankHandlers) func(*runtime.Worker) {
	return func(w *runtime.Worker) {
		wf := &gen.Workflow{Name: "W"}
		steps, handlers := bank.BindBankHandlers(h)
		if v.without > 0 {
			handlers = append(handlers[:v.without-1], handlers[v.without:]...)
		}
		gen.Register(w, wf, func(ctx runtime.Context, in string) (_ gen.None, err error) {
			for i := 0; i < len(v.calls) && err == nil; i++ {
				switch v.calls[i] {
				case 'd':
					_, err = steps.Debit(ctx, fromAnn)
				case 's':
					err = runtime.Sleep(ctx, time.Hour)
				case 'c':
					_, err = steps.Credit(ctx, toBob)
				case 'g':
					_, err = steps.Gift(ctx, toBob)
				}
			}
			if err == nil && in == "fail" {
				err = errClosed
			} else if err == nil && in == "continue" {
				runtime.Commit(ctx)
				err = gen.Continue(ctx, wf, "again")
			}
			return gen.None{}, err
		}, handlers)
	}
}

// histories returns exports of the deployed version, by the state that they are in.
func histories(t *testing.T) map[string][]byte {
	exports := map[string][]byte{}
	for state, run := range map[string]struct {
		input  string
		act    func(*sagatest.Env, context.Context, string) error
		wait   time.Duration
		status runtime.Status
	}{
		"complete":  {"", nil, 2 * time.Hour, runtime.StatusComplete},
		"errored":   {"fail", nil, 2 * time.Hour, runtime.StatusErrored},
		"running":   {"", nil, 0, runtime.StatusWaiting},
		"continued": {"continue", nil, 3 * time.Hour, runtime.StatusComplete},
		"cancelled": {"", func(env *sagatest.Env, ctx context.Context, id string) error {
			return env.Client().Cancel(ctx, id)
		}, time.Minute, runtime.StatusCancelled},
		"terminated": {"", func(env *sagatest.Env, ctx context.Context, id string) error {
			return env.Admin().Terminate(ctx, id)
		}, time.Minute, runtime.StatusTerminated},
		"paused": {"", func(env *sagatest.Env, ctx context.Context, id string) error {
			return env.Admin().Pause(ctx, id)
		}, 2 * time.Hour, runtime.StatusPaused},
	} {
		sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
			deployed.register(bank.New())(env.Worker())
			id, err := env.Client().Start(t.Context(), "W", run.input, runtime.WithID(state))
			must(t, err)
			if time.Sleep(time.Minute); run.act != nil {
				must(t, run.act(env, t.Context(), id))
			}
			time.Sleep(run.wait)
			instance, err := env.Client().Describe(t.Context(), id)
			if must(t, err); instance.Status != run.status || (instance.Run == 2) != (state == "continued") {
				t.Fatalf("%s: the instance is %+v", state, instance)
			}
			exports[state], err = env.Admin().Export(t.Context(), id)
			must(t, err)
		})
	}
	return exports
}

func TestReplayPassesMatchingCodeInEveryStateAndCallsNoHandler(t *testing.T) {
	for state, exported := range histories(t) {
		j := new(journal)
		windows := append([]byte("\uFEFF"), bytes.ReplaceAll(exported, []byte("\n"), []byte("\r\n"))...)
		err := errors.Join(sagatest.Replay(exported, deployed.register(j)), sagatest.Replay(windows, deployed.register(nil)))
		if err != nil || j.String() != "" {
			t.Errorf("%s: %v, with the calls %q", state, err, j)
		}
	}
}

func TestReplayNamesTheCallThatChanged(t *testing.T) {
	all := histories(t)
	for state, exported := range all {
		replay := func(calls string) error { return sagatest.Replay(exported, version{calls: calls}.register(nil)) }
		wantError(t, replay("gsc"), `replay of "`+state+`"`, "has the step Bank.Debit as call 1", "the step Bank.Gift there", "replay_test.go")
		wantError(t, replay("dgsc"), "has a sleep as call 2", "the step Bank.Gift there")
		wantError(t, replay("sc"), "has the step Bank.Debit as call 1", "a sleep there")
		wantError(t, replay("d"), "has a sleep as call 2")
		switch longer := replay("dscg"); state {
		case "complete", "errored", "continued":
			wantError(t, longer, "ends where the code has the step Bank.Gift")
			wantError(t, replay("ds"), "has the step Bank.Credit as call 3", "returns after")
		default: // the history has not got that far
			must(t, longer)
		}
	}
}

func TestReplayNamesAPayloadThatNoLongerDecodes(t *testing.T) {
	exported := histories(t)["running"]
	for old, want := range map[string]string{
		`"Key": `:     "the result of the step Bank.Debit no longer decodes",
		`"Account": `: "a parameter stored for Bank.Refund no longer decodes",
	} {
		changed := bytes.Replace(exported, []byte(old), []byte(old+`1, "Was": `), 1)
		wantError(t, sagatest.Replay(changed, deployed.register(nil)), want)
	}
	wantError(t, sagatest.Replay(exported, func(w *runtime.Worker) {
		gen.Register(w, &gen.Workflow{Name: "W"}, func(runtime.Context, int) (int, error) { return 0, nil })
	}), "the input of W no longer decodes")
}

func TestReplayNamesAHandlerThatIsMissing(t *testing.T) {
	all, noRefund := histories(t), version{calls: deployed.calls, without: 2}
	wantError(t, sagatest.Replay(all["running"], noRefund.register(nil)), "no handler for Bank.Refund, the rollback of Bank.Debit")
	must(t, sagatest.Replay(all["errored"], noRefund.register(nil)))
	must(t, sagatest.Replay(all["complete"], noRefund.register(nil)))
	wantError(t, sagatest.Replay(all["running"], func(*runtime.Worker) {}), `no workflow is registered as "W"`)
	wantError(t, sagatest.Replay(all["running"], nil), "register is nil")
}

func TestReplayRefusesWhatIsNotAHistory(t *testing.T) {
	exported := string(histories(t)["complete"])
	for file, want := range map[string]string{
		"":                         "not an exported history",
		"hello":                    "not an exported history",
		"null":                     "not an exported history",
		"[]":                       "not an exported history",
		`{"name":"a package"}`:     "not an exported history",
		exported[:len(exported)/2]: "not an exported history",
		`{"saga_history":2}`:       `"saga_history" is 2`,
		`{"saga_history":1}`:       "is empty",
		`{"saga_history":1,"events":[{"kind":"unheard_of"}]}`:              "unheard_of",
		`{"saga_history":1,"events":[{"kind":"step_started","name":"W"}]}`: "damaged",
	} {
		wantError(t, sagatest.Replay([]byte(file), deployed.register(nil)), want)
	}
}
