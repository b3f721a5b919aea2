package storagetest

import (
	"fmt"
	"math"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

var leases = []behaviour{
	{"RenewalCountsFromNow", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.Register(Owner, time.Hour)
		before := f.Register(Owner, time.Hour) // as after a lost reply
		now, err := f.Store.Renew(f.Context(), Owner, time.Hour)
		f.Must(err)
		f.between("the time of the renewal", before, now, f.now())
		f.Reap(0)
		_, err = f.Store.Renew(f.Context(), Owner, 0)
		f.Must(err)
		f.Reap(1)
	}},

	{"EndedLeaseIsNeverRenewed", func(f *Fixture) {
		const expired, deregistered, unknown = 1, 2, 3
		f.Register(expired, 0)
		f.Register(deregistered, time.Hour)
		for range 2 {
			f.Must(f.Store.Deregister(f.Context(), deregistered))
			for _, owner := range []int64{expired, deregistered, unknown} {
				_, err := f.Store.Renew(f.Context(), owner, time.Hour)
				f.is(err, storage.ErrLeaseEnded)
			}
			f.Reap(0)
		}
	}},

	{"ReapReleasesEveryInstanceWhoseOwnerHasNoLease", func(f *Fixture) {
		for _, live := range []int64{2, 4, 6} {
			f.Register(live, time.Hour)
		}
		f.Register(3, 0)
		f.Register(5, time.Hour)
		f.Must(f.Store.Deregister(f.Context(), 5))
		rows := []storage.Instance{f.Start("parked", storage.Park)}
		for _, owner := range []int64{1, 2, 3, 4, 5, 6, math.MaxInt64} {
			w := Creation(fmt.Sprint(owner))
			w.Owner = owner
			rows = append(rows, f.Apply(w))
		}
		f.Reap(4)
		f.Reap(0)
		for _, want := range rows {
			if want.Owner%2 == 1 {
				want.Owner, want.Epoch, want.Dirty, want.Losses = 0, 1, true, 1
			}
			f.Equal("row", f.Row(want.ID), want)
		}
		f.Claim(9, "1", "3", "5", fmt.Sprint(int64(math.MaxInt64)))
	}},

	{"ReapFindsACommitThatLandedAfterItsOwnerWasReaped", func(f *Fixture) {
		f.Register(Owner, 0)
		f.Reap(0)
		f.Start("late", storage.Keep)
		f.Reap(1)
	}},

	{"AnyWriteClearsDirtyAndOnlyProgressClearsLosses", func(f *Fixture) {
		f.Start("a", storage.Keep)
		for range 2 {
			f.Reap(1)
			f.Claim(1, "a")
		}
		in := f.Row("a")
		f.Equal("after a claim", []any{in.Dirty, in.Losses, in.Epoch}, []any{true, 2, int64(4)})
		w := Change(in)
		w.Data = nil
		in = f.Apply(w)
		f.Equal("after a write", []any{in.Dirty, in.Losses}, []any{false, 2})
		w.Progress = true
		f.Equal("after progress", f.Apply(w).Losses, 0)
	}},
}
