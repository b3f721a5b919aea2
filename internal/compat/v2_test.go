package compat

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

// databasesV2 hold what format 2 has added. Each has a file of its own.
var databasesV2 = []database{conversations, orders, workers, definitions}

// database is a stored database, and what is in it.
type database struct {
	name        string
	isEncrypted bool
	// situations has an entry for each instance. They are left in this order, and finished in it.
	situations []situation
}

// situation says how an instance is left, and what finishing it must do. Any of its actions may be nil.
//
// The texts have run1 in place of the key of the instance's first run, and so on. So they say which idempotency key each call has.
type situation struct {
	id string
	// leave runs with a worker. All workers are then lost, and afterwards runs with none.
	leave, afterwards action
	// left is what the instance shows in the stored database, as stage.show puts it.
	left string

	// finish runs on the restored database, with new workers.
	finish action
	// calls are the attempts that those workers must make, and ended is what the instance must then show.
	calls []string
	ended string
}

// action does something about one instance.
type action func(s *stage, id string)

func (a action) do(s *stage, id string) {
	if a != nil {
		a(s, id)
	}
}

func (d database) histories() string { return filepath.Join("histories", d.name) }

func (d database) ids() (ids []string) {
	for _, x := range d.situations {
		ids = append(ids, x.id)
	}
	return ids
}

// checkLeft also checks that the database has no instance without a situation.
func (d database) checkLeft(s *stage) {
	page, err := s.admin.List(s.ctx, runtime.Filter{}, "", 100)
	if s.must(err); len(page.Instances) != len(d.situations) {
		s.t.Errorf("the database lists %d instances, want %d", len(page.Instances), len(d.situations))
	}
	for _, x := range d.situations {
		s.expect(x.id+" was left", s.show(x.id), x.left)
	}
}

// TestRecordVersion2 checks that today's code still brings the instances to the states that the stored ones were left in.
func TestRecordVersion2(t *testing.T) {
	for _, d := range databasesV2 {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			if *record {
				testdb.Each(t, d.leave)
			} else {
				d.leave(t, testdb.SQLitePath(t)) // MySQL would take four times as long
			}
		})
	}
}

func (d database) leave(t *testing.T, source string) {
	s := newStage(t, source, d.isEncrypted, recorded)
	s.work("1")
	for _, x := range d.situations {
		x.leave.do(s, x.id)
	}
	s.loseWorkers()
	for _, x := range d.situations {
		x.afterwards.do(s, x.id)
	}
	if d.checkLeft(s); !t.Failed() {
		save(t, source, d.name)
		saveHistories(t, source, d.histories(), d.ids())
	}
}

func TestVersion2InstancesFinish(t *testing.T) {
	t.Parallel()
	for _, d := range databasesV2 {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			v2.restoreEach(t, d.name, d.finish)
		})
	}
}

func (d database) finish(t *testing.T, source string) {
	s := newStage(t, source, d.isEncrypted, deployedLater)
	d.checkLeft(s)
	s.work("1", queuesV2...)
	s.work("2")
	for _, x := range d.situations {
		x.finish.do(s, x.id)
	}
	for _, x := range d.situations {
		s.awaitEnd(x.id)
	}
	s.stopWorkers()
	calls := s.handlers.takeCalls()
	for _, x := range d.situations {
		s.expect(x.id+" ended", s.show(x.id), x.ended)
		s.expect(x.id+" called", s.nameKeys(x.id, strings.Join(calls[x.id], "\n")), strings.Join(x.calls, "\n"))
		delete(calls, x.id)
	}
	if len(calls) > 0 {
		t.Errorf("handlers ran for %q too", slices.Sorted(maps.Keys(calls)))
	}
}

func TestVersion2HistoriesReplay(t *testing.T) {
	register := newProgram(t, new(handlers), deployedLater)
	for _, d := range databasesV2 {
		for _, id := range d.ids() {
			v2.replay(t, d.histories(), id, func(w *runtime.Worker) { register(w, queuesV2...) })
		}
	}
}

// show puts what Describe and Pending say of an instance on one line, without times.
func (s *stage) show(id string) string {
	i := s.describe(id)
	facts := []string{string(i.Status)}
	add := func(isSo bool, format string, args ...any) {
		if isSo {
			facts = append(facts, fmt.Sprintf(format, args...))
		}
	}
	add(i.Run > 1, "run %d", i.Run)
	add(i.Version != "", "version %s", i.Version)
	add(i.MovingTo != "", "moving to %s", i.MovingTo)
	add(i.ConcurrencyKey != "", "key %s", i.ConcurrencyKey)
	add(i.Priority != 0, "priority %d", i.Priority)
	add(len(i.Metadata) > 0, "metadata %v", i.Metadata)
	add(len(i.Published) > 0, "published %s", i.Published)
	add(i.Output != nil, "output %s", i.Output)
	add(i.Err != nil, "error %v", i.Err)
	if r := i.Rollback; r != nil {
		add(true, "rollback %s", r.Outcome)
		add(r.Failures != nil, "failures %v", r.Failures)
		add(r.Skipped != nil, "skips %v", r.Skipped)
	}
	add(i.HasEarlierEffects, "earlier effects")
	for _, e := range i.Effects {
		add(true, "%s %s", e.Step, e.State)
	}
	for _, v := range i.States {
		add(true, "state %s %s", v.Name, v.Status)
	}
	for _, a := range i.Attempts {
		add(true, "attempt %d of %s %s on %s", a.Attempt, a.Handler, a.State, a.Queue)
	}
	pending, err := s.admin.Pending(s.ctx, id)
	s.must(err)
	for _, e := range pending {
		add(true, "pending %s", strings.TrimSpace(fmt.Sprint(e.Kind, " ", e.Name)))
	}
	return s.nameKeys(id, strings.Join(facts, "; "))
}
