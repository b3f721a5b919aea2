package instance

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// Token returns a random positive number. An instance gets one when it is created. It tells that instance from any other
// that has had the same id, and so lets the store recognise a creation that is repeated after its reply was lost.
func Token() int64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // never fails
	return tokenFrom(b[:])
}

// ChildToken returns the token of the child that has this start. It is not random: every worker that owns the parent
// derives the same one, and so recognises a child that an earlier owner created.
func ChildToken(start *history.Event) int64 {
	sum := sha256.Sum256([]byte(start.Key))
	return tokenFrom(sum[:])
}

func tokenFrom(b []byte) int64 { return int64(binary.LittleEndian.Uint64(b)>>1) | 1 }

// Creation returns the write that creates an instance with no owner from its first events.
func Creation(id string, token int64, events []history.Event, codecs []history.Codec) (storage.Write, error) {
	start := &events[0]
	w := storage.Write{
		ID: id, Token: token, Create: true, Workflow: start.Name, Parent: start.Instance, Labels: storage.LabelsOf(start.Metadata),
		Status: storage.Queued, Hold: storage.Enqueue,
	}
	switch {
	case events[len(events)-1].Kind == history.WorkflowCancelled:
		// A child that was cancelled before it existed is created already ended.
		w.Status, w.Hold = storage.Cancelled, storage.Retire
	case start.Due.After(start.Time):
		// Only a time in the future counts. One in the past would move the instance ahead of others in the queue.
		w.Hold, w.Wake = storage.ParkUntil, start.Due
	case start.ConcurrencyKey != "" || start.Priority != 0:
		// It takes its place in line with this write. If that were left to workers, their race would decide the order.
		w.Gate, w.Priority = storage.GateOf(start.Name, start.ConcurrencyKey), start.Priority
	}
	var err error
	w.Data, err = history.Encode(events, codecs)
	return w, err
}

// Create creates an instance with no owner and no parent. If the id is taken, the result says so, and is no error.
func Create(ctx context.Context, st Committer, id string, token int64, start history.Event, codecs []history.Codec) (storage.Result, error) {
	w, err := Creation(id, token, []history.Event{start}, codecs)
	if err != nil {
		return storage.Result{}, err
	}
	return st.Commit(ctx, w)
}
