package storagetest

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

var jobs = []behaviour{
	{"JobPageIsSwappedOnlyFromTheVersionGiven", func(f *Fixture) {
		page := storage.JobPage{ID: "a", Number: 1, Version: 5, Data: Noise(300 << 10)} // in several parts
		f.swapJobPage(7, page, false)
		f.jobPageIs(storage.JobPage{ID: "a", Number: 1})
		f.swapJobPage(0, page, true)
		f.swapJobPage(0, storage.JobPage{ID: "a", Number: 1, Version: 9}, false)
		f.jobPageIs(page)
		page.Version, page.Data = 6, []byte("short")
		f.swapJobPage(4, page, false)
		f.swapJobPage(5, page, true)
		f.jobPageIs(page)
	}},
	{"JobsAreListedByTheirHeadsAndDeletedWhole", func(f *Fixture) {
		a, b := storage.JobPage{ID: "a", Version: 1, Data: Noise(300 << 10)}, storage.JobPage{ID: "b", Version: 2, Data: []byte("b")}
		for _, p := range []storage.JobPage{b, a, {ID: "a", Number: 1, Version: 3, Data: []byte("page")}} {
			f.swapJobPage(0, p, true)
		}
		headsAre := func(want ...storage.JobPage) {
			f.Helper()
			heads, err := f.Store.JobHeads(f.Context())
			f.Must(err)
			for i := range heads {
				heads[i].Age = 0
			}
			f.Equal("heads", heads, want)
		}
		headsAre(a, b)
		f.Must(f.Store.DeleteJob(f.Context(), "a"))
		headsAre(b)
		f.jobPageIs(storage.JobPage{ID: "a", Number: 1})
	}},
	{"OneOfSeveralSwapsOfAJobPageWins", func(f *Fixture) {
		for range 2 { // first to create it, then to replace it
			before, err := f.Store.JobPage(f.Context(), "a", 0)
			f.Must(err)
			var (
				swaps sync.WaitGroup
				wins  atomic.Int64
			)
			for i := range int64(4) {
				swaps.Go(func() {
					if won, _ := f.Store.SwapJobPage(f.Context(), before.Version, storage.JobPage{ID: "a", Version: before.Version + 1 + i}); won {
						wins.Add(1)
					}
				})
			}
			swaps.Wait()
			f.Equal("winners", wins.Load(), int64(1))
		}
	}},
}

func (f *Fixture) swapJobPage(old int64, p storage.JobPage, want bool) {
	f.Helper()
	done, err := f.Store.SwapJobPage(f.Context(), old, p)
	f.Must(err)
	f.Equal("swapped", done, want)
}

func (f *Fixture) jobPageIs(want storage.JobPage) {
	f.Helper()
	got, err := f.Store.JobPage(f.Context(), want.ID, want.Number)
	f.Must(err)
	if got.Age < 0 || got.Age > time.Hour {
		f.Errorf("a page that was just stored is %v old", got.Age)
	}
	got.Age = 0
	f.Equal("page", got, want)
}
