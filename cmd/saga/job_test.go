package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/test/depot"
	"github.com/sagagen/saga/runtime"
)

// failRefunds leaves n orders whose refunds have failed with the message.
func (d *desk) failRefunds(prefix string, n int, message string) (ids []string) {
	d.Break("Dispatch", "no courier")
	d.Intercept("Refund", func(id string) error { return errors.New(strings.ReplaceAll(message, "ID", id)) })
	for i := range n {
		ids = append(ids, fmt.Sprint(prefix, i))
	}
	d.order(depot.Order{}, ids...)
	return ids
}

func (d *desk) refunds() []depot.Entry {
	return lists.Filter(d.Entries(), func(e depot.Entry) bool { return e.Handler == "Refund" })
}

func TestOneCauseIsRetriedAndAnotherSkipped(t *testing.T) {
	eachDesk(t, func(d *desk) {
		d.failRefunds("down-", 4, "503 for ID\n")
		d.failRefunds("closed-", 2, "the card account of ID is closed")
		retry := append(d.ok("overview").shows("at Depot.Charge: 6", "4 503 for down-", "2 the card account").suggested("503 for"), "--yes")

		d.Break("Refund", "503 for down-9")
		// Without --wait, it depends on the machine's speed whether the report has the failures yet.
		ordered := d.ok(retry...).lacks("undone")
		d.fails("in need of a person", append(ordered.suggested("To follow it"), "--wait")...).shows("4 failed_again")
		d.fails("has left 4 instances in need of a person", append(retry, "--wait")...).shows("4 failed_again", "503 for down-9").lacks("undone")
		d.Mend("Refund")
		result := decode[wire.BulkResult](d.ok(append(retry, "--wait", "--json")...))
		if result.Done != 4 || result.Job.Outcomes[bulk.Undone] != 4 || len(d.refunds()) != 4 {
			d.t.Errorf("%+v with %+v has made the refunds %v", result, result.Job, d.refunds())
		}
		d.ok("skip-rollback", "--rollback", "failed", "--error", "is closed", "--reason", "by cheque", "--yes", "--wait").shows("2 skipped")
		d.agrees("closed-0", "Reserve Charge Pack Unpack Release", "undone skipped undone")
		d.ok("history", "closed-0").shows("rollback_step_skipped", "by ann; reason: by cheque")

		d.ok("job", "list").shows("skip-rollback ended", "ann 2 skipped", "4 undone", "4 failed_again", "4 failed_again")
		first := decode[wire.Jobs](d.ok("job", "list", "--json")).Jobs[3].ID
		d.ok("job", "show", first, "--outcome", "failed_again").shows("down-", "503 for down-9")
		d.fails("is not an outcome", "job", "show", first, "--outcome", "failure")
		d.fails("only one that was interrupted", "job", "finish", first)
		d.fails("nobody", "job", "stop", "nobody")
	})
}

// answerAfter is a terminal on which something else happens before the operator says yes.
type answerAfter func()

func (meanwhile answerAfter) Read(p []byte) (int, error) {
	meanwhile()
	return copy(p, "y\n"), io.EOF
}

func TestABulkActionTouchesOnlyWhatItsQuestionHasCounted(t *testing.T) {
	eachDesk(t, func(d *desk) {
		d.order(depot.Order{Approvals: 1}, "stays", "resumed", "late")
		d.ok("pause", "stays")
		d.ok("pause", "resumed")
		var out strings.Builder
		d.terminal, d.env["NO_COLOR"] = true, "1"
		a := d.app()
		a.stdout, a.stderr, a.stdin = &out, &out, answerAfter(func() {
			if err := errors.Join(d.admin.Resume(d.ctx, "resumed"), d.admin.Pause(d.ctx, "late")); err != nil {
				d.t.Error(err)
			}
		})
		if status := a.execute(d.ctx, []string{"cancel", "--status", "paused", "--wait"}); status != 0 {
			d.t.Fatalf("it exits with %d:\n%s", status, &out)
		}
		reply{t: d.t, stdout: out.String()}.shows("2 instances? [y/N]", "Cancelling 1 instance.", "Left alone 1 instance", "1 undone", "1 changed")
		if refunds := d.refunds(); len(refunds) != 1 || refunds[0].Instance != "stays" {
			d.t.Errorf("the refunds are %v", refunds)
		}
		d.await("late", runtime.StatusPaused)
		d.await("resumed", runtime.StatusWaiting)
	})
}

func TestARateHoldsForTheHandlersThoughTheOrdersHavePiledUp(t *testing.T) {
	eachDesk(t, func(d *desk) {
		const n, interval = 8, 100 * time.Millisecond
		d.failRefunds("o-", n, "503")
		d.stop()
		d.Mend("Refund")
		ordered := d.ok("retry-rollback", "--rollback", "failed", "--rate", "10", "--yes").shows("8 under_way").says("No worker is running")
		began := time.Now()
		d.work()
		d.ok(ordered.suggested("To wait for the rest")...).shows("8 undone")
		// A slow machine can only make this longer.
		if refunds := d.refunds(); len(refunds) != n || refunds[n-1].Time.Sub(began) < (n-2)*interval {
			d.t.Errorf("from %v, the refunds were %v", began, refunds)
		}
	})
}

func TestAJobIsShownStoppedAndFinishedFromAnotherProcess(t *testing.T) {
	eachDesk(t, func(d *desk) {
		d.failRefunds("o-", 4, "503")
		d.Mend("Refund")
		// begin runs a job in the background until it has made a refund.
		begin := func(ctx context.Context, rate string) (id string, end func() reply) {
			var out strings.Builder
			a, before, ended := d.app(), len(d.refunds()), make(chan int, 1)
			a.stdout, a.stderr = &out, &out
			go func() {
				ended <- a.execute(ctx, []string{"retry-rollback", "--rollback", "failed", "--rate", rate, "--yes"})
			}()
			d.until(func() bool { return len(d.refunds()) > before })
			return decode[wire.Jobs](d.ok("job", "list", "--json")).Jobs[0].ID, func() reply {
				if status := <-ended; status != 1 {
					d.t.Errorf("it exits with %d:\n%s", status, &out)
				}
				return reply{t: d.t, stdout: out.String()}
			}
		}
		id, end := begin(d.ctx, "0.001")
		d.ok("job", "show", id).shows("retry-rollback (0.001 a second)", "--rollback failed", "State running", "By ann").says("saga job stop")
		d.ok("job", "stop", id, "--user", "bo").shows("Stopped by bo")
		end().shows("Stopped with 3 instances to go.", "has been stopped")
		d.fails("has not reached 3 instances", "job", "show", id, "--wait").shows("1 undone", "3 not_reached")

		ctx, interrupt := context.WithCancel(d.ctx)
		id, end = begin(ctx, "0.002")
		interrupt()
		end().shows("Stopped with 2 instances to go.", "saga job finish "+id, "interrupted")

		// To finish that job would take as long as its rate says, so this one has none.
		selection, err := bulk.Select(d.ctx, d.admin, runtime.Filter{Rollback: runtime.OutcomeFailed}, bulk.RetryRollback)
		d.must(err)
		runner, err := bulk.NewJobs(d.admin).Begin(d.ctx, selection, bulk.Options{}, "")
		d.must(err)
		if _, err := runner.Run(ctx); !errors.Is(err, context.Canceled) {
			d.t.Fatalf("the job ends with %v", err)
		}
		d.ok("job", "finish", runner.ID, "--wait", "--user", "cy").shows("Finished by cy", "2 undone")
		for i := range 4 {
			d.agrees(fmt.Sprint("o-", i), "Reserve Charge Pack Unpack Refund Release", "undone undone undone")
		}
	})
}
