package mysql_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

type countingStore struct {
	storage.Store
	batches atomic.Int64
}

func (s *countingStore) Write(ctx context.Context, batch []storage.Write) ([]storage.Result, error) {
	s.batches.Add(1)
	return s.Store.Write(ctx, batch)
}

// BenchmarkFourWrites makes the writes of a three-step saga through group commit, with no engine.
func BenchmarkFourWrites(b *testing.B) {
	for _, way := range []string{"Open", "New"} {
		for _, clients := range []int{1, 256} {
			b.Run(fmt.Sprintf("%s/clients=%d", way, clients), func(b *testing.B) {
				dsn, st := testdb.MySQLDSN(b), new(countingStore)
				if way == "Open" {
					st.Store = open(b, dsn).Store
				} else {
					st.Store = borrow(b, pool(b, dsn)).Store
				}
				shared, data := hub.Open(hub.NewHandle(st)), storagetest.Noise(250)
				var (
					wg   sync.WaitGroup
					next atomic.Int64
				)
				took := make([]time.Duration, b.N)
				b.ResetTimer()
				for range clients {
					wg.Go(func() {
						for i := next.Add(1) - 1; i < int64(b.N) && !b.Failed(); i = next.Add(1) - 1 {
							start := time.Now()
							fourWrites(b, shared, data)
							took[i] = time.Since(start)
						}
					})
				}
				wg.Wait()
				slices.Sort(took)
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "sagas/s")
				b.ReportMetric(float64(st.batches.Load())/float64(b.N), "commits/saga")
				b.ReportMetric(took[b.N/2].Seconds()*1000, "p50-ms")
			})
		}
	}
}

func fourWrites(b *testing.B, shared *hub.Hub, data []byte) {
	w := storagetest.Creation(rand.Text())
	w.Data = data
	for w.Seq = 0; w.Seq < 4; w.Seq++ {
		if w.Create = w.Seq == 0; w.Seq == 3 {
			w.Final, w.Status, w.Hold = true, storage.Complete, storage.Retire
		}
		if result, err := shared.Commit(b.Context(), w); err != nil || result.Status != storage.Applied {
			b.Errorf("write %d: %+v, %v", w.Seq, result, err)
			return
		}
	}
}

// BenchmarkClaimOffers finds and claims 32 offers at the head of a queue that keeps its length. Only those two calls are timed.
func BenchmarkClaimOffers(b *testing.B) {
	const claimed = 32
	for _, length := range []int{1000, 100_000} {
		b.Run(fmt.Sprint("queue=", length), func(b *testing.B) {
			f := &storagetest.Fixture{TB: b, Store: hub.StoreForTest((*hub.Handle)(testdb.Open(b, testdb.MySQLDSN(b))))}
			var made int64
			offer := func(n int) {
				batch := make([]storage.Write, n)
				for i := range batch {
					made++
					batch[i] = storagetest.Offering(rand.Text(), storagetest.NewOffer(made))
					batch[i].Hold, batch[i].Offers[0].Data = storage.Park, storagetest.Noise(250)
				}
				f.Batch(batch, storage.Applied)
			}
			for range length / 500 {
				offer(500)
			}
			for b.Loop() {
				_, _, err := f.Store.Routes(b.Context(), []string{storagetest.Charge.Queue})
				f.Must(err)
				offers, err := f.Store.ClaimOffers(b.Context(), storagetest.ClaimOf(storagetest.Rival, claimed))
				f.Must(err)

				b.StopTimer()
				f.Equal("claimed", len(offers), claimed)
				var reports []storage.Message
				for _, o := range offers {
					reports = append(reports, storagetest.ReportOn(o.ID, o.Key, o.Holder))
				}
				_, err = f.Store.Send(b.Context(), reports)
				f.Must(err)
				offer(claimed)
				b.StartTimer()
			}
		})
	}
}
