package interp

import (
	"time"

	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/runtime"
)

// Window is the bounds of a schedule. The runtime's schedules have none, so the instances that they start apply them.
type Window struct {
	From  time.Time     `json:"from,omitzero"`
	Until time.Time     `json:"until,omitzero"`
	Every time.Duration `json:"every,omitempty"` // set if From is
}

// await reports whether the firing is within the bounds. An interval fires at multiples of itself since 1970, so one that
// counts from its own start waits out the difference.
func (w *Window) await(ctx runtime.Context) (bool, error) {
	fired, err := time.Parse(time.RFC3339, ctx.Metadata()[interpreter.ScheduledAtKey])
	if err != nil { // no schedule has started it
		return true, nil
	}
	due := fired
	if every := int64(w.Every / time.Second); every > 0 && !w.From.IsZero() {
		due = fired.Add(time.Duration(((w.From.Unix()-fired.Unix())%every+every)%every) * time.Second)
	}
	if due.Before(w.From.Truncate(time.Second)) || !w.Until.IsZero() && due.After(w.Until) {
		return false, nil
	}
	return true, runtime.SleepUntil(ctx, due)
}
