// Package races has waits that lose a First. In this file they can still take an event.
package races

import (
	. "github.com/sagagen/saga/codegen/sagavet/testdata/racelib"
	"github.com/sagagen/saga/runtime"
)

func deferredCancel(ctx runtime.Context, desk DeskSteps) error {
	race, cancel := runtime.WithCancel(ctx)
	defer cancel()
	note, timer := runtime.Go(race, Wait), runtime.Go(race, Sleep)
	if winner, _ := runtime.First(ctx, note, timer); winner == 0 { // want `^the wait for Note can lose this First and still take an event, which nothing reads, once the workflow goes on to desk.Remind \(lost.go:\d+\); call cancel\(\) straight after First, or use runtime.Select, whose other cases take nothing \[race\]$`
		return nil
	}
	return desk.Remind(ctx)
}

func noWithCancel(ctx runtime.Context, desk DeskSteps) error {
	_, _ = runtime.First(ctx, runtime.Go(ctx, Sleep), StartWait(ctx)) // want `; start the wait under runtime.WithCancel, and call cancel straight after First`
	return runtime.Sleep(ctx, 1)
}

func inALiteral(ctx runtime.Context, desk DeskSteps) error {
	round := func() bool {
		race, cancel := runtime.WithCancel(ctx)
		defer cancel()
		note := runtime.Go(race, func(ctx runtime.Context) (Note, error) { return WaitForNote(ctx) })
		if winner, _ := runtime.First(ctx, note, runtime.Go(race, Sleep)); winner == 0 { // want `can lose this First`
			return true
		}
		_ = desk.Remind(ctx)
		return false
	}
	for !round() {
	}
	return nil
}

func cancelledTooLate(ctx runtime.Context, desk DeskSteps) error {
	race, cancel := runtime.WithCancel(ctx)
	defer cancel()
	note, timer := runtime.Go(race, Wait), runtime.Go(race, Sleep)
	_, _ = runtime.First(ctx, note, timer) // want `can lose this First`
	err := desk.Remind(ctx)
	cancel()
	return err
}

func cancelledOnOnePath(ctx runtime.Context, desk DeskSteps, urgent bool) error {
	race, cancel := runtime.WithCancel(ctx)
	defer cancel()
	note, timer := runtime.Go(race, Wait), runtime.Go(race, Sleep)
	_, _ = runtime.First(ctx, note, timer) // want `can lose this First`
	if urgent {
		cancel()
	}
	return desk.Remind(ctx)
}

func cancelledOnlyIfItWon(ctx runtime.Context, desk DeskSteps) error {
	race, cancel := runtime.WithCancel(ctx)
	defer cancel()
	note, timer := runtime.Go(race, Wait), runtime.Go(race, Sleep)
	switch winner, _ := runtime.First(ctx, note, timer); winner { // want `can lose this First`
	case 0:
		cancel()
	}
	return desk.Remind(ctx)
}

func otherContextCancelled(ctx runtime.Context, desk DeskSteps) error {
	race, cancel := runtime.WithCancel(ctx)
	_, _ = runtime.First(ctx, runtime.Go(ctx, Wait), runtime.Go(race, Sleep)) // want `can lose this First`
	cancel()
	return desk.Remind(ctx)
}

func waitsUnderTheOuterContext(ctx runtime.Context, desk DeskSteps) error {
	race, cancel := runtime.WithCancel(ctx)
	note := runtime.Go(race, func(runtime.Context) (Note, error) { return WaitForNote(ctx) })
	_, _ = runtime.First(ctx, note, runtime.Go(race, Sleep)) // want `can lose this First`
	cancel()
	return desk.Remind(ctx)
}

func shielded(ctx runtime.Context, desk DeskSteps) error {
	race, cancel := runtime.WithCancel(ctx)
	_, _ = runtime.First(ctx, runtime.Go(runtime.WithoutCancel(race), Wait), runtime.Go(race, Sleep)) // want `can lose this First`
	cancel()
	return desk.Remind(ctx)
}

func newWaitEachRound(ctx runtime.Context) (Note, error) {
	for {
		race, cancel := runtime.WithCancel(ctx)
		defer cancel()
		note, timer := runtime.Go(race, Wait), runtime.Go(race, Sleep)
		if winner, _ := runtime.First(ctx, note, timer); winner == 0 { // want `goes on to runtime.Go`
			return note.Get(ctx)
		}
	}
}

func readOnlyIfItWon(ctx runtime.Context, desk DeskSteps) error {
	note, timer := runtime.Go(ctx, Wait), runtime.Go(ctx, Sleep)
	winner, _ := runtime.First(ctx, note, timer) // want `can lose this First`
	err := desk.Remind(ctx)
	if winner == 0 {
		_, err = note.Get(ctx)
	}
	return err
}

func keptThenAbandoned(ctx runtime.Context, desk DeskSteps) error {
	note := runtime.Go(ctx, Wait)
	for range 3 {
		if winner, _ := runtime.First(ctx, note, runtime.Go(ctx, Sleep)); winner == 0 { // want `goes on to runtime.Sleep`
			return nil
		}
		_ = desk.Remind(ctx)
	}
	return runtime.Sleep(ctx, 1)
}

func twoWaits(ctx runtime.Context, desk DeskSteps) error {
	if winner, _ := runtime.First(ctx, StartWait(ctx), StartWait(ctx)); winner == 0 { // want `can lose this First`
		return desk.Remind(ctx)
	}
	return nil
}

func waitsForAnotherLoser(ctx runtime.Context) error {
	note, timer := runtime.Go(ctx, Wait), runtime.Go(ctx, Sleep)
	slow := runtime.Go(ctx, Sleep)
	_, _ = runtime.First(ctx, note, timer, slow) // want `goes on to slow.Get`
	_, err := slow.Get(ctx)
	return err
}

func sliceLiteral(ctx runtime.Context, desk DeskSteps) error {
	futures := []runtime.Awaitable{runtime.Go(ctx, Sleep), StartWait(ctx)}
	if winner, _ := runtime.First(ctx, futures...); winner == 0 { // want `can lose this First`
		return desk.Remind(ctx)
	}
	return nil
}

func optionalTimer(ctx runtime.Context, desk DeskSteps, limited bool) error {
	var futures []runtime.Awaitable
	futures = append(futures, StartWait(ctx))
	if limited {
		futures = append(futures, runtime.Go(ctx, Sleep))
	}
	if winner, _ := runtime.First(ctx, futures...); winner > 0 { // want `can lose this First`
		return desk.Remind(ctx)
	}
	return nil
}

func sliceFilledByALoop(ctx runtime.Context, desk DeskSteps, n int) error {
	notes, futures := make([]*runtime.Future[Note], n), make([]runtime.Awaitable, n)
	for i := range n {
		notes[i] = StartWait(ctx)
		futures[i] = notes[i]
	}
	winner, _ := runtime.First(ctx, futures...) // want `goes on to desk.Remind`
	if _, err := notes[winner].Get(ctx); err != nil {
		return err
	}
	return desk.Remind(ctx)
}

func localFunctions(ctx runtime.Context, desk DeskSteps) error {
	wait := func(ctx runtime.Context) (Note, error) { return Wait(ctx) }
	remind := func() error { return desk.Remind(ctx) }
	_, _ = runtime.First(ctx, runtime.Go(ctx, wait), runtime.Go(ctx, Sleep)) // want `goes on to remind`
	return remind()
}

func callback(ctx runtime.Context, then func(runtime.Context) error) error {
	race, cancel := runtime.WithCancel(ctx)
	defer cancel()
	note, timer := runtime.Go(race, Wait), runtime.Go(race, Sleep)
	_, _ = runtime.First(ctx, note, timer) // want `goes on to then`
	return then(ctx)
}

func afterAHelper(ctx runtime.Context, desk DeskSteps) error {
	if !Answered(ctx) { // want `^Answered can return with a wait for Note that has lost a First \(racelib.go:\d+\) and can still take an event, .* desk.Remind .*; start the wait under runtime.WithCancel`
		return desk.Remind(ctx)
	}
	return nil
}

func afterAHelpersError(ctx runtime.Context, desk DeskSteps) error {
	if _, err := passOn(ctx); err == ErrLate { // want `^passOn can return with a wait for Note that has lost a First \(racelib.go`
		return desk.Remind(ctx)
	}
	return nil
}

func passOn(ctx runtime.Context) (Note, error) { return InTime(ctx) }

func helperInALoop(ctx runtime.Context) {
	round := func() bool { return Answered(ctx) }
	for !round() { // want `^round can return .* goes on to round`
	}
}

func afterAScope(ctx runtime.Context, desk DeskSteps) error {
	err := runtime.Scope(ctx, func(ctx runtime.Context) error { // want `^runtime.Scope can return with a wait`
		_, err := runtime.First(ctx, StartWait(ctx), runtime.Go(ctx, Sleep))
		return err
	})
	if err != nil {
		return err
	}
	return desk.Remind(ctx)
}

func afterAPivot(ctx runtime.Context, desk DeskSteps) error {
	_ = runtime.Pivot(ctx, func(ctx runtime.Context) error { Answered(ctx); return nil }) // want `^runtime.Pivot can return with a wait`
	return desk.Remind(ctx)
}

func afterABatch(ctx runtime.Context, desk DeskSteps) error {
	runtime.Batch(ctx, []int{1}, 1, func(ctx runtime.Context, _ int) error { Answered(ctx); return nil }) // want `^runtime.Batch can return with a wait`
	return desk.Remind(ctx)
}

func afterAMap(ctx runtime.Context, desk DeskSteps) error {
	_, _ = runtime.Map(ctx, []int{1}, 1, func(ctx runtime.Context, _ int) (bool, error) { return Answered(ctx), nil }) // want `^runtime.Map can return with a wait`
	return desk.Remind(ctx)
}
