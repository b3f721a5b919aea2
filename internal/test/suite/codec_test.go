package suite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
)

func encrypt(r *rig.Rig, ids ...string) runtime.ClientOption {
	var keys []codec.Key
	for _, id := range ids {
		keys = append(keys, codec.Key{ID: id, Secret: bytes.Repeat([]byte(id[:1]), 32)})
	}
	aes, err := codec.AESGCM(keys[0], keys[1:]...)
	r.Must(err)
	return runtime.WithCodec(codec.Compress(), aes)
}

// dump returns all that the database holds: every cell of every table, or the bytes of its files.
func dump(r *rig.Rig) (all []byte) {
	if filepath.IsAbs(r.Source) {
		for _, suffix := range []string{"", "-wal"} {
			data, err := os.ReadFile(r.Source + suffix)
			r.Must(err)
			all = append(all, data...)
		}
		return all
	}
	return dumpTables(r)
}

// dumpTables returns every cell of every table.
func dumpTables(r *rig.Rig) (all []byte) {
	driver, tables := "mysql", "SHOW TABLES"
	if filepath.IsAbs(r.Source) {
		driver, tables = "sqlite", "SELECT name FROM sqlite_schema WHERE type = 'table'"
	}
	db, err := sql.Open(driver, r.Source)
	r.Must(err)
	defer func() { r.Must(db.Close()) }()
	cells := func(query string) (cells []string) {
		rows, err := db.QueryContext(r.Ctx, query)
		r.Must(err)
		columns, err := rows.Columns()
		for r.Must(err); rows.Next(); {
			row := make([]any, len(columns))
			for i := range row {
				row[i] = new(sql.NullString)
			}
			r.Must(rows.Scan(row...))
			for _, cell := range row {
				cells = append(cells, cell.(*sql.NullString).String)
			}
		}
		r.Must(rows.Err())
		return cells
	}
	for _, table := range cells(tables) {
		all = append(all, strings.Join(cells("SELECT * FROM "+table), " ")...)
	}
	return all
}

func TestCodecLeavesNoPlaintextInTheDatabase(t *testing.T) {
	for _, withCodec := range []bool{true, false} {
		t.Run(map[bool]string{true: "encrypted", false: "control"}[withCodec], func(t *testing.T) {
			rig.Stored(t, func(t *testing.T, r *rig.Rig) {
				a, ev := r.Step("A"), r.Event("E")
				a.Do = func(ctx context.Context, _ string) (string, error) {
					return "SECRET-output", runtime.Checkpoint(ctx, "SECRET-checkpoint")
				}
				a.Undo = func(context.Context, string, *string, error) error { return errors.New("SECRET-undo") }
				child := r.Workflow("Child", func(runtime.Context, string) (string, error) { return "SECRET-result", nil })
				r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
					runtime.Publish(ctx, "key", "SECRET-published")
					runtime.SideEffect(ctx, func() string { return "SECRET-effect" })
					_, _ = a.Call(ctx, "SECRET-param")
					_, _ = child.Child(ctx, "SECRET-child")
					_, _ = ev.Wait(ctx)
					return "", &declined{Reason: "SECRET-error"}
				})
				r.Workflow("Panics", func(runtime.Context, string) (string, error) { panic("SECRET-panic") })
				opt := runtime.WithCodec()
				if withCodec {
					opt = encrypt(r, "key")
				}
				c, w := runtime.NewClient(r.Store(), opt), r.Worker(opt)
				for _, name := range []string{"W", "Panics", "Nobody"} {
					_, err := c.Start(r.Ctx, name, "SECRET-input", runtime.WithID(name))
					r.Must(err)
				}
				r.Must(errors.Join(c.Send(r.Ctx, "W", "E", "SECRET-event"), c.Send(r.Ctx, "Nobody", "E", "SECRET-inbox")))
				r.WantError(c.Result(r.Ctx, "W", nil), nil, "SECRET-error", "SECRET-undo")
				r.AwaitStatus("Panics", runtime.StatusStuck)

				// An operator with no key sees what happened, and can act.
				blind := runtime.NewClient(r.Store())
				if instance, err := blind.Describe(r.Ctx, "W"); err != nil || instance.Rollback.Step != "A" || withCodec != (instance.Input == nil) {
					t.Errorf("with no codec, the instance is %+v (%v)", instance, err)
				}
				r.Must(runtime.NewAdmin(r.Store(), opt).SkipRollback(r.Ctx, "W", "SECRET-reason"))
				r.AwaitEvent("W", "rollback_completed")
				w.Stop()
				all := dump(r)
				for _, what := range strings.Fields("input param output checkpoint undo result published effect child error panic event inbox reason") {
					if found := bytes.Contains(all, []byte("SECRET-"+what)); found == withCodec {
						t.Errorf("the %s is in the database: %v", what, found)
					}
				}
			})
		})
	}
}

func TestKeysRotateAndAMissingOneIsStuckNotFailed(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		id := r.Workflow("W", collect(r.Event("E"), 2)).Start() // before there was a codec
		w := r.Worker(encrypt(r, "old"))
		r.Must(w.Client().Send(r.Ctx, id, "E", "a"))
		r.AwaitEvent(id, "wait_completed E")
		w.Stop()

		w = r.Worker(encrypt(r, "new"))
		r.Must(w.Client().Send(r.Ctx, id, "E", "b"))
		r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, `the key "old", which this process does not have`)
		w.Stop()

		r.Worker(encrypt(r, "new", "old"))
		if got := r.Result(id); got != "a b" {
			t.Errorf("the result is %q", got)
		}
		r.WantError(runtime.NewClient(r.Store()).Result(r.Ctx, id, new(string)), nil, `"aes-gcm"; pass it to WithCodec`)
	})
}

// flaky is a codec whose service is down for two calls in three.
type flaky struct{ calls *atomic.Int32 }

func (flaky) Name() string                       { return "flaky" }
func (flaky) Decode(data []byte) ([]byte, error) { return data, nil }

func (f flaky) Encode(data []byte) ([]byte, error) {
	switch f.calls.Add(1) % 3 {
	case 1:
		return nil, errors.New("the key service is down")
	case 2:
		panic("and its client is bad")
	}
	return data, nil
}

func TestCodecErrorRecordsNoFailure(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		id := r.Sequence(r.Step("A")).Start()
		r.Worker(runtime.WithCodec(flaky{new(atomic.Int32)}))
		r.Result(id)
		r.WantCalls("A")
		r.WantHistory(id, "workflow_started", "step_started A", "step_completed A", "workflow_completed")
	})
}

// A cancellation gets a run past a fault of its code, but not past a message that cannot be read, because a run cannot end
// before it has read all its messages. A run that tried would give up its code again and again.
func TestCancelAheadOfAnUnreadableMessageWaitsForIt(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		a, farewell, ev := r.Step("A"), r.Plain("Farewell"), r.Event("E")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = a.Run(ctx)
			_, _ = ev.Wait(ctx)
			return farewell.Run(runtime.WithoutCancel(ctx))
		})
		w := r.Worker()
		id, sealed := wf.Start(), encrypt(r, "key")
		r.AwaitEvent(id, "wait_started E")
		w.Stop()
		r.Must(errors.Join(r.Client().Cancel(r.Ctx, id), runtime.NewClient(r.Store(), sealed).Send(r.Ctx, id, "E", "")))

		w = r.Worker()
		r.AwaitEvent(id, "workflow_stuck")
		w.Stop()
		r.WantCalls("A")
		r.Worker(sealed)
		r.WantError(r.Client().Result(r.Ctx, id, nil), runtime.ErrCancelled)
		r.WantCalls("A", "Farewell", "undo A")
	})
}
