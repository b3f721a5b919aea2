package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// The horizon of saga_once is a time before which rows may have been pruned, and since which none has. A missing row shows that a
// step has had no effect only if the step began after it.
//
// PruneOnce keeps the horizon as the age of a row of its own, so the table needs no new column. Earlier releases keep none, but they
// delete the oldest rows first, and that one like any other. Without it, the oldest row that is left shows how far they have got.

const (
	// horizonKey is not the key of any step, since those have no spaces.
	horizonKey = "pruned before"
	// clockSkew is how far this process's clock may be behind the one that has dated the step.
	clockSkew = 5 * time.Minute
)

// readHorizon returns the horizon and the present time, in microseconds by the database's clock.
func readHorizon(ctx context.Context, tx *sql.Tx) (horizon, now int64, err error) {
	var recorded, oldest sql.NullInt64
	err = tx.QueryRowContext(ctx, fmt.Sprintf("SELECT MIN(changed_us),%s FROM saga_once WHERE step_key=X'%x' LIMIT 1",
		commonDialect.Now(), horizonKey)).Scan(&recorded, &now)
	if err != nil || recorded.Valid {
		return recorded.Int64, now, err
	}
	horizon = now - minPruneAge.Microseconds()
	if err = tx.QueryRowContext(ctx, "SELECT MIN(changed_us) FROM saga_once LIMIT 1").Scan(&oldest); oldest.Valid {
		horizon = min(horizon, oldest.Int64)
	}
	return horizon, now, err
}

// raiseHorizon must have committed before any row that is older than the given time is deleted.
func raiseHorizon(ctx context.Context, tx *sql.Tx, to int64) error {
	horizon, _, err := readHorizon(ctx, tx)
	if err != nil {
		return err
	}
	return recordHorizon(ctx, tx, max(horizon, to))
}

// recordHorizon never moves the horizon back.
func recordHorizon(ctx context.Context, tx *sql.Tx, horizon int64) error {
	_, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO saga_once (step_key,state,calls,changed_us) VALUES (X'%x',%d,0,%[3]d) "+
		"ON DUPLICATE KEY UPDATE changed_us=GREATEST(changed_us,%[3]d)", horizonKey, onceTombstone, horizon))
	return err
}

// checkNotPruned is for a step that has no row. It compares ages and not times, since a test's clock may be virtual.
func (r onceRow) checkNotPruned(tx *sql.Tx, began time.Time) error {
	horizon, now, err := readHorizon(r.ctx, tx)
	if err != nil || time.Since(began).Microseconds()+clockSkew.Microseconds() <= now-horizon {
		return r.explain(err)
	}
	return r.refuse(fmt.Errorf("saga_once has no row for the step %s, which began at %s, and rows from before %s may have been pruned: "+
		"check by hand whether the step had its effect, and then skip its rollback",
		r.key, began.UTC().Format(time.RFC3339), time.UnixMicro(horizon).UTC().Format(time.RFC3339)))
}
