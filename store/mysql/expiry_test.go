package mysql_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

var endOfTime = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)

func TestLongRunExpiresInSeveralTransactions(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	f, db := open(t, dsn), pool(t, dsn)
	f.Start("a", storage.Keep)
	rows := "('a',1,0,0,1,'x')"
	for seq := 2; seq < 2500; seq++ {
		rows += fmt.Sprintf(",('a',%d,0,0,1,'x')", seq)
	}
	exec(t, db, "INSERT INTO saga_history (id,seq,part,epoch,size,data) VALUES "+rows)
	exec(t, db, "UPDATE saga_instances SET seq=2500")
	f.Continue("a", 0)
	f.Equal("transactions", f.Expire(storage.SuccessfulRuns, endOfTime), 3)
	f.Appends("a", 0, 2500)
	f.Equal("runs left", value[int](t, db, "SELECT COUNT(*) FROM saga_earlier_runs"), 0)
}

func TestExpiryLeavesALockedInstanceForLaterAndGoesOnWithTheOthers(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	f, db := open(t, dsn), pool(t, dsn)
	for _, id := range []string{"a", "b"} {
		f.Start(id, storage.Keep)
		f.Continue(id, 1)
		f.Send(storage.Message{ID: id, Key: "k", Data: []byte("m")}, nil)
	}
	expire := func(keysLeft int) {
		f.Expire(storage.SuccessfulRuns, endOfTime)
		f.Expire(storage.MessageKeys, endOfTime)
		f.Equal("keys", value[int](t, db, "SELECT COUNT(*) FROM saga_message_keys"), keysLeft)
		f.Equal("times of keys", value[int](t, db, "SELECT COUNT(*) FROM saga_key_times"), keysLeft)
	}
	tx := begin(t, db)
	sendTx(f, tx, storage.Message{ID: "a", Key: "another", Data: []byte("m")}, nil)
	expire(1)
	f.Appends("a", 0, 1, 2)
	f.Appends("b", 0, 2)
	must(t, tx.Commit())
	expire(0)
	f.Appends("a", 0, 2)
}

// A program that knows only version 1 of the schema neither adds rows to the tables for expiry nor deletes any.
func TestExpiryWorksBesideAProgramOfTheFirstSchema(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	f, db := open(t, dsn), pool(t, dsn)
	m := storage.Message{ID: "reused", Key: "k", Data: []byte("m")}
	for _, id := range []string{"gone", "reused"} {
		f.Start(id, storage.Keep)
		f.Continue(id, 1)
	}
	f.Send(m, nil)
	for _, table := range []string{"saga_instances", "saga_history", "saga_inbox", "saga_message_keys"} {
		exec(t, db, "DELETE FROM "+table)
	}
	f.Apply(storagetest.Change(f.Start("reused", storage.Keep)))
	f.Send(m, nil)
	f.Start("old", storage.Keep)
	f.Continue("old", 1)
	exec(t, db, "DELETE FROM saga_earlier_runs WHERE id='old'")
	f.Continue("old", 1)

	f.Expire(storage.SuccessfulRuns, endOfTime)
	f.Expire(storage.MessageKeys, f.Inbox("reused", m.Data)[0].Sent)
	f.Appends("old", 0, 4)
	f.Appends("reused", 0, 1)
	f.Send(m, nil)
	f.Inbox("reused", m.Data)
	f.Equal("runs left", value[int](t, db, "SELECT COUNT(*) FROM saga_earlier_runs"), 0)
	f.Equal("times of keys", value[int](t, db, "SELECT COUNT(*) FROM saga_key_times"), 1)
}

// A program that knows only version 1 of the schema leaves an instance's replies behind when it deletes the instance.
func TestReplyOfADeletedInstanceIsNeverGivenToALaterOne(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	f, db := open(t, dsn), pool(t, dsn)
	creation := storagetest.Creation("a") // with one token each time, as a child has
	for _, reply := range []string{"first", "second", ""} {
		for _, table := range []string{"saga_instances", "saga_history", "saga_inbox", "saga_message_keys"} {
			exec(t, db, "DELETE FROM "+table)
		}
		f.Apply(creation)
		f.Call("a", "k")
		f.CallIs("a", "k", storage.Pending)
		if reply != "" {
			f.Reply("a", "k", []byte(reply))
			f.Replied("a", "k", []byte(reply))
		}
	}
	f.Expire(storage.RepliedCalls, endOfTime)
	f.Equal("replies left", value[int](t, db, "SELECT COUNT(*) FROM saga_replies"), 0)
	f.CallIs("a", "k", storage.Pending)

	f.Reply("a", "k", []byte("third"))
	f.Delete("a")
	f.Equal("replies left", value[int](t, db, "SELECT COUNT(*) FROM saga_replies"), 0)
}

func TestExpiryReadsNoMoreAsLiveInstancesPileUp(t *testing.T) {
	t.Parallel()
	db := pool(t, with(testdb.MySQLDSN(t), "optimizer_switch=%27index_condition_pushdown%3Doff%27"))
	db.SetMaxOpenConns(1)
	f := borrow(t, db)
	live := func(id string) {
		f.Start(id, storage.Keep)
		f.Continue(id, 1)
		f.Send(storage.Message{ID: id, Key: "k", Data: []byte("m")}, nil)
	}
	var reads []int
	for _, size := range []int{5, 50} {
		live(fmt.Sprint("due", size))
		cutoff := f.Register(int64(size), time.Hour)
		for i := range size {
			live(fmt.Sprint("young", size, "-", i))
		}
		before := rowsRead(t, db)
		f.Expire(storage.SuccessfulRuns, cutoff)
		f.Expire(storage.MessageKeys, cutoff)
		reads = append(reads, rowsRead(t, db)-before)
		f.Appends(fmt.Sprint("due", size), 0, 2)
		f.Expire(storage.SuccessfulRuns, endOfTime)
		f.Expire(storage.MessageKeys, endOfTime)
	}
	if reads[1] > reads[0]+5 {
		t.Errorf("expiry read %d rows among 5 live instances, and %d among 50", reads[0], reads[1])
	}
}
