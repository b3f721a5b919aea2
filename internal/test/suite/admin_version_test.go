package suite

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// versionLines describes the versions in a form that is easy to compare.
func versionLines(r *rig.Rig, scan int) (lines []string) {
	r.T.Helper()
	report, err := r.Admin().Versions(r.Ctx, 0, scan)
	r.Must(err)
	for _, v := range report.Versions {
		var parts []string
		note := func(holds bool, text string) {
			if holds {
				parts = append(parts, text)
			}
		}
		for _, n := range v.Needs {
			note(true, fmt.Sprintf("%s %s %d", n.Kind, n.Workflow+n.Queue, n.N))
			note(n.More, "more")
		}
		note(v.Unserved(), "unserved")
		note(v.Unchecked, "unchecked")
		note(v.CanStop(), "can stop")
		lines = append(lines, v.Version+": "+strings.Join(parts, ", "))
	}
	for _, b := range report.Blocked {
		lines = append(lines, fmt.Sprintf("%d of %s blocked by %v", b.N, b.Workflow, b.Versions))
	}
	return lines
}

// awaitVersions asks again and again, since the rig is not told when a worker changes its own row.
func awaitVersions(r *rig.Rig, scan int, want ...string) {
	r.T.Helper()
	ticks := time.NewTicker(20 * time.Millisecond)
	defer ticks.Stop()
	for began := time.Now(); ; <-ticks.C {
		got := versionLines(r, scan)
		if slices.Equal(got, want) {
			return
		}
		if time.Since(began) > time.Minute {
			r.T.Fatalf("the versions are %q, want %q", got, want)
		}
	}
}

func wantVersions(r *rig.Rig, scan int, want ...string) {
	r.T.Helper()
	if got := versionLines(r, scan); !slices.Equal(got, want) {
		r.T.Errorf("the versions are %q, want %q", got, want)
	}
}

func TestVersionCanStopOnlyOnceItIsClosedAndHasNothingLeft(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wantVersions(r, 10)
		wf := pinnedOrder(r, r.Step("Charge"), r.Plain("Ship"))
		old := r.Worker(runtime.WithVersion("v1"))
		wantVersions(r, 10, "v1: new_runs W 0")
		id := wf.Start()
		r.AwaitEvent(id, "wait_started Go")
		old.Stop()
		wantVersions(r, 10, "v1: unfinished W 1, unserved")

		r.Must(r.Admin().CloseVersion(r.Ctx, "v1"))
		r.Worker(runtime.WithVersion("v1"))
		later := wf.Start()
		wantVersions(r, 10, "v1: unfinished W 1", "1 of W blocked by [v1]")
		r.Worker(runtime.WithVersion("v2"))
		r.AwaitEvent(later, "wait_started Go")

		counts, err := r.Admin().Counts(r.Ctx, runtime.Filter{}, 0)
		if r.Must(err); !slices.Equal(counts, []runtime.Count{{Workflow: "W", Status: runtime.StatusWaiting, N: 2}}) {
			t.Errorf("the counts are %+v", counts)
		}
		counts, err = r.Admin().Counts(r.Ctx, runtime.Filter{}, 1)
		if r.Must(err); len(counts) != 1 || counts[0].N != 1 || !counts[0].More {
			t.Errorf("the counts up to 1 are %+v", counts)
		}
		page, err := r.Admin().List(r.Ctx, runtime.Filter{Version: "v1"}, "", 10)
		if r.Must(err); len(page.Instances) != 1 || page.Instances[0].ID != id || page.Instances[0].Version != "v1" {
			t.Errorf("the list is %+v", page)
		}
		_, err = r.Admin().List(r.Ctx, runtime.Filter{Version: "v 1"}, "", 10)
		r.WantError(err, runtime.ErrInvalid, "no spaces")

		r.Must(r.Client().Send(r.Ctx, id, "Go", "now"))
		r.Result(id)
		awaitVersions(r, 10, "v1: can stop", "v2: new_runs W 0, unfinished W 1")
		wantVersions(r, 0, "v1: unchecked", "v2: new_runs W 0, unfinished W 1")
	})
}

func TestClosedVersionIsNeededUntilItsWorkersHaveHeard(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		r.Sequence(r.Plain("Bill")).Pinned = true
		r.Worker(runtime.WithVersion("v1"))
		r.Must(r.Admin().CloseVersion(r.Ctx, "v1"))
		wantVersions(r, 10, "v1: new_runs W 0")
		awaitVersions(r, 10, "v1: can stop")
		r.Must(r.Admin().OpenVersion(r.Ctx, "v1"))
		wantVersions(r, 10, "v1: new_runs W 0")
	})
}

func TestVersionThatPinsIsNeededThoughANewerOneDoesNotPin(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Plain("Bill"))
		wf.Pinned = true
		r.Worker(runtime.WithVersion("v1"))
		wf.Pinned = false
		r.Worker(runtime.WithVersion("v2"))
		wantVersions(r, 10, "v1: new_runs W 0", "v2: can stop")
	})
}

func TestVersionIsNeededForUnpinnedWorkThatNoOtherTakes(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("Charge").On("pci").WaitsAt(r.Gate()))
		r.Worker(runtime.WithVersion("v1"))
		r.QueueWorker("pci", runtime.WithVersion("v0"))
		wantVersions(r, 10, "v0: queue pci 0", "v1: can stop")
		wf.Start()
		r.AwaitCall("Charge", 1)
		wantVersions(r, 10, "v0: attempts pci 1, queue pci 0", "v1: unpinned W 1")
		r.Worker()
		r.QueueWorker("pci")
		wantVersions(r, 10, "v0: can stop", "v1: can stop")
	})
}

func TestVersionIsNeededByFailedRollbacksAndByUnsettledInstances(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge := r.Step("Charge")
		charge.Undo = func(context.Context, string, *string, error) error { return errNoStock }
		wf := pinnedOrder(r, charge, r.Plain("Ship"))
		old := r.Worker(runtime.WithVersion("v1"))
		failed, terminated := wf.Start(), wf.Start()
		r.AwaitEvent(failed, "wait_started Go")
		r.AwaitEvent(terminated, "wait_started Go")
		r.Must(r.Client().Cancel(r.Ctx, failed))
		r.AwaitFailure(failed)
		old.Stop()
		r.Must(r.Admin().Terminate(r.Ctx, terminated))
		wantVersions(r, 10, "v1: failed_rollbacks W 1, finishing W 1, unserved")
		r.Worker(runtime.WithVersion("v2"))
		r.Must(r.Admin().Move(r.Ctx, terminated, "v2"))
		awaitVersions(r, 10, "v1: failed_rollbacks W 1", "v2: new_runs W 0")
	})
}

// awaitNoFinishing waits until no version has an instance that a worker must finish with.
func awaitNoFinishing(r *rig.Rig) {
	r.Until("the instances to come to rest", func() bool { return !strings.Contains(strings.Join(versionLines(r, 0), ""), "finishing") })
}

func TestVersionIsNeededWhileAnAncestorMayUndoItsChild(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		child, proceed := r.Sequence(r.Step("Charge")), r.Event("Go")
		child.Pinned = true
		middle := r.Workflow("Middle", func(ctx runtime.Context, in string) (string, error) { return child.Child(ctx, in) })
		top := r.Workflow("Top", func(ctx runtime.Context, in string) (string, error) {
			if _, err := middle.Child(ctx, in); err != nil {
				return "", err
			}
			return proceed.Wait(ctx)
		})
		old := r.Worker(runtime.WithVersion("v1"))
		id := top.Start()
		r.AwaitEvent(id, "wait_started Go")
		r.Result(child.Start(runtime.WithID("~1"))) // these come first in a list, also if virtual time stands still
		r.Result(child.Start(runtime.WithID("~2")))
		awaitNoFinishing(r)
		old.Stop()
		wantVersions(r, 2, "v1: unchecked")
		wantVersions(r, 3, "v1: undoable_children W 1")
		r.Worker(runtime.WithVersion("v2"))
		r.Must(r.Client().Send(r.Ctx, id, "Go", "now"))
		r.Result(id)
		wantVersions(r, 3, "v1: can stop", "v2: new_runs W 0")
	})
}

func TestVersionIsNeededWhileARunIsOnItsWayToAnother(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := pinnedOrder(r, r.Step("Charge"), r.Plain("Ship"))
		old := r.Worker(runtime.WithVersion("v1"))
		id := wf.Start()
		r.AwaitEvent(id, "wait_started Go")
		old.Stop()
		r.Worker(runtime.WithVersion("v2"), runtime.WithLease(10*time.Minute)).Partition()
		for range 2 {
			r.WantError(runtime.NewAdmin(r.Store()).Move(r.Ctx, id, "v2"), runtime.ErrMovePending)
		}
		r.Worker(runtime.WithVersion("v3"))
		if i := r.Describe(id); i.Version != "v1" || i.MovingTo != "v2" {
			t.Errorf("the run is at %q, and moving to %q", i.Version, i.MovingTo)
		}
		wantVersions(r, 10, "v1: moving W 1", "v2: new_runs W 0, unfinished W 1", "v3: new_runs W 0")
		r.Worker(runtime.WithVersion("v2"))
		r.AwaitEvent(id, "workflow_moved")
		if i := r.Describe(id); i.Version != "v2" || i.MovingTo != "" {
			t.Errorf("the run is at %q, and moving to %q", i.Version, i.MovingTo)
		}
		wantVersions(r, 10, "v2: new_runs W 0, unfinished W 1", "v3: new_runs W 0")
	})
}
