package mysql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/test/chaos"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// awkward is text that a character set, a collation or an SQL mode could change.
const awkward = "Zoë's \"💸\" \\' \\ ?; -- 縗'"

// memo is larger than the smallest packet.
var memo = strings.Repeat(awkward+"\x00", 1000)

// journal is a bank that records the calls for each order, and has no account 0.
type journal struct {
	db *sql.DB // the application's, which its steps use too

	mu    sync.Mutex
	calls map[int][]string
}

func (j *journal) Debit(ctx context.Context, o chaos.Order) error   { return j.record(ctx, o) }
func (j *journal) Refund(ctx context.Context, o chaos.Order) error  { return j.record(ctx, o) }
func (j *journal) Reclaim(ctx context.Context, o chaos.Order) error { return j.record(ctx, o) }
func (j *journal) Screen(ctx context.Context, o chaos.Order) error  { return j.record(ctx, o) }

func (j *journal) Credit(ctx context.Context, o chaos.Order) error {
	if err := j.record(ctx, o); err != nil || o.To != 0 {
		return err
	}
	return errors.New(awkward)
}

func (j *journal) record(ctx context.Context, o chaos.Order) error {
	if o.Memo != memo {
		return errors.New("the memo has changed")
	}
	j.mu.Lock()
	j.calls[o.Number] = append(j.calls[o.Number], strings.TrimPrefix(runtime.Step(ctx).Name, "Bank."))
	j.mu.Unlock()
	_, err := j.db.ExecContext(ctx, "SET @used=1")
	return err
}

// runSagas runs more transfers at once than a small pool has connections. They are read back from the store before they
// begin, and have timers, events and children. Two in three are rolled back. The worker must meet no trouble.
func runSagas(t *testing.T, st *store.Store, db *sql.DB) {
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	var warnings strings.Builder
	logger := slog.New(slog.NewTextHandler(&warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))
	// A worker that stops cancels any chore that is under way, and the driver closes the connection of a cancelled call. The
	// pool's connections must be the same at the end, so this worker looks for lost ones only as it starts.
	reapOnce := option.Setting(func(c *worker.Config) {
		usual := c.Upkeep(time.Minute)
		usual.Reap = time.Hour
		c.Upkeep = func(time.Duration) worker.Upkeep { return usual }
	})
	w, bank := runtime.NewWorker(st, runtime.WithLogger(logger), runtime.WithLease(time.Minute), reapOnce), &journal{db: db, calls: map[int][]string{}}
	chaos.RegisterTransfer(w, bank)
	chaos.RegisterPayout(w, bank)
	stopped := make(chan error)
	go func() { stopped <- w.Run(ctx) }()
	defer func() {
		stop()
		if err := <-stopped; err != nil || warnings.Len() > 0 {
			t.Errorf("the worker returned %v, and warned:\n%.2000s", err, &warnings)
		}
	}()

	client := chaos.NewTransferClient(runtime.NewClient(st))
	var instances []chaos.TransferInstance
	for n := range 6 {
		o := chaos.Order{Number: n, To: n % 3, Memo: memo, Abroad: n >= 3, Delayed: n%2 == 0, Reviewed: true}
		// A default collation would take the first three ids for one, and the last three too.
		instance, err := client.Start(ctx, o, runtime.WithID(fmt.Sprint(n/3, awkward, [...]string{"a", "A", "á"}[n%3])))
		must(t, err)
		if o.To != 0 {
			must(t, instance.SendVerdict(ctx, chaos.Verdict{Approved: o.To == 1}, runtime.WithID(awkward)))
		}
		instances = append(instances, instance)
	}
	for n, instance := range instances {
		err := instance.Result(ctx)
		want := []string{"Debit", "Credit"}
		if cause := [...]string{awkward, "", "declined"}[n%3]; cause == "" {
			must(t, err)
		} else {
			want = append(want, "Reclaim", "Refund")
			failure, ok := errors.AsType[*runtime.WorkflowError](err)
			if !ok || !strings.Contains(failure.Err.Error(), cause) || failure.Rollback == nil || failure.Rollback.Outcome != runtime.OutcomeComplete {
				t.Fatalf("order %d ended with %v, want it rolled back because of %q", n, err, cause)
			}
		}
		bank.mu.Lock()
		if !slices.Equal(bank.calls[n], want) {
			t.Errorf("order %d made the calls %v, want %v", n, bank.calls[n], want)
		}
		bank.mu.Unlock()
	}
}
