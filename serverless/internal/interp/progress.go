package interp

import (
	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// progress is the state that a compensation is in, and what it has done there. If an operator retries it, the state runs again with
// the same data. Its actions that had succeeded are not repeated, and the others send what they sent before, under the same keys.
// It also keeps what it has decided and the events that it has taken, since an expression that reads the time could now choose other calls.
type progress struct {
	state   string
	data    any
	failure *StateError
	records map[site]*record
	isRetry bool // the state is about to run again
}

// site is a place in a state where something is done only once: an action or an expression in one iteration, the wait for
// the state's events, or an event that its way out produces.
type site struct {
	action     *model.Action
	expression *model.Expr
	iteration  int
	isWait     bool
	production *model.Production
}

// record is what has happened at a site. A nil one, as outside a compensation, remembers nothing.
type record struct {
	op     int // the first step that was started there, if any
	params []any

	hasSucceeded bool
	result       any

	letters []letter // the events that a wait has taken
}

// enter notes that a compensation is about to run a state.
func (u *undo) enter(state string, data any, failure *StateError) {
	if u.progress != nil && u.progress.isRetry {
		u.progress.isRetry = false
		return
	}
	u.progress = &progress{state: state, data: data, failure: failure, records: map[site]*record{}}
}

func (r *run) recordAt(at site) *record {
	if r.active == nil {
		return nil
	}
	records := r.active.progress.records
	if records[at] == nil {
		records[at] = &record{}
	}
	return records[at]
}

// once calls do, unless that has succeeded here before.
func (rec *record) once(do func() (any, error)) (result any, err error) {
	if rec != nil && rec.hasSucceeded {
		return rec.result, nil
	}
	if result, err = do(); rec != nil && err == nil {
		rec.hasSucceeded, rec.result = true, result
	}
	return result, err
}

// decide evaluates an expression on which a state's calls depend. In a retried compensation it has the value that it had before.
func (r *run) decide(e *model.Expr, iteration int, data any, vars jq.Variables) (any, error) {
	return r.recordAt(site{expression: e, iteration: iteration}).once(func() (any, error) { return e.Eval(data, vars) })
}

// step runs a step, which repeats the one that was started here before, if any was. s must have a Started.
func (rec *record) step(ctx runtime.Context, s interpreter.StepCall, out any) error {
	switch started := s.Started; {
	case rec == nil:
	case rec.op != 0:
		s.Repeats, s.Params = rec.op, rec.params
	default:
		s.Started = func(op int, key string) {
			rec.op, rec.params = op, s.Params
			started(op, key)
		}
	}
	return interpreter.Step(ctx, s, out)
}
