// Package flows has workflow code on both sides of each check.
package flows

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/sagagen/saga/codegen/sagavet/testdata/ledger"
	"github.com/sagagen/saga/codegen/sagavet/testdata/lib"
	"github.com/sagagen/saga/codegen/sagavet/testdata/shop"
	"github.com/sagagen/saga/runtime"
)

var (
	now     = time.Now
	db      *sql.DB
	client  OrdinaryClient
	word    = regexp.MustCompile(`\w+`)
	errGone = errors.New("gone")
)

func use(...any) {}

func stamp() string { return time.Now().String() }

type Mail struct{}

//saga:rollback=Retract
func (Mail) Send(ctx context.Context) error { return os.WriteFile(stamp(), nil, 0) }

func (m Mail) Retract(ctx context.Context) error { return m.Send(ctx) }

func clock(ctx runtime.Context, t time.Time) {
	use(time.Now())         // want `in workflow code, time.Now reads the wall clock; use runtime.Now \[clock\]`
	use(time.Since(t))      // want `time.Since .* runtime.Now`
	time.Sleep(time.Second) // want `use runtime.Sleep`
	use(now())              // want `flows.now leads to time.Now`
	use(stamp())            // want `flows.stamp leads to time.Now \(replay.go:\d+\), which reads the wall clock`
	use(lib.Clock().Read()) // want `deep.Clock.Read leads to time.Now`
}

func reportedOnlyWhereItIs(ctx runtime.Context) { clock(ctx, time.Time{}) }

func literal() func(runtime.Context) {
	use(time.Now())
	return func(runtime.Context) { use(time.Now()) } // want `runtime.Now`
}

func randomness(ctx runtime.Context) {
	use(rand.IntN(3)) // want `rand.IntN is random; call it inside runtime.SideEffect`
	use(lib.NewID())  // want `lib.NewID → deep.ID → deep.source leads to rand.Reader`

	both := func() int { return rand.Int() } // want `is random`
	use(runtime.SideEffect(ctx, both), both())
}

func concurrency(ctx runtime.Context, ch chan int, wg *sync.WaitGroup) {
	go use()       // want `use runtime.Go \[goroutine\]`
	wg.Wait()      // want `runtime.All`
	ch <- 1        // want `a send on a channel .* runtime.Go`
	use(<-ch)      // want `a receive from a channel`
	for range ch { // want `a range over a channel`
	}
	select { // want `use runtime.Select`
	case v := <-ch:
		use(v)
	case ch <- 1:
	}
}

func inputAndOutput(ctx runtime.Context) {
	use(os.ReadFile("x"))               // want `os.ReadFile does I/O; move it into a step`
	use(http.Get("x"))                  // want `http.Get does I/O`
	use(db.Exec("x"))                   // want `sql.DB.Exec does I/O`
	use(os.Getenv("x"))                 // want `runtime.SideEffect`
	use(lib.Even(2))                    // want `lib.Even → lib.odd leads to os.Remove`
	use(client.Execute(context.TODO())) // want `code, flows.OrdinaryClient.Execute does I/O on the store`
	fmt.Println()                       // want `use runtime.Logger`
	log.Print()                         // want `use runtime.Logger`
	slog.Info("x")                      // want `use runtime.Logger`
}

func bodies(ctx runtime.Context, bank shop.Bank) {
	use(Mail{}.Send(context.TODO()))            // want `flows.Mail.Send runs a step's body directly.*through MailSteps`
	use(Mail{}.Retract(context.TODO()))         // want `runs a rollback outside the engine`
	use(bank.Balance(context.TODO()))           // want `through BankSteps`
	use(ledger.Base{}.Debit(context.TODO(), 1)) // want `through BankSteps`
}

func waivers(ctx runtime.Context) {
	use(time.Now()) //sagavet:ignore clock only a metric sees it
	use(time.Now()) // want `runtime.Now`

	//sagavet:ignore clock only a metric sees it
	use(time.Now(), rand.Int()) // want `is random`
	lib.Metric()

	use(1) //sagavet:ignore clock no longer // want `there is no clock finding here`
	use(2) //sagavet:ignore clock // want `this waives nothing`
	use(3) //sagavet:ignore time a wrong name // want `this waives nothing`
}

//saga:workflow
func Ordinary(ctx runtime.Context, mail MailSteps) error {
	start, err := time.Parse(time.RFC3339, "2020-01-01T00:00:00Z")
	if errors.Is(err, os.ErrNotExist) || os.IsTimeout(err) {
		return fmt.Errorf("parsing: %w", errors.Join(err, errGone))
	}
	use(runtime.Now(ctx).Sub(start.AddDate(0, 1, 0)), start.After(time.Unix(0, 0)), http.StatusText(http.StatusOK))
	names := strings.Fields(lib.Shout(fmt.Sprintf("%v", word.FindString("a"))))
	sort.Strings(names)
	slices.Reverse(names)
	use(json.Marshal(names))
	use(url.Parse("x"))
	fmt.Fprintln(new(strings.Builder), rand.New(rand.NewPCG(1, 2)).IntN(3))
	runtime.Logger(ctx).With(slog.Int("n", 1)).Info("x")

	pick := func() int { return rand.Int() }
	use(runtime.SideEffect(ctx, func() string { return stamp() + os.Getenv("x") }))
	use(runtime.SideEffect(ctx, lib.NewID), runtime.SideEffect[time.Time](ctx, time.Now), runtime.SideEffect(ctx, pick))
	use(runtime.All(ctx, runtime.Go(ctx, func(ctx runtime.Context) (int, error) { return 0, mail.Send(ctx) })))
	use(runtime.Sleep(ctx, time.Hour))
	return ContinueOrdinary(ctx)
}
