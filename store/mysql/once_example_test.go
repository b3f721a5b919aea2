package mysql_test

import (
	"context"
	"database/sql"
	"log"
	"os"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store/mysql"
)

type Ledger struct{ db *sql.DB }

type Entry struct {
	Account string
	Cents   int64
}

// Debit is a step, and Refund is its rollback.
func (l *Ledger) Debit(ctx context.Context, e Entry) (Entry, error) {
	return mysql.Once(ctx, l.db, func(tx *sql.Tx) (Entry, error) {
		_, err := tx.ExecContext(ctx, "UPDATE accounts SET cents = cents - ? WHERE name = ?", e.Cents, e.Account)
		return e, err
	})
}

func (l *Ledger) Refund(ctx context.Context, _ Entry) error {
	return mysql.Undo(ctx, l.db, func(tx *sql.Tx, debited Entry) error {
		_, err := tx.ExecContext(ctx, "UPDATE accounts SET cents = cents + ? WHERE name = ?", debited.Cents, debited.Account)
		return err
	})
}

func ExampleOnce() {
	ctx := context.Background()
	db, err := sql.Open("mysql", os.Getenv("DATABASE_DSN"))
	if err != nil {
		log.Fatal(err)
	}
	if err := mysql.PrepareOnce(ctx, db); err != nil {
		log.Fatal(err)
	}
	// A worker calls Debit as a step. Called directly, as here, it is a plain transaction.
	if _, err := (&Ledger{db}).Debit(ctx, Entry{"ann", 500}); err != nil {
		log.Fatal(err)
	}
}

func ExamplePruneOnce() {
	ctx := context.Background()
	db, err := sql.Open("mysql", os.Getenv("DATABASE_DSN"))
	if err != nil {
		log.Fatal(err)
	}
	deleted, err := mysql.PruneOnce(ctx, db, 90*24*time.Hour)
	log.Println(deleted, err)
}

// placeOrder stores an order and starts its workflow, or does neither.
func placeOrder(ctx context.Context, db *sql.DB, client runtime.Client, id string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	if _, err := tx.ExecContext(ctx, "INSERT INTO orders (id) VALUES (?)", id); err != nil {
		return err
	}
	if _, err := client.Start(ctx, "Fulfil", id, runtime.WithID("order-"+id), runtime.InTx(tx)); err != nil {
		return err
	}
	return tx.Commit()
}

func Example_startInTransaction() {
	ctx := context.Background()
	db, err := sql.Open("mysql", os.Getenv("DATABASE_DSN"))
	if err != nil {
		log.Fatal(err)
	}
	st, err := mysql.New(ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	if err := placeOrder(ctx, db, runtime.NewClient(st), "42"); err != nil {
		log.Fatal(err)
	}
}
