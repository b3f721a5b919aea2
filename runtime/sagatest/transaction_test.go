package sagatest_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	_ "modernc.org/sqlite"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
)

var (
	paid       = &gen.Event{Name: "Paid", Type: reflect.TypeFor[string](), Timeout: time.Minute}
	fulfilment = &gen.Workflow{Name: "Fulfil", Events: []*gen.Event{paid}}
)

// till is an application whose workflow waits for two payments, and returns its input with them.
type till struct {
	*testing.T
	db     *sql.DB
	client runtime.Client
}

func withTill(t *testing.T, f func(till)) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) { f(newTill(t, env, fulfilment, nil)) })
}

func newTill(t *testing.T, env *sagatest.Env, wf *gen.Workflow, own *sql.DB) till {
	gen.Register(env.Worker(), wf, func(ctx runtime.Context, in string) (string, error) {
		first, err1 := gen.Wait[string](ctx, paid, nil)
		second, err2 := gen.Wait[string](ctx, paid, nil)
		return fmt.Sprint(in, ": ", first, " ", second), errors.Join(err1, err2)
	})
	return till{t, env.DB(own), env.Client()}
}

func (s till) begin() *sql.Tx {
	tx, err := s.db.BeginTx(s.Context(), nil)
	must(s.T, err)
	return tx
}

func (s till) start(id, input string, opts ...runtime.StartOption) error {
	_, err := s.client.Start(s.Context(), "Fulfil", input, append(opts, runtime.WithID(id))...)
	return err
}

func (s till) pay(id, payment string, opts ...runtime.SendOption) error {
	return s.client.Send(s.Context(), id, "Paid", payment, opts...)
}

func (s till) wantResult(id, want string) {
	s.Helper()
	var got string
	if err := s.client.Result(s.Context(), id, &got); got != want {
		s.Errorf("the result of %s is %q, %v; want %q", id, got, err, want)
	}
}

func (s till) wantAbsent(id string) {
	s.Helper()
	synctest.Wait()
	_, err := s.client.Describe(s.Context(), id)
	wantIs(s.T, err, runtime.ErrNotFound)
}

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

func TestStartsAndSendsInATransactionExistOnlyOnceItCommits(t *testing.T) {
	withTill(t, func(s till) {
		kept, dropped := s.begin(), s.begin()
		for id, tx := range map[string]*sql.Tx{"kept": kept, "dropped": dropped} {
			must(s.T, errors.Join(s.start(id, "in", runtime.InTx(tx)), s.pay(id, "a", runtime.InTx(tx), runtime.WithID("a"))))
			s.wantAbsent(id)
		}
		must(s.T, errors.Join(kept.Commit(), dropped.Rollback()))
		s.wantAbsent("dropped")

		dropped = s.begin()
		must(s.T, errors.Join(s.pay("kept", "dropped", runtime.InTx(dropped), runtime.WithID("b")), dropped.Rollback()))
		must(s.T, errors.Join(s.pay("kept", "repeat", runtime.WithID("a")), s.pay("kept", "b", runtime.WithID("b"))))
		s.wantResult("kept", "in: a b")
	})
}

func TestRefusalsInATransactionAreThoseOfMySQLAndLeaveItAsItWas(t *testing.T) {
	withTill(t, func(s till) {
		must(s.T, errors.Join(s.start("ended", "in"), s.pay("ended", "a", runtime.WithID("a")), s.pay("ended", "b")))
		s.wantResult("ended", "in: a b")
		tx := s.begin()
		in := runtime.InTx(tx)
		for _, payment := range []string{"first", "repeat"} {
			must(s.T, errors.Join(s.start("i", "in", in), s.pay("i", payment, in, runtime.WithID("payment"))))
		}
		must(s.T, errors.Join(s.start("ended", "in", in), s.pay("ended", "a", in, runtime.WithID("a"))))
		wantIs(s.T, s.start("i", "another input", in), runtime.ErrAlreadyExists)
		wantIs(s.T, s.pay("nobody", "x", in), runtime.ErrNotFound)
		wantIs(s.T, s.pay("ended", "x", in), runtime.ErrFinished)
		wantIs(s.T, s.client.Send(s.Context(), "i", "Paid", 25, in), runtime.ErrInvalid)
		wantIs(s.T, s.client.Send(s.Context(), "i", "Settled", "x", in), runtime.ErrInvalid)
		wantError(s.T, s.pay("i", "x", in, runtime.WithReply(nil)), "a call cannot take InTx")
		must(s.T, errors.Join(s.pay("i", "second", in), tx.Commit()))
		s.wantResult("i", "in: first second")

		wantIs(s.T, s.start("late", "in", in), sql.ErrTxDone)
		wantError(s.T, s.start("late", "in", runtime.InTx(nil)), "nil transaction")
		readOnly, err := s.db.BeginTx(s.Context(), &sql.TxOptions{ReadOnly: true})
		must(s.T, err)
		wantError(s.T, s.start("late", "in", runtime.InTx(readOnly)), "read-only")
		s.wantAbsent("late")
	})
}

func TestOrStartInATransactionStartsOnceOrNotAtAll(t *testing.T) {
	withTill(t, func(s till) {
		pay := func(tx *sql.Tx, payment string) error {
			return s.pay("i", payment, runtime.InTx(tx), gen.OrStart(fulfilment, "for "+payment))
		}
		dropped, kept := s.begin(), s.begin()
		must(s.T, errors.Join(pay(dropped, "x"), dropped.Rollback()))
		must(s.T, errors.Join(pay(kept, "a"), pay(kept, "b")))
		s.wantAbsent("i")
		must(s.T, kept.Commit())
		s.wantResult("i", "for a: a b")
	})
}

func TestOpenTransactionHoldsUpItsOwnInstancesAlone(t *testing.T) {
	for name, before := range map[string]time.Duration{"in memory": time.Second, "parked": 59 * time.Second} {
		t.Run(name, func(t *testing.T) {
			withTill(t, func(s till) {
				must(s.T, s.start("held", "in"))
				time.Sleep(before)
				tx := s.begin()
				must(s.T, s.pay("held", "in time", runtime.InTx(tx)))
				behind := make(chan error, 1)
				go func() { behind <- s.pay("held", "behind") }()

				must(s.T, errors.Join(s.start("other", "in"), s.pay("other", "a"), s.pay("other", "b")))
				s.wantResult("other", "in: a b")
				time.Sleep(10 * time.Minute) // past the wait's timeout
				if len(behind) > 0 {
					s.Error("a send did not wait for the transaction")
				}
				must(s.T, errors.Join(tx.Commit(), <-behind))
				s.wantResult("held", "in: in time behind")
			})
		})
	}
}

func TestTransactionWaitsForAnotherThatHasItsInstance(t *testing.T) {
	withTill(t, func(s till) {
		first, second := s.begin(), s.begin()
		must(s.T, s.start("i", "first", runtime.InTx(first)))
		wantError(s.T, s.start("i", "second", runtime.InTx(second)), "lock wait timeout")

		time.AfterFunc(time.Second, func() { _ = first.Commit() })
		wantIs(s.T, s.start("i", "second", runtime.InTx(second)), runtime.ErrAlreadyExists)
	})
}

func TestTransactionEndsWithItsContext(t *testing.T) {
	withTill(t, func(s till) {
		ctx, cancel := context.WithCancel(s.Context())
		tx, err := s.db.BeginTx(ctx, nil)
		must(s.T, errors.Join(err, s.start("i", "dropped", runtime.InTx(tx))))
		cancel()
		must(s.T, s.start("i", "another input"))

		left, err := s.db.BeginTx(context.Background(), nil)
		must(s.T, errors.Join(err, s.start("left open", "in", runtime.InTx(left))))
	})
}

func TestForgottenTransactionFailsTheTest(t *testing.T) {
	mustFail(t, func(t *testing.T) {
		withTill(t, func(s till) {
			must(s.T, s.start("i", "in", runtime.InTx(s.begin())))
			s.Log("then:", s.start("i", "in"))
		})
	}, "has been open for an hour", "then: <nil>")
}

// openOrders returns a SQLite database. A row of its table lines needs its order by the time of the commit.
func openOrders(t *testing.T) *sql.DB {
	own, err := sql.Open("sqlite", ":memory:?_pragma=foreign_keys(1)")
	must(t, err)
	t.Cleanup(func() { must(t, own.Close()) })
	own.SetMaxOpenConns(1)
	_, err = own.Exec(`CREATE TABLE orders (id TEXT PRIMARY KEY); CREATE TABLE lines (id TEXT REFERENCES orders DEFERRABLE INITIALLY DEFERRED)`)
	must(t, err)
	return own
}

func placeOrder(ctx context.Context, db *sql.DB, client runtime.Client, id string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := client.Start(ctx, "Fulfil", id, runtime.WithID(id), runtime.InTx(tx)); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "INSERT INTO orders (id) VALUES (?)", id); err != nil {
		return err
	}
	return tx.Commit()
}

func TestOrderThatIsNotSavedIsNotStarted(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		db := env.DB(openOrders(t))
		_, err := db.Exec("INSERT INTO orders (id) VALUES ('taken')")
		must(t, err)

		wantError(t, placeOrder(t.Context(), db, env.Client(), "taken"), "UNIQUE")
		_, err = env.Client().Describe(t.Context(), "taken")
		wantIs(t, err, runtime.ErrNotFound)

		must(t, placeOrder(t.Context(), db, env.Client(), "free"))
		_, err = env.Client().Describe(t.Context(), "free")
		must(t, err)
	})
}

func TestOwnStatementsShareTheTransaction(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		own := openOrders(t)
		s := newTill(t, env, fulfilment, own)
		insert, err := s.db.Prepare("INSERT INTO orders VALUES (@id)")
		must(t, err)
		defer func() { must(t, insert.Close()) }()
		count := func(row *sql.Row) (n int) {
			must(t, row.Scan(&n))
			return n
		}

		tx := s.begin()
		_, err = tx.Stmt(insert).Exec(sql.Named("id", "i"))
		must(t, errors.Join(err, s.start("i", "in", runtime.InTx(tx))))
		inside := count(tx.QueryRow("SELECT COUNT(*) FROM orders WHERE id = ?", "i"))
		_, err = tx.Exec("rollback to savepoint earlier")
		wantError(t, err, "cannot take back a start")
		must(t, tx.Rollback())
		if outside := count(own.QueryRow("SELECT COUNT(*) FROM orders")); inside != 1 || outside != 0 {
			t.Errorf("there was %d order in the transaction, and %d after its rollback", inside, outside)
		}

		tx = s.begin()
		_, err = tx.Exec("INSERT INTO lines VALUES ('no such order')")
		must(t, errors.Join(err, s.start("i", "in", runtime.InTx(tx))))
		wantError(t, tx.Commit(), "FOREIGN KEY")
		s.wantAbsent("i")
	})
}

func TestWhatCannotShareATransactionSaysSo(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		s := newTill(t, env, fulfilment, nil)
		_, err := s.begin().Exec("INSERT INTO orders VALUES ('i')")
		wantError(t, err, "Env.DB was given no database")

		foreign, err := openOrders(t).BeginTx(t.Context(), nil)
		must(t, err)
		wantError(t, s.start("i", "in", runtime.InTx(foreign)), "a transaction of the same Env's DB")
		must(t, foreign.Commit())
		s.wantAbsent("i")
	})
}

func TestReuseInATransactionBeginsARunOnceOrNotAtAll(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		reusable := *fulfilment
		reusable.Reuse = gen.ReuseEnded
		s := newTill(t, env, &reusable, nil)
		pay := func(tx *sql.Tx, payment string) error {
			return s.pay("i", payment, runtime.InTx(tx), runtime.WithID(payment), gen.OrStart(&reusable, "for "+payment))
		}
		tx := s.begin()
		must(t, errors.Join(pay(tx, "a"), pay(tx, "b"), tx.Commit()))
		s.wantResult("i", "for a: a b")

		tx = s.begin()
		must(t, errors.Join(pay(tx, "c"), pay(tx, "dropped"), tx.Rollback()))
		s.wantResult("i", "for a: a b")

		tx = s.begin()
		must(t, errors.Join(pay(tx, "a"), pay(tx, "c"), pay(tx, "c"), pay(tx, "d")))
		s.wantResult("i", "for a: a b")
		must(t, tx.Commit())
		s.wantResult("i", "for c: c d")

		tx = s.begin()
		must(t, errors.Join(s.start("i", "again", runtime.InTx(tx)), s.start("i", "again", runtime.InTx(tx))))
		wantIs(t, s.start("i", "another input", runtime.InTx(tx)), runtime.ErrAlreadyExists)
		must(t, errors.Join(pay(tx, "e"), pay(tx, "f"), tx.Commit()))
		s.wantResult("i", "again: e f")
	})
}
