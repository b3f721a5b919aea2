package storagetest

import (
	"github.com/sagagen/saga/internal/storage"
)

var retries = []behaviour{
	{"WriteReplacesOnlyItsOwnSeriesOfRetries", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.Start("b", storage.Keep)
		f.retriesAre("a", storage.Retries{})
		large := Noise(300 << 10) // in several parts
		f.Retry("a", storage.Retries{3: large, 7: []byte("seven")})
		f.Retry("b", storage.Retries{3: []byte("other")})
		f.retriesAre("a", storage.Retries{3: large, 7: []byte("seven")})
		f.Retry("a", storage.Retries{3: []byte("three")})
		f.retriesAre("a", storage.Retries{3: []byte("three"), 7: []byte("seven")})
		f.retriesAre("b", storage.Retries{3: []byte("other")})
		f.Equal("appends", f.Row("a").Seq, int64(1))
	}},
	{"WriteThatIsRefusedStoresNoRetries", func(f *Fixture) {
		w := Change(f.Start("a", storage.Keep))
		w.Owner, w.Retries = Rival, storage.Retries{3: []byte("three")}
		f.Write(w, storage.Fenced)
		f.retriesAre("a", storage.Retries{})
	}},
	{"RetriesOutlastAppendsAndGoWithTheirRun", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.Retry("a", storage.Retries{3: []byte("three")})
		w := Change(f.Row("a"))
		w.Retries = storage.Retries{7: []byte("seven")}
		w = Change(f.Apply(w))
		f.retriesAre("a", storage.Retries{3: []byte("three"), 7: []byte("seven")})
		w.NewRun, w.Retries = true, storage.Retries{9: []byte("nine")}
		f.Apply(w)
		f.retriesAre("a", storage.Retries{})

		f.Retry("a", storage.Retries{3: []byte("three")})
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
