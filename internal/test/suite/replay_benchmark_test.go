package suite

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/memory"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/store"
)

// BenchmarkReplay takes a completed run from its stored bytes to its end. In turn with that it times the decoding of
// the run's payloads alone: each step's input and output, of about 100 bytes, into their Go type.
func BenchmarkReplay(b *testing.B) {
	for _, steps := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("steps=", steps), func(b *testing.B) {
			w := runtime.NewWorker((*store.Store)(hub.NewLocalHandle(memory.New())))
			step, wf, replayed := &gen.Step{Name: "Debit"}, &gen.Workflow{Name: "Long"}, 0
			gen.Register(w, wf, func(ctx runtime.Context, p payment) (_ payment, err error) {
				for i := 0; i < steps && err == nil; i++ {
					p, err = gen.Call[payment](ctx, step, nil, p)
					replayed++
				}
				return p, err
			})
			payload, err := json.Marshal(payment{Account: "acct-0123456789", Note: strings.Repeat("n", 48)})
			if err != nil {
				b.Fatal(err)
			}
			appends := storedRun(b, wf.Name, step.Name, steps, payload)

			var replaying, decoding time.Duration
			for b.Loop() {
				began := time.Now()
				events, err := history.DecodeRun(appends, 0, nil)
				if err == nil {
					err = worker.Open((*worker.Worker)(w)).Verify("id", events)
				}
				replaying += time.Since(began)

				began = time.Now()
				for i := 0; i < 2*steps && err == nil; i++ {
					err = json.Unmarshal(payload, new(payment))
				}
				if decoding += time.Since(began); err != nil {
					b.Fatal(err)
				}
			}
			if replayed != b.N*steps {
				b.Fatalf("%d steps were replayed, want %d", replayed, b.N*steps)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(replaying.Nanoseconds())/float64(replayed), "ns/step")
			b.ReportMetric(float64(replaying)/float64(decoding), "x-decoding")
		})
	}
}

// storedRun returns the appends of a run whose steps each pass the payload on.
func storedRun(b *testing.B, workflow, step string, steps int, payload history.Payload) (appends [][]byte) {
	now := time.Now()
	events := []history.Event{
		{Kind: history.WorkflowStarted, Time: now, Name: workflow, Key: "key", Payload: payload}, {Kind: history.RunBegan, Time: now, N: 1},
	}
	for op := 1; op <= steps+1; op++ {
		next := history.Event{Kind: history.StepStarted, Time: now, Op: op, Name: step, Payload: fmt.Appendf(nil, "[%s]", payload)}
		if op > steps {
			next = history.Event{Kind: history.WorkflowCompleted, Time: now, Payload: payload}
		}
		data, err := history.Encode(append(events, next), nil)
		if err != nil {
			b.Fatal(err)
		}
		appends = append(appends, data)
		events = []history.Event{{Kind: history.StepCompleted, Time: now, Op: op, Attempt: 1, Payload: payload}}
	}
	return appends
}
