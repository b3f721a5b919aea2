// Package floor is the least that a durable engine on MySQL can do for the workload: a group-commit writer with no
// engine, no encoding, no leases, no fence and no secondary index. Nothing could be recovered from what it writes.
//
// A saga waits for one commit before each step or undo and one after the last: 4 appends if it completes, 6 if it is
// undone. It writes exactly this:
//
//   - for each append, one row (id, seq, data) in floor_history. data is 260 bytes in the first four, for two payloads
//     or an error and the events around them, and 60 bytes in the fifth and sixth, which record the undos;
//   - with the first append, one row (id, workflow, status, created_us, updated_us) in floor_instances;
//   - with the last append, a new status and updated_us in that row.
//
// Ids are 25 bytes and begin with the time. There are two flushers, each with its own connection. A flusher takes all
// the appends that are waiting and commits them in one round trip, with at most one statement for each table. A lone
// statement goes without BEGIN and COMMIT.
//
// The locking variant first takes another round trip, to lock and read the rows of the batch's existing instances, as
// a simple fence would.
package floor

import (
	"cmp"
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

const schema = `
CREATE TABLE floor_instances (
  id         VARBINARY(255) NOT NULL PRIMARY KEY,
  workflow   VARBINARY(255) NOT NULL,
  status     VARBINARY(32)  NOT NULL,
  created_us BIGINT         NOT NULL,
  updated_us BIGINT         NOT NULL
) ENGINE=InnoDB;
CREATE TABLE floor_history (
  id   VARBINARY(255) NOT NULL,
  seq  INT            NOT NULL,
  data BLOB           NOT NULL,
  PRIMARY KEY (id, seq)
) ENGINE=InnoDB`

var withPayloads, withoutPayloads = strings.Repeat("x", 260), strings.Repeat("x", 60)

// Open returns the floor.
func Open(ctx context.Context, spec trial.Spec) (trial.System, error) { return open(ctx, spec, false) }

// OpenLocking returns the variant that locks the instances' rows first.
func OpenLocking(ctx context.Context, spec trial.Spec) (trial.System, error) {
	return open(ctx, spec, true)
}

func open(ctx context.Context, spec trial.Spec, locking bool) (trial.System, error) {
	cfg, err := mysql.ParseDSN(spec.Address)
	if err != nil {
		return trial.System{}, err
	}
	cfg.MultiStatements = true
	db, err := sql.Open("mysql", cfg.FormatDSN())
	if err != nil {
		return trial.System{}, err
	}
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return trial.System{}, err
	}
	w, err := newWriter(ctx, db, locking)
	if err != nil {
		return trial.System{}, err
	}
	ledger := workload.NewLedger(spec.Clients)
	execute := func(_ context.Context, o workload.Order) (workload.Order, error) { return run(w, ledger, o) }
	return trial.System{Execute: execute, Verify: ledger.Verify}, nil
}

func run(w *writer, ledger *workload.Ledger, o workload.Order) (workload.Order, error) {
	e := &entry{id: workload.NewID(time.Now()), done: make(chan error, 1)}
	var err error
	write := func(data, status string) {
		if err == nil {
			e.seq, e.data, e.status = e.seq+1, data, status
			err = w.append(e)
		}
	}
	write(withPayloads, "running")
	reserved, _ := ledger.Do(workload.Reserve, o)
	write(withPayloads, "")
	charged, _ := ledger.Do(workload.Charge, reserved)
	write(withPayloads, "")
	shipped, declined := ledger.Do(workload.Ship, charged)
	if declined == nil {
		write(withPayloads, "completed")
		return shipped, err
	}
	write(withPayloads, "")
	_, _ = ledger.Do(workload.Refund, reserved)
	write(withoutPayloads, "")
	_, _ = ledger.Do(workload.Release, o)
	write(withoutPayloads, "failed")
	return workload.Order{}, cmp.Or(err, declined)
}
