package main

import (
	"os/user"
	"testing"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/test/depot"
	"github.com/sagagen/saga/runtime"
)

func TestASkipNamesItsStepAndIsRefusedOnceAnotherFails(t *testing.T) {
	eachDesk(t, func(d *desk) {
		d.Break("Dispatch", "no courier")
		d.Break("Refund", "503")
		d.Break("Release", "the warehouse is shut")
		d.order(depot.Order{}, "a")
		d.agrees("a", "Reserve Charge Pack Unpack", "left undo_failed undone")
		seen := d.ok("describe", "a").lacks("with Depot.Reserve")
		revision := d.rest("a").Revision

		d.Mend("Refund")
		d.ok(seen.suggested("To retry the rollback of Depot.Charge")...)
		d.agrees("a", "Reserve Charge Pack Unpack Refund", "undo_failed undone undone")
		d.fails("Depot.Charge (call 1) is undone", seen.suggested("If you have dealt with Depot.Charge")...)
		d.fails("Depot.Charge (call 1) is undone", "retry-rollback", "a", "--step", "Depot.Charge#1")
		for _, action := range []string{"skip-rollback", "retry-rollback", "delete", "restart"} {
			if code := d.run(1, []string{action, "a", "--reason", "stale", "--if-revision", revision, "--json"}).code(); code != wire.CodeChanged {
				d.t.Errorf("a stale %s fails with %s", action, code)
			}
		}
		d.fails("it is empty", "retry-rollback", "a", "--if-revision", "")
		d.fails("it is empty", "undo", "a", "--step", " ")
		d.agrees("a", "Reserve Charge Pack Unpack Refund", "undo_failed undone undone")
	})
}

func TestASkippedRefundIsNeverCalledRolledBackNorChargedAgain(t *testing.T) {
	eachDesk(t, func(d *desk) {
		d.Break("Dispatch", "no courier")
		d.order(depot.Order{}, "refunded")
		d.Break("Refund", "503")
		d.order(depot.Order{}, "a")
		d.ok("skip-rollback", "a", "--step", "Depot.Charge", "--reason", "ticket 7", "--user", "bo")
		d.agrees("a", "Reserve Charge Pack Unpack Release", "undone skipped undone")
		d.ok("list", "--skipped").shows("a Fulfil errored undo skipped").lacks("rolled back", "refunded")
		d.ok("describe", "a").shows("Depot.Charge skipped", "ticket 7").lacks("rolled back", "Every step")

		d.Mend("Dispatch")
		d.fails("Depot.", "restart", "refunded", "--from", "Depot.Dispatch")
		d.fails("Depot.", "restart", "a", "--from", "Depot.Pack")
		d.fails("Depot.Charge", "restart", "a")
		d.agrees("a", "Reserve Charge Pack Unpack Release", "undone skipped undone")

		d.ok("restart", "a", "--force", "--reason", "the customer has paid again")
		d.agrees("a", "Reserve Charge Pack Unpack Release Reserve Charge Pack Dispatch", "kept kept kept")
		now := d.ok("history", "a").shows("run 2 by ann; reason: the customer has paid again").lacks("ticket 7")
		d.ok(now.suggested("The run before")...).shows("rollback_step_skipped", "by bo; reason: ticket 7")
		d.ok("describe", "a", "--run", "1").shows("undo skipped").says("an earlier run").lacks("saga undo", "Revision")
		d.fails("it has no run 3", "history", "a", "--run", "3")
		d.fails("from 1", "history", "a", "--run", "0")
	})
}

func TestACommittedStepIsNotSaidToBeUndone(t *testing.T) {
	eachDesk(t, func(d *desk) {
		d.Break("Dispatch", "no courier")
		d.order(depot.Order{Final: true}, "a")
		d.agrees("a", "Reserve Charge Pack Unpack", "committed committed undone")
		d.ok("describe", "a").shows("stands for good: Depot.Reserve and Depot.Charge. Undone: Depot.Pack.").lacks("Every step", "saga undo")
	})
}

func TestAParentIsNotRestartedOntoItsChildsID(t *testing.T) {
	eachDesk(t, func(d *desk) {
		d.Break("Dispatch", "no courier")
		d.order(depot.Order{Child: "box"}, "a")
		d.fails("box", "restart", "a")
		d.agrees("a", "Reserve Charge Refund Release", "undone undone undone")
		d.agrees("box", "Pack Unpack", "undone")
		d.ok("describe", "box").shows("box cancelled rolled back")
	})
}

func TestAnUnsettledEffectIsFoundKeptAndSettled(t *testing.T) {
	eachDesk(t, func(d *desk) {
		d.order(depot.Order{}, "fine")
		d.order(depot.Order{Approvals: 1}, "cut")
		d.ok("terminate", "cut")
		d.rest("cut")
		d.LoseReplies("Charge")
		d.order(depot.Order{OnCredit: true}, "lost-1", "lost-2")
		d.Break("Charge", "the card is blocked")
		d.order(depot.Order{OnCredit: true}, "blocked")

		wantSame(d.t, "the unsettled", d.listed("--unsettled", "--error", " blocked "), "blocked")
		d.fails("takes no value", "undo", "--unsettled=false", "--yes")
		d.fails("may still stand", "delete", "lost-1")
		d.fails("may still stand", "delete", "cut")
		if o := decode[wire.Overview](d.ok("overview", "--json")); len(o.Troubles) != 0 || len(o.Unsettled) != 2 || len(o.Unsettled[0].Causes) != 2 {
			d.t.Errorf("the troubles are %+v, and the unsettled effects %+v", o.Troubles, o.Unsettled)
		}
		overview := d.ok("overview").shows("Unsettled effects in Fulfil, at Depot.Charge: 3", "2 the connection was reset", "1 the card is blocked")
		undo := overview.suggested("the connection was reset")
		d.ok(append(undo, "--dry-run")...).says("Depot.Refund Depot.Charge 2").lacks("Release", "blocked\n")
		d.ok(append(undo, "--yes", "--wait")...).shows("2 undone")
		d.agrees("lost-1", "Reserve Charge Pack Dispatch Refund", "kept undone kept")

		d.fails("name it with --step", "skip-rollback", "blocked", "--reason", "never charged")
		d.ok("skip-rollback", "--unsettled", "--step", "Depot.Charge", "--reason", "never charged", "--yes", "--wait").shows("1 skipped")
		d.agrees("blocked", "Reserve Pack Dispatch", "kept skipped kept")
		d.ok("undo", "cut")
		d.agrees("cut", "Reserve Charge Pack Unpack Refund Release", "undone undone undone")
		d.ok("overview").shows("no effect is unsettled")
		d.agrees("fine", "Reserve Charge Pack Dispatch", "kept kept kept")
		d.ok("reindex").shows("Marked 0 instances.")
		d.ok("reindex", "Fulfill").says("no worker has ever had a workflow")
	})
}

func TestUndoShowsItsHandlersAndCallsJustThose(t *testing.T) {
	eachDesk(t, func(d *desk) {
		d.order(depot.Order{Child: "box"}, "a")
		d.order(depot.Order{}, "b-1", "b-2")
		d.order(depot.Order{Approvals: 1}, "waiting")
		d.ok("undo", "a", "--dry-run").shows("Depot.Unpack Depot.Pack box\n", "Depot.Refund Depot.Charge\n", "Depot.Release Depot.Reserve\n")
		d.fails("has not ended", "undo", "waiting")
		d.fails(`no call of "Depot.Refund"`, "undo", "a", "--step", "Depot.Refund")
		d.fails("give an id, or filters", "undo", "--step", "Depot.Charge", "--yes")
		d.fails("has ended", "cancel", "a").says("saga undo --dry-run a")
		d.terminal, d.stdin, d.env["NO_COLOR"] = true, "n\n", "1"
		d.fails("Depot.Refund", "undo", "a").says("Undo all of a? [y/N]", "not confirmed")
		d.agrees("a", "Reserve Charge Dispatch", "kept kept kept")

		d.stdin = "y\n"
		d.ok("undo", "a", "--step", "Depot.Charge", "--reason", "goodwill").lacks("Release")
		d.agrees("a", "Reserve Charge Dispatch Refund", "kept undone kept")
		d.ok("history", "a").shows("undo_ordered Depot.Charge by ann; reason: goodwill", "workflow_completed as it had ended before")
		d.ok("undo", "a")
		d.agrees("a", "Reserve Charge Dispatch Refund Release", "undone undone undone")
		d.agrees("box", "Pack Unpack", "undone")
		d.fails("nothing to undo", "undo", "a")

		d.ok("undo", "--id-prefix", "b-", "--step", "Depot.Charge", "--wait").says("Depot.Refund Depot.Charge 2", "Undo Depot.Charge of 2 instances?").shows("2 undone")
		d.agrees("b-2", "Reserve Charge Pack Dispatch Refund", "kept undone kept")
	})
}

func TestAnOrderThatNoWorkerTakesIsShownAsPending(t *testing.T) {
	eachDesk(t, func(d *desk) {
		d.order(depot.Order{Approvals: 2}, "a")
		d.stop()
		d.ok("send", "a", "Approval", "--payload", `{"by": "cy"}`).says("No worker is running")
		d.alsoRegister = nil
		d.stop = d.work() // which lacks the workflow
		delete(d.env, "SAGA_USER")
		me, err := user.Current()
		d.must(err)
		d.ok("cancel", "a", "--reason", "fraud").says("No live worker can take this instance of Fulfil")
		d.ok("describe", "a").shows("Pending event_received Approval", "by ann", "Pending cancel_requested", "by "+word(me.Username)+"; reason: fraud", "No live worker")
		if i := decode[wire.Instance](d.ok("describe", "a", "--json")); len(i.Pending) != 2 || !i.NoWorker {
			d.t.Errorf("pending is %+v, and no_worker is %v", i.Pending, i.NoWorker)
		}

		d.stop()
		d.Break("Void", "503")
		d.Break("Dispatch", "no courier")
		d.alsoRegister = d.Register
		d.work()
		d.agrees("a", "Reserve Charge Pack Unpack Refund Release", "undone undone undone")
		_, err = d.admin.Client().Start(d.ctx, "Fulfil", depot.Order{Insured: true}, runtime.WithID("b"))
		d.must(err)
		d.until(func() bool { return len(d.listed("--status", "rolling_back", "--error", "503")) == 1 })
		d.ok("cancel", "b").says("It was rolling back already")

		// Pausing twice leaves it paused, and keeps the rollback's error in view.
		d.ok("pause", "b")
		d.ok("pause", "b")
		d.until(func() bool { return len(decode[wire.Instance](d.ok("describe", "b", "--json")).Pending) == 0 })
		d.ok("describe", "b").shows("b paused", "Depot.Insure undoing", "503", "Under way rollback_attempt_errored")
	})
}

func TestAStartWhoseIDExistsSaysThatNothingStarted(t *testing.T) {
	eachDesk(t, func(d *desk) {
		d.ok("workflows", "Fulfil").shows("Examples", "--input {", `"cents":0`, `Approval --payload {"by":""}`)
		start := []string{"start", "Fulfil", "--id", "a", "--input", `{"cents": 5}`}
		d.ok(append(start, "--wait")...).says("Started a.").lacks("Nothing")
		d.ok(append(start, "--wait")...).says("Nothing started: a exists already").lacks("Started a")
		if !decode[wire.Started](d.ok(append(start, "--json")...)).Existed {
			d.t.Error("the JSON does not say that it existed")
		}
		d.fails("nothing started", "start", "Fulfil", "--id", "a", "--input", `{"cents": 6}`)
		d.fails("only spaces", "start", "Fulfil", "--id", "  ", "--input", `{"cents": 6}`)
		d.agrees("a", "Reserve Charge Pack Dispatch", "kept kept kept")
	})
}

func TestWhatIsPastedWorksAndWhatIsMisspeltIsRefused(t *testing.T) {
	eachDesk(t, func(d *desk) {
		d.begin("a", "fine", runtime.StatusComplete, runtime.WithMetadata(map[string]string{"tenant": "acme"}))
		d.begin("b", "fine", runtime.StatusComplete)
		d.begin(" b", "declined", runtime.StatusErrored)
		d.ok("describe", " a\n").shows("a complete")
		d.ok("describe", " b").shows("' b' errored")
		d.fails("not found", "describe", "--base64", wire.EncodeID(" a"))
		created := d.rest("a").Created
		for _, since := range []string{moment(created), created.Format("2006-01-02 15:04:05.000 UTC"), " 5 min ago"} {
			listed := d.listed("--workflow", " Transfer", "--status", "complete, errored", "--metadata", " tenant = acme ", "--id-prefix", "a ", "--since", since)
			wantSame(d.t, "since "+since, listed, "a")
		}
		wantSame(d.t, "a prefix whose space is the id's own", d.listed("--id-prefix", " b"), " b")
		d.ok("list", "--since", "2026-05-01", "--until", "2026-05-01").says("--until is not after --since")
		d.fails("unknown flag", "undo", "--status", "complete", "--idprefix", "x", "--yes")
	})
}
