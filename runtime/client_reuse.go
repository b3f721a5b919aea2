package runtime

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/reuse"
)

// reuse asks for a new run of an ended instance, in the caller's transaction if there is one.
func (c *client) reuse(ctx context.Context, request *reuse.Request, call *option.Call) (reuse.Result, error) {
	if call.InTx {
		joiner, err := c.joiner(call)
		if err != nil {
			return reuse.Result{}, err
		}
		request.Tx = joined{joiner, call.Tx}
	}
	return reuse.Begin(ctx, c.directory, request)
}

// joined is the store inside the application's transaction.
type joined struct {
	store storage.Joiner
	tx    *sql.Tx
}

// Commit implements reuse.Transaction.
func (j joined) Commit(ctx context.Context, w storage.Write) (storage.Result, error) {
	return j.store.CreateTx(ctx, j.tx, w)
}

// Lock implements reuse.Transaction.
func (j joined) Lock(ctx context.Context, id string) (*storage.Instance, error) {
	row, err := j.store.LockTx(ctx, j.tx, id)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return row, err
}

// maxLookBesideTx is how long a start in the application's transaction waits for a definition that it can do without. The store
// may share the application's pool, in which open transactions may hold every connection.
const maxLookBesideTx = 2 * time.Second

// prepareForTx is setConcurrencyKey for a start in the application's transaction. If the start may reuse the id, it also lets
// workers finish with the instance, which they cannot once the transaction has locked it.
func (c *client) prepareForTx(ctx context.Context, id string, start *history.Event, input any) error {
	soon, cancel := context.WithTimeout(ctx, maxLookBesideTx)
	defer cancel()
	var policy history.Reuse
	err := c.setConcurrencyKey(soon, start, input)
	if err == nil {
		policy, err = c.directory.Reuse(soon, start)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return ctx.Err()
	case err != nil || policy == history.ReuseNever:
		return err
	}
	return reuse.AwaitSettled(ctx, c.retrying(), id, policy)
}
