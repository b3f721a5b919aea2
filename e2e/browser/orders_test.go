package browser

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sagagen/saga/internal/test/depot"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

// clickTwice clicks a button, and then the same spot of the page that answers.
func (b *tab) clickTwice(label string) {
	b.t.Helper()
	x, y := b.locate(labelled("main", label))
	b.load(chromedp.MouseClickXY(x, y))
	if under := eval[string](b, `(e => e.className + ": " + e.innerText)(document.elementFromPoint(`+point(x, y)+`))`); !strings.HasPrefix(under, "button off") {
		b.t.Fatalf("the second click would land on %.80q", under)
	}
	b.do(chromedp.MouseClickXY(x, y))
}

func TestASecondClickOnPauseResumesNothing(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		app.order("order", depot.Order{Approvals: 1})
		app.reaches("order", runtime.StatusWaiting)
		other := newTab(t)
		other.open(app.url + "action?do=pause&id=order")

		b.open(app.url + "instance?id=order")
		b.clickTwice("Pause")
		b.comesToSay("h1, .row.mark .call", "order paused", "paused")
		// Someone else who asks for the same has what they wanted.
		other.confirm("me too")
		other.shows("h1", "order paused")
		b.clickTwice("Resume")
		b.comesToSay("h1, .row.mark .call", "order waiting", "paused", "resumed")

		b.open(app.url + "schedules")
		b.comesToShow(".schedule h2", "restock")
		b.clickTwice("Pause")
		b.open(app.url + "schedules")
		b.shows(".schedule h2", "restock paused")
	})
}

func TestTheSecondHalfOfADoubleClickSendsNoFormOfTheNextPage(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		app.order("order", depot.Order{Approvals: 1})
		app.reaches("order", runtime.StatusWaiting)
		b.open(app.url + "action?do=terminate&id=order")
		x, y := b.locate(labelled("main", "Terminate"))
		// The first half was on the page before. Its time is set ahead, since a busy machine takes longer than a double click does.
		eval[bool](b, `((x, y) => sessionStorage.setItem("saga-click", JSON.stringify({x, y, at: Date.now() + 60000, page: 1})))(`+point(x, y)+`),
			addEventListener("click", e => window.wasDropped = e.defaultPrevented), true`)
		b.do(chromedp.MouseClickXY(x, y))
		if !eval[bool](b, `window.wasDropped`) {
			t.Error("the form was sent")
		}
	})
}

func TestAPausedInstanceHasNoAttemptRunningAndKeepsItsRollbacksError(t *testing.T) {
	each(t, func(_ *testing.T, app *application, b *tab) {
		// The retry is due soon after the handler returns, which it does only once the instance is paused.
		isOut, isPaused := make(chan struct{}), make(chan struct{})
		app.depot.Intercept("Void", func(string) error {
			close(isOut)
			<-isPaused
			return runtime.RetryAfter(context.DeadlineExceeded, time.Millisecond)
		})
		app.depot.Break("Pack", "no boxes")
		app.order("order", depot.Order{Insured: true})
		<-isOut
		b.open(app.url + "instance?id=order")
		b.follow("Pause")
		b.comesToSay(".row.mark .call", "paused")
		close(isPaused)
		b.comesToShow("#effect-3 .cause", "The rollback's latest error: context deadline exceeded")
		b.says("#effect-3", "it is not tried while the instance is paused")
		b.shows(".glyph.running, rect.running, .row .undo .tag[title]")
	})
}

func TestOrdersThatNoWorkerHasTakenShowAsPending(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		app, b := newApplication(t, source, signedIn("ann")), newTab(t)
		app.order("waits", depot.Order{Approvals: 2})
		app.reaches("waits", runtime.StatusWaiting)
		app.failedOrder("failed", "Refund")
		app.stopWorker()

		b.open(app.url + "instance?id=failed")
		b.followIn("#effect-2", "Skip rollback…")
		b.says("#no-worker", "No live worker has this workflow")
		b.confirm("by hand")
		b.says("#pending", "Skip the rollback of Depot.Charge", "by ann: by hand", "No live worker has the workflow Fulfil")
		b.shows("#effect-2 .buttons > *")

		b.open(app.url + "instance?id=waits")
		b.follow("Send event…")
		b.fill("[name=json]", `{"by": "bob"}`)
		b.follow("Send")
		b.follow("Cancel…")
		b.confirm("")
		b.says("#pending", "The event Approval", "Cancel, sent", "Nothing happens until one starts")

		app.depot.Mend("Refund")
		app.startWorker()
		b.comesToSay("h1, #pending", "waits cancelled rolled back")
	})
}

func TestCancellingWhatIsRollingBackSaysThatItWouldDoNothing(t *testing.T) {
	each(t, func(_ *testing.T, app *application, b *tab) {
		app.depot.Break("Void", "503")
		app.depot.Break("Pack", "no boxes")
		app.order("order", depot.Order{Insured: true})
		app.reaches("order", runtime.StatusRollingBack)
		b.open(app.url + "instance?id=order")
		b.shows(".heading .buttons > :not(.off)", "Send event…", "Pause", "Terminate…")
		b.open(app.url + "action?do=cancel&id=order")
		b.says(".problem", "would change nothing", "already rolling back")
		b.shows("#confirm")
	})
}

func TestAnUndoThatAWorkerRefusesLaterShowsOnThePage(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		before, after := rig.Bare(t), rig.Bare(t)
		before.Sequence(before.Step("Charge"))
		after.Sequence(after.Plain("Charge"))
		app.stopWorker()
		app.startWorker(before.Register)
		_, err := app.client.Start(t.Context(), "W", "in", runtime.WithID("order"))
		app.must(err)
		app.reaches("order", runtime.StatusComplete)
		app.stopWorker()

		b.open(app.url + "instance?id=order")
		b.follow("Undo all…")
		b.confirm("returned")
		b.says("#pending", "Undo")
		app.startWorker(after.Register)
		b.comesToSay("h1, .row.mark .call", "order complete", "order refused: undo ordered")
		b.says("#refused", "has done nothing", "returned", "UndoCharge")
	})
}

// point writes a place as the arguments of a script's function.
func point(x, y float64) string { return fmt.Sprint(x, ", ", y) }
