package instance

import (
	"context"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// Reuse returns the write that begins a new run of an ended instance, as if start had created it. last is the start of the run
// that has ended. first is the new run's first message, by whose key the store recognises a repeat.
func Reuse(row *storage.Instance, last *history.Event, start history.Event, first *storage.Message, codecs []history.Codec) (storage.Write, error) {
	start.ReuseAfter(last, row.Seq)
	// Only a first run is queued unless its history says so.
	w, err := Creation(row.ID, row.Token, []history.Event{start, {Kind: history.WorkflowQueued, Time: start.Time}}, codecs)
	w.Epoch, w.Seq, w.InboxSeen, w.Message = row.Epoch, row.Seq, row.InboxSeen, first
	w.Create, w.Reuse, w.NewRun, w.Relabel, w.Final, w.Progress = false, true, true, true, true, true
	return w, err
}

// StartMessage returns the first message for a run that reuses an id and is sent no event. It has nothing but a key that is the
// start's alone.
//
// A parent may deliver a child's start again after any length of time, so the key of that one never expires.
func StartMessage(start *history.Event) *storage.Message {
	return &storage.Message{Data: WakeUp, Key: "start/" + start.Key, KeepsKey: start.Link != ""}
}

// HasKey reports whether an instance has taken a message with the key, and still remembers that.
func HasKey(ctx context.Context, st storage.Calls, id, key string) (bool, error) {
	progress, err := st.Replies(ctx, []storage.Call{{ID: id, Key: key}})
	return err == nil && progress[0].State != storage.Unknown, err
}
