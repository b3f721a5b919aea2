package storagetest

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// View returns the heads of the workflows' lanes, for a worker that will ask for them again in a day.
func (f *Fixture) View(workflows ...string) storage.View {
	f.Helper()
	heads, now, err := f.Store.Heads(f.Context(), workflows)
	f.Must(err)
	return storage.View{Workflows: workflows, Heads: heads, Until: now.Add(24 * time.Hour)}
}

// glance checks that a glance finds these heads, which are in the order of workflow and lane, and nothing else.
func (f *Fixture) glance(view storage.View, want ...storage.Head) {
	f.Helper()
	news, err := f.Store.Glance(f.Context(), Owner, view)
	f.Must(err)
	slices.SortFunc(news.Heads, func(a, b storage.Head) int {
		return cmp.Or(cmp.Compare(a.Workflow, b.Workflow), cmp.Compare(a.Lane, b.Lane))
	})
	f.Equal("news", news, storage.News{Heads: want})
}

// queueAt creates an instance that would be the given head, if its lane had no earlier one.
func (f *Fixture) queueAt(head storage.Head) storage.Head {
	f.Helper()
	w := Creation("")
	w.ID, w.Workflow, w.Hold, w.Wake, w.Lane = fmt.Sprint(w.Token), head.Workflow, storage.ParkUntil, head.Due, head.Lane
	switch {
	case head.Lane == storage.Rollbacks:
		w.Status = storage.RollingBack
	case head.Lane == storage.Unstarted:
		w.Status = storage.Queued
	case head.Lane.IsThrottled():
		w.Hold = storage.Throttle
	case head.Lane.IsReferred():
		w.Hold = storage.Refer
	}
	f.Apply(w)
	return head
}

var glances = []behaviour{
	{"GlanceFindsWhatIsAheadOfTheViewInEachLane", func(f *Fixture) {
		lanes := []storage.Lane{storage.Rollbacks, storage.Begun, storage.ThrottledAt("Mail"), storage.Unstarted}
		fill := func(workflow string, due time.Time) (heads []storage.Head) {
			for _, lane := range lanes {
				heads = append(heads, f.queueAt(storage.Head{Workflow: workflow, Lane: lane, Due: due}))
			}
			return heads
		}
		later := f.now().Add(time.Hour)
		f.Start("owned", storage.Keep)
		f.Start("parked", storage.Park)
		f.Start("retired", storage.Retire)
		fill(Workflow, later)
		view := f.View("Empty", Workflow)
		f.glance(view)

		fill("Another worker's", later.Add(-2*time.Hour))
		fill(Workflow, later)
		fill(Workflow, later.Add(time.Minute))
		f.glance(view)
		f.glance(view, fill(Workflow, later.Add(-time.Microsecond))...)

		fill("Empty", later.Add(time.Minute))
		f.glance(view, slices.Concat(fill("Empty", later), fill(Workflow, later.Add(-2*time.Hour)))...)
	}},

	{"GlanceLooksBetweenTheLanesThatTheViewHas", func(f *Fixture) {
		now := f.now()
		f.queueAt(storage.Head{Workflow: Workflow, Lane: storage.Unstarted, Due: now.Add(-time.Hour)})
		f.queueAt(storage.Head{Workflow: Workflow, Lane: storage.Rollbacks, Due: now.AddDate(1, 0, 0)})
		view := f.View(Workflow)
		f.glance(view)
		f.glance(view,
			f.queueAt(storage.Head{Workflow: Workflow, Lane: storage.Rollbacks, Due: view.Until.Add(-time.Microsecond)}),
			f.queueAt(storage.Head{Workflow: Workflow, Lane: storage.Begun, Due: view.Until.Add(-time.Microsecond)}),
			f.queueAt(storage.Head{Workflow: Workflow, Lane: storage.ThrottledAt("Mail"), Due: view.Until.Add(time.Hour)}))
	}},

	{"GlanceTakesManyWorkflows", func(f *Fixture) {
		now, workflows := f.now(), make([]string, 1100)
		var known []storage.Head
		for i := range workflows {
			if workflows[i] = fmt.Sprintf("%040d", i); i < 150 {
				known = append(known, storage.Head{Workflow: workflows[i], Lane: storage.Unstarted, Due: now.Add(time.Duration(i) * time.Second)})
			}
		}
		f.glance(storage.View{Workflows: workflows, Heads: known, Until: now.Add(time.Hour)},
			f.queueAt(storage.Head{Workflow: workflows[149], Lane: storage.Unstarted, Due: now}),
			f.queueAt(storage.Head{Workflow: workflows[1099], Lane: storage.Begun, Due: now}))
	}},

	{"GlanceFindsAllOrSaysThatItHasNot", func(f *Fixture) {
		view := f.View(Workflow)
		batch := make([]storage.Write, 100)
		for i := range batch {
			batch[i] = Creation(fmt.Sprint(i))
			batch[i].Status, batch[i].Hold = storage.Queued, storage.Enqueue
		}
		f.Batch(batch, storage.Applied)
		f.Start("begun", storage.Enqueue)
		f.Send(message(f.Start("owned", storage.Keep).ID, "m"), nil)
		news, err := f.Store.Glance(f.Context(), Owner, view)
		f.Must(err)
		f.Equal("is partial, or has both heads and the signal", news.IsPartial || len(news.Heads) == 2 && len(news.Signals) == 1, true)
	}},
}
