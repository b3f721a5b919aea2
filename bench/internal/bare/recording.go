package bare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sagagen/saga/bench/internal/checkout"
	"github.com/sagagen/saga/bench/internal/workload"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store/mysql"
)

const (
	// recordedSagas is how many sagas the real worker runs. The last one is undone, and the one before it is the
	// completed one that is kept, since a worker that is still starting may not take a start itself.
	recordedSagas = 10
	// A saga makes one write more than it has steps and undos.
	completedWrites, undoneWrites = 4, 6
)

// recording has the writes of a saga that completes, and of one that is undone.
type recording struct{ completed, undone []storage.Write }

// record runs a real worker for a few sagas, and stops it.
func record(ctx context.Context, dsn string) (_ recording, err error) {
	st, err := mysql.Open(ctx, dsn)
	if err != nil {
		return recording{}, err
	}
	defer func() { err = errors.Join(err, st.Close()) }()
	var tape tape
	hubOf(st).WrapCommit(tape.wrap)

	w := runtime.NewWorker(st)
	checkout.RegisterCheckout(w, checkout.NewShop(workload.NewLedger(1)))
	working, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- w.Run(working) }()
	defer func() {
		stop()
		err = errors.Join(err, <-stopped)
	}()

	var r recording
	for number := range recordedSagas {
		order := workload.NewOrder(0, number)
		if err := order.CheckResult(checkout.NewCheckoutClient(w.Client()).Execute(ctx, order)); err != nil {
			return recording{}, err
		}
		if order.Fails() {
			r.undone = tape.take()
		} else {
			r.completed = tape.take()
		}
	}
	if len(r.completed) != completedWrites || len(r.undone) != undoneWrites {
		return recording{}, fmt.Errorf("the sagas made %d and %d writes, want %d and %d", len(r.completed), len(r.undone), completedWrites, undoneWrites)
	}
	return r, nil
}

// tape keeps the writes that go through a hub.
type tape struct {
	mu     sync.Mutex
	writes []storage.Write
}

func (t *tape) wrap(commit hub.CommitFunc) hub.CommitFunc {
	return func(ctx context.Context, w storage.Write) (storage.Result, error) {
		kept := w
		kept.Data = slices.Clone(w.Data)
		t.mu.Lock()
		t.writes = append(t.writes, kept)
		t.mu.Unlock()
		return commit(ctx, w)
	}
}

// take returns the writes since the last call.
func (t *tape) take() []storage.Write {
	t.mu.Lock()
	defer t.mu.Unlock()
	writes := t.writes
	t.writes = nil
	return writes
}
