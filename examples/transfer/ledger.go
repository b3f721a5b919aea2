package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/sagagen/saga/runtime"
)

// A bank's refusals. Trying again would not change them.
var (
	ErrNoAccount = errors.New("no such account")
	ErrNoFunds   = errors.New("not enough money")
	ErrUndone    = errors.New("the payment has been undone")
)

// The accounts that a new ledger opens, with $100 each.
var (
	alice = Account{"north", "alice"}
	bob   = Account{"south", "bob"}
)

// Ledger keeps the banks' books, in SQL that MySQL and SQLite both take. It plays the far side of the steps, and does
// the three things that make a saga safe: it answers a repeated key with the first answer, it reverses only what
// happened, and it refuses a key that has been reversed.
type Ledger struct{ db *sql.DB }

// NewLedger creates the tables and the accounts that db lacks.
func NewLedger(ctx context.Context, db *sql.DB) (*Ledger, error) {
	for _, table := range []string{
		`transfer_accounts (bank VARCHAR(40), holder VARCHAR(40), cents BIGINT NOT NULL, PRIMARY KEY (bank, holder))`,
		`transfer_payments (bank VARCHAR(40), request VARCHAR(40), cents BIGINT NOT NULL, balance BIGINT NOT NULL,
			undone BOOLEAN NOT NULL, PRIMARY KEY (bank, request))`,
	} {
		if _, err := db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+table); err != nil {
			return nil, err
		}
	}
	l := &Ledger{db}
	for _, a := range []Account{alice, bob} {
		_, err := l.Balance(ctx, a)
		if errors.Is(err, ErrNoAccount) {
			_, err = db.ExecContext(ctx, `INSERT INTO transfer_accounts VALUES (?, ?, 10000)`, a.Bank, a.Holder)
		}
		if err != nil {
			return nil, err
		}
	}
	return l, nil
}

// Balance returns the cents in an account.
func (l *Ledger) Balance(ctx context.Context, a Account) (cents int64, err error) {
	err = l.transact(ctx, a, func(tx *sql.Tx) (err error) {
		cents, err = balance(ctx, tx, a)
		return err
	})
	return cents, err
}

// Post adds cents to an account, once for each key.
func (l *Ledger) Post(ctx context.Context, key string, a Account, cents int64) (r Receipt, err error) {
	err = l.transact(ctx, a, func(tx *sql.Tx) error {
		switch old, err := find(ctx, tx, key, a); {
		case old.undone:
			return runtime.NonRetryable(ErrUndone)
		case !errors.Is(err, sql.ErrNoRows):
			r.Balance = old.balance
			return err
		}
		before, err := balance(ctx, tx, a)
		if err != nil {
			return err
		}
		if r.Balance = before + cents; cents < 0 && r.Balance < 0 {
			return runtime.NonRetryable(ErrNoFunds)
		}
		return book(ctx, tx, key, a, payment{cents: cents, balance: r.Balance})
	})
	return r, err
}

// Reverse takes back what Post did under key, if anything, and makes Post refuse that key from now on.
func (l *Ledger) Reverse(ctx context.Context, key string, a Account) error {
	return l.transact(ctx, a, func(tx *sql.Tx) error {
		old, err := find(ctx, tx, key, a)
		if old.undone || err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		return book(ctx, tx, key, a, payment{cents: -old.cents, undone: true})
	})
}

// transact runs f while it holds the lock on a's bank, which the first statement takes.
func (l *Ledger) transact(ctx context.Context, a Account, f func(*sql.Tx) error) error {
	tx, err := l.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	if _, err := tx.ExecContext(ctx, `UPDATE transfer_accounts SET cents = cents WHERE bank = ?`, a.Bank); err != nil {
		return err
	}
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// payment is the last thing that was done under a key.
type payment struct {
	cents, balance int64
	undone         bool
}

func find(ctx context.Context, tx *sql.Tx, key string, a Account) (p payment, err error) {
	const query = `SELECT cents, balance, undone FROM transfer_payments WHERE bank = ? AND request = ?`
	err = tx.QueryRowContext(ctx, query, a.Bank, key).Scan(&p.cents, &p.balance, &p.undone)
	return p, err
}

func book(ctx context.Context, tx *sql.Tx, key string, a Account, p payment) error {
	_, err := tx.ExecContext(ctx, `REPLACE INTO transfer_payments VALUES (?, ?, ?, ?, ?)`, a.Bank, key, p.cents, p.balance, p.undone)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE transfer_accounts SET cents = cents + ? WHERE bank = ? AND holder = ?`, p.cents, a.Bank, a.Holder)
	return err
}

func balance(ctx context.Context, tx *sql.Tx, a Account) (cents int64, err error) {
	err = tx.QueryRowContext(ctx, `SELECT cents FROM transfer_accounts WHERE bank = ? AND holder = ?`, a.Bank, a.Holder).Scan(&cents)
	if errors.Is(err, sql.ErrNoRows) {
		err = runtime.NonRetryable(fmt.Errorf("%w: %s at %s", ErrNoAccount, a.Holder, a.Bank))
	}
	return cents, err
}
