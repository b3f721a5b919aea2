package mysql

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/sagagen/saga/internal/attempt"
)

// onceState is what a row of saga_once says of its step. The values are stored.
type onceState int

const (
	// onceOpen marks a row whose transaction is under way. It is replaced before the commit, so finding it still there
	// after f proves that the transaction is the one that began.
	onceOpen      onceState = 0
	onceDone      onceState = 1
	onceUndone    onceState = 2
	onceTombstone onceState = 3 // Undo came first
)

// onceRow is one step's row in saga_once. Its lock puts all calls of Once and Undo for that step in a line.
type onceRow struct {
	ctx  context.Context
	key  string
	call string // names the call in errors
}

// lock must come first in its transaction. It returns onceOpen if there was no row.
func (r onceRow) lock(tx *sql.Tx) (state onceState, result []byte, err error) {
	// A plain INSERT would take a shared lock on a duplicate, and two of those deadlock when both go on to write. Counting
	// the call makes a duplicate two affected rows, with or without clientFoundRows.
	n, err := affected(tx.ExecContext(r.ctx, fmt.Sprintf("INSERT INTO saga_once (step_key,state,calls,changed_us) VALUES (X'%x',%d,1,%s) "+
		"ON DUPLICATE KEY UPDATE calls=calls+1", r.key, onceOpen, commonDialect.Now())))
	if err != nil || n == 1 {
		return onceOpen, nil, r.explain(err)
	}
	err = tx.QueryRowContext(r.ctx, fmt.Sprintf("SELECT state,result FROM saga_once WHERE step_key=X'%x' LIMIT 1 FOR UPDATE", r.key)).
		Scan(&state, &result)
	if err == nil && (state < onceDone || state > onceTombstone) {
		return state, nil, r.refuse(fmt.Errorf("the row %s of saga_once was committed half way, by a function that ended its "+
			"transaction: check by hand what that wrote", r.key))
	}
	return state, result, r.explain(err)
}

func (r onceRow) reopen(tx *sql.Tx) error {
	_, err := tx.ExecContext(r.ctx, fmt.Sprintf("UPDATE saga_once SET state=%d WHERE step_key=X'%x'", onceOpen, r.key))
	return r.explain(err)
}

// settle gives an open row the state that it is committed with.
func (r onceRow) settle(tx *sql.Tx, state onceState, result []byte) error {
	// The server converts a parameter between the session's character sets, so the result travels in hex.
	n, err := affected(tx.ExecContext(r.ctx, fmt.Sprintf("UPDATE saga_once SET state=%d,changed_us=%s,result=UNHEX(?) "+
		"WHERE step_key=X'%x' AND state=%d", state, commonDialect.Now(), r.key, onceOpen), hex.EncodeToString(result)))
	switch {
	case err != nil && r.ctx.Err() != nil:
		return r.explain(r.ctx.Err())
	case errors.Is(err, sql.ErrTxDone):
		return r.refuse(errors.New("the function must not commit or roll back its transaction"))
	case err == nil && n != 1:
		return r.refuse(errors.New("the transaction was rolled back while the function ran, as after a deadlock whose error it " +
			"did not return: check by hand what it wrote after that"))
	}
	return r.explain(err)
}

// explain names the call in an error, which may be nil.
func (r onceRow) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("saga: %s: %w", r.call, explainMissingTable(err))
}

// refuse is explain for an error that no retry would cure.
func (r onceRow) refuse(err error) error { return attempt.NewFinal(r.explain(err)) }

func affected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
