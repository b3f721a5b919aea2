package storagetest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
)

var races = []behaviour{
	{"OneOfManyCreatorsWins", func(f *Fixture) {
		for round := range 5 {
			var (
				tries   [6]storage.Write
				results [6]storage.Result
			)
			f.together(len(tries), func(i int) (err error) {
				tries[i] = Creation(fmt.Sprint(round))
				tries[i].Data = Noise(i + 1)
				results[i], err = f.insist(tries[i])
				return err
			})
			token := f.Row(fmt.Sprint(round)).Token
			winner := slices.IndexFunc(tries[:], func(w storage.Write) bool { return w.Token == token })
			for i, got := range results {
				want := storage.Result{Status: storage.Exists, First: tries[winner].Data}
				if i == winner {
					want = storage.Result{Status: storage.Applied}
				}
				f.Equal("result", got, want)
			}
		}
	}},

	{"NoInstanceIsClaimedTwice", func(f *Fixture) {
		batch, ids := make([]storage.Write, 60), make([]string, 60)
		for i := range batch {
			ids[i] = fmt.Sprint(i)
			batch[i] = Creation(ids[i])
			batch[i].Hold = storage.Enqueue
		}
		f.Batch(batch, storage.Applied)
		var won [4][]string
		f.together(len(won), func(i int) error {
			for {
				claimed, err := ClaimDue(f.Context(), f.Store, int64(i+1), []string{Workflow}, 4)
				won[i] = append(won[i], idsOf(claimed)...)
				heads, _, headsErr := f.Store.Heads(f.Context(), []string{Workflow})
				if err = errors.Join(err, headsErr); err != nil || len(heads) == 0 {
					return err
				}
			}
		})
		f.sameIDs("claimed", slices.Concat(won[:]...), ids...)
		for i, ids := range won {
			f.owned(int64(i+1), ids...)
		}
	}},

	{"ConcurrentSendersGetConsecutivePositions", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.together(16, func(i int) error {
			return SendOne(f.Context(), f.Store, storage.Message{ID: "a", Key: fmt.Sprint(i / 2)})
		})
		for i, m := range f.Inbox("a", make([][]byte, 8)...) {
			f.Equal("position", m.Position, int64(i+1))
		}
	}},

	{"SendRacingWithParkingLosesNoWakeUp", func(f *Fixture) {
		f.Start("a", storage.Keep)
		for range 25 {
			in := f.Row("a")
			w := Change(in)
			w.Hold, w.InboxSeen = storage.Park, in.InboxSent
			f.together(2, func(i int) error {
				if i == 0 {
					return SendOne(f.Context(), f.Store, message("a", "m"))
				}
				_, err := f.insist(w)
				return err
			})
			f.Claim(1, "a")
		}
	}},

	{"SendRacingWithTheEndIsRefusedOrYieldedTo", func(f *Fixture) {
		for round := range 15 {
			w := Change(f.Start(fmt.Sprint(round), storage.Keep))
			w.Final, w.Status, w.Hold = true, storage.Complete, storage.Retire
			var (
				sent   error
				result storage.Result
			)
			f.together(2, func(i int) (err error) {
				if i == round%2 {
					sent = SendOne(f.Context(), f.Store, message(w.ID, "m"))
				} else {
					result, err = f.insist(w)
				}
				return err
			})
			if result.Status == storage.Applied {
				f.is(sent, storage.ErrFinished)
			} else {
				f.Must(sent)
				f.Equal("outcome", result.Status, storage.Yielded)
			}
		}
	}},

	{"WorkersStartTogether", func(f *Fixture) {
		f.together(6, func(i int) error {
			owner := int64(i + 1)
			_, err := f.Store.Register(f.Context(), owner, time.Hour)
			for j := 0; j < 4 && err == nil; j++ {
				err = f.changeDefinition(fmt.Sprint((i+j)%4), func([]byte) []byte { return Noise(100) })
			}
			w := Creation(fmt.Sprint(owner))
			if w.Owner = owner; err == nil {
				_, err = f.insist(w)
			}
			if err == nil {
				_, err = f.Store.Reap(f.Context())
			}
			return err
		})
		for owner := int64(1); owner <= 6; owner++ {
			f.owned(owner, fmt.Sprint(owner))
		}
	}},
}

// together runs n calls at once, and ends the test if one fails.
func (f *Fixture) together(n int, call func(i int) error) {
	f.Helper()
	var wg sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		wg.Go(func() { errs[i] = call(i) })
	}
	wg.Wait()
	for _, err := range errs {
		f.Must(err)
	}
}

// insist makes a write until it is not Blocked.
func (f *Fixture) insist(w storage.Write) (storage.Result, error) {
	return hub.Open(hub.NewHandle(f.Store)).Commit(f.Context(), w)
}
