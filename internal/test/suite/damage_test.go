package suite

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// tamper runs a statement about one instance behind the store's back.
func tamper(r *rig.Rig, statement, id string) {
	db, err := sql.Open(map[bool]string{true: "sqlite", false: "mysql"}[filepath.IsAbs(r.Source)], r.Source)
	r.Must(err)
	_, err = db.ExecContext(r.Ctx, statement, []byte(id))
	r.Must(errors.Join(err, db.Close()))
}

func TestDamagedHistoryRowMakesThatOneInstanceStuck(t *testing.T) {
	for says, damage := range map[string]string{
		"checksum does not match": "UPDATE saga_history SET data = SUBSTR(data, 2), size = size - 1",
		"it is missing":           "DELETE FROM saga_history",
	} {
		t.Run(says, func(t *testing.T) {
			rig.Stored(t, func(_ *testing.T, r *rig.Rig) {
				a, ev := r.Step("A"), r.Event("E")
				wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
					_, _ = a.Run(ctx)
					return ev.Wait(ctx)
				})
				w := r.Worker()
				for _, id := range []string{"damaged", "sound"} {
					r.AwaitEvent(wf.Start(runtime.WithID(id)), "wait_started E")
				}
				w.Stop()
				tamper(r, damage+" WHERE id = ? AND seq = 1", "damaged")

				r.Worker()
				r.Must(errors.Join(r.Client().Send(r.Ctx, "damaged", "E", ""), r.Client().Send(r.Ctx, "sound", "E", "")))
				r.Result("sound")
				r.WantError(r.AwaitStatus("damaged", runtime.StatusStuck).Err, nil, "history row 1", says)
				_, err := r.Client().History(r.Ctx, "damaged")
				r.WantError(err, nil, "history row 1")
				r.Must(r.Admin().Terminate(r.Ctx, "damaged"))
				r.WantError(r.Failure("damaged"), runtime.ErrTerminated)
				r.WantCalls("A", "A")
			})
		})
	}
}

func TestHistoryThatMakesNoSenseMakesThatOneInstanceStuck(t *testing.T) {
	began, step := history.Event{Kind: history.RunBegan, N: 1}, history.Event{Kind: history.StepStarted, Op: 1, Name: "A", Undo: "UndoA"}
	nonsense := map[string][]history.Event{
		"result of nothing":   {began, {Kind: history.StepCompleted, Op: 7}},
		"undo with no plan":   {began, step, {Kind: history.RollbackStepStarted, Op: 1}},
		"event that was not":  {began, {Kind: history.WaitStarted, Op: 1, Name: "E"}, {Kind: history.WaitCompleted, Op: 1, N: 3}},
		"rollback before run": {step, {Kind: history.WorkflowFailing}, {Kind: history.RollbackStarted, Op: 2, Ops: []int{1}}},
	}
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("A"))
		for id, events := range nonsense {
			plant(r, id, events...)
		}
		r.Worker()
		for id := range nonsense {
			r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "damaged")
		}
		r.Result(wf.Start())
		r.WantCalls("A")
	})
}

// A newer worker can read the history, and has to tell the instance's parent and children.
func TestTerminationOfAnInstanceFromANewerVersionIsLeftForANewerWorker(t *testing.T) {
	for name, newer := range map[string]history.Event{"event": {Kind: 250}, "rules": {Kind: history.RunBegan, N: 250}} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				r.Sequence(r.Step("A"))
				plant(r, "a", newer)
				r.Worker()
				r.WantError(r.AwaitStatus("a", runtime.StatusStuck).Err, nil, "upgrade saga")
				r.Must(r.Admin().Terminate(r.Ctx, "a"))
				time.Sleep(time.Minute)
				if messages, err := r.DB().Inbox(r.Ctx, "a", 0, 10); len(messages) != 1 {
					t.Errorf("the inbox has %d messages, want the order: %v", len(messages), err)
				}
			})
		})
	}
}

// meter counts how often a worker looks for work.
type meter struct {
	storage.Store
	looks atomic.Int64
	blown context.CancelFunc
}

func (m *meter) Heads(ctx context.Context, workflows []string) ([]storage.Head, time.Time, error) {
	if m.looks.Add(1) == 1000 {
		m.blown() // a loop that never waits would keep virtual time from moving
	}
	return m.Store.Heads(ctx, workflows)
}

func TestInstanceThatCannotBeReadDoesNotKeepAWorkerBusy(t *testing.T) {
	for name, spoil := range map[string]func(*rig.Rig){
		"a pause behind a damaged history": func(r *rig.Rig) {
			plant(r, "a", history.Event{Kind: history.StepCompleted, Op: 7})
			r.Must(r.Admin().Pause(r.Ctx, "a"))
		},
		"a damaged message": func(r *rig.Rig) {
			plant(r, "a")
			r.Must(storagetest.SendOne(r.Ctx, r.DB(), storage.Message{ID: "a", Data: []byte("noise")}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				r.Sequence(r.Step("A"))
				spoil(r)
				ctx, stop := context.WithTimeout(r.Ctx, 30*time.Second)
				defer stop()
				m := &meter{Store: r.DB(), blown: stop}
				w := runtime.NewWorker((*store.Store)(hub.NewHandle(m)), runtime.WithLogger(slog.New(slog.DiscardHandler)))
				r.Register(w)
				if r.Must(w.Run(ctx)); m.looks.Load() > 300 {
					t.Errorf("the worker looked for work %d times in 30s; one that has a backlog does so 150 times", m.looks.Load())
				}
			})
		})
	}
}

func TestParentGetsPastAChildWithADamagedHistory(t *testing.T) {
	for name, seq := range map[string]string{"after its start": "1", "at its start": "0"} {
		t.Run(name, func(t *testing.T) {
			rig.Stored(t, func(_ *testing.T, r *rig.Rig) {
				parent := around(r, "Parent", r.Step("P1"), r.Workflow("Child", collect(r.Event("E"), 1)), r.Step("P2"))
				w := r.Worker()
				id := parent.Start()
				r.AwaitEvent("Child", "wait_started E")
				w.Stop()
				tamper(r, "DELETE FROM saga_history WHERE id = ? AND seq = "+seq, "Child")
				r.Worker()
				if r.Must(r.Admin().Terminate(r.Ctx, "Child")); seq == "0" { // nothing says any more which call it answers
					r.Must(r.Client().Cancel(r.Ctx, id))
					r.AwaitEvent(id, "rollback_step_started Child")
				} else {
					r.WantError(wantOutcome(r, id, runtime.OutcomeFailed).Err, runtime.ErrTerminated)
				}
				r.Must(r.Admin().SkipRollback(r.Ctx, id, "by hand"))
				wantOutcome(r, id, runtime.OutcomeComplete)
				r.WantUndone("P1")
			})
		})
	}
}

func TestInstanceWithAnUnusableHistoryIsStuckAgainAfterAPause(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		r.Sequence(r.Step("A"))
		plant(r, "a", history.Event{Kind: history.StepCompleted, Op: 7})
		r.Must(errors.Join(r.Admin().Pause(r.Ctx, "a"), r.Admin().Resume(r.Ctx, "a")))
		r.Worker()
		r.WantError(r.AwaitStatus("a", runtime.StatusStuck).Err, nil, "damaged")
	})
}

func TestCancellationGetsPastADamagedMessage(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a, ev := r.Step("A"), r.Event("E")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = a.Run(ctx)
			return ev.Wait(ctx)
		})
		w := r.Worker()
		id := wf.Start()
		r.AwaitEvent(id, "wait_started E")
		for range 2 {
			r.Must(storagetest.SendOne(r.Ctx, r.DB(), storage.Message{ID: id, Data: []byte("noise")}))
		}
		r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "message 1", "cancel")
		r.Must(r.Client().Cancel(r.Ctx, id))
		if r.Source != "" { // a new worker spares the test the ten seconds until the next try
			w.Stop()
			r.Worker()
		}
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantCalls("A", "undo A")
		if lines := rig.Lines(r.History(id)); count(lines, "event_rejected") != 2 || count(lines, "code_abandoned") != 0 {
			t.Errorf("the history is %q", lines)
		}
	})
}

// The message may be the one that says how a child's rollback has ended, or that an operator has refunded by hand.
func TestCancellationDoesNotDiscardADamagedMessageDuringARollback(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A")
		a.Rollback.Policy.Retries, a.Rollback.Policy.Delay = 1, time.Minute
		a.Undo = func(context.Context, string, *string, error) error { return errBoom }
		wf := r.Sequence(a, r.Plain("B").Fails(errBoom))
		r.Worker()
		id := wf.Start()
		r.AwaitEvent(id, "rollback_attempt_errored A")
		r.Must(storagetest.SendOne(r.Ctx, r.DB(), storage.Message{ID: id, Data: []byte("noise")}))
		r.Must(r.Client().Cancel(r.Ctx, id))
		time.Sleep(5 * time.Minute)
		if status := r.Describe(id).Status; status != runtime.StatusStuck {
			t.Errorf("it is %s", status)
		}
		r.WantUndone("A")
		r.Must(r.Admin().SkipRollback(r.Ctx, id, "refunded by hand"))
		wantOutcome(r, id, runtime.OutcomeComplete)
		r.WantUndone("A")
	})
}
