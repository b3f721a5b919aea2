package instance

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// EndStatus returns the status of an instance whose history ends in an event of this kind.
func EndStatus(kind history.Kind) storage.Status {
	switch kind {
	case history.WorkflowCompleted:
		return storage.Complete
	case history.WorkflowCancelled:
		return storage.Cancelled
	case history.WorkflowTerminated:
		return storage.Terminated
	}
	return storage.Errored
}

// NewNote returns the note in an instance's summary: the messages of the workflow's error and of the step's, cut short
// until they fit. They are encoded as two events, so that the codecs cover them as they do the history. A list can do
// without the note, so it is empty if a codec fails.
func NewNote(t engine.Trouble, codecs []history.Codec) string {
	if t.Err == nil && t.StepErr == nil {
		return ""
	}
	for length := 400; length > 20; length /= 2 {
		events := make([]history.Event, 2)
		for i, err := range [...]*history.Error{t.Err, t.StepErr} {
			events[i] = history.Event{Kind: history.WorkflowErrored, Time: time.Unix(0, 0)}
			if err == nil {
				continue
			}
			events[i].Err = &history.Error{Message: err.Message}
			if len(err.Message) > length {
				events[i].Err.Message = strings.ToValidUTF8(err.Message[:length], "") + "…"
			}
		}
		if data, err := history.Encode(events, codecs); err != nil || len(data) <= storage.MaxNote {
			return string(data)
		}
	}
	return ""
}

// noErrors is the note of an ended instance that has none. It tells the row from one of format 1, whose outcome has no marks.
const noErrors = "-"

// Conclude returns the outcome and the trouble of a run that ends by an event of the given kind.
func Conclude(s *engine.State, end history.Kind) (storage.RollbackOutcome, engine.Trouble) {
	var outcome storage.RollbackOutcome
	if report := s.Report(); report != nil && end != history.WorkflowTerminated {
		if outcome = storage.RollbackComplete; len(report.Failures) > 0 {
			return storage.RollbackFailed, s.Trouble()
		}
	}
	left, t := s.Leftovers(end), s.Trouble()
	isUnsettled := left.Unsettled.Fate != ""
	if isUnsettled {
		t.Step, t.StepErr = left.Unsettled.Name, left.Unsettled.Err
	}
	return outcome.Marked(left.HasSkipped, isUnsettled), t
}

// EndSummary returns the summary of an ended instance.
func EndSummary(outcome storage.RollbackOutcome, step, note string) storage.Summary {
	return storage.Summary{Rollback: outcome, Step: step, Note: cmp.Or(note, noErrors)}
}

// IsKnownToBeSettled reports whether the row of an ended instance shows by itself that no effect needs a person.
func IsKnownToBeSettled(row *storage.Instance) bool {
	return row.Note == noErrors && !row.Rollback.IsUnsettled()
}

// Remark gives the row of an ended instance the marks that a worker of format 1 has left out, and reports whether there were any.
func Remark(ctx context.Context, st Store, row *storage.Instance, codecs []history.Codec) (bool, error) {
	if row.Note == noErrors || row.Rollback != row.Rollback.Plain() || !row.IsAtRest() {
		return false, nil
	}
	run, err := Read(ctx, st, row, codecs)
	if err != nil || run.State == nil || run.State.EndKind() == 0 {
		return false, err
	}
	outcome, trouble := Conclude(run.State, run.State.EndKind())
	if outcome == row.Rollback {
		return false, nil
	}
	w := storage.Write{
		ID: row.ID, Token: row.Token, Epoch: row.Epoch, Seq: row.Seq, InboxSeen: row.InboxSeen, Version: row.Version, Final: true,
		Status: row.Status, Hold: storage.Retire, Summary: EndSummary(outcome, trouble.Step, row.Note),
	}
	if run.Flaw == nil { // otherwise the errors are stand-ins, for lack of a codec
		w.Summary = EndSummary(outcome, trouble.Step, NewNote(trouble, codecs))
	}
	result, err := st.Commit(ctx, w)
	return result.Status == storage.Applied, err
}

// ReadNote returns the errors in a summary's note: the workflow's, and the step's.
func ReadNote(note string, codecs []history.Codec) (err, stepErr *history.Error) {
	if events, _ := history.Decode(nil, []byte(note), codecs); len(events) >= 2 {
		return events[0].Err, events[1].Err
	}
	return nil, nil
}
