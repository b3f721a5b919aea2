package suite

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// versioned returns the options of a worker that has the version, and notes it before each attempt.
func versioned(r *rig.Rig, version string) []runtime.WorkerOption {
	note := func(ctx context.Context, next func(context.Context) error) error {
		r.Note("on %s", version)
		return next(ctx)
	}
	return []runtime.WorkerOption{runtime.WithVersion(version), runtime.WithMiddleware(note)}
}

// pinnedOrder declares a pinned workflow that charges, waits for the event Go, and then ships.
func pinnedOrder(r *rig.Rig, charge, ship *rig.Step) *rig.Workflow {
	proceed := r.Event("Go")
	wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
		if _, err := charge.Run(ctx); err != nil {
			return "", err
		}
		if _, err := proceed.Wait(ctx); err != nil {
			return "", err
		}
		return ship.Run(ctx)
	})
	wf.Pinned = true
	return wf
}

func wantVersion(r *rig.Rig, id, want string) {
	r.T.Helper()
	rows, err := r.DB().Get(r.Ctx, []string{id})
	if r.Must(err); rows[0].Version != want {
		r.T.Errorf("the instance has the version %q, want %q", rows[0].Version, want)
	}
}

func TestPinnedRunAndItsRollbackStayOnTheirVersion(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge := r.Step("Charge")
		wf := pinnedOrder(r, charge, r.Plain("Ship").Fails(errNoStock))
		oldCode := wf.Func
		old := r.Worker(versioned(r, "v1")...)
		id := wf.Start()
		r.AwaitEvent(id, "wait_started Go")
		old.Stop()

		wf.Func = func(ctx runtime.Context, _ string) (string, error) { return charge.Run(ctx) }
		r.Worker(versioned(r, "v2")...)
		r.Must(r.Client().Send(r.Ctx, id, "Go", "now"))
		newer := wf.Start()
		r.Result(newer)
		wantVersion(r, newer, "v2")

		wf.Func = oldCode
		r.Worker(versioned(r, "v1")...)
		r.WantError(r.Failure(id), errNoStock)
		r.WantCalls("on v1", "Charge", "on v2", "Charge", "on v1", "Ship", "on v1", "undo Charge")
		wantVersion(r, id, "v1")
	})
}

func TestRunAfterContinueAsNewGoesToAVersionThatIsOpen(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		bill, next := r.Plain("Bill"), r.Event("Next")
		var wf *rig.Workflow
		wf = r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			if _, err := bill.Run(ctx); err != nil || in == "last" {
				return "", err
			}
			_, _ = next.Wait(ctx)
			return "", wf.Continue(ctx, "last")
		})
		wf.Pinned = true
		old := r.Worker(versioned(r, "v1")...)
		id := wf.Start()
		r.AwaitEvent(id, "wait_started Next")
		old.Stop()
		r.Must(r.Admin().CloseVersion(r.Ctx, "v1"))
		r.Worker(versioned(r, "v1")...)
		r.Must(r.Client().Send(r.Ctx, id, "Next", "now"))
		r.AwaitEvent(id, "workflow_continued")
		r.Worker(versioned(r, "v2")...)
		r.Result(id)
		r.WantCalls("on v1", "Bill", "on v2", "Bill")
	})
}

func TestClosedVersionBeginsNoRunUntilItIsOpened(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Plain("Bill"))
		wf.Pinned = true
		r.Worker(runtime.WithVersion("v1"))
		r.Must(r.Admin().CloseVersion(r.Ctx, "v1"))
		time.Sleep(2 * time.Second)
		id := wf.Start()
		time.Sleep(time.Minute)
		r.AwaitStatus(id, runtime.StatusQueued)
		r.Must(r.Admin().OpenVersion(r.Ctx, "v1"))
		r.Result(id)
	})
}

func TestRunMovesToAVersionThatReplaysIt(t *testing.T) {
	for name, isOldAlive := range map[string]bool{"from a live version": true, "from one that is gone": false} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(_ *testing.T, r *rig.Rig) {
				wf := pinnedOrder(r, r.Step("Charge"), r.Plain("Ship").Fails(errNoStock))
				old := r.Worker(versioned(r, "v1")...)
				id := wf.Start()
				r.AwaitEvent(id, "wait_started Go")
				if !isOldAlive {
					old.Stop()
				}
				r.WantError(r.Admin().Move(r.Ctx, id, "v2"), runtime.ErrRefused, "no live worker of the version v2")
				r.Worker(versioned(r, "v2")...)
				r.Must(r.Admin().Move(r.Ctx, id, "v2"))
				r.Must(r.Admin().Move(r.Ctx, id, "v2"))
				r.Must(r.Client().Send(r.Ctx, id, "Go", "now"))
				r.AwaitFailure(id)
				r.WantCalls("on v1", "Charge", "on v2", "Ship", "on v2", "undo Charge")
			})
		})
	}
}

func TestMoveIsRefusedByCodeThatCannotGoOnWithTheRun(t *testing.T) {
	for name, edit := range map[string]struct {
		apply  func(wf *rig.Workflow, charge, ship *rig.Step)
		reason string
	}{
		"other steps": {func(wf *rig.Workflow, _, ship *rig.Step) {
			wf.Func = func(ctx runtime.Context, _ string) (string, error) { return ship.Run(ctx) }
		}, "no longer matches the history"},
		"no rollback": {func(_ *rig.Workflow, charge, _ *rig.Step) { charge.Unregistered = true }, "no handler for UndoCharge"},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(_ *testing.T, r *rig.Rig) {
				charge, ship := r.Step("Charge"), r.Plain("Ship")
				wf := pinnedOrder(r, charge, ship)
				r.Worker(versioned(r, "v1")...)
				id := wf.Start()
				r.AwaitEvent(id, "wait_started Go")
				edit.apply(wf, charge, ship)
				r.Worker(versioned(r, "v2")...)
				r.WantError(r.Admin().Move(r.Ctx, id, "v2"), runtime.ErrRefused, "the version v2 cannot go on with it", edit.reason)
				r.Must(r.Client().Send(r.Ctx, id, "Go", "now"))
				r.Result(id)
				r.WantCalls("on v1", "Charge", "on v1", "Ship")
			})
		})
	}
}

func TestMoveWaitsForTheRunningAttemptAndCanBeCalledOff(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		gate := r.Gate()
		wf := r.Sequence(r.Step("Charge").WaitsAt(gate), r.Plain("Ship"))
		wf.Pinned = true
		r.Worker(versioned(r, "v1")...)
		moved, kept := wf.Start(), wf.Start()
		r.AwaitCall("Charge", 2)
		r.Worker(versioned(r, "v2")...)
		r.WantError(r.Admin().Move(r.Ctx, moved, "v2"), runtime.ErrMovePending)
		r.WantError(r.Admin().Move(r.Ctx, kept, "v2"), runtime.ErrMovePending)
		r.Must(r.Admin().Move(r.Ctx, kept, "v1"))
		gate.Open()
		r.Result(moved)
		r.Result(kept)
		wantVersion(r, moved, "v2")
		wantVersion(r, kept, "v1")
	})
}

func TestCancelInterruptsTheAttemptThatAMoveWaitsFor(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("Charge").WaitsAt(r.Gate()))
		wf.Pinned = true
		r.Worker(versioned(r, "v1")...)
		id := wf.Start()
		r.AwaitCall("Charge", 1)
		r.Worker(versioned(r, "v2")...)
		r.WantError(r.Admin().Move(r.Ctx, id, "v2"), runtime.ErrMovePending)
		r.Must(r.Client().Cancel(r.Ctx, id))
		cancelled := time.Now()
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		if waited := time.Since(cancelled); waited > 10*time.Second {
			t.Errorf("the rollback has ended %v after the cancellation", waited)
		}
		r.WantCalls("on v1", "Charge", "on v2", "undo Charge")
	})
}

func TestFailedRollbackIsMovedToAVersionThatMendsIt(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge := r.Step("Charge")
		charge.Undo = func(context.Context, string, *string, error) error { return errors.New("a bug") }
		wf := r.Sequence(charge, r.Plain("Ship").Fails(errNoStock))
		wf.Pinned = true
		old := r.Worker(versioned(r, "v1")...)
		id := wf.Start()
		r.AwaitFailure(id)
		old.Stop()
		charge.Undo = func(context.Context, string, *string, error) error { return nil }
		r.Worker(versioned(r, "v2")...)
		r.Must(r.Admin().Move(r.Ctx, id, "v2"))
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		if outcome := r.Failure(id).Rollback.Outcome; outcome != runtime.OutcomeComplete {
			t.Errorf("the rollback is %s", outcome)
		}
		r.WantCalls("on v1", "Charge", "on v1", "Ship", "on v1", "undo Charge", "on v2", "undo Charge")
	})
}

func TestPinnedRunsAttemptOnAQueueGoesToItsVersionAndMovesWithIt(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("Charge").On("pci"))
		wf.Pinned = true
		r.Worker(runtime.WithVersion("v1"))
		id := wf.Start()
		r.AwaitOffer(id, "Charge")
		r.QueueWorker("pci", versioned(r, "v2")...)
		r.Worker(runtime.WithVersion("v2"))
		r.WantCalls()
		r.Must(r.Admin().Move(r.Ctx, id, "v2"))
		r.Result(id)
		r.WantCalls("on v2", "Charge")
	})
}

func TestRestartFromAStepKeepsTheVersionAndOneFromTheBeginningDoesNot(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Plain("Quote"), r.Plain("Bill"))
		wf.Pinned = true
		old := r.Worker(versioned(r, "v1")...)
		whole, partly := wf.Start(), wf.Start()
		r.Result(whole)
		r.Result(partly)
		old.Stop()
		r.Worker(versioned(r, "v2")...)
		r.Must(r.Admin().Restart(r.Ctx, partly, runtime.FromStep("Bill", 1)))
		r.Must(r.Admin().Restart(r.Ctx, whole))
		r.Result(whole)
		wantVersion(r, whole, "v2")
		wantVersion(r, partly, "v1")
		r.Must(r.Admin().Move(r.Ctx, partly, "v2"))
		r.Result(partly)
	})
}

func TestPinnedWorkflowNeedsAWorkerWithAValidVersion(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		r.Sequence(r.Plain("Bill")).Pinned = true
		for reason, option := range map[string]runtime.WorkerOption{
			"the worker has no version": nil, "the version is empty": runtime.WithVersion(""), "no spaces": runtime.WithVersion("v1\n"),
		} {
			w := runtime.NewWorker(r.Store(), option)
			r.Register(w)
			r.WantError(w.Run(r.Ctx), nil, reason)
		}
	})
}

func TestUnpinnedRunCannotBeMoved(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Plain("Bill"))
		r.Worker(runtime.WithVersion("v1"))
		id := wf.Start()
		r.Result(id)
		wantVersion(r, id, "")
		r.WantError(r.Admin().Move(r.Ctx, id, "v1"), runtime.ErrRefused, "not pinned")
	})
}

// awaitReferral waits until a run of the workflow has been left to another worker.
func awaitReferral(r *rig.Rig, workflow string) {
	r.T.Helper()
	r.Until("a referral", func() bool {
		heads, _, err := r.DB().Heads(r.Ctx, []string{workflow})
		return err == nil && slices.ContainsFunc(heads, func(h storage.Head) bool { return h.Lane.IsReferred() })
	})
}

// newerRun starts a run that only the returned code can replay, and leaves the workflow with older code and no worker.
func newerRun(r *rig.Rig) (wf *rig.Workflow, id string, newCode func(runtime.Context, string) (string, error)) {
	charge, ship := r.Step("Charge"), r.Plain("Ship")
	wf = pinnedOrder(r, charge, ship)
	wf.Pinned = false
	w := r.Worker()
	id = wf.Start()
	r.AwaitEvent(id, "wait_started Go")
	w.Stop()
	newCode, wf.Func = wf.Func, func(ctx runtime.Context, _ string) (string, error) { return ship.Run(ctx) }
	return wf, id, newCode
}

func wantNeverStuck(r *rig.Rig, id string) {
	r.T.Helper()
	if lines := rig.Lines(r.History(id)); slices.Contains(lines, "workflow_stuck") || slices.Contains(lines, "code_abandoned") {
		r.T.Errorf("the history is %q", lines)
	}
}

func TestOldWorkersLeaveARunToOneThatCanReplayIt(t *testing.T) {
	for name, wake := range map[string]func(*rig.Rig, runtime.Client, string) error{
		"event":  func(r *rig.Rig, c runtime.Client, id string) error { return c.Send(r.Ctx, id, "Go", "now") },
		"cancel": func(r *rig.Rig, c runtime.Client, id string) error { return c.Cancel(r.Ctx, id) },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(_ *testing.T, r *rig.Rig) {
				wf, id, newCode := newerRun(r)
				old := r.Worker()
				r.Worker()
				wf.Func = newCode
				r.Worker(runtime.WithPollInterval(500 * time.Millisecond))
				r.Must(wake(r, old.Client(), id)) // that worker hears of it first
				r.Until("the end", func() bool { return r.Describe(id).Status.Ended() })
				wantNeverStuck(r, id)
			})
		})
	}
}

func TestRunThatNoLiveWorkerCanReplayIsStuck(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf, id, newCode := newerRun(r)
		for range 3 {
			r.Worker()
		}
		r.Must(r.Client().Send(r.Ctx, id, "Go", "now"))
		r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "no longer matches the history")
		wf.Func = newCode
		r.Worker()
		r.Result(id)
	})
}

func TestRunThatIsReferredToADeadWorkerIsNotStranded(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf, id, newCode := newerRun(r)
		oldCode := wf.Func
		wf.Func = newCode
		r.Worker().Partition()
		wf.Func = oldCode
		r.Worker()
		r.Must(r.Client().Send(r.Ctx, id, "Go", "now"))
		awaitReferral(r, "W")
		r.AwaitStatus(id, runtime.StatusStuck)
	})
}

func TestWorkerThatLacksARollbackLeavesItToOneThatHasIt(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge := r.Step("Charge")
		wf := pinnedOrder(r, charge, r.Plain("Ship"))
		wf.Pinned = false
		r.Worker(runtime.WithPollInterval(500 * time.Millisecond))
		id := wf.Start()
		r.AwaitParked(id)
		charge.Unregistered = true
		r.Must(r.Worker().Client().Cancel(r.Ctx, id))
		r.AwaitFailure(id)
		r.WantUndone("Charge")
		wantNeverStuck(r, id)
	})
}
