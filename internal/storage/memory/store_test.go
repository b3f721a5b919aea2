package memory_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/memory"
	"github.com/sagagen/saga/internal/storage/storagetest"
)

func TestConformance(t *testing.T) {
	storagetest.Run(t, func(*testing.T) storage.Store { return memory.New() })
}

func TestTimersAndLeasesFollowVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &storagetest.Fixture{TB: t, Store: memory.New()}
		w := storagetest.Creation("a")
		w.Hold, w.Wake = storage.ParkUntil, time.Now().Add(time.Hour+time.Nanosecond)
		f.Apply(w)
		time.Sleep(time.Hour)
		f.Equal("wait", f.Claim(1), time.Microsecond)
		time.Sleep(time.Microsecond)
		f.Register(storagetest.Rival, time.Minute)
		f.Claim(1, "a")
		time.Sleep(time.Minute - time.Microsecond)
		f.Reap(0)
		time.Sleep(time.Microsecond)
		f.Reap(1)
	})
}

func TestInstancesDueAtOnceAreClaimedInAFixedOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &storagetest.Fixture{TB: t, Store: memory.New()}
		for _, id := range []string{"c", "a", "d", "b"} {
			f.Start(id, storage.Enqueue)
		}
		for _, id := range []string{"c", "a", "d", "b"} {
			f.Claim(1, id)
		}
		f.Reap(4)
		for _, id := range []string{"a", "b", "c", "d"} {
			f.Claim(1, id)
		}
	})
}
