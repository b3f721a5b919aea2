// Package demo is the stage that the examples run on: a throwaway store, a printer of histories, and a stand-in for
// remote services. It must not know any example's workflow.
package demo

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/store/sqlite"
)

// Main calls run with an empty SQLite store, which it removes afterwards. An error ends the process.
func Main(run func(context.Context, *store.Store) error) {
	if err := withStore(context.Background(), run); err != nil {
		log.Fatal(err)
	}
}

func withStore(ctx context.Context, run func(context.Context, *store.Store) error) (err error) {
	dir, err := os.MkdirTemp("", "saga-example-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	st, err := sqlite.Open(ctx, filepath.Join(dir, "saga.db"))
	if err != nil {
		return err
	}
	return errors.Join(run(ctx, st), st.Close())
}

// Work runs w until stop is called, which waits for it to drain.
func Work(ctx context.Context, w *runtime.Worker) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		if err := w.Run(ctx); err != nil {
			log.Fatal(err)
		}
	}()
	return func() {
		cancel()
		<-drained
	}
}
