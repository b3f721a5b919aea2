package storagetest

import (
	"fmt"
	"strings"

	"github.com/sagagen/saga/internal/storage"
)

// pin creates an instance of a version.
func (f *Fixture) pin(id, workflow, version string, hold storage.Hold) storage.Instance {
	f.Helper()
	w := Creation(id)
	w.Workflow, w.Version, w.Hold = workflow, version, hold
	return f.Apply(w)
}

// claimVersion claims all that is due in a version's line, and checks what that is.
func (f *Fixture) claimVersion(version string, want ...string) {
	f.Helper()
	claimed, err := ClaimDue(f.Context(), f.Store, Rival, []string{storage.LineOf(Workflow, version)}, 100)
	f.Must(err)
	f.sameIDs("claimed of version "+version, idsOf(claimed), want...)
	for _, in := range claimed {
		f.Equal("workflow and version", []string{in.Workflow, in.Version}, []string{Workflow, version})
	}
}

var versions = []behaviour{
	{"PinnedInstanceWaitsInTheLineOfItsVersion", func(f *Fixture) {
		line := storage.LineOf(Workflow, "v1")
		view := f.View(Workflow, line)
		in := f.pin("a", Workflow, "v1", storage.Enqueue)
		f.glance(view, storage.Head{Workflow: line, Lane: storage.Begun, Due: in.Updated})
		f.pin("b", Workflow, "v10", storage.Enqueue)
		f.pin("c", Workflow, "", storage.Enqueue)
		f.claimVersion("", "c")
		f.claimVersion("v1", "a")
		unfinished, err := f.Store.Unfinished(f.Context(), line, 9)
		f.Must(err)
		f.sameIDs("unfinished", idsOf(unfinished), "a")
		f.Must(f.Store.Release(f.Context(), Rival, []string{"a"}))
		f.claimVersion("v1", "a")
	}},

	{"EachWriteSetsTheVersion", func(f *Fixture) {
		w := Change(f.Start("a", storage.Keep))
		w.Version = "v1"
		in := f.Apply(w)
		f.Equal("version", in.Version, "v1")
		w = Change(in)
		w.Hold = storage.Enqueue
		f.Apply(w)
		f.claimVersion("", "a")
	}},

	{"MessageMovesOnlyAnInstanceWithNoOwner", func(f *Fixture) {
		for id, hold := range map[string]storage.Hold{"owned": storage.Keep, "due": storage.Enqueue, "parked": storage.Park} {
			f.pin(id, Workflow, "v1", hold)
			f.Send(storage.Message{ID: id, MoveTo: "v2"}, nil)
			f.Send(message(id, "moves nothing"), nil)
		}
		f.Equal("version of the owned one", f.Row("owned").Version, "v1")
		f.claimVersion("v1")
		f.claimVersion("v2", "due", "parked")
	}},

	{"LineThatIsTooLongIsRefused", func(f *Fixture) {
		longest := strings.Repeat("v", storage.MaxLine+1-len(storage.LineOf(Workflow, "v")))
		creation, change := Creation("new"), Change(f.pin("a", Workflow, longest, storage.Keep))
		for _, w := range []storage.Write{creation, change} {
			w.Version = longest + "v"
			_, err := f.Store.Write(f.Context(), []storage.Write{w})
			f.is(err, storage.ErrLineTooLong)
		}
		change.Version, change.Hold = longest, storage.Park
		before := f.Apply(change)
		f.Send(storage.Message{ID: "a", MoveTo: "w" + longest}, storage.ErrLineTooLong)
		f.Equal("row", f.Row("a"), before)
		f.Equal("version", before.Version, longest)

		creation.Workflow = storage.LineOf(Workflow, "v1")
		if _, err := f.Store.Write(f.Context(), []storage.Write{creation}); err == nil {
			f.Fatal("a workflow may be named like a line")
		}
	}},

	{"SelectionOfWorkflowsHasAllTheirVersions", func(f *Fixture) {
		groups := []storage.Group{
			{Workflow: "W"}, {Workflow: "W", Version: "\x00"}, {Workflow: "W", Version: "v1"}, {Workflow: "W", Version: "\xff"},
			{Workflow: "W\x00"}, {Workflow: "W\x00A"}, {Workflow: "X", Version: "v1"}, {Workflow: strings.Repeat("Y", 255)},
		}
		for i, g := range groups {
			f.pin(fmt.Sprint(i), g.Workflow, g.Version, storage.Park)
		}
		selects := func(s storage.Selection, indexes ...int) {
			f.Helper()
			var (
				ids  []string
				want []storage.Tally
			)
			for _, i := range indexes {
				ids, want = append(ids, fmt.Sprint(i)), append(want, storage.Tally{Group: groups[i], N: 1})
				want[len(want)-1].Status = storage.Running
			}
			tallies, err := f.Store.Count(f.Context(), s, 9)
			f.Must(err)
			f.Equal("tallies", tallies, want)
			listed, err := f.Store.List(f.Context(), storage.Filter{Selection: s}, 9)
			f.Must(err)
			f.sameIDs("listed", idsOf(listed), ids...)
		}
		selects(storage.Selection{}, 0, 1, 2, 3, 4, 5, 6, 7)
		selects(storage.Selection{Workflows: []string{"W"}}, 0, 1, 2, 3)
		selects(storage.Selection{Workflows: []string{"W\x00", "X", groups[7].Workflow}}, 4, 6, 7)
		selects(storage.Selection{Workflows: []string{storage.LineOf("W", "v1")}})
		selects(storage.Selection{Version: "v1"}, 2, 6)
		selects(storage.Selection{IsPinned: true}, 1, 2, 3, 6)
		selects(storage.Selection{Workflows: []string{"W"}, Version: "v1"}, 2)
		selects(storage.Selection{Workflows: []string{"W"}, IsPinned: true}, 1, 2, 3)
	}},

	{"KeysOfAPinnedInstanceExpireUnderItsWorkflow", func(f *Fixture) {
		f.pin("a", Workflow, "v1", storage.Keep)
		f.Send(storage.Message{ID: "a", Key: "k"}, nil)
		f.Expire(storage.MessageKeys, f.soon())
		f.Send(storage.Message{ID: "a", Key: "k"}, nil)
		f.Inbox("a", nil, nil)
	}},
}
