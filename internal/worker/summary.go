package worker

import (
	"strings"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// summary returns what lists should show once the closing, if there is one, is durable.
func (x *execution) summary(closing *engine.Closing) storage.Summary {
	m := x.machine
	if closing != nil && closing.Next != nil {
		return storage.Summary{}
	}
	if t := m.Trouble(); t != x.noted {
		x.noted, x.note = t, newNote(t, x.Codecs)
	}
	s := storage.Summary{Step: x.noted.Step, Note: x.note}
	var report *history.RollbackReport
	if closing != nil {
		report = m.Report()
	} else if ending := m.Ending(); ending != nil {
		report = ending.Rollback
	}
	if report != nil {
		if s.Rollback = storage.RollbackComplete; len(report.Failures) > 0 {
			s.Rollback = storage.RollbackFailed
		}
	}
	return s
}

// newNote returns the beginnings of the errors, which the codecs cover as they do the history. A list can do without
// them, so it returns nothing if a codec fails.
func newNote(t engine.Trouble, codecs []history.Codec) string {
	if t.Err == nil && t.StepErr == nil {
		return ""
	}
	for length := 400; length > 20; length /= 2 {
		events := make([]history.Event, 2)
		for i, err := range [...]*history.Error{t.Err, t.StepErr} {
			if events[i] = (history.Event{Kind: history.WorkflowErrored, Time: time.Unix(0, 0)}); err == nil {
				continue
			}
			if events[i].Err = (&history.Error{Message: err.Message}); len(err.Message) > length {
				events[i].Err.Message = strings.ToValidUTF8(err.Message[:length], "") + "…"
			}
		}
		if data, err := history.Encode(events, codecs); err != nil || len(data) <= storage.MaxNote {
			return string(data)
		}
	}
	return ""
}

// ReadNote returns the errors in a summary's note: the workflow's, and the step's.
func ReadNote(note string, codecs []history.Codec) (err, stepErr *history.Error) {
	if events, _ := history.Decode(nil, []byte(note), codecs); len(events) >= 2 {
		return events[0].Err, events[1].Err
	}
	return nil, nil
}
