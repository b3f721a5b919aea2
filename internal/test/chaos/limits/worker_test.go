//go:build linux

package limits

import (
	"context"
	"log"
	"net/rpc"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/store/mysql"
	"github.com/sagagen/saga/store/sqlite"
)

// With these, the test binary is a worker.
const (
	sourceVariable  = "SAGA_CHAOS_SOURCE"
	witnessVariable = "SAGA_CHAOS_WITNESS"
)

func TestMain(m *testing.M) {
	if source := os.Getenv(sourceVariable); source != "" {
		log.Fatal("the worker stopped: ", work(context.Background(), source, os.Getenv(witnessVariable)))
	}
	os.Exit(m.Run())
}

func work(ctx context.Context, source, address string) error {
	line, err := rpc.Dial("tcp", address)
	if err != nil {
		return err
	}
	var st *store.Store
	if filepath.IsAbs(source) {
		st, err = sqlite.Open(ctx, source)
	} else {
		st, err = mysql.Open(ctx, source)
	}
	if err != nil {
		return err
	}
	w, steps := runtime.NewWorker(st, runtime.WithLease(time.Second), runtime.WithGrace(0)), remoteWitness{line}
	RegisterShared(w, steps)
	RegisterOrdered(w, steps)
	RegisterTick(w, steps)
	everySecond := runtime.Schedule{
		Name: "tick", When: runtime.Every(time.Second), AllowOverlap: true, Missed: runtime.MissedAll, MaxMissed: 100,
	}
	if err := ScheduleTick(w, everySecond); err != nil {
		return err
	}
	return w.Run(ctx)
}

// remoteWitness is the steps' way to the witness.
type remoteWitness struct{ line *rpc.Client }

func (w remoteWitness) Enter(_ context.Context, j Job) error {
	return w.line.Call("witness.Enter", Visit{os.Getpid(), j}, new(bool))
}

func (w remoteWitness) Leave(_ context.Context, j Job) error {
	return w.line.Call("witness.Leave", Visit{os.Getpid(), j}, new(bool))
}

func (w remoteWitness) Fire(ctx context.Context) error {
	step := runtime.Step(ctx)
	at, err := time.Parse(time.RFC3339, step.Metadata["saga.scheduled_at"])
	if err != nil {
		return err
	}
	return w.line.Call("witness.Fire", Firing{at.Unix(), step.IdempotencyKey}, new(bool))
}
