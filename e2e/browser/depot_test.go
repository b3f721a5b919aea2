package browser

import (
	"slices"
	"testing"

	"github.com/sagagen/saga/internal/test/depot"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

// each runs a test on SQLite and on MySQL, with an application and a tab.
func each(t *testing.T, test func(t *testing.T, app *application, b *tab)) {
	t.Helper()
	testdb.Each(t, func(t *testing.T, source string) { test(t, newApplication(t, source), newTab(t)) })
}

// order starts an instance of the depot's Fulfil.
func (a *application) order(id string, o depot.Order) {
	a.t.Helper()
	_, err := a.client.Start(a.t.Context(), "Fulfil", o, runtime.WithID(id))
	a.must(err)
}

// reaches waits for an instance to have the status.
func (a *application) reaches(id string, status runtime.Status) (instance runtime.Instance) {
	a.t.Helper()
	a.until(id+" is "+string(status), func() bool {
		instance, _ = a.client.Describe(a.t.Context(), id) // a child may not exist yet
		return instance.Status == status
	})
	return instance
}

// did checks all that the depot's handlers have really done for an instance.
func (a *application) did(id string, want ...string) {
	a.t.Helper()
	if got := a.depot.Ledger(id); !slices.Equal(got, want) {
		a.t.Fatalf("the ledger of %s:\n got %q\nwant %q", id, got, want)
	}
}

// The tests of Back would pass for the wrong reason if the browser loaded each page anew.
func TestTheBackForwardCacheIsOn(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		app.depot.Break("Dispatch", "no courier")
		app.order("order", depot.Order{})
		app.reaches("order", runtime.StatusErrored)
		app.did("order", "Reserve", "Charge", "Pack", "Unpack", "Refund", "Release")

		b.open(app.url + "start?workflow=Fulfil")
		b.follow("Workflows")
		if !b.back() {
			t.Error("the form was loaded anew")
		}
		b.follow("Overview")
	})
}
