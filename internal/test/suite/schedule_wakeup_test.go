package suite

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/store"
)

// scheduleReader counts the reads of schedules. After hang is set, the next read gets no answer until its caller gives up.
type scheduleReader struct {
	storage.Store
	leases chan int64   // gets the owner of each new lease
	reads  atomic.Int64 // under the latest lease
	hang   atomic.Bool
}

func (s *scheduleReader) Register(ctx context.Context, owner int64, lease time.Duration) (time.Time, error) {
	s.reads.Store(0)
	s.leases <- owner
	return s.Store.Register(ctx, owner, lease)
}

func (s *scheduleReader) Schedules(ctx context.Context, names []string) ([]storage.Schedule, error) {
	s.reads.Add(1)
	if s.hang.Swap(false) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return s.Store.Schedules(ctx, names)
}

// A worker can lose its lease while a wake-up for its schedules is pending. Whether that wake-up reaches the next lease holder
// must not be left to chance, such as a select with two cases ready, or a seed of the simulator would not always give one trace.
func TestWakeUpForSchedulesThatIsPendingWhenTheLeaseEndsAlwaysHasTheSameEffect(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf, db := r.Sequence(), &scheduleReader{Store: r.DB(), leases: make(chan int64, 1)}
		w := runtime.NewWorker((*store.Store)(hub.NewHandle(db)), runtime.WithLease(time.Minute), runtime.WithLogger(slog.New(slog.DiscardHandler)))
		r.Register(w)
		go func() { _ = w.Run(t.Context()) }()
		wakeByDeclaring := func(name string) {
			r.Must(gen.Schedule(w, &wf.Workflow, runtime.Schedule{Name: name, When: runtime.Every(1000 * time.Hour)}, "in", nil))
			time.Sleep(time.Second)
		}

		owner := <-db.leases
		var reads []int64 // by each new lease holder
		for i := range 20 {
			db.hang.Store(true)
			wakeByDeclaring(fmt.Sprint("read-", i))
			wakeByDeclaring(fmt.Sprint("pending-", i))
			if db.hang.Load() {
				t.Fatal("the worker has not read its schedules")
			}

			r.Must(db.Deregister(r.Ctx, owner))
			select {
			case owner = <-db.leases:
			case <-time.After(time.Minute):
				t.Fatal("the worker has not taken a new lease")
			}
			time.Sleep(time.Millisecond) // too short for a poll
			reads = append(reads, db.reads.Load())
		}
		if slices.Min(reads) == 0 || slices.Min(reads) != slices.Max(reads) {
			t.Errorf("the lease holders read the schedules %v times, want all to read them equally often", reads)
		}
	})
}
