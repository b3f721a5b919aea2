package timeline

import "github.com/sagagen/saga/runtime"

// endSelect ends the row of a select. None of its ends is a failure, since a time and a coroutine are cases like any other.
func (b *builder) endSelect(r *Row, e *runtime.HistoryEvent, event Value) {
	switch e.Kind {
	case runtime.WaitTimedOut:
		r.Do.finish(e.Time, Complete, nil)
		r.Do.Note = "Its time passed before any event came."
	case runtime.WaitCancelled:
		r.Do.finish(e.Time, Interrupted, nil)
		r.Do.Note = "It took no event: a coroutine that it waited for has ended, or it was cancelled."
	default:
		r.Do.finish(e.Time, Complete, nil)
		if r.Name != e.Step {
			r.Do.Note = "It waited for " + r.Title() + "."
		}
		r.Name, r.Count, r.Handler, r.Do.Output = e.Step, e.Count, e.Name, event
	}
	if e.IsCall {
		b.openAnswer(r, event)
	}
}

// openAnswer adds the row of the call that a select has taken.
func (b *builder) openAnswer(taker *Row, payload Value) *Row {
	r := b.add(&Row{Kind: Answer, Name: taker.Name, Count: taker.Count, Call: taker.Call, Input: payload})
	r.Do.begin(taker.Do.End, Running)
	b.answers[r.Call] = r
	return r
}

// answer ends the row of a call. One that was sent as a plain event has none yet, since only its reply shows what it was.
func (b *builder) answer(taker *Row, e *runtime.HistoryEvent, reply Value) {
	r := b.answers[e.Call]
	if r == nil {
		r = b.openAnswer(taker, taker.Do.Output)
		r.Do.Note = "It was sent as a plain event, so nobody gets its reply."
	}
	phase := Complete
	if e.Err != nil {
		phase = Errored
	}
	r.Do.finish(e.Time, phase, e.Err)
	r.Do.Output = reply
}
