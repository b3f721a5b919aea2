package upgrade

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/test/testdb"
)

// askForUpgrade is in every error of the release about something that it cannot read.
const askForUpgrade = "upgrade saga"

func TestUpgrade(t *testing.T) {
	release := buildRelease(t)
	for name, scenario := range map[string]func(*cluster){
		"OldProgramsGoOnAfterTheMigration":              oldProgramsGoOnAfterTheMigration,
		"BothSidesWorkSideBySide":                       bothSidesWorkSideBySide,
		"NewWorkerTakesOverFromAKilledOldOne":           newWorkerTakesOverFromAKilledOldOne,
		"KilledNewWorkerIsLeftToAnotherNewOne":          killedNewWorkerIsLeftToAnotherNewOne,
		"OldWorkerThatIsSlowToReapLosesNoStep":          oldWorkerThatIsSlowToReapLosesNoStep,
		"ChildThatAnOldWorkerHasRetiredStaysTerminated": childThatAnOldWorkerHasRetiredStaysTerminated,
		"GoingBackWorksOnceNewInstancesHaveEnded":       goingBackWorksOnceNewInstancesHaveEnded,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testdb.Each(t, func(t *testing.T, source string) {
				t.Parallel()
				scenario(newCluster(t, release, source))
			})
		})
	}
}

func (c *cluster) wantToContain(what, got, want string) {
	c.Helper()
	if !strings.Contains(got, want) {
		c.Errorf("%s is %q; want it to contain %q", what, got, want)
	}
}

func oldProgramsGoOnAfterTheMigration(c *cluster) {
	oldWorker, oldClient := c.old("worker").work(), c.old("client")
	before := c.awaitWaiting(c.start(oldClient, "before", courses...))
	forNewClient := c.awaitWaiting(c.start(oldWorker, "for the new client", courses...))
	during := c.start(oldWorker, "during", courses...)
	newClient := c.today("client")
	after := c.start(oldClient, "after", courses...)
	for _, transfers := range [][]transfer{before, during, after} {
		c.decide(oldClient, c.awaitWaiting(transfers))
		c.awaitEnd(transfers)
	}

	_, opening := c.launch("late old program", c.release, c.source)
	c.wantToContain("the error of an old program that starts late", opening.Err, "upgrade the program")

	// The old worker can read neither a start nor an event of the new client's. It must say so, and call nothing.
	unreadable := c.start(newClient, "new", paid)[0]
	c.decide(newClient, forNewClient)
	for id, statement := range map[string]string{unreadable.id: "", "for the new client: approved": "Debit"} {
		c.awaitStatus(id, "stuck")
		c.wantToContain("the description of "+id, newClient.do(request{Verb: "describe", ID: id}), askForUpgrade)
		if got := c.ledger.statement(id); got != statement {
			c.Errorf("the ledger has %q for %s; want %q", got, id, statement)
		}
	}
	c.wantToContain("the old worker's log", oldWorker.log(), askForUpgrade)

	oldWorker.do(request{Verb: "stop"})
	c.today("worker").work()
	c.audit(oldClient, newClient)
}

// Which worker gets an instance is left to chance. Each must get on, or else the old worker must say why it does not.
func bothSidesWorkSideBySide(c *cluster) {
	oldWorker, oldClient := c.old("worker").work(), c.old("client")
	newWorker, newClient := c.today("worker").work(), c.today("client")
	deciders := map[transfer]*process{}
	for _, starter := range []*process{oldWorker, oldClient, newWorker, newClient} {
		for _, decider := range []*process{oldClient, newClient} {
			for _, t := range c.start(starter, fmt.Sprintf("from the %s, for the %s", starter.name, decider.name), courses...) {
				deciders[t] = decider
			}
		}
	}
	reaches := func(t transfer, id, status string) (has bool) {
		c.await(id+" to be "+status+", or the old worker to give up on it", func() bool {
			has = c.row(id).status == status
			return has || oldWorker.hasGivenUpOn(t)
		})
		return has
	}
	var delayed []transfer
	for _, t := range c.transfers {
		if t.decision == "" || reaches(t, t.waiter(), "waiting") {
			c.decide(deciders[t], []transfer{t})
		} else {
			delayed = append(delayed, t)
		}
	}
	for _, t := range c.transfers {
		reaches(t, t.id, t.ending.status())
	}

	oldWorker.do(request{Verb: "stop"})
	for _, t := range c.awaitWaiting(delayed) {
		c.decide(deciders[t], []transfer{t})
	}
	c.audit(oldClient, newClient)
}

func newWorkerTakesOverFromAKilledOldOne(c *cluster) {
	oldWorker, oldClient := c.old("worker").work(), c.old("client")
	waiting := c.awaitWaiting(c.start(oldWorker, "waiting", courses...))
	held := c.interrupt(oldClient, "held")
	newWorker := c.today("worker").work()
	oldWorker.Kill()
	c.decide(oldClient, waiting)
	c.awaitCalls(held, 2)
	c.audit(oldClient, newWorker)
}

func killedNewWorkerIsLeftToAnotherNewOne(c *cluster) {
	oldWorker, doomedOldWorker, oldClient := c.old("worker"), c.old("worker that is killed"), c.old("client")
	newWorker, newClient := c.today("worker that is killed").work(), c.today("client")
	held := append(c.interrupt(oldClient, "from the old client"), c.interrupt(newWorker, "from the new worker")...)
	toCancel := c.hold(oldClient, "from the old client", cancelledLate, "Credit")
	if n := oldClient.do(request{Verb: "workers"}); n != "1" {
		c.Errorf("the old client sees %s workers; want the new one", n)
	}
	newWorker.Kill()
	oldClient.do(request{Verb: "cancel", ID: toCancel.instance})
	left := map[string]row{}
	for _, s := range append(held, toCancel) {
		left[s.instance] = c.row(s.instance)
		c.wantOldClientToDoNoHarm(oldClient, newClient, s.instance)
	}
	if !slices.ContainsFunc(slices.Collect(maps.Values(left)), row.isBehind) {
		c.Error("no row is behind its history, so the old worker has nothing to get wrong")
	}

	// This worker's lease ends after the new one's. So whoever takes over from it has seen that both are dead.
	canary := c.hold(doomedOldWorker.work(), "canary", paid, "Debit")
	doomedOldWorker.Kill()
	oldWorker.work()
	c.awaitStatus(canary.instance, "complete")
	for id, was := range left {
		if is := c.row(id); was.isBehind() && is != was {
			c.Errorf("an old program has changed the row of %s, which was behind its history, from %+v to %+v", id, was, is)
		}
	}

	oldWorker.do(request{Verb: "stop"})
	c.today("worker").work()
	c.awaitCalls(held, 2)
	c.audit(oldClient, newClient)
}

// wantOldClientToDoNoHarm checks what an old client makes of an instance that has not ended and does not move.
func (c *cluster) wantOldClientToDoNoHarm(old, today *process, id string) {
	c.Helper()
	history := request{Verb: "history", ID: id}
	if seen := old.ask(history); seen.Err != "" {
		c.wantToContain("the error for the history of "+id, seen.Err, askForUpgrade)
	} else if whole := today.do(history); !strings.HasPrefix(whole, seen.Value) {
		c.Errorf("the old client sees the history of %s as %q; want the beginning of %q", id, seen.Value, whole)
	}
	for _, verb := range []string{"delete", "restart"} {
		c.wantToContain("the error for "+verb+" "+id, old.ask(request{Verb: verb, ID: id}).Err, "has not ended")
	}
}

// An old worker first finds the instances of a dead worker, and then locks them and frees any whose owner it does not know. A new
// worker may have taken one over in between.
func oldWorkerThatIsSlowToReapLosesNoStep(c *cluster) {
	if filepath.IsAbs(c.source) {
		c.Skip("needs a connection that can be held up")
	}
	// The slow worker never gets to claim, so the instance goes to the new one.
	const looking, reaping, claiming = "SELECT id,expires_us-", "WHERE expires_us<=", "MIN(due_us)"
	link := newProxy(c.T, c.source, looking, reaping, claiming)
	link.release(looking)
	doomedWorker, slowWorker, oldClient := c.old("worker that is killed").work(), c.open("old worker that is slow", c.release, link.dsn), c.old("client")
	id := c.hold(doomedWorker, "held", declined, "Debit").instance
	refund := step{id, "Refund"} // the write that starts it changes nothing else
	c.ledger.hold(refund)
	doomedWorker.Kill()
	slowWorker.work()
	c.await("the old worker to begin reaping", func() bool { return link.timesSent(reaping) > 0 })

	newWorker := c.today("worker").work()
	c.awaitCalls([]step{refund}, 1)
	taken, looks := c.row(id), link.timesSent(looking)
	link.release(reaping)
	c.await("the old worker to look for dead workers again", func() bool { return link.timesSent(looking) > looks })
	if now := c.row(id); now.epoch != taken.epoch || now.isBehind() {
		c.Errorf("the row was %+v, and after the old worker's reaping is %+v", taken, now)
	}
	slowWorker.Kill()

	reclaim := step{id, "Reclaim"}
	reclaims := c.ledger.calls(reclaim)
	newWorker.Kill()
	c.audit(oldClient, c.today("next worker").work())
	if c.ledger.calls(reclaim) > reclaims {
		c.Error("Reclaim was called again, though the history had its result")
	}
}

// An old worker retires a terminated instance that it cannot read. It drops the order from the inbox, adds nothing to the history
// and does not tell the parent. The operator may have refunded by hand, so the parent's rollback must not revive it.
func childThatAnOldWorkerHasRetiredStaysTerminated(c *cluster) {
	oldWorker, oldClient := c.old("worker"), c.old("client")
	newWorker := c.today("worker").work()
	t := c.awaitWaiting(c.start(newWorker, "new", course{
		name: "parent", plan: "child", decision: "cancel", ending: ending{"cancelled", "Debit"}, child: ending{"terminated", "Debit"},
	}))[0]
	newWorker.do(request{Verb: "stop"})
	newWorker.do(request{Verb: "terminate", ID: t.childID()})
	oldWorker.work()
	c.await("the old worker to retire the child", func() bool { return oldWorker.hasGivenUpOn(t) && c.row(t.childID()).owner == 0 })
	oldWorker.do(request{Verb: "stop"})
	c.decide(newWorker.work(), c.transfers)
	c.audit(oldClient, newWorker)
}

// The statements are those that docs/deployments.md gives for going back.
func goingBackWorksOnceNewInstancesHaveEnded(c *cluster) {
	oldWorker := c.old("worker").work()
	waiting := c.awaitWaiting(c.start(oldWorker, "before", courses...))
	oldWorker.do(request{Verb: "stop"})
	newWorker := c.today("worker").work()
	ended := c.awaitWaiting(c.start(newWorker, "new", courses...))
	c.decide(newWorker, ended)
	c.awaitEnd(ended)
	newWorker.do(request{Verb: "stop"})
	for _, statement := range []string{"DELETE FROM saga_schema WHERE version=2", "DROP TABLE saga_earlier_runs", "DROP TABLE saga_key_times", "DROP TABLE saga_jobs", "DROP TABLE saga_replies", "DROP TABLE saga_retries", "DROP TABLE saga_sessions", "DROP TABLE saga_offers"} {
		_, err := c.db.Exec(statement)
		must(c.T, err)
	}

	oldWorker = c.old("worker that starts afterwards").work()
	c.decide(oldWorker, waiting)
	c.awaitEnd(waiting)
	c.audit(oldWorker, c.today("client that migrates again"))
}
