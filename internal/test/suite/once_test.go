package suite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	goruntime "runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/store/mysql"
)

// purse is a balance of 100, and a step that takes 10 from it with Once and gives them back with Undo.
type purse struct {
	*rig.Rig
	db    *sql.DB
	debit *rig.Step
}

func newPurse(r *rig.Rig) *purse {
	p := &purse{Rig: r, db: applicationPool(r, "mysql"), debit: r.Step("Debit")}
	_, err := p.db.Exec("CREATE TABLE purse (cents INT NOT NULL) SELECT 100 AS cents")
	r.Must(errors.Join(err, mysql.PrepareOnce(r.Ctx, p.db)))
	p.debit.Do = func(ctx context.Context, _ string) (string, error) { return p.take(ctx, nil) }
	p.debit.Undo = func(ctx context.Context, _ string, _ *string, _ error) error { return p.giveBack(ctx, nil) }
	return p
}

// take calls then, unless it is nil, between its write and its commit. So does giveBack.
func (p *purse) take(ctx context.Context, then func() error) (string, error) {
	return mysql.Once(ctx, p.db, func(tx *sql.Tx) (string, error) { return "10", adjust(tx, "-10", then) })
}

func (p *purse) giveBack(ctx context.Context, then func() error) error {
	return mysql.Undo(ctx, p.db, func(tx *sql.Tx, cents string) error { return adjust(tx, cents, then) })
}

func adjust(tx *sql.Tx, cents string, then func() error) error {
	if _, err := tx.Exec("UPDATE purse SET cents=cents+?", cents); err != nil || then == nil {
		return err
	}
	return then()
}

func (p *purse) number(query string) (n int) {
	p.T.Helper()
	p.Must(p.db.QueryRowContext(p.Ctx, query).Scan(&n))
	return n
}

func (p *purse) want(cents int) {
	p.T.Helper()
	if got := p.number("SELECT cents FROM purse"); got != cents {
		p.T.Errorf("the balance is %d, want %d", got, cents)
	}
}

// awaitLockWait returns once a call of Once or Undo is at the lock that the test has another one hold.
func (p *purse) awaitLockWait() {
	for p.number("SELECT COUNT(*) FROM information_schema.processlist WHERE db=DATABASE() AND info LIKE 'INSERT INTO saga_once%'") == 0 {
		goruntime.Gosched()
	}
}

// stop returns a function that notes a line, waits for the gate and returns err.
func (p *purse) stop(line string, gate rig.Gate, err error) func() error {
	return func() error {
		p.Note("%s", line)
		<-gate.Opened
		return err
	}
}

func TestOnceTakesEffectOnceThroughRetries(t *testing.T) {
	rig.MySQL(t, func(t *testing.T, r *rig.Rig) {
		p := newPurse(r)
		p.debit.Policy.Retries = 3
		p.debit.Do = func(ctx context.Context, _ string) (string, error) {
			switch runtime.Step(ctx).Attempt {
			case 1:
				return p.take(ctx, func() error { panic("before the commit") })
			case 2:
				_, err := p.take(ctx, nil)
				return "", errors.Join(err, errBoom)
			}
			return p.take(ctx, func() error { return runtime.NonRetryable(errors.New("f ran after its commit")) })
		}
		wf := r.Sequence(p.debit, p.debit)
		r.Worker()
		if got := r.Result(wf.Start()); got != "10" {
			t.Errorf("the result is %q", got)
		}
		p.want(80)
	})
}

func TestSecondOnceFailsTheStepForGoodAndTheFirstIsUndone(t *testing.T) {
	rig.MySQL(t, func(_ *testing.T, r *rig.Rig) {
		p := newPurse(r)
		p.debit.Policy.Retries = 3
		p.debit.Do = func(ctx context.Context, _ string) (string, error) {
			_, _ = p.take(ctx, nil)
			return p.take(ctx, nil)
		}
		p.debit.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
			return p.giveBack(ctx, func() error { r.Note("gave back"); return nil })
		}
		wf := r.Sequence(p.debit)
		r.Worker()
		r.WantError(r.Failure(wf.Start()), nil, "Once in Debit", "already called Once or Undo")
		r.WantCalls("Debit", "undo Debit", "gave back")
		p.want(100)
	})
}

// straggle runs a workflow whose Debit is cancelled and abandoned while its body goes on. It returns once the body has
// noted "held", with the instance's id and a channel for what the body returns.
func (p *purse) straggle(body func(context.Context) (string, error)) (id string, late <-chan error) {
	result := make(chan error, 1)
	p.debit.Do = func(ctx context.Context, _ string) (string, error) {
		out, err := body(context.WithoutCancel(ctx))
		result <- err
		return out, err
	}
	wf := p.Sequence(p.debit)
	p.Worker(runtime.WithGrace(0))
	id = wf.Start()
	p.AwaitCall("held", 1)
	p.Must(p.Client().Cancel(p.Ctx, id))
	return id, result
}

func (p *purse) wantRolledBack(id string) {
	p.T.Helper()
	if failure := p.Failure(id); failure.Rollback == nil || failure.Rollback.Outcome != runtime.OutcomeComplete {
		p.T.Errorf("the result is %v", failure)
	}
}

func TestOnceThatComesAfterItsUndoFails(t *testing.T) {
	rig.MySQL(t, func(_ *testing.T, r *rig.Rig) {
		p, gate := newPurse(r), r.Gate()
		id, late := p.straggle(func(ctx context.Context) (string, error) {
			_ = p.stop("held", gate, nil)()
			return p.take(ctx, nil)
		})
		p.wantRolledBack(id)
		gate.Open()
		r.WantError(<-late, nil, "has been rolled back")
		p.want(100)
	})
}

func TestUndoWaitsForAOnceThatIsUnderWay(t *testing.T) {
	for name, outcome := range map[string]error{"which commits": nil, "which fails": errBoom} {
		t.Run(name, func(t *testing.T) {
			rig.MySQL(t, func(t *testing.T, r *rig.Rig) {
				p, gate := newPurse(r), r.Gate()
				id, late := p.straggle(func(ctx context.Context) (string, error) { return p.take(ctx, p.stop("held", gate, outcome)) })
				p.awaitLockWait()
				gate.Open()
				if err := <-late; !errors.Is(err, outcome) {
					t.Errorf("Once returned %v", err)
				}
				p.wantRolledBack(id)
				p.want(100)
			})
		})
	}
}

// The first attempt commits and fails, so the second is a repeat, and meets the rollback in the middle of its work.
func TestOnceWaitsForAnUndoThatIsUnderWay(t *testing.T) {
	for name, outcome := range map[string]error{"which commits": nil, "which fails for good": errUndo} {
		t.Run(name, func(t *testing.T) {
			rig.MySQL(t, func(_ *testing.T, r *rig.Rig) {
				p, repeat, commit := newPurse(r), r.Gate(), r.Gate()
				p.debit.Policy.Retries = 1
				p.debit.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
					if runtime.Step(ctx).Attempt > 1 {
						return p.giveBack(ctx, nil)
					}
					return p.giveBack(ctx, p.stop("undoing", commit, outcome))
				}
				id, late := p.straggle(func(ctx context.Context) (string, error) {
					if runtime.Step(ctx).Attempt == 1 {
						_, err := p.take(ctx, nil)
						return "", errors.Join(err, errBoom)
					}
					_ = p.stop("held", repeat, nil)()
					return p.take(ctx, nil)
				})
				r.WantError(<-late, errBoom)
				r.AwaitCall("undoing", 1)
				repeat.Open()
				p.awaitLockWait()
				if commit.Open(); outcome == nil {
					r.WantError(<-late, nil, "has been rolled back")
				} else {
					r.Must(<-late)
					r.WantError(r.Failure(id).Rollback.Err, errUndo)
					p.want(90)
					r.Must(r.Admin().RetryRollback(r.Ctx, id))
				}
				p.wantRolledBack(id)
				p.want(100)
			})
		})
	}
}

func TestCrashInTheMiddleOfOnceAndOfUndoKeepsTheBalance(t *testing.T) {
	for _, when := range []string{"before the commit", "after the commit"} {
		t.Run(when, func(t *testing.T) {
			rig.MySQL(t, func(_ *testing.T, r *rig.Rig) {
				p, gate := newPurse(r), r.Gate()
				// dieIn makes every first run of a handler hang, at the point under test, until its worker is gone.
				dieIn := func(ctx context.Context, runs *atomic.Int32, call func(then func() error) error) error {
					hang := func() error { r.Note("hanging"); <-ctx.Done(); return nil }
					switch {
					case runs.Add(1) > 1:
						return call(nil)
					case when == "before the commit":
						return call(hang)
					}
					return errors.Join(call(nil), hang())
				}
				var takes, gives atomic.Int32
				p.debit.Do = func(ctx context.Context, _ string) (string, error) {
					return "", dieIn(ctx, &takes, func(then func() error) error { _, err := p.take(ctx, then); return err })
				}
				p.debit.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
					return dieIn(ctx, &gives, func(then func() error) error { return p.giveBack(ctx, then) })
				}
				next := r.Plain("Next")
				next.Do = func(context.Context, string) (string, error) { <-gate.Opened; return "", errBoom }
				wf := r.Sequence(p.debit, next)

				w := r.Worker()
				id := wf.Start()
				r.AwaitCall("hanging", 1)
				w.Crash()
				w = r.Worker(runtime.WithGrace(0))
				r.AwaitCall("Next", 1)
				p.want(90)
				gate.Open()
				r.AwaitCall("hanging", 2)
				w.Crash()
				r.Worker()
				p.wantRolledBack(id)
				r.WantCalls("Debit", "hanging", "Debit", "Next", "undo Debit", "hanging", "undo Debit")
				p.want(100)
			})
		})
	}
}

// Attempts time out and go on regardless, so they race with their own retries and with their rollbacks.
func TestFreeRunningStepsAndRollbacksKeepTheBalance(t *testing.T) {
	rig.MySQL(t, func(t *testing.T, r *rig.Rig) {
		p := newPurse(r)
		p.db.SetMaxOpenConns(6)
		p.db.SetMaxIdleConns(6)
		var bodies sync.RWMutex
		p.debit.Policy.Retries = 2
		p.debit.Do = func(ctx context.Context, _ string) (string, error) {
			bodies.RLock()
			defer bodies.RUnlock()
			return p.take(context.WithoutCancel(ctx), nil)
		}
		wf := r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			timeout, _ := time.ParseDuration(in)
			return p.debit.Call(ctx, "in", runtime.Timeout(timeout))
		})
		client := r.Worker(runtime.WithGrace(0)).Client()
		var (
			instances sync.WaitGroup
			completed atomic.Int32
		)
		const n = 40
		for i := range n {
			instances.Go(func() {
				id, err := client.Start(r.Ctx, wf.Name, (time.Duration(1) << i).String())
				if err == nil {
					err = client.Result(r.Ctx, id, nil)
				}
				if failure, failed := errors.AsType[*runtime.WorkflowError](err); err == nil {
					completed.Add(1)
				} else if !failed || failure.Rollback.Outcome != runtime.OutcomeComplete {
					t.Error(err)
				}
			})
		}
		instances.Wait()
		bodies.Lock()
		defer bodies.Unlock()
		if p.want(100 - 10*int(completed.Load())); completed.Load() == 0 || completed.Load() == n {
			t.Errorf("%d of %d instances completed, so there was no race", completed.Load(), n)
		}
	})
}

func TestOnceAndUndoWithstandExplore(t *testing.T) {
	t.Parallel()
	source := testdb.MySQLDSN(t)
	newPurse(&rig.Rig{T: t, Ctx: t.Context(), Source: source})
	sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
		r := &rig.Rig{T: t, Ctx: t.Context(), Source: source}
		p := &purse{Rig: r, db: applicationPool(r, "mysql")} // a pool must not outlive its bubble
		before := p.number("SELECT cents FROM purse")
		debit, wf := &gen.Step{Name: "Debit", Rollback: &gen.Step{Name: "Refund"}}, &gen.Workflow{Name: "W"}
		gen.Register(env.Worker(), wf, func(ctx runtime.Context, _ gen.None) (string, error) {
			if _, err := gen.Call[string](ctx, debit, nil); err != nil {
				return "", err
			}
			return gen.Call[string](ctx, debit, nil)
		}, []gen.Handler{
			gen.Forward(debit, func(ctx context.Context, _ *gen.Args) (any, error) { return p.take(ctx, nil) }),
			gen.Undo(debit, func(ctx context.Context, _ *gen.Args) (any, error) { return nil, p.giveBack(ctx, nil) }),
		})
		_, err := gen.Execute[string](t.Context(), env.Client(), wf, nil, nil)
		return func() error {
			want := before
			if err == nil {
				want -= 20
			}
			if got := p.number("SELECT cents FROM purse"); got != want {
				return fmt.Errorf("the balance is %d, want %d", got, want)
			}
			return nil
		}
	})
}

func TestRollbackKnowsWhenItsStepBeganAndFailsIfItsRowMayHaveBeenPruned(t *testing.T) {
	for _, queue := range []string{"", "bank"} {
		t.Run("queue="+queue, func(t *testing.T) {
			rig.MySQL(t, func(t *testing.T, r *rig.Rig) {
				p := newPurse(r)
				began := make(chan time.Time, 1)
				p.debit.On(queue).Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
					began <- attempt.From(ctx).Forward.Began
					return p.giveBack(ctx, nil)
				}
				wf := r.Sequence(p.debit)
				if r.Worker(); queue != "" {
					r.QueueWorker(queue)
				}
				id := wf.Start()
				r.Result(id)
				// The table is now as it will be once the step's row has grown old, and has been pruned.
				_, err := p.db.Exec("DELETE FROM saga_once WHERE calls>0")
				r.Must(err)
				_, err = p.db.Exec("UPDATE saga_once SET changed_us=?", time.Now().UnixMicro())
				r.Must(errors.Join(err, r.Admin().Undo(r.Ctx, id)))
				r.WantError(r.Failure(id).Rollback.Err, nil, "may have been pruned")
				wantEffects(r, id, "Debit undo_failed")
				p.want(90)
				if got, want := <-began, r.History(id)[1].Time; !got.Equal(want) {
					t.Errorf("the rollback was told that its step began at %s, want %s", got, want)
				}
			})
		})
	}
}
