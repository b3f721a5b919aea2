package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"
)

const createOnceTable = `CREATE TABLE IF NOT EXISTS saga_once (
  step_key   VARBINARY(64) NOT NULL,
  state      TINYINT       NOT NULL,
  calls      BIGINT        NOT NULL,
  changed_us BIGINT        NOT NULL,
  result     MEDIUMBLOB    NULL,
  PRIMARY KEY (step_key),
  KEY saga_once_by_age (changed_us)
) ENGINE=InnoDB`

// PrepareOnce creates the table saga_once, which Once and Undo need, in db's database. It is safe to call at every
// start, from any number of processes. If the table exists, it needs no right to create one.
func PrepareOnce(ctx context.Context, db *sql.DB) error {
	err := transactUntilSettled(ctx, db, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "SELECT step_key,state,calls,changed_us,result FROM saga_once LIMIT 0")
		if code(err) != codeNoSuchTable {
			return err
		}
		if _, err = tx.ExecContext(ctx, createOnceTable); err != nil {
			return err
		}
		return recordHorizon(ctx, tx, 0) // nothing has been pruned from it
	})
	if err != nil {
		return fmt.Errorf("saga: prepare the table saga_once: %w", err)
	}
	return nil
}

func explainMissingTable(err error) error {
	if code(err) == codeNoSuchTable {
		return fmt.Errorf("call mysql.PrepareOnce on this database first: %w", err)
	}
	return err
}

const (
	// pruneBatch keeps each transaction short, and each statement under the least max_allowed_packet that is supported.
	pruneBatch = 100
	// minPruneAge is about as long as a rollback is retried by default.
	minPruneAge = 24 * time.Hour
)

// PruneOnce deletes the rows of saga_once that have not changed for the given age, by the database's clock, and returns
// how many there were. It works in small transactions, passes over rows that are in use, and can be stopped at any time.
//
// A step whose row is gone cannot be undone: Undo fails its rollback, and Once would repeat it. So age must be longer than
// any instance can take from a step to the end of its rollback, counting its parents' lives and the time until an
// operator retries a failed rollback or undoes an instance that has ended. An age of less than a day is refused.
func PruneOnce(ctx context.Context, db *sql.DB, age time.Duration) (deleted int, err error) {
	if age < minPruneAge {
		return 0, fmt.Errorf("saga: prune saga_once: the age is %s, and must be at least 24h: a step whose row is gone cannot be undone", age)
	}
	var (
		version string
		now     int64
	)
	err = transact(ctx, db, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, "SELECT VERSION(),"+commonDialect.Now()+" LIMIT 1").Scan(&version, &now)
	})
	before := now - age.Microseconds()
	if err == nil {
		err = transactUntilSettled(ctx, db, func(tx *sql.Tx) error { return raiseHorizon(ctx, tx, before) })
	}
	p, _ := profileOf(version) // a server that is too old fails at the first statement that it lacks
	for n := pruneBatch; err == nil && n == pruneBatch; {
		err = transactUntilSettled(ctx, db, func(tx *sql.Tx) error {
			keys, err := lockOldKeys(ctx, tx, before)
			if n = len(keys); err == nil && n > 0 {
				_, err = tx.ExecContext(ctx, p.delete("saga_once")+" WHERE state>=0 AND step_key IN ("+strings.Join(keys, ",")+")")
			}
			return err
		})
		if err == nil {
			deleted += n
		}
	}
	if err != nil {
		return deleted, fmt.Errorf("saga: prune saga_once: %w", explainMissingTable(err))
	}
	return deleted, nil
}

// lockOldKeys returns the keys as SQL literals.
func lockOldKeys(ctx context.Context, tx *sql.Tx, before int64) ([]string, error) {
	// Reading the state makes the server lock the row itself, and not only its entry in the index.
	rows, err := tx.QueryContext(ctx, fmt.Sprintf("SELECT step_key FROM %s WHERE changed_us<%d AND state<>%d AND step_key<>X'%x' ORDER BY changed_us LIMIT %d%s",
		forceIndex("saga_once", "saga_once_by_age"), before, onceOpen, horizonKey, pruneBatch, commonDialect.LockOrSkip))
	if err != nil {
		return nil, err
	}
	defer rows.Close() //nolint:errcheck // Err reports it
	var keys []string
	for rows.Next() {
		var key []byte
		if err := rows.Scan(&key); err != nil {
			return nil, err
		}
		keys = append(keys, fmt.Sprintf("X'%x'", key))
	}
	return keys, rows.Err()
}
