package mysql_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

var rowsRead = testdb.RowsRead

func TestNoCallReadsMoreAsInstancesPileUp(t *testing.T) {
	t.Parallel()
	// Rows that the storage engine filters out by itself would not be counted.
	db := pool(t, with(testdb.MySQLDSN(t), "optimizer_switch=%27index_condition_pushdown%3Doff%27"))
	db.SetMaxOpenConns(1)
	f := borrow(t, db)
	ctx, workflows := f.Context(), []string{"Other", storagetest.Workflow, "Yet another"}
	const busy = storagetest.Owner + 100
	f.Register(storagetest.Rival, time.Hour)
	wake := f.Register(busy, time.Hour).Add(time.Hour)

	pile := func(from, to int) {
		var batch []storage.Write
		for i := from; i < to; i++ {
			w := storagetest.Creation(fmt.Sprint("pile", i))
			w.Workflow, w.Owner, w.Wake = workflows[i%3], busy, wake
			w.Hold = []storage.Hold{storage.Retire, storage.ParkUntil, storage.Park, storage.Keep}[i%4]
			batch = append(batch, w)
		}
		f.Batch(batch, storage.Applied)
		exec(t, db, "ANALYZE TABLE saga_instances,saga_history")
	}
	ok := func(_ any, err error) { f.Must(err) }
	claim := func(want int) {
		claimed, err := storagetest.ClaimDue(ctx, f.Store, storagetest.Rival, workflows, 500)
		f.Must(err)
		f.Equal("claimed", len(claimed), want)
	}
	view := storage.View{Workflows: workflows, Until: wake.Add(-time.Minute), Heads: []storage.Head{
		{Workflow: workflows[0], Lane: storage.Unstarted, Due: wake}, {Workflow: workflows[1], Lane: storage.Rollbacks, Due: wake},
		{Workflow: workflows[1], Lane: storage.Begun, Due: wake.Add(-2 * time.Minute)},
	}}
	var in storage.Instance
	calls := []struct {
		name string
		call func()
	}{
		{"idle Claim", func() { claim(0) }},
		{"idle Reap", func() { f.Reap(0) }},
		{"idle Signalled", func() { ok(f.Store.Signalled(ctx, busy)) }},
		{"idle Glance", func() { ok(f.Store.Glance(ctx, busy, view)) }},
		{"creation", func() { in = f.Start("a", storage.Keep) }},
		{"second creation", func() { f.Write(storagetest.Creation("a"), storage.Exists) }},
		{"Send", func() { f.Send(storage.Message{ID: "a", Key: "k"}, nil) }},
		{"Inbox", func() { f.Inbox("a", nil) }},
		{"shared Inbox", func() { ok(f.Store.Inbox(ctx, "a", 0, 1)) }},
		{"change and repeat", func() {
			w := storagetest.Change(in)
			w.InboxSeen = 1
			f.Write(w, storage.Applied)
			f.Write(w, storage.Repeated)
		}},
		{"Reap", func() { f.Reap(1) }},
		{"Claim", func() { claim(1) }},
		{"History", func() { ok(f.Store.History(ctx, "a", 0, 2)) }},
		{"Progress", func() { ok(f.Store.Progress(ctx, []string{"a", "pile0", "pile1"})) }},
		{"call and reply", func() {
			f.Call("a", "k")
			f.Reply("a", "k", []byte("r"))
			ok(f.Store.Replies(ctx, []storage.Call{{ID: "a", Key: storage.CallKey("k")}, {ID: "pile0", Key: storage.CallKey("k")}}))
		}},
		{"retries", func() {
			f.Retry("a", storage.Retries{40: []byte("r")})
			ok(f.Store.Retries(ctx, "a"))
		}},
		{"relabelling", func() {
			w := storagetest.Change(f.Row("a"))
			w.Relabel, w.Labels = true, storage.LabelsOf(map[string]string{"k": "v"})
			f.Write(w, storage.Applied)
		}},
		{"Owned", func() { ok(f.Store.Owned(ctx, storagetest.Rival)) }},
		{"Unfinished", func() { ok(f.Store.Unfinished(ctx, storagetest.Workflow, 2)) }},
		{"Renew", func() { ok(f.Store.Renew(ctx, busy, time.Hour)) }},
		{"Release", func() { f.Must(f.Store.Release(ctx, storagetest.Rival, []string{"a"})) }},
		{"Delete", func() { f.Delete("a") }},
	}
	measure := func() (reads []int) {
		for _, c := range calls {
			before := rowsRead(t, db)
			c.call()
			reads = append(reads, rowsRead(t, db)-before)
		}
		return reads
	}

	pile(0, 24)
	measure() // the first use of a table reads the data dictionary
	few := measure()
	pile(24, 3000)
	measure()
	for i, many := range measure() {
		t.Logf("%s: %d reads among 24 instances, %d among 3000", calls[i].name, few[i], many)
		if many > few[i]+5 {
			t.Errorf("%s reads more", calls[i].name)
		}
	}
}

func TestNoCallReadsMoreAsAHistoryGrows(t *testing.T) {
	t.Parallel()
	db := pool(t, with(testdb.MySQLDSN(t), "optimizer_switch=%27index_condition_pushdown%3Doff%27"))
	db.SetMaxOpenConns(1)
	f := borrow(t, db)
	measure := func(id string, appends int64) int {
		in := f.Start(id, storage.Keep)
		for ; in.Seq < appends; in.Seq++ {
			f.Write(storagetest.Change(in), storage.Applied)
		}
		before, child, status := rowsRead(t, db), storagetest.Creation(id+"'s child"), storagetest.Change(in)
		child.ParentRow, status.Data = &in, nil
		f.Apply(child)
		f.Apply(status)
		f.Must(f.Store.Release(f.Context(), storagetest.Owner, []string{id}))
		return rowsRead(t, db) - before
	}
	measure("first", 2) // the first use of a table reads the data dictionary
	if few, many := measure("short", 2), measure("long", 60); many > few+5 {
		t.Errorf("the calls make %d reads with 2 appends, and %d with 60", few, many)
	}
}

func TestPlainAppendUpdatesOnlyARowThatIsOld(t *testing.T) {
	t.Parallel()
	db := pool(t, testdb.MySQLDSN(t))
	db.SetMaxOpenConns(1)
	f := borrow(t, db)
	exec(t, db, fmt.Sprint("SET timestamp=", longAgo.Unix()))
	in := f.Start("a", storage.Keep)
	for _, c := range []struct {
		after   string
		wantSeq int64
	}{{"0", 1}, {"0", 1}, {"60", 4}, {"60", 4}} {
		exec(t, db, fmt.Sprint("SET timestamp=", longAgo.Unix(), "+", c.after))
		in = f.Apply(storagetest.Change(in))
		f.Equal("the column seq after "+c.after+" s", value[int64](t, db, "SELECT seq FROM saga_instances"), c.wantSeq)
	}
	f.Equal("Updated", in.Updated, longAgo.Add(time.Minute))
}

func TestRoundTripsAndStatementsDoNotGrowWithTheBatch(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	p := newProxy(t, dsn)
	f, other := open(t, p.dsn), open(t, dsn)
	f.Start("the first write opens a connection", storage.Keep)
	cost := func(call func()) [2]int64 {
		packets, statements, begins := p.packets.Load(), p.statements.Load(), p.begins.Load()
		call()
		// Beginning takes two statements, unless the last commit has done it.
		return [2]int64{p.packets.Load() - packets, p.statements.Load() - statements - 2*(p.begins.Load()-begins)}
	}
	f.Equal("round trips and statements of an idle claim", cost(func() {
		_, err := storagetest.ClaimDue(f.Context(), f.Store, storagetest.Rival, []string{"A", "B", storagetest.Workflow}, 100)
		f.Must(err)
	}), [2]int64{1, 1})
	view := f.View("A", "B", storagetest.Workflow)
	f.Equal("round trips and statements of a glance", cost(func() {
		_, err := f.Store.Glance(f.Context(), storagetest.Owner, view)
		f.Must(err)
	}), [2]int64{1, 1})
	for _, n := range []int{1, 200} {
		for creator, want := range map[*storagetest.Fixture][2]int64{f: {1, 4}, other: {2, 7}} {
			var creations, mixed []storage.Write
			for i := range n {
				w := storagetest.Creation(fmt.Sprint(n, want, i))
				creations = append(creations, w)
				change := storagetest.Change(storage.Instance{ID: w.ID, Token: w.Token, Owner: w.Owner, Seq: 1, Status: w.Status})
				mixed = append(mixed, change, storagetest.Creation(w.ID+"+"))
			}
			creator.Batch(creations, storage.Applied)
			got := cost(func() { f.Batch(mixed, storage.Applied) })
			if in := f.Row(mixed[0].ID); in.Updated != in.Created {
				want[1]++ // so much time has passed that the rows were updated
			}
			f.Equal("round trips and statements of a batch", got, want)
		}
		parent, parks := f.Start(fmt.Sprint("parent of ", n), storage.Keep), make([]storage.Write, n)
		for i := range parks {
			parks[i] = storagetest.Change(f.Start(fmt.Sprint(n, " parks ", i), storage.Keep))
			parks[i].Data, parks[i].Hold = nil, storage.Park
			child := storagetest.Creation(fmt.Sprint(n, " children ", i))
			child.ParentRow = &parent
			parks = append(parks, child)
		}
		f.Equal("round trips and statements of parks and children", cost(func() { f.Batch(parks, storage.Applied) }), [2]int64{1, 6})

		var events []storage.Message
		for i := range n {
			events = append(events, storage.Message{ID: parks[i/2].ID, Key: fmt.Sprint(i)})
		}
		events[0].ID = parent.ID
		f.Equal("round trips and statements of messages", cost(func() {
			refusals, err := f.Store.Send(f.Context(), events)
			f.Must(errors.Join(append(refusals, err)...))
		}), [2]int64{2, 8})
		answer := storagetest.Change(parent)
		answer.InboxSeen = 1
		f.Equal("round trips and statements of the write that takes one", cost(func() { f.Write(answer, storage.Applied) }), [2]int64{1, 5})
	}
	f.Equal("prepared statements", p.prepares.Load(), int64(0))
}

// A unique key that did not start with the column that picks the shard could not be kept across shards.
func TestVSchemaShardsEveryTableByTheStartOfItsKey(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	f, db := open(t, dsn), pool(t, dsn)
	var vschema struct {
		Tables map[string]struct {
			Vindexes [1]struct{ Column string } `json:"column_vindexes"`
		}
	}
	text, err := os.ReadFile("vschema.json")
	must(t, errors.Join(err, json.Unmarshal(text, &vschema)))
	f.Equal("tables", slices.Sorted(maps.Keys(vschema.Tables)), slices.Sorted(slices.Values(tables(t, db))))
	for name, table := range vschema.Tables {
		f.Equal("first columns of the unique keys of "+name, value[string](t, db,
			"SELECT GROUP_CONCAT(column_name) FROM information_schema.statistics WHERE table_schema=DATABASE() "+
				"AND table_name='"+name+"' AND non_unique=0 AND seq_in_index=1"), table.Vindexes[0].Column)
	}
}

func TestBatchesChainTheirTransactionsAndAnIdleStoreHasNoneOpen(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	p := newProxy(t, dsn)
	f := open(t, p.dsn)
	const writes = 50
	before := p.begins.Load()
	for i := range writes {
		f.Start(fmt.Sprint(i), storage.Keep)
	}
	chains := p.begins.Load() - before
	if chains >= writes {
		t.Errorf("%d writes began %d transactions", writes, chains)
	}
	for deadline := time.Now().Add(time.Minute); p.chainsEnded.Load() < chains; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d of %d chains have ended", p.chainsEnded.Load(), chains)
		}
	}
}
