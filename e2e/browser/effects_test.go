package browser

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/test/depot"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

// fates finds the state of each effect on an instance's page.
const fates = ".effect .fate"

// says checks that the text of what the selector finds has each of the parts.
func (b *tab) says(selector string, parts ...string) {
	b.t.Helper()
	got := strings.Join(eval[[]string](b, textsOf(selector)), " | ")
	for _, part := range parts {
		if !strings.Contains(got, part) {
			b.t.Fatalf("%s lacks %q: %q", selector, part, got)
		}
	}
}

// comesToSay waits for a live page to show just the texts.
func (b *tab) comesToSay(selector string, want ...string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`%s.join("|") === %q`, textsOf(selector), strings.Join(want, "|")))
}

// confirm answers a question with a reason.
func (b *tab) confirm(reason string) {
	b.t.Helper()
	b.fill("[name=reason]", reason)
	b.followIn("main", eval[[]string](b, textsOf("#confirm"))[0])
}

// failedOrder leaves an order that could not be dispatched, and whose rollback has met the broken handlers.
func (a *application) failedOrder(id string, broken ...string) {
	a.t.Helper()
	for _, handler := range append(broken, "Dispatch") {
		a.depot.Break(handler, handler+" answered 503")
	}
	a.order(id, depot.Order{})
	a.reaches(id, runtime.StatusErrored)
}

// signedIn has every request come from the user, who may do everything.
func signedIn(name string) dashboard.Option {
	return dashboard.WithUser(func(*http.Request) (dashboard.User, bool) {
		return dashboard.User{Name: name, May: dashboard.Actions()}, true
	})
}

func TestASkipFromAStaleViewGivesUpNoOtherStep(t *testing.T) {
	each(t, func(t *testing.T, app *application, ann *tab) {
		app.failedOrder("order", "Refund", "Release")
		bob := newTab(t)
		bob.open(app.url + "instance?id=order")
		bob.followIn("#effect-2", "Skip rollback…")
		bob.shows("h1", "Skip rollback: Depot.Charge of order")

		ann.open(app.url + "instance?id=order")
		ann.shows(fates, "left", "undo failed", "undone")
		app.depot.Mend("Refund")
		ann.followIn("#effect-2", "Retry rollback")
		ann.comesToSay(fates+", h1 .status", "errored", "rollback failed", "undo failed", "undone", "undone")

		bob.confirm("refunded by hand")
		bob.says(".problem", "Nothing was done: the instance has changed")
		bob.says("#now", "the rollback has failed: Depot.Reserve")
		bob.shows("#confirm")
		bob.follow("Go to the instance")
		bob.shows(fates, "undo failed", "undone", "undone")

		// The page of an instance that has ended follows what another person does.
		app.depot.Mend("Release")
		ann.followIn("#effect-1", "Retry rollback")
		bob.comesToSay(fates+", .effect .buttons > *", "undone", "undone", "undone")
		app.did("order", "Reserve", "Charge", "Pack", "Unpack", "Refund", "Release")
	})
}

func TestOfTwoFailedRollbacksTheOneThatIsNamedIsSkipped(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		for _, handler := range []string{"Dispatch", "Refund", "Release"} {
			app.depot.Break(handler, "503")
		}
		_, err := app.client.Start(t.Context(), "Clear", nil, runtime.WithID("order"))
		app.must(err)
		app.reaches("order", runtime.StatusErrored)
		b.open(app.url + "instance?id=order")
		b.shows(fates, "undo failed", "undo failed")
		b.followIn("#effect-1", "Skip rollback…")
		b.confirm("released by hand")
		b.comesToSay(fates, "skipped", "undo failed")
	})
}

func TestASkippedRefundIsNeverCalledRolledBackNorChargedAgainUnforced(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		app, b := newApplication(t, source, signedIn("ann")), newTab(t)
		app.failedOrder("order", "Refund")
		b.open(app.url + "instance?id=order")
		b.followIn("#effect-2", "Skip rollback…")
		b.confirm("<b>ticket 7</b>")
		b.comesToSay("h1", "order errored undo skipped")
		b.shows("#standing", "Skipped by an operator, and not undone here: Depot.Charge. Undone: Depot.Reserve and Depot.Pack.")
		b.shows("#effect-2 .cause", "Skipped by ann: <b>ticket 7</b>")

		// Every later step would reuse the reservation, which was released.
		if rows := eval[[]string](b, `[...document.querySelectorAll(".row:has(a[href*=restart]) .call")].map(e => e.innerText.trim())`); len(rows) != 1 || rows[0] != "Depot.Reserve" {
			t.Errorf("a restart is offered from %q", rows)
		}
		b.follow("Restart…")
		b.confirm("")
		b.says(".problem", "Nothing was done.", "the rollback of Depot.Charge", "was skipped")
		b.fill("[name=from_step]", "Depot.Dispatch")
		b.click("[name=force]")
		b.confirm("")
		b.says(".problem", "Nothing was done.", "Depot.Reserve was rolled back")
		app.did("order", "Reserve", "Charge", "Pack", "Unpack", "Release")

		app.depot.Mend("Dispatch")
		b.fill("[name=from_step]", "")
		b.confirm("the customer has paid nothing")
		b.comesToSay("h1", "order complete")
		b.says("#begun", "Run again by ann: the customer has paid nothing")

		b.follow("Earlier run")
		b.shows("h1, #effect-2 .cause, main .buttons > *", "order errored undo skipped", "Skipped by ann: <b>ticket 7</b>")
		b.followIn(".tabs", eval[[]string](b, textsOf(".tabs a"))[1])
		b.shows(".history .who", "by ann: <b>ticket 7</b>")
		b.follow("Go to the current run")
		b.shows("h1", "order complete")
	})
}

func TestARestartWhoseChildsIDIsTakenIsRefusedBeforeAnyStep(t *testing.T) {
	each(t, func(_ *testing.T, app *application, b *tab) {
		app.order("order", depot.Order{Child: "parcel"})
		app.reaches("order", runtime.StatusComplete)
		b.open(app.url + "instance?id=order")
		b.follow("Restart…")
		b.confirm("")
		b.says(".problem", "Nothing was done.", `"parcel", which is taken`)
		app.did("order", "Reserve", "Charge", "Dispatch")
	})
}

func TestAnInstanceWithAnEffectThatMayStandIsSettledBeforeItIsDeleted(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		app.depot.LoseReplies("Charge")
		app.order("lost", depot.Order{OnCredit: true})
		app.reaches("lost", runtime.StatusComplete)
		app.depot.Mend("Charge")
		app.depot.Break("Void", "503")
		app.depot.Break("Pack", "no boxes")
		app.order("cut", depot.Order{Insured: true})
		b.open(app.url + "instance?id=cut")
		b.comesToShow("#effect-3 .cause", "The rollback's latest error: 503")
		b.follow("Terminate…")
		b.confirm("")

		for id, heading := range map[string]string{"lost": "lost complete unsettled", "cut": "cut terminated unsettled"} {
			b.open(app.url + "instance?id=" + id)
			b.comesToSay("h1, #pending", heading)
			b.follow("Delete…")
			b.says("#now", "May stand though nobody meant it to", "Depot.Charge")
			b.confirm("")
			b.says(".problem", "Nothing was done.")
			if _, err := app.client.Describe(t.Context(), id); err != nil {
				t.Fatal(err)
			}
		}

		b.open(app.url + "instance?id=lost")
		b.followIn("#effect-2", "Undo…")
		b.shows("#plan li", "Depot.Refund undoes Depot.Charge")
		b.confirm("charged in error")
		b.comesToSay(fates+", .row.mark .call", "kept", "undone", "kept", "undo ordered: Depot.Charge", "ends as before: completed")
		app.did("lost", "Reserve", "Charge", "Pack", "Dispatch", "Refund")

		b.open(app.url + "instance?id=cut")
		b.followIn("#effect-3", "Skip rollback…")
		b.confirm("voided by phone")
		b.comesToSay(fates, "left", "left", "skipped", "undone")
		b.says(".row.mark", "effect skipped: Depot.Insure", "voided by phone")
	})
}

func TestAnOrderIsUndoneWithItsChildAfterAPreview(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		app, b, child := newApplication(t, source, signedIn("ann")), newTab(t), newTab(t)
		app.order("order", depot.Order{Child: "parcel"})
		app.reaches("order", runtime.StatusComplete)
		child.open(app.url + "instance?id=parcel")
		child.shows("h1", "parcel complete")

		b.open(app.url + "instance?id=order")
		b.follow("Undo all…")
		b.shows("#plan li", "Depot.Unpack undoes Depot.Pack in the child parcel", "Depot.Refund undoes Depot.Charge", "Depot.Release undoes Depot.Reserve")
		app.did("order", "Reserve", "Charge", "Dispatch")
		b.confirm("returned")
		b.comesToSay("h1", "order cancelled rolled back")
		b.shows(".row.mark .call, .row.mark .who", "undo ordered", "by ann: returned")
		app.did("order", "Reserve", "Charge", "Dispatch", "Refund", "Release")
		child.comesToSay("h1, "+fates, "parcel cancelled rolled back", "undone")
		app.did("parcel", "Pack", "Unpack")
	})
}

func TestWhatIsCommittedIsNotCalledUndone(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		app.depot.Break("Dispatch", "no courier")
		app.order("order", depot.Order{Final: true})
		app.reaches("order", runtime.StatusErrored)
		app.did("order", "Reserve", "Charge", "Pack", "Unpack")
		b.open(app.url + "instance?id=order")
		b.shows("#standing", "Committed, and stands for good: Depot.Reserve and Depot.Charge. Undone: Depot.Pack.")

		_, err := app.client.Start(t.Context(), "Split", nil, runtime.WithID("split"))
		app.must(err)
		app.reaches("split", runtime.StatusComplete)
		b.open(app.url + "instance?id=split")
		b.shows(fates, "undone", "committed")
		b.shows(".row.step .undo", "Depot.Refund", "Depot.Refund committed")
		b.shows(".row:has(.glyph.back.complete) .call", "Depot.Charge")
	})
}

func TestAfterARestartFromAStepTheAxisHasTheStepsThatWereKept(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		app.order("order", depot.Order{})
		app.reaches("order", runtime.StatusComplete)
		b.open(app.url + "instance?id=order")
		b.click(".row:last-of-type summary")
		b.followIn(".row[open]", "Restart from here…")
		b.confirm("")
		b.comesToSay("h1", "order complete")
		app.did("order", "Reserve", "Charge", "Pack", "Dispatch", "Dispatch")
		labels := eval[[]string](b, `[...document.querySelectorAll(".axis text")].map(e => e.textContent)`)
		if strings.Count("|"+strings.Join(labels, "|"), "|0 ms") > 1 || len(labels) == 0 {
			t.Errorf("the axis reads %q", labels)
		}
	})
}

func TestARunThatHasContinuedAsNewCanBeOpened(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		code := rig.Bare(t)
		var wf *rig.Workflow
		wf = code.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			if in == "first" {
				return "", wf.Continue(ctx, "second")
			}
			return in, nil
		})
		app.stopWorker()
		app.startWorker(code.Register)
		app.must(wf.StartWith(app.client, "first", runtime.WithID("w")))
		app.reaches("w", runtime.StatusComplete)
		b.open(app.url + "instance?id=w")
		b.follow("Earlier run")
		b.shows("h1, .payloads pre, main .buttons > *", "w continued", `"first"`)
		b.follow("Later run")
		b.shows("h1, #earlier, .payloads pre", "w complete", `"second"`, `"second"`)
	})
}
