//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/examples/internal/demo"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

func Example() {
	main()
	// Output:
	// lamp: bought for 2500 cents, which leaves 7500
	// piano: no courier will carry it; rollback complete
	// yacht: the payment was declined: InsufficientFunds: ann cannot pay 900000 cents; rollback complete
	// book: bought for 1000 cents, which leaves 6500
}

const (
	token = "token-for-the-wallet"
	// The leases of workers, in seconds. Only one that a test kills has a short one.
	short, long = "2", "60"
)

var lamp, piano = Order{"ann", "lamp", 2500}, Order{"ann", "piano", 7000}

// stage is a Go worker and the API, on one database.
type stage struct {
	t        *testing.T
	ctx      context.Context
	dir, url string
	admin    *runtime.Admin
	orders   BuyClient
	stuck    chan error
}

func onEachStore(t *testing.T, network func(http.Handler) http.Handler, f func(*stage)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, source string) {
		t.Parallel()
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		t.Cleanup(cancel)
		s := &stage{t: t, ctx: ctx, dir: t.TempDir(), admin: runtime.NewAdmin(testdb.Open(t, source)), stuck: make(chan error, 100)}
		w := runtime.NewWorker(testdb.Open(t, source), runtime.WithObserver(s), runtime.WithGrace(time.Millisecond))
		RegisterBuy(w, shop{})
		t.Cleanup(demo.Work(ctx, w))
		api := dashboard.New(s.admin, dashboard.WithQueueToken(token, "wallet"))
		if network != nil {
			api = network(api)
		}
		server := httptest.NewServer(api)
		t.Cleanup(server.Close)
		s.url, s.orders = server.URL, NewBuyClient(w.Client())
		f(s)
	})
}

func (s *stage) Observe(_ context.Context, e runtime.HistoryEvent) {
	if e.Kind == runtime.WorkflowStuck {
		s.stuck <- e.Err
	}
}

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// python starts a worker that has the trouble. await returns once that has come.
func (s *stage) python(trouble, lease string) (p *testdb.Process, await func()) {
	s.t.Helper()
	lines, stdout, err := os.Pipe()
	s.must(err)
	s.t.Cleanup(func() { s.must(lines.Close()) })
	cmd := python(s.dir, s.url, token, filepath.Join("testdata", "troubled.py"), trouble, lease)
	cmd.Stdout, cmd.Stderr = stdout, s.t.Output()
	p = testdb.StartProcess(s.t, cmd)
	deadline, _ := s.ctx.Deadline()
	s.must(errors.Join(stdout.Close(), lines.SetReadDeadline(deadline)))
	return p, func() {
		s.t.Helper()
		_, err := bufio.NewReader(lines).ReadString('\n')
		s.must(err)
	}
}

func (s *stage) start(o Order) BuyInstance {
	s.t.Helper()
	order, err := s.orders.Start(s.ctx, o)
	s.must(err)
	return order
}

func (s *stage) wantBought(order BuyInstance, balance int64) {
	s.t.Helper()
	if receipt, err := order.Result(s.ctx); err != nil || receipt.Balance != balance {
		s.t.Fatalf("got %+v, %v; want a balance of %d", receipt, err, balance)
	}
	s.wantBalance(balance)
}

func (s *stage) wantRefunded(order BuyInstance, cause error) {
	s.t.Helper()
	_, err := order.Result(s.ctx)
	if failed, ok := errors.AsType[*runtime.WorkflowError](err); !ok || !errors.Is(err, cause) || failed.Rollback.Outcome != runtime.OutcomeComplete {
		s.t.Fatalf("got %v, want a rollback for %v", err, cause)
	}
}

// wantBalance also checks that the rest of ann's money is in debits that stand.
func (s *stage) wantBalance(want int64) {
	s.t.Helper()
	db, err := sql.Open("sqlite", "file:"+filepath.Join(s.dir, "wallet.db")+"?_pragma=busy_timeout(30000)")
	s.must(err)
	var balance, paid int64
	err = db.QueryRowContext(s.ctx, "SELECT cents, (SELECT total(cents) FROM debits WHERE NOT refunded) FROM wallets").Scan(&balance, &paid)
	if s.must(errors.Join(err, db.Close())); balance != want || balance+paid != 10_000 {
		s.t.Errorf("ann has %d cents and has paid %d; want %d of 10000", balance, paid, want)
	}
}

func (s *stage) count(order BuyInstance, kind runtime.EventKind) (n int) {
	s.t.Helper()
	events, err := s.admin.Client().History(s.ctx, order.ID())
	s.must(err)
	for _, e := range events {
		if e.Kind == kind {
			n++
		}
	}
	return n
}

func TestSecondWorkerFinishesTheRollbackOfOneThatWasKilled(t *testing.T) {
	t.Parallel()
	for moment, balanceThen := range map[string]int64{"before the refund": 500, "after the refund": 7500} {
		t.Run(moment, func(t *testing.T) {
			onEachStore(t, nil, func(s *stage) {
				first, awaitRefund := s.python(moment, short)
				s.wantBought(s.start(lamp), 7500)
				order := s.start(piano)
				awaitRefund()
				first.Kill()
				s.wantBalance(balanceThen)

				s.python("none", long)
				s.wantRefunded(order, errTooHeavy)
				if s.wantBalance(7500); s.count(order, runtime.AttemptLost) == 0 {
					s.t.Error("no attempt was lost")
				}
			})
		})
	}
}

func TestWorkerThatThawsAfterTheRefundTakesNoMoney(t *testing.T) {
	onEachStore(t, nil, func(s *stage) {
		frozen, awaitLine := s.python("frozen debit", short)
		order := s.start(piano)
		awaitLine()
		s.python("none", long)
		s.wantRefunded(order, errTooHeavy)
		s.must(frozen.Signal(syscall.SIGCONT))
		awaitLine()
		s.wantBalance(10_000)
	})
}

// losingAnswers serves every request, but hangs up on each the first time that it has had an effect.
func losingAnswers(next http.Handler) http.Handler {
	var seen sync.Map
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		if answer.Body.String() != "{}\n" {
			if _, isRepeat := seen.LoadOrStore(r.URL.Path+string(body), true); !isRepeat {
				panic(http.ErrAbortHandler)
			}
		}
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	})
}

func TestLostAnswersLoseNoAttempt(t *testing.T) {
	onEachStore(t, losingAnswers, func(s *stage) {
		s.python("none", long)
		order := s.start(piano)
		s.wantRefunded(order, errTooHeavy)
		if s.wantBalance(10_000); s.count(order, runtime.AttemptOffered) != 2 {
			s.t.Errorf("a step and its rollback took %d offers", s.count(order, runtime.AttemptOffered))
		}
	})
}

func TestWorkerThatShutsDownHandsItsAttemptBack(t *testing.T) {
	onEachStore(t, nil, func(s *stage) {
		first, awaitDebit := s.python("slow debit", long)
		order := s.start(lamp)
		awaitDebit()
		s.must(first.Signal(syscall.SIGTERM))
		s.must(first.Wait())
		s.python("resumed debit", long)
		if s.wantBought(order, 7500); s.count(order, runtime.AttemptWithdrawn) != 1 {
			s.t.Error("the attempt was not handed back")
		}
	})
}

func TestCancellationStopsAHandlerInPython(t *testing.T) {
	onEachStore(t, nil, func(s *stage) {
		_, awaitDebit := s.python("slow debit", "6")
		order := s.start(lamp)
		awaitDebit()
		s.must(order.Cancel(s.ctx))
		s.wantRefunded(order, runtime.ErrCancelled)
		s.wantBalance(10_000)
	})
}

func TestCodeThatDoesNotMatchLeavesTheOrderStuckUntilItIsFixed(t *testing.T) {
	t.Parallel()
	for trouble, want := range map[string]string{"misspelt result": `unknown field "Blance"`, "other parameters": "dollars"} {
		t.Run(trouble, func(t *testing.T) {
			onEachStore(t, nil, func(s *stage) {
				wrong, _ := s.python(trouble, short)
				order := s.start(lamp)
				select {
				case err := <-s.stuck:
					if !strings.Contains(err.Error(), want) {
						s.t.Errorf("it is stuck with %q, which lacks %q", err, want)
					}
				case <-s.ctx.Done():
					s.t.Fatal("it has not become stuck")
				}
				wrong.Kill()
				s.must(s.admin.Resume(s.ctx, order.ID()))
				s.python("none", long)
				s.wantBought(order, 7500)
			})
		})
	}
}
