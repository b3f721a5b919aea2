package suite

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func TestWorkerThatListensIsSignalledOfWhatAnotherProcessDoes(t *testing.T) {
	rig.Stored(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("A"))
		st := r.Store()
		w := runtime.NewWorker(st, runtime.WithWakeUpAddress("127.0.0.1:0"), runtime.WithLogger(slog.New(slog.DiscardHandler)))
		r.Register(w)
		var running sync.WaitGroup
		running.Go(func() { r.Must(w.Run(t.Context())) })
		t.Cleanup(running.Wait)
		r.Result(wf.Start()) // a worker publishes its address before it claims anything
		signals := make(chan struct{}, 1)
		defer hub.Open((*hub.Handle)(st)).Watch(signals)()
		awaitSignal := func(cause string) {
			select {
			case <-signals:
			case <-r.Ctx.Done():
				t.Fatalf("the worker was not signalled of %s", cause)
			}
		}

		// The worker lacks this workflow, so it makes no write of its own that would signal it.
		client := runtime.NewClient(r.Store(), runtime.WithWakeUps())
		id, err := client.Start(r.Ctx, "Elsewhere", "")
		r.Must(err)
		awaitSignal("the start")
		r.Must(client.Cancel(r.Ctx, id))
		awaitSignal("the message")
	})
}

func TestWorkerThatCannotListenSaysWhy(t *testing.T) {
	taken, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = taken.Close() })
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		for address, says := range map[string]string{
			":7000":                    "a host that they can reach",
			"0.0.0.0:7000":             "a host that they can reach",
			"127.0.0.1":                "missing port",
			taken.LocalAddr().String(): "bind",
		} {
			r.WantError(runtime.NewWorker(r.Store(), runtime.WithWakeUpAddress(address)).Run(r.Ctx), nil, "WithWakeUpAddress", says)
		}
	})
}

func TestWorkerThatStopsWakesTheOthersForTheTimersThatItLeaves(t *testing.T) {
	rig.Stored(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return "", runtime.Sleep(ctx, time.Hour) })
		st, wakes := r.Store(), new(atomic.Int64)
		hub.Open((*hub.Handle)(st)).WakeOthersWith(func() { wakes.Add(1) })
		asleep := make(chan struct{})
		observer := runtime.ObserverFunc(func(_ context.Context, e runtime.HistoryEvent) {
			if e.Kind == runtime.TimerStarted {
				close(asleep)
			}
		})
		w := runtime.NewWorker(st, runtime.WithObserver(observer), runtime.WithLogger(slog.New(slog.DiscardHandler)))
		r.Register(w)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { r.Must(w.Run(ctx)) })
		t.Cleanup(running.Wait)
		defer stop()
		wf.Start()
		<-asleep
		if n := wakes.Load(); n != 0 {
			t.Errorf("a worker that will come back for its timer has sent %d wake-ups", n)
		}
		stop()
		running.Wait()
		if n := wakes.Load(); n != 1 {
			t.Errorf("the worker has sent %d wake-ups as it stopped", n)
		}
	})
}
