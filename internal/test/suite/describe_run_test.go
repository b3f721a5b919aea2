package suite

import (
	"errors"
	"slices"
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func TestRunBeforeARestartKeepsItsSkipAndTheReason(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge := r.Step("Charge")
		breakUndo(charge)
		wf := r.Sequence(charge, r.Plain("Ship").Fails(errors.New("no courier")))
		r.Worker()
		admin := r.Admin()
		wf.Start(runtime.WithID("a"))
		r.AwaitFailure("a")
		r.Must(admin.As("ann", "").SkipStep(r.Ctx, "a", "Charge", 1, "by hand"))
		r.AwaitFailure("a")
		before := rig.Lines(r.History("a"))
		r.Must(admin.Restart(r.Ctx, "a", runtime.Force()))
		r.AwaitFailure("a")

		first, events, err := admin.DescribeRun(r.Ctx, "a", 1)
		r.Must(err)
		if want := []runtime.Effect{{Step: "Charge", Count: 1, State: runtime.EffectSkipped}}; first.Run != 1 || first.Status != runtime.StatusErrored ||
			!slices.Equal(first.Effects, want) || first.Detail(0).Err.Error() != "by hand" || first.Revision != "" {
			t.Errorf("the first run is %+v", first)
		}
		if got := rig.Lines(events); !slices.Equal(got, before) {
			t.Errorf("its history is %q, and was %q", got, before)
		}
		for _, number := range []int{0, 2} {
			current, _, err := admin.DescribeRun(r.Ctx, "a", number)
			if r.Must(err); current.Run != 2 || !current.Detail(0).CanRetry {
				t.Errorf("run %d is %+v", number, current)
			}
		}
		_, _, err = admin.DescribeRun(r.Ctx, "a", 3)
		r.WantError(err, runtime.ErrNotFound, "no run 3")
		_, _, err = admin.DescribeRun(r.Ctx, "a", -1)
		r.WantError(err, runtime.ErrInvalid, "from 1")
	})
}

func TestEachRunThatHasContinuedCanBeDescribed(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		var wf *rig.Workflow
		wf = r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			if len(in) == 5 {
				return in, nil
			}
			return "", wf.Continue(ctx, in+"+")
		})
		r.Worker()
		r.Result(wf.Start(runtime.WithID("a")))
		for i, input := range []string{`"in"`, `"in+"`, `"in++"`} {
			run, events, err := r.Admin().DescribeRun(r.Ctx, "a", i+1)
			if r.Must(err); string(run.Input) != input || run.Status != runtime.StatusComplete || events[len(events)-1].Kind != runtime.WorkflowContinued {
				t.Errorf("run %d is %+v, with %q", i+1, run, rig.Lines(events))
			}
		}
	})
}

func TestEarlierRunIsDescribedWithoutItsCodecUntilItExpires(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf, codec := eternal(r), encrypt(r, "a")
		c := r.Worker(codec).Client()
		r.Must(wf.StartWith(c, "in", runtime.WithID("x")))
		nextRun(r, "x", 2)
		for admin, input := range map[*runtime.Admin]string{runtime.NewAdmin(r.Store(), codec): `"in"`, runtime.NewAdmin(r.Store()): ""} {
			first, events, err := admin.DescribeRun(r.Ctx, "x", 1)
			if r.Must(err); string(first.Input) != input || len(first.Effects) != 1 || events[len(events)-1].Kind != runtime.WorkflowContinued {
				t.Errorf("the first run is %+v, with %q", first, rig.Lines(events))
			}
		}
		expireNow(r, "x")
		_, _, err := r.Admin().DescribeRun(r.Ctx, "x", 1)
		r.WantError(err, runtime.ErrNotFound, "run 1 has expired")
	})
}

func TestRestartPointsAreThoseThatAForcedRestartTakes(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		fee, reserve, charge, ship := r.Step("Fee"), r.Step("Reserve"), r.Step("Charge"), r.Plain("Ship").Fails(errors.New("no courier"))
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			if _, err := fee.Run(ctx); err != nil {
				return "", err
			}
			runtime.Commit(ctx)
			return rig.InOrder(ctx, reserve, charge, ship)
		})
		r.Worker()
		var accepted, points []int
		for i, step := range []string{"Fee", "Reserve", "Charge", "Ship"} {
			id := wf.Start()
			r.AwaitFailure(id)
			var err error
			points, err = r.Admin().RestartPoints(r.Ctx, id, 4, 3, 2, 1, 99)
			if r.Must(err); r.Admin().Restart(r.Ctx, id, runtime.FromStep(step, 1), runtime.Force()) == nil {
				accepted = append(accepted, i+1)
			}
		}
		if want := []int{1, 2}; !slices.Equal(points, want) || !slices.Equal(accepted, want) {
			t.Errorf("the points are %v, and a restart was accepted from %v; want %v", points, accepted, want)
		}
	})
}
