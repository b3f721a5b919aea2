package cost

import (
	"context"
	goruntime "runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
)

// discardWrites has every commit succeed after a pause, and store nothing.
func (s *shop) discardWrites(pause func()) {
	s.hub.WrapCommit(func(hub.CommitFunc) hub.CommitFunc {
		return func(context.Context, storage.Write) (storage.Result, error) {
			pause()
			return storage.Result{Status: storage.Applied}, nil
		}
	})
}

func TestSagaStaysWithinItsAllocations(t *testing.T) {
	// The limits have room for the race detector, under which pools forget some of what they are given.
	const sagas, mostObjects, mostBytes = 200, 235, 25_000
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.discardWrites(func() { time.Sleep(time.Microsecond) })
		s.open()
		spread(1, 10, s.execute) // fills the caches of types
		var before, after goruntime.MemStats
		goruntime.ReadMemStats(&before)
		spread(1, sagas, s.execute)
		goruntime.ReadMemStats(&after)
		objects, bytes := (after.Mallocs-before.Mallocs)/sagas, (after.TotalAlloc-before.TotalAlloc)/sagas
		if t.Logf("a saga allocates %d objects and %d bytes", objects, bytes); objects > mostObjects || bytes > mostBytes {
			t.Errorf("the limits are %d and %d", mostObjects, mostBytes)
		}
	})
}

func TestInstanceInsideAStepHasTwoGoroutines(t *testing.T) {
	const instances = 50
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.open()
		synctest.Wait()
		idle := goruntime.NumGoroutine()
		s.holdInsideAStep(instances)
		synctest.Wait()
		// Goroutines that have just ended may still be counted.
		if each := (goruntime.NumGoroutine() - idle + instances/2) / instances; each != 2 {
			t.Errorf("each instance has %d goroutines, want one for its code and one for its attempt", each)
		}
	})
}
