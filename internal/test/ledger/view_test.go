package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"testing/synctest"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
)

// view is an instance as an operator has seen it.
type view struct {
	runtime.Instance
	summary runtime.Summary
	events  []history.Event
	effects []*effect
	// isAtRest says that it has ended, and that no worker has anything left to do for it.
	isAtRest bool
}

// effect is one of Instance.Effects, with what is needed to find it in the ledger.
type effect struct {
	runtime.Effect
	runtime.EffectDetail
	keys  []string       // a state may have several
	start *history.Event // nil for a state
	child *view          // nil if it is no child, or that is gone
}

func (e *effect) String() string { return fmt.Sprintf("%s %d %s %s", e.Step, e.Count, e.keys, e.State) }

// sight is all instances at one moment, oldest first.
type sight []*view

func (s sight) find(id string) *view {
	v, _ := lists.Find(s, func(v *view) bool { return v.ID == id })
	return v
}

func (s sight) isAtRest() bool {
	return !slices.ContainsFunc(s, func(v *view) bool { return !v.isAtRest })
}

// look reads every instance, at a moment when nothing else can run.
func (w *world) look() (s sight) {
	synctest.Wait()
	for _, summary := range slices.Backward(w.list(runtime.Filter{})) {
		s = append(s, w.read(summary))
	}
	for _, v := range s {
		for _, e := range v.effects {
			if c := s.find(e.Child); c != nil && c.events[0].Link == v.runKeyOf(e.start) && c.events[0].Op == e.Call {
				e.child = c
			}
		}
	}
	return s
}

func (w *world) list(f runtime.Filter) []runtime.Summary {
	page, err := w.reader.List(w.Ctx, f, "", 1000)
	w.Must(err)
	return page.Instances
}

func (w *world) read(summary runtime.Summary) *view {
	rows, err := w.DB().Get(w.Ctx, []string{summary.ID})
	w.Must(err)
	row := rows[0]
	if v := w.cache[row.ID]; v != nil && v.row == fmt.Sprint(row) {
		return v.copy()
	}
	v := &view{summary: summary, isAtRest: summary.Status.Ended() && row.IsAtRest()}
	v.Instance, err = w.reader.Client().Describe(w.Ctx, row.ID)
	w.Must(err)
	exported, err := w.reader.Export(w.Ctx, row.ID)
	w.Must(err)
	_, v.events, err = history.Import(exported)
	w.Must(err)
	for i, shown := range v.Effects {
		shown.State = cmp.Or(w.sabotage.shows[shown.State], shown.State)
		e := &effect{Effect: shown, EffectDetail: v.Detail(i)}
		if e.Call == 0 {
			e.keys = v.keysOfVisit(e.Step, e.Count)
		} else {
			e.start = v.event(e.Call, history.StepStarted, history.WaitStarted, history.ChildStarted)
			e.keys = []string{v.keyOf(e.start)}
		}
		v.effects = append(v.effects, e)
	}
	w.cache[row.ID] = &cachedView{v, fmt.Sprint(row)}
	return w.cache[row.ID].copy()
}

// cachedView spares reading an instance again whose row has not changed.
type cachedView struct {
	*view
	row string
}

func (c *cachedView) copy() *view {
	v := *c.view
	v.effects = lists.Map(v.effects, func(e *effect) *effect { return new(*e) })
	return &v
}

// event returns the first about a call that has one of the kinds, or nil. The call 0 is the run itself.
func (v *view) event(call int, kinds ...history.Kind) *history.Event {
	for i := 1; i < len(v.events); i++ {
		if e := &v.events[i]; e.Op == call && slices.Contains(kinds, e.Kind) {
			return e
		}
	}
	return nil
}

func (v *view) runKeyOf(start *history.Event) string { return cmp.Or(start.Key, v.events[0].Key) }

func (v *view) keyOf(start *history.Event) string {
	return fmt.Sprint(v.runKeyOf(start), "-", start.Op)
}

func (v *view) keysOfVisit(state string, n int) (keys []string) {
	for i := range v.events {
		switch e := &v.events[i]; {
		case e.Kind == history.StateEntered && e.Name == state:
			n--
		case e.Kind == history.StateExited && n == 0:
			return keys
		case e.Kind == history.StepStarted && n == 0:
			keys = append(keys, v.keyOf(e))
		}
	}
	return keys
}

// has reports whether the run has started the call that has the key.
func (v *view) has(key string) bool {
	return slices.ContainsFunc(v.events, func(e history.Event) bool { return isCall(&e) && v.keyOf(&e) == key })
}

func isCall(e *history.Event) bool {
	return e.Kind == history.StepStarted || e.Kind == history.WaitStarted || e.Kind == history.ChildStarted
}

func (v *view) shows(states ...runtime.EffectState) bool {
	return slices.ContainsFunc(v.effects, func(e *effect) bool { return slices.Contains(states, e.State) })
}

func (v *view) isDefinition() bool { return !slices.Contains(sagaNames, v.Workflow) }

func (v *view) wasTerminated() bool { return v.event(0, history.WorkflowTerminated) != nil }

// isIdleWait reports whether an effect is a wait that has taken no event, and so has nothing that could stand.
func (v *view) isIdleWait(e *effect) bool {
	return e.Step == eventName && v.event(e.Call, history.WaitCompleted) == nil
}

// withDescendants returns the effect, and all those below it if it is a child.
func (e *effect) withDescendants() []*effect {
	all := []*effect{e}
	if e.child != nil {
		for _, inner := range e.child.effects {
			all = append(all, inner.withDescendants()...)
		}
	}
	return all
}

func (v *view) String() string { return fmt.Sprintf("%s is %s with %s", v.ID, v.Status, v.effects) }
