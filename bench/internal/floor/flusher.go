package floor

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// flusher turns batches into transactions, on one connection. It passes no context that can end, since the driver
// would then wake a goroutine for each statement.
type flusher struct {
	conn    *sql.Conn
	one     *sql.Stmt // for a batch that is a single row of history
	locking bool
	text    []byte
}

func newFlusher(ctx context.Context, db *sql.DB, locking bool) (*flusher, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.ExecContext(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; SET autocommit = 1"); err != nil {
		return nil, err
	}
	one, err := conn.PrepareContext(ctx, "INSERT INTO floor_history VALUES (?,?,?)")
	return &flusher{conn: conn, one: one, locking: locking}, err
}

func (f *flusher) commit(batch []*entry) error {
	var begun bool
	if f.locking {
		var err error
		if begun, err = f.lock(batch); err != nil {
			return err
		}
	}
	if e := batch[0]; len(batch) == 1 && e.status == "" && !begun {
		_, err := f.one.Exec(e.id, e.seq, e.data)
		return err
	}
	f.text = f.text[:0]
	now := strconv.FormatInt(time.Now().UnixMicro(), 10)
	changes := false
	for _, e := range batch {
		if e.status == "" {
			continue
		}
		if !begun {
			f.add("BEGIN;")
		}
		if !changes {
			f.add("INSERT INTO floor_instances VALUES ")
		}
		begun, changes = true, true
		f.add("('", e.id, "','Checkout','", e.status, "',", now, ",", now, "),")
	}
	if changes {
		f.endList(" ON DUPLICATE KEY UPDATE status=VALUES(status),updated_us=" + now + ";")
	}
	f.add("INSERT INTO floor_history VALUES ")
	for _, e := range batch {
		f.add("('", e.id, "',", strconv.Itoa(e.seq), ",'", e.data, "'),")
	}
	f.endList("")
	if begun {
		f.add(";COMMIT")
	}
	_, err := f.conn.ExecContext(context.Background(), string(f.text))
	return err
}

// lock begins a transaction and locks the batch's existing instances, if it has any.
func (f *flusher) lock(batch []*entry) (begun bool, err error) {
	f.text = f.text[:0]
	f.add("BEGIN;SELECT id,status FROM floor_instances FORCE INDEX (PRIMARY) WHERE id IN (")
	want, got := 0, 0
	for _, e := range batch {
		if e.seq > 1 {
			want++
			f.add("'", e.id, "',")
		}
	}
	if want == 0 {
		return false, nil
	}
	f.endList(") FOR UPDATE")
	rows, err := f.conn.QueryContext(context.Background(), string(f.text))
	if err != nil {
		return false, err
	}
	for rows.Next() {
		got++
	}
	if err = errors.Join(rows.Err(), rows.Close()); err == nil && got != want {
		err = fmt.Errorf("locked %d instances of %d", got, want)
	}
	return true, err
}

func (f *flusher) add(parts ...string) {
	for _, p := range parts {
		f.text = append(f.text, p...)
	}
}

// endList puts s in the place of a list's last comma.
func (f *flusher) endList(s string) { f.text = append(f.text[:len(f.text)-1], s...) }
