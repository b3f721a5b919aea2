// Package racelib declares an event and a step, and has helpers that race them.
package racelib

import (
	"context"
	"errors"
	"time"

	"github.com/sagagen/saga/runtime"
)

//saga:event
type Note struct{ Text string }

type Desk interface {
	//saga:step
	Remind(ctx context.Context) error
}

var ErrLate = errors.New("too late")

func Wait(ctx runtime.Context) (Note, error) { return WaitForNote(ctx) }

func Sleep(ctx runtime.Context) (int, error) { return 0, runtime.Sleep(ctx, time.Hour) }

func StartWait(ctx runtime.Context) *runtime.Future[Note] { return runtime.Go(ctx, Wait) }

// Answered leaves its wait open when it returns false.
func Answered(ctx runtime.Context) bool {
	winner, _ := runtime.First(ctx, runtime.Go(ctx, Wait), runtime.Go(ctx, Sleep))
	return winner == 0
}

// InTime leaves its wait open when it returns ErrLate.
func InTime(ctx runtime.Context) (Note, error) {
	note := runtime.Go(ctx, Wait)
	winner, err := runtime.First(ctx, note, runtime.Go(ctx, Sleep))
	if err != nil {
		return Note{}, err
	}
	if winner == 1 {
		return Note{}, ErrLate
	}
	return note.Get(ctx)
}

// Tidy leaves nothing open.
func Tidy(ctx runtime.Context) bool {
	race, cancel := runtime.WithCancel(ctx)
	defer cancel()
	winner, _ := runtime.First(ctx, runtime.Go(race, Wait), runtime.Go(race, Sleep))
	return winner == 0
}

func Waived(ctx runtime.Context) {
	//sagavet:ignore race a late note is of no use to any caller
	_, _ = runtime.First(ctx, runtime.Go(ctx, Wait), runtime.Go(ctx, Sleep))
}
