package suite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// applicationPool opens the rig's database as the application does, with a pool of its own.
func applicationPool(r *rig.Rig, driver string) *sql.DB {
	db, err := sql.Open(driver, r.Source)
	r.Must(err)
	r.T.Cleanup(func() { r.Must(db.Close()) })
	return db
}

// shop is an application that writes an order in each transaction. Its workflow notes that it has begun, waits for two
// events and returns them.
type shop struct {
	*rig.Rig
	db     *sql.DB
	wf     *rig.Workflow
	begin  *rig.Step
	client runtime.Client
}

func newShop(r *rig.Rig) *shop {
	s := &shop{Rig: r, db: applicationPool(r, "mysql"), begin: r.Plain("Begin"), client: runtime.NewClient(r.Store())}
	_, err := s.db.Exec("CREATE TABLE orders (n INT PRIMARY KEY AUTO_INCREMENT)")
	r.Must(err)
	s.begin.Do = func(ctx context.Context, _ string) (string, error) {
		r.Note("began %s", runtime.Step(ctx).InstanceID)
		return "", nil
	}
	paid := r.Event("Paid")
	s.wf = r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
		_, began := s.begin.Run(ctx)
		first, err1 := paid.Wait(ctx)
		second, err2 := paid.Wait(ctx)
		return first + " " + second, errors.Join(began, err1, err2)
	})
	return s
}

// runLocally gives the shop a worker's own client. The rig's workers have none that can join a transaction.
func (s *shop) runLocally() {
	w := runtime.NewWorker(s.Store(), runtime.WithDrain(0))
	s.Register(w)
	ctx, stop := context.WithCancel(s.Ctx)
	stopped := make(chan error, 1)
	go func() { stopped <- w.Run(ctx) }()
	s.T.Cleanup(func() { stop(); s.Must(<-stopped) })
	s.client = w.Client()
	s.passThrough("warm-up")
}

func (s *shop) order() *sql.Tx {
	tx, err := s.db.BeginTx(s.T.Context(), nil)
	s.Must(err)
	s.T.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.Exec("INSERT INTO orders VALUES ()")
	s.Must(err)
	return tx
}

func (s *shop) start(id, input string, opts ...runtime.StartOption) error {
	_, err := s.client.Start(s.Ctx, "W", input, append(opts, runtime.WithID(id))...)
	return err
}

func (s *shop) pay(id, payment string, opts ...runtime.SendOption) error {
	return s.client.Send(s.Ctx, id, "Paid", payment, opts...)
}

// passThrough takes an instance from its start to its end, with no transaction.
func (s *shop) passThrough(id string) {
	s.T.Helper()
	s.Must(errors.Join(s.start(id, "in"), s.pay(id, "a"), s.pay(id, "b")))
	s.wantResult(id, "a b")
}

func (s *shop) wantResult(id, want string) {
	s.T.Helper()
	if got := s.Result(id); got != want {
		s.T.Errorf("the result of %s is %q, want %q", id, got, want)
	}
}

func (s *shop) wantAbsent(id string) {
	s.T.Helper()
	_, err := s.client.Describe(s.Ctx, id)
	s.WantError(err, runtime.ErrNotFound)
}

func (s *shop) wantOrders(want int) {
	s.T.Helper()
	var got int
	if s.Must(s.db.QueryRow("SELECT COUNT(*) FROM orders").Scan(&got)); got != want {
		s.T.Errorf("there are %d orders, want %d", got, want)
	}
}

func TestStartInTxExistsOnlyOnceCommittedAndIsNotHandedToTheLocalWorker(t *testing.T) {
	rig.MySQL(t, func(_ *testing.T, r *rig.Rig) {
		s := newShop(r)
		s.runLocally()
		kept, dropped := s.order(), s.order()
		r.Must(errors.Join(s.start("kept", "in", runtime.InTx(kept)), s.start("dropped", "in", runtime.InTx(dropped))))
		s.passThrough("later")
		s.wantAbsent("kept")
		r.WantCalls("Begin", "began warm-up", "Begin", "began later")

		r.Must(errors.Join(dropped.Rollback(), kept.Commit()))
		r.AwaitCall("began kept", 1)
		s.wantAbsent("dropped")
		s.wantOrders(1)
		r.Must(s.start("dropped", "another input"))
	})
}

func TestSendInTxArrivesOnlyOnceCommitted(t *testing.T) {
	rig.MySQL(t, func(_ *testing.T, r *rig.Rig) {
		s := newShop(r)
		s.runLocally()
		r.Must(s.start("i", "in"))
		dropped := s.order()
		r.Must(s.pay("i", "dropped", runtime.InTx(dropped), runtime.WithID("payment")))
		s.passThrough("later")
		r.Must(dropped.Rollback())

		kept := s.order()
		r.Must(errors.Join(s.pay("i", "kept", runtime.InTx(kept), runtime.WithID("payment")), kept.Commit(), s.pay("i", "last")))
		s.wantResult("i", "kept last")
		s.wantOrders(1)
	})
}

func TestStartAndSendsShareATransactionInWhichRepeatsChangeNothing(t *testing.T) {
	rig.MySQL(t, func(_ *testing.T, r *rig.Rig) {
		s := newShop(r)
		r.Worker()
		s.passThrough("ended")
		tx := s.order()
		in := runtime.InTx(tx)
		for _, payment := range []string{"first", "repeat"} {
			r.Must(errors.Join(s.start("i", "in", in), s.pay("i", payment, in, runtime.WithID("payment"))))
		}
		r.Must(s.start("ended", "in", in))
		// No refusal ends the transaction, or takes anything from it.
		r.WantError(s.start("i", "another input", in), runtime.ErrAlreadyExists)
		r.WantError(s.pay("nobody", "x", in), runtime.ErrNotFound)
		r.WantError(s.pay("ended", "x", in), runtime.ErrFinished)
		r.WantError(s.client.Send(r.Ctx, "i", "Paid", 25, in), runtime.ErrInvalid, "want string")
		r.WantError(s.client.Send(r.Ctx, "i", "Settled", "x", in), runtime.ErrInvalid, "it takes Paid")
		r.Must(errors.Join(s.pay("i", "second", in), tx.Commit()))
		s.wantResult("i", "first second")
		r.WantCalls("Begin", "began ended", "Begin", "began i")
		s.wantAbsent("nobody")
		s.wantOrders(1)
	})
}

func TestOpenTransactionStallsNoOtherInstance(t *testing.T) {
	rig.MySQL(t, func(_ *testing.T, r *rig.Rig) {
		s, gate := newShop(r), r.Gate()
		s.begin.Do = func(ctx context.Context, _ string) (string, error) {
			if runtime.Step(ctx).InstanceID == "m-held" {
				<-gate.Opened
			}
			return "", nil
		}
		r.Worker()
		r.Must(s.start("m-held", "in"))
		r.AwaitCall("Begin", 1)
		tx := s.order()
		in := runtime.InTx(tx)
		r.Must(errors.Join(s.pay("m-held", "a", in), s.pay("m-held", "b", in), s.start("m-new", "in", in)))
		r.WantError(s.pay("m-missing", "x", in), runtime.ErrNotFound)
		gate.Open() // the worker now has a write for a row that is locked
		for _, neighbour := range []string{"a", "m-hele", "m-mist", "m-nex", "z"} {
			s.passThrough(neighbour)
		}
		r.Must(tx.Commit())
		s.wantResult("m-held", "a b")
	})
}

func TestCrashesAroundATransactionLoseAllOfItOrNothing(t *testing.T) {
	rig.MySQL(t, func(_ *testing.T, r *rig.Rig) {
		s, gate := newShop(r), r.Gate()
		s.begin.WaitsAt(gate)
		write := func(payment string) *sql.Tx {
			tx := s.order()
			r.Must(errors.Join(s.start("i", payment, runtime.InTx(tx)), s.pay("i", payment, runtime.InTx(tx))))
			return tx
		}
		w, lost := r.Worker(), write("lost")
		var connection int
		r.Must(lost.QueryRow("SELECT CONNECTION_ID()").Scan(&connection))
		_, err := s.db.Exec(fmt.Sprint("KILL ", connection))
		r.Must(err)

		kept := write("kept") // it waits for the server to let go of the id
		r.WantError(s.pay("i", "x", runtime.InTx(lost)), nil)
		w.Crash()
		r.Must(kept.Commit())
		w = r.Worker()
		r.AwaitCall("Begin", 1)
		w.Crash()
		gate.Open()
		r.Worker()
		r.Must(s.pay("i", "last"))
		s.wantResult("i", "kept last")
		s.wantOrders(1)
	})
}

func TestInTxIsRefusedByExecuteAndWithoutALiveTransaction(t *testing.T) {
	rig.MySQL(t, func(_ *testing.T, r *rig.Rig) {
		s := newShop(r)
		tx := s.order()
		_, err := gen.Execute[string](r.Ctx, s.client, &s.wf.Workflow, "in", []runtime.StartOption{runtime.WithID("i"), runtime.InTx(tx)})
		r.WantError(err, nil, "Execute cannot take InTx", "use Start")
		r.Must(tx.Commit())
		r.WantError(s.start("i", "in", runtime.InTx(tx)), sql.ErrTxDone)
		r.WantError(s.start("i", "in", runtime.InTx(nil)), nil, "nil transaction")
		r.WantError(s.pay("i", "x", runtime.InTx(nil)), nil, "nil transaction")
		s.wantAbsent("i")
	})
}

func TestInTxOnSQLiteSaysThatItNeedsMySQL(t *testing.T) {
	t.Parallel()
	r := &rig.Rig{T: t, Ctx: t.Context(), Source: testdb.SQLitePath(t)}
	s := &shop{Rig: r, client: runtime.NewClient(testdb.Open(t, r.Source))}
	r.Must(s.start("old", "in"))
	tx, err := applicationPool(r, "sqlite").BeginTx(t.Context(), nil)
	r.Must(err)
	r.WantError(s.start("new", "in", runtime.InTx(tx)), nil, "InTx needs a MySQL store")
	r.WantError(s.pay("old", "x", runtime.InTx(tx)), nil, "InTx needs a MySQL store")
	r.Must(tx.Commit())
	s.wantAbsent("new")
}
