package mysql_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/storagetest"
)

// longAgo is far from the time on this process's clock.
var longAgo = time.Date(2001, 9, 9, 1, 46, 40, 0, time.UTC)

// at returns a DSN whose sessions find the server's clock stopped, some seconds after longAgo, in a zone far from UTC.
func at(dsn string, seconds int64) string {
	return with(dsn, fmt.Sprint("timestamp=", longAgo.Unix()+seconds), "time_zone=%27%2B12%3A45%27")
}

func TestLeasesAndDueTimesFollowTheServersClock(t *testing.T) {
	eachWay(t, func(t *testing.T, dsn string, connect func(string) *storagetest.Fixture) {
		start, almost, late := connect(at(dsn, 0)), connect(at(dsn, 59)), connect(at(dsn, 60))
		start.Equal("the store's time", start.Register(storagetest.Owner, time.Minute), longAgo)
		start.Equal("Created", start.Start("owned", storage.Keep).Created, longAgo)
		w := storagetest.Creation("sleeping")
		w.Hold, w.Wake = storage.ParkUntil, longAgo.Add(time.Minute-time.Nanosecond)
		start.Apply(w)

		almost.Reap(0)
		almost.Equal("wait", almost.Claim(5), time.Second)

		if _, err := late.Store.Renew(late.Context(), storagetest.Owner, time.Minute); !errors.Is(err, storage.ErrLeaseEnded) {
			t.Fatalf("renewal at the lease's end: %v", err)
		}
		late.Reap(1)
		late.Claim(5, "owned", "sleeping")
	})
}
