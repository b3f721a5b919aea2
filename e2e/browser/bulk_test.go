package browser

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/depot"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

// orders starts an order for each id, and waits until all have the status.
func (a *application) orders(o depot.Order, status runtime.Status, ids ...string) {
	a.t.Helper()
	for _, id := range ids {
		a.order(id, o)
	}
	for _, id := range ids {
		a.reaches(id, status)
	}
}

// failRefunds leaves orders whose refunds have failed, and still would. Those whose ids begin with "closed" have their own cause.
func (a *application) failRefunds(ids ...string) {
	a.t.Helper()
	a.depot.Break("Dispatch", "no courier")
	a.depot.Intercept("Refund", func(id string) error {
		if strings.HasPrefix(id, "closed") {
			return errors.New("card account is closed")
		}
		return fmt.Errorf("refund %s: the provider answered 503", id)
	})
	a.orders(depot.Order{}, runtime.StatusErrored, ids...)
	a.depot.Mend("Dispatch")
}

func numbered(prefix string, n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint(prefix, i))
	}
	return ids
}

// jobEnds waits for the page of a job to show how it has ended.
func (b *tab) jobEnds(badge string, tally ...string) {
	b.t.Helper()
	b.comesToShow("h1 .status", badge)
	b.shows(".tally span", tally...)
}

func TestABulkActionTouchesOnlyTheInstancesThatWereCounted(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		app.orders(depot.Order{Approvals: 1}, runtime.StatusWaiting, "resumed", "kept", "paused later")
		app.must(errors.Join(app.admin.Pause(t.Context(), "resumed"), app.admin.Pause(t.Context(), "kept")))
		b.open(app.url + "instances?status=paused")
		b.fill("[name=all]", "1")
		b.follow("Terminate…")
		app.must(errors.Join(app.admin.Resume(t.Context(), "resumed"), app.admin.Pause(t.Context(), "paused later")))
		b.follow("Terminate: 2 instances")
		b.jobEnds("complete", "1 done", "1 changed meanwhile")
		b.shows("#all-changed li", "resumed")
		app.reaches("kept", runtime.StatusTerminated)
		app.reaches("resumed", runtime.StatusWaiting)
		app.reaches("paused later", runtime.StatusPaused)

		app.failRefunds("o-1", "o-2")
		b.open(app.url)
		b.follow("Retry all…")
		app.failRefunds("o-3")
		app.depot.Mend("Refund")
		b.follow("Retry rollback: 2 instances")
		b.jobEnds("complete", "2 undone")
		app.did("o-3", "Reserve", "Charge", "Pack", "Unpack")
	})
}

func TestARateHoldsForTheRefundsThoughNoWorkerRanWhileTheyWereOrdered(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		const n, interval = 12, 50 * time.Millisecond
		app.failRefunds(numbered("o-", n)...)
		app.stopWorker()
		app.depot.Mend("Refund")
		b.open(app.url)
		b.follow("Retry all…")
		b.fill("[name=rate]", "20")
		b.follow("Retry rollback: 12 instances")
		b.jobEnds("under way", "12 still under way")
		b.says("#progress", "No worker is running")

		// No refund comes before its turn. It can come later, so the time is taken from before the first.
		began := time.Now()
		app.startWorker()
		b.jobEnds("complete", "12 undone")
		refunds := 0
		for _, e := range app.depot.Entries() {
			if e.Handler != "Refund" {
				continue
			}
			if after := e.Time.Sub(began); after < time.Duration(refunds)*interval {
				t.Errorf("refund %d came after %v", refunds+1, after)
			}
			refunds++
		}
	})
}

func TestUnsettledEffectsAreOnTheOverviewAndAreNotDeleted(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		app.orders(depot.Order{}, runtime.StatusComplete, "sold")
		app.orders(depot.Order{Approvals: 1}, runtime.StatusWaiting, "terminated")
		app.must(app.admin.Terminate(t.Context(), "terminated"))
		app.depot.LoseReplies("Charge")
		app.orders(depot.Order{OnCredit: true}, runtime.StatusComplete, "lost-1", "lost-2")

		b.open(app.url)
		b.comesToShow(".trouble h3", "unsettled Fulfil at Depot.Pack")
		b.shows(".trouble .amount, .trouble h3, .message",
			"2", "unsettled Fulfil at Depot.Charge", "the connection was reset", "1", "unsettled Fulfil at Depot.Pack")

		b.open(app.url + "instances")
		b.fill("[name=all]", "1")
		b.follow("Delete…")
		b.shows("h1, #targets li", "Delete: 1 instance", "sold")
		b.says("#unsuited", "Left out: 3 instances")
		b.follow("Force it…")
		b.shows("h1", "Delete: 4 instances")

		b.open(app.url)
		b.follow("Undo all…")
		b.shows("#plan li", "2 × Depot.Refund undoes Depot.Charge")
		b.follow("Undo: 2 instances")
		b.jobEnds("complete", "2 undone")
		app.did("lost-1", "Reserve", "Charge", "Pack", "Dispatch", "Refund")
		b.follow("Overview")
		b.shows(".trouble h3", "unsettled Fulfil at Depot.Pack")
	})
}

func TestCompletedOrdersAreUndoneInBulkAfterAPreview(t *testing.T) {
	each(t, func(_ *testing.T, app *application, b *tab) {
		app.orders(depot.Order{}, runtime.StatusComplete, "a", "b")
		b.open(app.url + "instances")
		b.click("#tick-all")
		b.follow("Undo…")
		b.shows("#plan b", "Depot.Unpack", "Depot.Refund", "Depot.Release")
		b.follow("Undo: 2 instances")
		b.jobEnds("complete", "2 undone")
		app.reaches("a", runtime.StatusCancelled)
		app.did("b", "Reserve", "Charge", "Pack", "Dispatch", "Unpack", "Refund", "Release")
	})
}

func TestOneCauseIsListedSkippedOrRetriedAndTheReportIsTrue(t *testing.T) {
	each(t, func(_ *testing.T, app *application, b *tab) {
		app.failRefunds("o-1", "o-2", "o-3", "closed-1", "closed-2")
		b.open(app.url)
		b.follow("card account is closed")
		b.shows("#total, td.id", "2", "closed-2", "closed-1")

		b.follow("Overview")
		b.followIn(".causes li:first-child", "Retry…")
		b.follow("Retry rollback: 3 instances")
		b.jobEnds("ended with errors", "3 failed again")
		b.says("#all-failed_again", "refund o-2: the provider answered 503")

		b.follow("Overview")
		b.followIn(".causes li:last-child", "Skip…")
		b.fill("[name=reason]", "paid by cheque")
		b.follow("Skip rollback: 2 instances")
		b.jobEnds("complete", "2 skipped")
		b.says("#origin", "paid by cheque")

		app.depot.Mend("Refund")
		b.follow("Overview")
		b.follow("Retry all…")
		b.follow("Retry rollback: 3 instances")
		b.jobEnds("complete", "3 undone")
		app.did("closed-1", "Reserve", "Charge", "Pack", "Unpack", "Release")
		b.follow("Overview")
		b.shows("#rollbacks td", "3", "2", "·", "·")
		b.followIn("#rollbacks", "2")
		b.shows("td.state", "errored undo skipped", "errored undo skipped")
		b.open(app.url + "instances?id_prefix=o-1")
		b.shows("td.state", "errored rolled back")
	})
}

func TestTheListForgivesPastingAndRefusesAMisspeltFilter(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		app.orders(depot.Order{}, runtime.StatusComplete, "other")
		_, err := app.client.Start(t.Context(), "Fulfil", depot.Order{}, runtime.WithID("x-1"), runtime.WithMetadata(map[string]string{"customer": "ada"}))
		app.must(err)
		for _, page := range []string{"instances?status=complete&id-prefix=x", "action?do=delete&all=1&status=complete&id-prefix=x"} {
			b.open(app.url + page)
			b.says(".problem", `"id-prefix" is not a filter`)
			b.shows("td.id, [name=do], #confirm")
		}
		b.open(app.url + "instances")
		created := eval[string](b, `document.querySelector("td.when time").title`)
		for field, pasted := range map[string]string{"id_prefix": " x-1 ", "metadata": " customer = ada ", "since": created} {
			b.open(app.url + "instances")
			b.fill("[name="+field+"]", pasted)
			b.follow("Filter")
			b.shows("td.id", "x-1")
		}
		b.open(app.url + "instances?find=+x-1+")
		b.shows("h1 .mono", "x-1")
		day := created[:len(time.DateOnly)]
		b.open(app.url + "instances?id_prefix=x&since=" + day + "&until=" + day)
		b.follow("Show all of " + day)
		b.shows("td.id", "x-1")
	})
}

func TestTicksAndQuestionsSurviveGoingBackAndSigningInAgain(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		app, b := newApplication(t, source, people...), newTab(t)
		for _, id := range numbered("q-", 52) {
			app.start("Unserved", id, 1)
		}
		b.signIn(app.url+"instances", adaToken)
		b.follow("Older")
		b.click("#tick-all")
		b.follow("Pause…")
		b.follow("Go back")
		b.shows("tr:has(:checked) td.id", "q-1", "q-0")
		b.follow("Newer")
		b.shows("tbody tr:first-child td.id", "q-51")

		signOut := func() {
			eval[bool](b, `(r => (r.open("POST", "sign-out", false), r.send(), true))(new XMLHttpRequest())`)
		}
		b.click("[name=ticked]")
		for _, button := range []string{"Pause…", "Pause: 1 instance"} {
			signOut()
			b.follow(button)
			b.fill("[name=token]", adaToken)
			b.follow("Sign in")
			b.shows("h1, #targets li", "Pause: 1 instance", "q-51")
		}
		b.follow("Pause: 1 instance")
		b.jobEnds("complete", "1 done")
		b.says("#origin", "by ada")
		b.back()
		b.says("h1", "Pause: ")
	})
}
