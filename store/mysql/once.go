package mysql

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// Once makes a step's writes to db happen exactly once, however often the step runs. It calls f in a transaction that
// also stores the step's idempotency key and f's result, as JSON. If the key is there already, it returns the stored
// result and does not call f. If Undo has been there first, it fails the step for good.
//
// db can be any MySQL database on which PrepareOnce has been called. ctx must be the step's, and one attempt can make
// one call of Once or Undo. In a rollback, Once uses the rollback's own key. Outside a step it is a plain transaction.
//
// An error or a panic in f rolls the transaction back. f is called again after a deadlock, so it must act only through
// tx. It must return the error of any statement that fails, and must not end the transaction.
func Once[T any](ctx context.Context, db *sql.DB, f func(*sql.Tx) (T, error)) (T, error) {
	var result, zero T
	step := attempt.From(ctx)
	if step == nil {
		if err := transact(ctx, db, func(tx *sql.Tx) (err error) { result, err = f(tx); return err }); err != nil {
			return zero, err
		}
		return result, nil
	}
	row := onceRow{ctx: ctx, key: step.Key, call: "Once in " + step.Handler}
	if !step.SpendKey() {
		return zero, row.refuse(errSecondCall)
	}
	err := transactUntilSettled(ctx, db, func(tx *sql.Tx) error {
		result = zero
		switch state, stored, err := row.lock(tx); {
		case err != nil:
			return err
		case state == onceDone:
			return row.explain(decodeResult(step, stored, &result))
		case state != onceOpen:
			return row.refuse(errors.New("the step has been rolled back, so it can no longer take effect"))
		}
		value, err := f(tx)
		if err != nil {
			return err
		}
		// The first call returns what a repeat will, and commits nothing that Undo could not be given.
		stored, err := history.NewValue("the result", value)
		if err == nil {
			if err = payload.Decode(stored, &result, nil); err != nil {
				err = fmt.Errorf("the result of Once does not decode from JSON: %w", err)
			}
		}
		if err != nil {
			return row.refuse(err)
		}
		step.Warner.CheckText("the result of Once in "+step.Handler, value, stored.JSON)
		return row.settle(tx, onceDone, slices.Concat(stored.JSON, []byte(stampSeparator), []byte(stored.Stamp)))
	})
	if err != nil {
		return zero, err
	}
	return result, nil
}

// Undo reverses what Once did in the step that is being rolled back. If Once committed, Undo calls f with its result, in
// a transaction that commits once however often the rollback runs. If it did not, Undo does not call f, and leaves a
// tombstone on which a late Once fails. If Once is under way, Undo waits to see which it will be. If the step has no row
// and is so old that PruneOnce may have deleted one, Undo fails the rollback for good.
//
// ctx must be the rollback's, and db the database that Once was given. What Once asks of its f holds for this one.
func Undo[T any](ctx context.Context, db *sql.DB, f func(*sql.Tx, T) error) error {
	step := attempt.From(ctx)
	if step == nil {
		return errors.New("saga: Undo needs the context of a rollback, which says what step to undo")
	}
	row := onceRow{ctx: ctx, key: step.Forward.Key, call: "Undo in " + step.Handler}
	switch {
	case !step.Undo:
		return row.refuse(errors.New("it is running as a step, and only a rollback has a step to undo"))
	case !step.SpendKey():
		return row.refuse(errSecondCall)
	}
	return transactUntilSettled(ctx, db, func(tx *sql.Tx) error {
		state, stored, err := row.lock(tx)
		switch {
		case err != nil:
			return err
		case state == onceOpen:
			if err := row.checkNotPruned(tx, step.Forward.Began); err != nil {
				return err
			}
			return row.settle(tx, onceTombstone, nil)
		case state != onceDone:
			return nil
		}
		var result T
		if err := decodeResult(step, stored, &result); err != nil {
			return row.explain(err)
		}
		if err := row.reopen(tx); err != nil {
			return err
		}
		if err := f(tx, result); err != nil {
			return err
		}
		return row.settle(tx, onceUndone, nil)
	})
}

var errSecondCall = errors.New("this attempt has already called Once or Undo, and has only one key: " +
	"put all the writes in one call, or make them separate steps")

// stampSeparator stands between a stored result's JSON, which never has one, and its stamp.
const stampSeparator = "\n"

func decodeResult[T any](step *attempt.Info, stored []byte, result *T) error {
	data, stamp, _ := bytes.Cut(stored, []byte(stampSeparator))
	return step.Decode("the result of Once", payload.Value{JSON: data, Stamp: string(stamp)}, result)
}
