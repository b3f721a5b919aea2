package instance

import (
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

// ReadNote returns the errors in a summary's note: the workflow's, and the step's.
func ReadNote(note string, codecs []history.Codec) (err, stepErr *history.Error) {
	if events, _ := history.Decode(nil, []byte(note), codecs); len(events) >= 2 {
		return events[0].Err, events[1].Err
	}
	return nil, nil
}
