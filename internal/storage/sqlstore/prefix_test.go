package sqlstore_test

import (
	"database/sql"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/sqlstore"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/store/mysql"
)

// These tests are a database of a million instances at a small scale.
const (
	few       = 2
	instances = 1000
)

var (
	everyone  = storage.LabelsOf(map[string]string{"region": "eu"})
	everyFive = storage.LabelsOf(map[string]string{"tier": "gold"})
)

// idAt returns the id of the instance that is created nth. Within a prefix, the ids are not in the order of time.
func idAt(n int) string {
	prefix := "order-middle"
	switch {
	case n%97 == 0:
		prefix = "rare"
	case n < instances/10:
		prefix = "order-old"
	case n >= instances*9/10:
		prefix = "order-new"
	}
	return fmt.Sprintf("%s-%04d", prefix, n*7919%instances)
}

// age creates the instances, ten at each moment, and returns them as a list would. Those in gold have the label everyFive.
func age(f *storagetest.Fixture) (all []storage.Instance, gold map[string]bool) {
	writes, gold := make([]storage.Write, instances), map[string]bool{}
	for n := range writes {
		w := storagetest.Creation(idAt(n))
		w.Workflow, w.Status, w.Hold, w.Labels = []string{"V", "W", "W"}[n%3], storage.Complete, storage.Retire, everyone
		if n%7 == 0 {
			w.Status, w.Summary = storage.Errored, storage.Summary{Rollback: storage.RollbackComplete, Step: "A"}
		}
		if n%5 == 0 {
			w.Labels, gold[w.ID] = slices.Concat(everyone, everyFive), true
		}
		writes[n] = w
	}
	for batch := range slices.Chunk(writes, 10) {
		f.Batch(batch, storage.Applied)
	}
	all, err := f.Store.Get(f.Context(), lists.Map(writes, func(w storage.Write) string { return w.ID }))
	f.Must(err)
	slices.SortFunc(all, func(a, b storage.Instance) int { return a.Position().Compare(b.Position()) })
	return all, gold
}

func idOf(in storage.Instance) string { return in.ID }

func TestListByPrefixIsRightWhereverInTimeItsInstancesAre(t *testing.T) {
	defer sqlstore.SetFew(few)()
	testdb.Each(t, func(t *testing.T, source string) {
		f := &storagetest.Fixture{TB: t, Store: hub.StoreForTest((*hub.Handle)(testdb.Open(t, source)))}
		all, gold := age(f)
		at := func(percent int) time.Time { return all[instances-instances*percent/100].Created }
		for name, filter := range map[string]storage.Filter{
			"alone":            {},
			"workflow":         {Selection: storage.Selection{Workflows: []string{"V", "X"}}},
			"status":           {Selection: storage.Selection{Statuses: []storage.Status{storage.Errored}}},
			"rollback":         {Selection: storage.Selection{Rollback: storage.RollbackComplete, Step: "A"}},
			"period":           {Selection: storage.Selection{Since: at(5), Until: at(95)}},
			"update":           {UpdatedBefore: at(5)},
			"label":            {Labels: everyFive},
			"label and status": {Labels: slices.Concat(everyone, everyFive), Selection: storage.Selection{Statuses: []storage.Status{storage.Complete}}},
		} {
			for prefix, limit := range map[string]int{"order-old": 23, "order-new": 23, "rare": 4, "order-middle": 211, "order": 211} {
				filter.Prefix, filter.After = prefix, nil
				want := lists.Filter(all, func(in storage.Instance) bool { return filter.Admits(&in) && (filter.Labels == nil || gold[in.ID]) })
				var got []storage.Instance
				for more := true; more; {
					page, err := f.Store.List(f.Context(), filter, limit)
					f.Must(err)
					if got, more = append(got, page...), len(page) == limit; more {
						filter.After = new(page[limit-1].Position())
					}
				}
				f.Equal(prefix+", "+name, lists.Map(got, idOf), lists.Map(want, idOf))
			}
		}
	})
}

func TestListByPrefixReadsNeitherAllNewerInstancesNorAllOfAWidePrefix(t *testing.T) {
	defer sqlstore.SetFew(few)()
	// Rows that the storage engine filters out by itself would not be counted.
	db, err := sql.Open("mysql", testdb.MySQLDSN(t)+"?optimizer_switch=%27index_condition_pushdown%3Doff%27")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	db.SetMaxOpenConns(1)
	st, err := mysql.New(t.Context(), db)
	if err != nil {
		t.Fatal(err)
	}
	f := &storagetest.Fixture{TB: t, Store: hub.StoreForTest((*hub.Handle)(st))}
	defer func() { f.Must(st.Close()) }()
	all, _ := age(f)

	// A sort reads the prefix twice, and the walk that goes on meanwhile reads less than that. To walk all the way back to the
	// oldest tenth would take nine tenths, and to sort the middle sixteen.
	const (
		limit  = 2
		glance = 40 * few
		tenth  = instances / 10
	)
	behindFew := storage.Selection{Workflows: []string{"V"}, Until: all[tenth-11].Created}
	for _, c := range []struct {
		name   string
		filter storage.Filter
		most   int
	}{
		{"the oldest tenth", storage.Filter{Prefix: "order-old"}, glance + 3*tenth},
		{"the oldest tenth, with a status", storage.Filter{Prefix: "order-old", Selection: storage.Selection{Statuses: []storage.Status{storage.Complete}}}, glance + 3*tenth},
		{"the oldest tenth, with a label", storage.Filter{Prefix: "order-old", Labels: everyone}, 2*glance + 4*tenth},
		{"a later page of the oldest tenth", storage.Filter{Prefix: "order-old", After: new(all[instances-tenth/2].Position())}, glance},
		{"the newest tenth", storage.Filter{Prefix: "order-new"}, glance},
		{"nearly all", storage.Filter{Prefix: "order"}, glance},
		{"a wide prefix behind a few newer ids", storage.Filter{Prefix: "order-middle", Selection: behindFew}, 2 * glance},
		{"all but the oldest and the newest tenth", storage.Filter{Prefix: "order-middle"}, glance + 100*few + 3*tenth},
		{"one in a hundred", storage.Filter{Prefix: "rare"}, glance + 2*instances/100},
	} {
		before := testdb.RowsRead(t, db)
		page, err := f.Store.List(f.Context(), c.filter, limit)
		f.Must(err)
		reads := testdb.RowsRead(t, db) - before
		t.Logf("%s: %d reads", c.name, reads)
		if len(page) != limit || reads > c.most {
			t.Errorf("%s: %d instances took %d reads; want %d, in at most %d", c.name, len(page), reads, limit, c.most)
		}
	}
}
