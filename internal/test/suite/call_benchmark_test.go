package suite

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// BenchmarkCall times calls, one at a time, whose function has no step. Each has an id of its own, as a call that is safe to
// repeat does. A client in another process has a store of its own, and the worker hears of its calls only by polling.
//
// Before each call it times two kinds of lone commit on the same server: the store's cheapest write, which is a plain append,
// and an INSERT that has no fence and no transaction around it. The metrics are medians, and the call's median over theirs.
func BenchmarkCall(b *testing.B) {
	for _, from := range []string{"own-process", "another-process"} {
		for _, instance := range []string{"in-memory", "parked"} {
			b.Run(from+"/"+instance, func(b *testing.B) { benchmarkCall(newBench(b), from == "another-process", instance == "parked") })
		}
	}
}

func benchmarkCall(b *bench, isRemote, isParked bool) {
	add := &gen.Event{Name: "Add", Type: reflect.TypeFor[payment](), Reply: reflect.TypeFor[payment]()}
	wf := &gen.Workflow{Name: "Account", Package: "example.com/bank", Events: []*gen.Event{add}}
	gen.Register(b.worker, wf, func(ctx runtime.Context, _ gen.None) (_ gen.None, err error) {
		for err == nil {
			err = runtime.Select(ctx, gen.OnCall(add, func(_ runtime.Context, p payment) (payment, error) { return p, nil }))
		}
		return gen.None{}, err
	})
	client := b.worker.Client()
	if isRemote {
		client = runtime.NewClient(testdb.Open(b, b.dsn))
	}
	appendAlone, insertAlone := b.loneCommits()

	// An instance that has had a call stays in memory, so each call to a parked one needs its own.
	instances := make([]gen.Instance[gen.None], 1)
	if isParked {
		instances = make([]gen.Instance[gen.None], b.N)
	}
	spread(16, len(instances), func(i int) {
		var err error
		instances[i], err = gen.Start[gen.None](b.Context(), client, wf, gen.None{}, nil)
		b.must(err)
	})
	for isParked && int(b.number("SELECT COUNT(*) FROM saga_instances WHERE owner = 0 AND status = 'waiting'")) < b.N {
		time.Sleep(100 * time.Millisecond)
	}

	var calls, appends, inserts timings
	for i := range b.N {
		if isRemote {
			// The worker's polling has slowed down to its interval by then, and each call meets it in another phase.
			time.Sleep(150*time.Millisecond + time.Duration(i%25)*time.Millisecond)
		}
		inserts.add(insertAlone)
		appends.add(appendAlone)
		calls.add(func() {
			in, id := payment{Account: "acct-0123456789", Note: fmt.Sprintf("%048d", i)}, runtime.WithID(fmt.Sprint("click-", i))
			if out, err := gen.Ask[payment](b.Context(), instances[i%len(instances)], add, in, []runtime.SendOption{id}); out != in || err != nil {
				b.Fatalf("call %d returned %+v, %v", i, out, err)
			}
		})
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(calls.median(), "call-ms")
	b.ReportMetric(appends.median(), "commit-ms")
	b.ReportMetric(inserts.median(), "insert-ms")
	b.ReportMetric(calls.median()/appends.median(), "call/commit")
	b.ReportMetric(calls.median()/inserts.median(), "call/insert")
}

// loneCommits returns two functions that each commit 250 bytes: one through a store, and one with a bare INSERT.
func (b *bench) loneCommits() (appendAlone, insertAlone func()) {
	shared, w := hub.Open((*hub.Handle)(testdb.Open(b, b.dsn))), storagetest.Creation("lone")
	w.Data = storagetest.Noise(250)
	_, err := shared.Register(b.Context(), w.Owner, time.Hour)
	b.must(err)
	_, err = b.db.Exec("CREATE TABLE lone (n INT AUTO_INCREMENT PRIMARY KEY, data BLOB NOT NULL)")
	b.must(err)
	appendAlone = func() {
		if result, err := shared.Commit(b.Context(), w); err != nil || result.Status != storage.Applied {
			b.Fatalf("append %d: %+v, %v", w.Seq, result, err)
		}
		w.Create, w.Seq = false, w.Seq+1
	}
	insert := fmt.Sprintf("INSERT INTO lone (data) VALUES (x'%x')", w.Data)
	return appendAlone, func() {
		_, err := b.db.Exec(insert)
		b.must(err)
	}
}

type timings []time.Duration

func (t *timings) add(f func()) {
	began := time.Now()
	f()
	*t = append(*t, time.Since(began))
}

// median is in milliseconds.
func (t *timings) median() float64 {
	slices.Sort(*t)
	return (*t)[len(*t)/2].Seconds() * 1000
}
