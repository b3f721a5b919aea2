package history

import (
	"time"

	"github.com/sagagen/saga/internal/payload"
)

// Reply is what the caller of a call is told. It is stored apart from the history, so that it outlasts its run.
type Reply struct {
	Call    string // the Call of the event that it answers
	Name    string // that event's
	Outcome CallOutcome
	Value   payload.Value
	Err     *Error
	// Ending is set for an Unanswered call whose function had begun, if the workflow has failed.
	Ending *Ending
}

// CallOutcome is what became of a call. The values are stored.
type CallOutcome int

const (
	// Answered means that the call's function has returned the reply's Value, or its Err.
	Answered CallOutcome = iota
	// Rejected means that the workflow has never seen the call, and the reply's Err says why.
	Rejected
	// Unanswered means that the run has ended first.
	Unanswered
)

// Encode returns the reply as one append, so that codecs and the checksum cover it as they do a history. The first event is
// the reply itself. Any others are the ending, and then its rollback with the steps that were not undone.
func (r *Reply) Encode(codecs []Codec) ([]byte, error) {
	events := []Event{{Kind: CallAnswered, Call: r.Call, Name: r.Name, N: int(r.Outcome), Payload: r.Value.JSON, Stamp: r.Value.Stamp, Err: r.Err}}
	if r.Ending != nil {
		events = append(events, Event{Kind: r.Ending.Kind, Err: r.Ending.Err})
	}
	if r.Ending != nil && r.Ending.Rollback != nil {
		events = append(events, Event{Kind: RollbackStarted})
		for _, failure := range r.Ending.Rollback.Failures {
			events = append(events, Event{Kind: RollbackStepErrored, Name: failure.Step, Err: failure.Err})
		}
		for _, skip := range r.Ending.Rollback.Skipped {
			events = append(events, Event{Kind: RollbackStepSkipped, Name: skip.Step, Err: skip.Err})
		}
	}
	for i := range events {
		events[i].Time = time.Unix(0, 0)
	}
	return Encode(events, codecs)
}

// DecodeReply reads what Reply.Encode has written.
func DecodeReply(data []byte, codecs []Codec) (Reply, error) {
	events, err := Decode(nil, data, codecs)
	if err != nil {
		return Reply{}, err
	}
	if len(events) == 0 || events[0].Kind != CallAnswered {
		return Reply{}, ErrDamaged
	}
	first := &events[0]
	reply := Reply{Call: first.Call, Name: first.Name, Outcome: CallOutcome(first.N), Value: first.Value(), Err: first.Err}
	if reply.Outcome > Unanswered {
		return Reply{}, ErrNewer
	}
	if len(events) > 1 {
		reply.Ending = &Ending{Kind: events[1].Kind, Err: events[1].Err}
	}
	if len(events) > 2 {
		reply.Ending.Rollback = rollbackReportOf(events[3:])
	}
	return reply, nil
}

func rollbackReportOf(steps []Event) *RollbackReport {
	report := new(RollbackReport)
	for _, e := range steps {
		if step := (UndoReport{Step: e.Name, Err: e.Err}); e.Kind == RollbackStepSkipped {
			report.Skipped = append(report.Skipped, step)
		} else {
			report.Failures = append(report.Failures, step)
		}
	}
	return report
}
