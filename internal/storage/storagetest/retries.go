package storagetest

import (
	"github.com/sagagen/saga/internal/storage"
)

var three, seven = storage.RetryKey(3, 40), storage.RetryKey(7, 40)

var retries = []behaviour{
	{"RetryThatLandsLateReplacesNoLaterOne", func(f *Fixture) {
		f.Start("a", storage.Keep)
		later, last := storage.RetryKey(3, 41), storage.RetryKey(3, 42)
		f.Retry("a", storage.Retries{three: []byte("40")})
		f.Retry("a", storage.Retries{later: []byte("41")})
		f.retriesAre("a", storage.Retries{later: []byte("41")})
		f.Retry("a", storage.Retries{three: []byte("40")})
		f.retriesAre("a", storage.Retries{three: []byte("40"), later: []byte("41")})
		f.Retry("a", storage.Retries{last: []byte("42")})
		f.retriesAre("a", storage.Retries{last: []byte("42")})
	}},
	{"WriteReplacesOnlyItsOwnSeriesOfRetries", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.Start("b", storage.Keep)
		f.retriesAre("a", storage.Retries{})
		large := Noise(300 << 10) // in several parts
		f.Retry("a", storage.Retries{three: large, seven: []byte("seven")})
		f.Retry("b", storage.Retries{three: []byte("other")})
		f.retriesAre("a", storage.Retries{three: large, seven: []byte("seven")})
		f.Retry("a", storage.Retries{three: []byte("three")})
		f.retriesAre("a", storage.Retries{three: []byte("three"), seven: []byte("seven")})
		f.retriesAre("b", storage.Retries{three: []byte("other")})
		f.Equal("appends", f.Row("a").Seq, int64(1))
	}},
	{"WriteThatIsRefusedStoresNoRetries", func(f *Fixture) {
		w := Change(f.Start("a", storage.Keep))
		w.Owner, w.Retries = Rival, storage.Retries{three: []byte("three")}
		f.Write(w, storage.Fenced)
		f.retriesAre("a", storage.Retries{})
	}},
	{"RetriesOutlastAppendsAndGoWithTheirRun", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.Retry("a", storage.Retries{three: []byte("three")})
		w := Change(f.Row("a"))
		w.Retries = storage.Retries{seven: []byte("seven")}
		w = Change(f.Apply(w))
		f.retriesAre("a", storage.Retries{three: []byte("three"), seven: []byte("seven")})
		w.NewRun, w.Retries = true, storage.Retries{storage.RetryKey(9, 40): []byte("nine")}
		f.Apply(w)
		f.retriesAre("a", storage.Retries{})

		f.Retry("a", storage.Retries{three: []byte("three")})
		f.Delete("a")
		f.retriesAre("a", storage.Retries{})
	}},
}

// Retry stores retries with a write that has no append.
func (f *Fixture) Retry(id string, retries storage.Retries) {
	f.Helper()
	w := Change(f.Row(id))
	w.Data, w.Retries = nil, retries
	f.Write(w, storage.Applied)
}

func (f *Fixture) retriesAre(id string, want storage.Retries) {
	f.Helper()
	got, err := f.Store.Retries(f.Context(), id)
	f.Must(err)
	f.Equal("retries", got, want)
}
