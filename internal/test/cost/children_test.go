package cost

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

const parentID = "parent"

var wholesale = &gen.Workflow{Name: "Wholesale"}

// registerWholesale adds a workflow that runs a number of sagas as its children, all at once. It returns a count of the
// times that the workflow's function is called, which is one more than its replays.
func (s *shop) registerWholesale() *atomic.Int64 {
	calls := new(atomic.Int64)
	gen.Register(s.worker, wholesale, func(ctx runtime.Context, children int) (int, error) {
		calls.Add(1)
		done, err := runtime.Map(ctx, make([]struct{}, children), 0, func(ctx runtime.Context, _ struct{}) (order, error) {
			return gen.Child[order](ctx, checkout, newOrder(0), nil)
		})
		return len(done), err
	})
	return calls
}

func (s *shop) executeWholesale(children int) {
	if done, err := gen.Execute[int](s.Context(), s.client, wholesale, children, []runtime.StartOption{runtime.WithID(parentID)}); done != children {
		s.Errorf("%d of %d children are done: %v", done, children, err)
	}
}

func TestMessagesThatWaitForOneInstanceAreRecordedInOneWrite(t *testing.T) {
	const children = 1200 // more than one reading of an inbox returns
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.registerWholesale()
		var seen []int64
		s.hub.WrapCommit(func(commit hub.CommitFunc) hub.CommitFunc {
			return func(ctx context.Context, w storage.Write) (storage.Result, error) {
				if w.ID == parentID {
					seen = append(seen, w.InboxSeen)
					time.Sleep(time.Second) // the children take no time, so all report meanwhile
				}
				return commit(ctx, w)
			}
		})
		s.inCharge = func(context.Context) { time.Sleep(time.Millisecond) }
		s.open()
		s.executeWholesale(children)
		if len(seen) != 3 || seen[1] != 0 || seen[2] != children {
			t.Errorf("the parent's writes have seen %v messages, want one write each for the children's starts, creations and results", seen)
		}
	})
}

func TestLargeParentOnAFullWorkerIsNotReplayedForEachChild(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t, runtime.WithMaxInstances(10))
		calls := s.registerWholesale()
		var charges atomic.Int64
		s.inCharge = func(context.Context) { time.Sleep(time.Duration(20+charges.Add(1)%7) * time.Millisecond) }
		s.open()
		s.executeWholesale(500)
		if replays := calls.Load() - 1; replays > 5 {
			t.Errorf("the parent of 500 children was replayed %d times", replays)
		}
	})
}
