package suite

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
)

// ofSize returns a string whose JSON has n bytes.
func ofSize(n int) string { return strings.Repeat("x", n-len(`""`)) }

func TestPayloadsFitUpToTheLimitAndNotAByteMore(t *testing.T) {
	const limit = 4 << 20
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		ev, echo := r.Event("E"), r.Plain("Echo")
		echo.Do = func(_ context.Context, in string) (string, error) { return in + "[]", nil }
		r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			// A step's input is an array of its parameters.
			if _, err := echo.Call(ctx, in[1:]); !errors.Is(err, runtime.ErrTooLarge) {
				t.Errorf("a step's input past the limit: %v", err)
			}
			_, err := echo.Call(ctx, in[2:])
			payload, _ := ev.Wait(ctx)
			return payload, err
		})
		r.Workflow("Grows", func(_ runtime.Context, in string) (string, error) { return in + "x", nil })
		r.Worker()
		c := r.Client()
		_, err := c.Start(r.Ctx, "W", ofSize(limit+1))
		r.WantError(err, runtime.ErrTooLarge, "4194305 bytes", "4 MiB")
		id, err := c.Start(r.Ctx, "W", ofSize(limit))
		r.Must(err)
		r.WantError(c.Send(r.Ctx, id, "E", ofSize(limit+1)), runtime.ErrTooLarge, "4 MiB")
		r.Must(c.Send(r.Ctx, id, "E", ofSize(limit)))
		if r.Result(id) != ofSize(limit) {
			t.Error("the payload came back changed")
		}
		r.WantCalls("Echo")
		id, err = c.Start(r.Ctx, "Grows", ofSize(limit))
		r.Must(err)
		r.WantError(r.Failure(id), runtime.ErrTooLarge, "the output of Grows")
	})
}

func TestNamesAndMetadataFitUpToTheLimit(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		name := strings.Repeat("n", 255)
		child := r.Workflow(name, collect(r.Event(name), 1))
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
			return child.Child(ctx, in, runtime.WithID(name+"x"))
		})
		r.Worker()
		c := r.Client()
		id := child.Start(runtime.WithID(name), runtime.WithMetadata(map[string]string{"k": strings.Repeat("v", 64<<10-1)}))
		r.WantError(c.Send(r.Ctx, id, name+"x", ""), runtime.ErrTooLarge, "256 bytes", "255")
		r.Must(c.Send(r.Ctx, id, name, "", runtime.WithID(name)))
		r.Result(id)
		_, err := c.Start(r.Ctx, name+"x", "")
		r.WantError(err, runtime.ErrTooLarge, "the workflow's name")
		_, err = c.Start(r.Ctx, name, "", runtime.WithMetadata(map[string]string{"k": strings.Repeat("v", 64<<10)}))
		r.WantError(err, runtime.ErrTooLarge, "64 KiB")
		r.WantError(r.Failure(parent.Start()), runtime.ErrTooLarge, "the id of the child")
	})
}

func TestLargeErrorIsCutAndStillMatches(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("A").Fails(errors.Join(errors.New(strings.Repeat("x", 64<<10+1)), errBoom)))
		r.Worker()
		failure := r.Failure(wf.Start())
		if r.WantError(failure, errBoom, "(cut)"); len(failure.Err.Error()) > 64<<10 {
			t.Errorf("the error has %d bytes", len(failure.Err.Error()))
		}
	})
}

func TestRunPastItsLimitIsRefusedFurtherStepsAndCanStillRollBack(t *testing.T) {
	for says, c := range map[string]struct{ size, fit int }{"100,000 steps": {2, 100_000}, "256 MiB": {4<<20 - 1024, 65}} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			var logs strings.Builder // a handler writes under its own lock
			sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
				r := rig.Bare(t)
				first, next, in := r.Step("First"), r.Plain("Next"), ofSize(c.size)
				r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
					_, err := first.Call(ctx, in)
					n := 0
					for ; err == nil; n++ {
						_, err = next.Call(ctx, in)
					}
					return "", errors.Join(errors.New(strconv.Itoa(n)+" fitted"), err)
				})
				r.Register(env.Worker())
				id, err := env.Worker().Client().Start(t.Context(), "W", "")
				r.Must(err)
				r.WantError(env.Worker().Client().Result(t.Context(), id, nil), runtime.ErrTooLarge, says, strconv.Itoa(c.fit)+" fitted")
				r.WantUndone("First")
			}, runtime.WithLogger(slog.New(slog.NewTextHandler(&logs, nil))))
			wantLimitWarnings(t, logs.String(), says)
		})
	}
}

// wantLimitWarnings checks that a worker has warned of one limit, once at half of it and once at nine tenths.
func wantLimitWarnings(t *testing.T, logs, limit string) {
	t.Helper()
	var got []string
	for line := range strings.Lines(logs) {
		if strings.Contains(line, `level=WARN msg="saga: a run is nearing a limit"`) && strings.Contains(line, " instance=") {
			_, rest, _ := strings.Cut(line, " limit=")
			got = append(got, rest)
		}
	}
	if len(got) != 2 || !strings.Contains(got[0], limit) || !strings.Contains(got[0], "used=50%") || !strings.Contains(got[1], "used=90%") {
		t.Errorf("the warnings about %s are %q", limit, got)
	}
}
