package races

import (
	"errors"
	"slices"

	. "github.com/sagagen/saga/codegen/sagavet/testdata/racelib"
	"github.com/sagagen/saga/runtime"
)

func cancelledAtOnce(ctx runtime.Context, desk DeskSteps) error {
	race, cancel := runtime.WithCancel(ctx)
	defer cancel()
	note, timer := runtime.Go(race, Wait), runtime.Go(race, Sleep)
	winner, err := runtime.First(ctx, note, timer)
	if err != nil {
		return errors.Join(err, desk.Remind(runtime.WithoutCancel(ctx)))
	}
	runtime.Publish(ctx, "winner", winner)
	cancel()
	return desk.Remind(ctx)
}

func cancelledIfItLost(ctx runtime.Context, desk DeskSteps) error {
	race, cancel := runtime.WithCancel(ctx)
	defer cancel()
	note, timer := runtime.Go(race, Wait), runtime.Go(race, Sleep)
	if winner, _ := runtime.First(ctx, note, timer); winner != 0 {
		cancel()
	}
	return desk.Remind(ctx)
}

func parentCancelled(ctx runtime.Context, desk DeskSteps) error {
	ctx, cancel := runtime.WithCancel(ctx)
	inner, stop := runtime.WithCancel(ctx)
	defer stop()
	_, _ = runtime.First(ctx, StartWait(inner), runtime.Go(inner, Sleep))
	cancel()
	return desk.Remind(runtime.WithoutCancel(ctx))
}

func waitsUnderTheInnerContext(ctx runtime.Context, desk DeskSteps) error {
	race, cancel := runtime.WithCancel(ctx)
	note := runtime.Go(ctx, func(runtime.Context) (Note, error) { return WaitForNote(race) })
	_, _ = runtime.First(ctx, note, runtime.Go(ctx, Sleep))
	cancel()
	return desk.Remind(ctx)
}

func cancelledByTheWinner(ctx runtime.Context, desk DeskSteps) error {
	race, cancel := runtime.WithCancel(ctx)
	timer := runtime.Go(race, func(ctx runtime.Context) (int, error) {
		defer cancel()
		return Sleep(ctx)
	})
	_, _ = runtime.First(ctx, StartWait(race), timer)
	return desk.Remind(ctx)
}

func cancelIsAParameter(ctx, race runtime.Context, cancel func(), desk DeskSteps) error {
	_, _ = runtime.First(ctx, StartWait(race), runtime.Go(race, Sleep))
	cancel()
	return desk.Remind(ctx)
}

func goesOnOnlyIfItWon(ctx runtime.Context, desk DeskSteps) error {
	const answered = 0
	note, timer := runtime.Go(ctx, Wait), runtime.Go(ctx, Sleep)
	winner, err := runtime.First(ctx, note, timer)
	late := winner >= 1
	switch {
	case errors.Is(err, runtime.ErrCancelled), ctx.Err() != nil:
		return desk.Remind(runtime.WithoutCancel(ctx))
	case winner == answered && err == nil, !late:
		return desk.Remind(ctx)
	}
	return ErrLate
}

func remembersInAFlag(ctx runtime.Context, desk DeskSteps) error {
	answered := false
	note, timer := runtime.Go(ctx, Wait), runtime.Go(ctx, Sleep)
	switch winner, _ := runtime.First(ctx, note, timer); winner {
	case 1:
	default:
		answered = true
	}
	if answered {
		return desk.Remind(ctx)
	}
	return nil
}

func looksTheWinnerUp(ctx runtime.Context, desk DeskSteps, names []string, noteIndex int) error {
	note, timer := runtime.Go(ctx, Wait), runtime.Go(ctx, Sleep)
	winner, _ := runtime.First(ctx, note, timer)
	if winner == noteIndex {
		return desk.Remind(ctx)
	}
	if name := names[winner]; name == "note" {
		return desk.Remind(ctx)
	}
	return nil
}

func getsTheWinner(ctx runtime.Context, desk DeskSteps) error {
	race, cancel := runtime.WithCancel(ctx)
	defer cancel()
	note, timer := runtime.Go(race, Wait), runtime.Go(race, Sleep)
	if winner, _ := runtime.First(ctx, note, timer); winner == 1 {
		if _, err := timer.Get(ctx); err != nil {
			return err
		}
	}
	cancel()
	return desk.Remind(ctx)
}

func keepsOneFuture(ctx runtime.Context, desk DeskSteps) error {
	note := StartWait(ctx)
	for {
		if winner, _ := runtime.First(ctx, note, runtime.Go(ctx, Sleep)); winner == 0 {
			break
		}
		if err := desk.Remind(ctx); err != nil {
			return err
		}
	}
	return desk.Remind(ctx)
}

func keepsOneFutureOutsideALiteral(ctx runtime.Context, desk DeskSteps) error {
	note := StartWait(ctx)
	round := func() bool {
		winner, _ := runtime.First(ctx, note, runtime.Go(ctx, Sleep))
		return winner == 0 || desk.Remind(ctx) != nil
	}
	for !round() {
	}
	return nil
}

func restartsTheWinner(ctx runtime.Context, desk DeskSteps) error {
	a, b := StartWait(ctx), StartWait(ctx)
	for {
		switch winner, err := runtime.First(ctx, a, b); {
		case err != nil:
			return err
		case winner == 0:
			a = StartWait(ctx)
		default:
			b = StartWait(ctx)
		}
		_ = desk.Remind(ctx)
	}
}

func restartsTheWinnerInASlice(ctx runtime.Context, desk DeskSteps) error {
	futures := []runtime.Awaitable{StartWait(ctx), StartWait(ctx)}
	for {
		winner, err := runtime.First(ctx, futures...)
		if err != nil {
			return err
		}
		futures[winner] = StartWait(ctx)
		_ = desk.Remind(ctx)
	}
}

func drainsASlice(ctx runtime.Context, desk DeskSteps, n int) error {
	var futures []runtime.Awaitable
	for range n {
		futures = append(futures, StartWait(ctx))
	}
	for range n {
		winner, _ := runtime.First(ctx, futures...)
		_ = desk.Remind(ctx)
		futures = slices.Delete(futures, winner, winner+1)
	}
	return desk.Remind(ctx)
}

func winsInASlice(ctx runtime.Context, desk DeskSteps) error {
	futures := make([]runtime.Awaitable, 2)
	futures[0] = runtime.Go(ctx, Sleep)
	futures[1] = StartWait(ctx)
	if winner, _ := runtime.First(ctx, futures...); winner == 1 {
		return desk.Remind(ctx)
	}
	return nil
}

func readsItLater(ctx runtime.Context, desk DeskSteps) error {
	note, timer := runtime.Go(ctx, Wait), runtime.Go(ctx, Sleep)
	_, _ = runtime.First(ctx, note, timer)
	_ = desk.Remind(ctx)
	return runtime.All(ctx, note)
}

func readsItsVariableLater(ctx runtime.Context, desk DeskSteps) (string, error) {
	var got Note
	note := runtime.Go(ctx, func(ctx runtime.Context) (_ int, err error) {
		got, err = Wait(ctx)
		return 0, err
	})
	_, _ = runtime.First(ctx, note, runtime.Go(ctx, Sleep))
	err := desk.Remind(ctx)
	return got.Text, err
}

type state struct{ note *runtime.Future[Note] }

var pending state

func storesIt(ctx runtime.Context, desk DeskSteps) error {
	note, timer := runtime.Go(ctx, Wait), runtime.Go(ctx, Sleep)
	pending.note = note
	_, _ = runtime.First(ctx, note, timer)
	return desk.Remind(ctx)
}

func (s *state) storesItInItsReceiver(ctx runtime.Context, desk DeskSteps) error {
	note, timer := runtime.Go(ctx, Wait), runtime.Go(ctx, Sleep)
	s.note = note
	_, _ = runtime.First(ctx, note, timer)
	return desk.Remind(ctx)
}

func listens(ctx runtime.Context, desk DeskSteps) error {
	listener := runtime.Go(ctx, func(ctx runtime.Context) (int, error) {
		for {
			note, err := Wait(ctx)
			if err != nil {
				return 0, err
			}
			runtime.Publish(ctx, "note", note)
		}
	})
	_, _ = runtime.First(ctx, listener, runtime.Go(ctx, Sleep))
	return desk.Remind(ctx)
}

func noWaitInTheRace(ctx runtime.Context, desk DeskSteps) error {
	_, _ = runtime.First(ctx, runtime.Go(ctx, Sleep), runtime.Go(ctx, Sleep))
	return desk.Remind(ctx)
}

//saga:workflow events=Note
func Ends(ctx runtime.Context, round int) error {
	note, timer := runtime.Go(ctx, Wait), runtime.Go(ctx, Sleep)
	if winner, err := runtime.First(ctx, note, timer); winner == 0 || round == 3 {
		return err
	}
	return ContinueEnds(ctx, round+1)
}

func afterHelpersThatLeaveNothing(ctx runtime.Context, desk DeskSteps) error {
	Tidy(ctx)
	Waived(ctx)
	return desk.Remind(ctx)
}

func cancelsAfterAHelper(ctx runtime.Context, desk DeskSteps) error {
	race, cancel := runtime.WithCancel(ctx)
	Answered(race)
	cancel()
	return desk.Remind(ctx)
}

func goesOnOnlyIfAHelpersWaitWon(ctx runtime.Context, desk DeskSteps) error {
	if _, err := InTime(ctx); err != nil {
		return err
	}
	if Answered(ctx) {
		return desk.Remind(ctx)
	}
	return nil
}

func failingScope(ctx runtime.Context, desk DeskSteps) error {
	_ = runtime.Scope(ctx, func(ctx runtime.Context) error {
		_, err := InTime(ctx)
		return err
	})
	return desk.Remind(ctx)
}

func waived(ctx runtime.Context, desk DeskSteps) error {
	note, timer := runtime.Go(ctx, Wait), runtime.Go(ctx, Sleep)
	_, _ = runtime.First(ctx, note, timer) //sagavet:ignore race a late note is meant to be dropped
	return desk.Remind(ctx)
}
