package storagetest

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

func label(key, value string) []storage.Label { return storage.LabelsOf(map[string]string{key: value}) }

// stock creates n instances that differ in every way that a filter can tell, and returns them as a list would.
func (f *Fixture) stock(n int) (all []storage.Instance) {
	var (
		batch []storage.Write
		ids   []string
	)
	for i := range n {
		w := Creation(fmt.Sprintf("%s%d", []string{"a", "a", "a%", "a\xff", "b"}[i%5], i))
		w.Workflow, w.Status, w.Hold = []string{"V", "W", "W"}[i%3], storage.Complete, storage.Retire
		if i > 21 && i%4 == 0 {
			w.Version = fmt.Sprint("v", i/4%2)
		}
		if i%7 == 0 {
			w.Status, w.Summary = storage.Errored, storage.Summary{Rollback: []storage.RollbackOutcome{storage.RollbackComplete, storage.RollbackFailed}[i%2], Step: "A", Note: "n"}
		}
		w.Labels = storage.LabelsOf(map[string]string{"all": "", "tenth": fmt.Sprint(i % 10)})
		if batch, ids = append(batch, w), append(ids, w.ID); len(batch) == n/4 || i == n-1 {
			f.Batch(batch, storage.Applied)
			batch = nil
		}
	}
	all, err := f.Store.Get(f.Context(), ids)
	f.Must(err)
	slices.SortFunc(all, func(a, b storage.Instance) int { return a.Position().Compare(b.Position()) })
	return all
}

// WantEveryFilterToList checks lists among n instances.
func (f *Fixture) WantEveryFilterToList(n int) {
	all := f.stock(n)
	middle, failed := all[n/2].Created, storage.Selection{Rollback: storage.RollbackFailed}
	type row = storage.Instance
	for name, c := range map[string]struct {
		filter storage.Filter
		keep   func(row) bool
	}{
		"nothing":          {storage.Filter{}, func(row) bool { return true }},
		"workflow":         {storage.Filter{Selection: storage.Selection{Workflows: []string{"V", "X"}}}, func(r row) bool { return r.Workflow == "V" }},
		"status":           {storage.Filter{Selection: storage.Selection{Statuses: []storage.Status{storage.Errored}}}, func(r row) bool { return r.Status == storage.Errored }},
		"outcome":          {storage.Filter{Selection: failed}, func(r row) bool { return r.Rollback == storage.RollbackFailed }},
		"step":             {storage.Filter{Selection: storage.Selection{Step: "A"}}, func(r row) bool { return r.Step == "A" }},
		"since":            {storage.Filter{Selection: storage.Selection{Since: middle}}, func(r row) bool { return !r.Created.Before(middle) }},
		"until":            {storage.Filter{Selection: storage.Selection{Until: middle}}, func(r row) bool { return r.Created.Before(middle) }},
		"updated":          {storage.Filter{UpdatedBefore: middle}, func(r row) bool { return r.Updated.Before(middle) }},
		"version":          {storage.Filter{Selection: storage.Selection{Version: "v1"}}, func(r row) bool { return r.Version == "v1" }},
		"pinned, prefix":   {storage.Filter{Selection: storage.Selection{IsPinned: true}, Prefix: "a"}, func(r row) bool { return r.Version != "" && r.ID[0] == 'a' }},
		"workflow, prefix": {storage.Filter{Selection: storage.Selection{Workflows: []string{"W"}}, Prefix: "a"}, func(r row) bool { return r.Workflow == "W" && r.ID[0] == 'a' }},
		"prefix":           {storage.Filter{Prefix: "a"}, func(r row) bool { return r.ID[0] == 'a' }},
		"wildcard":         {storage.Filter{Prefix: "a%"}, func(r row) bool { return r.ID[1] == '%' }},
		"label":            {storage.Filter{Labels: label("all", "")}, func(row) bool { return true }},
		"no such label":    {storage.Filter{Labels: label("al", "l")}, func(row) bool { return false }},
		"two labels":       {storage.Filter{Labels: append(label("all", ""), label("tenth", "3")...)}, func(r row) bool { return strings.HasSuffix(r.ID, "3") }},
		"label, outcome":   {storage.Filter{Selection: failed, Labels: label("all", "")}, func(r row) bool { return r.Rollback == storage.RollbackFailed }},
	} {
		var got []string
		for limit := n / 3; ; {
			page, err := f.Store.List(f.Context(), c.filter, limit)
			f.Must(err)
			if got = append(got, idsOf(page)...); len(page) < limit {
				break
			}
			c.filter.After = new(page[limit-1].Position())
		}
		f.Equal("list by "+name, got, idsOf(slices.DeleteFunc(slices.Clone(all), func(r row) bool { return !c.keep(r) })))
	}
}

var catalog = []behaviour{
	{"ListPagesThroughWhatMatchesNewestFirst", func(f *Fixture) { f.WantEveryFilterToList(40) }},

	{"CountStopsAtItsLimitInEachGroup", func(f *Fixture) {
		f.stock(21)
		tally := func(workflow string, status storage.Status, rollback storage.RollbackOutcome, step string, n int) storage.Tally {
			return storage.Tally{Group: storage.Group{Workflow: workflow, Status: status, Rollback: rollback, Step: step}, N: n}
		}
		got, err := f.Store.Count(f.Context(), storage.Selection{}, 10)
		f.Must(err)
		f.Equal("counts", got, []storage.Tally{
			tally("V", storage.Complete, "", "", 6), tally("V", storage.Errored, storage.RollbackComplete, "A", 1), tally("W", storage.Complete, "", "", 10),
			tally("W", storage.Errored, storage.RollbackComplete, "A", 1), tally("W", storage.Errored, storage.RollbackFailed, "A", 1),
		})
		got, err = f.Store.Count(f.Context(), storage.Selection{Workflows: []string{"W"}, Statuses: []storage.Status{storage.Complete, storage.Stuck}}, math.MaxInt32)
		f.Must(err)
		f.Equal("counts", got, []storage.Tally{tally("W", storage.Complete, "", "", 12)})
	}},

	{"MessageThatSetsAStatusClearsTheOutcome", func(f *Fixture) {
		w := Creation("a")
		w.Status, w.Summary = storage.Errored, storage.Summary{Rollback: storage.RollbackFailed, Step: "A", Note: string(Noise(storage.MaxNote))}
		in := f.Apply(w)
		f.Equal("summary", in.Summary, w.Summary)
		f.Send(storage.Message{ID: "a", Reopen: true, Status: storage.RollingBack}, nil)
		late := Change(in)
		late.Summary = w.Summary
		f.Equal("summary", f.Apply(late).Summary, storage.Summary{Step: "A", Note: w.Note})
	}},

	{"RelabellingReplacesTheLabelsOfOneInstance", func(f *Fixture) {
		for _, id := range []string{"a", "b"} {
			w := Creation(id)
			w.Labels = storage.LabelsOf(map[string]string{"kept": "", "stage": "old"})
			f.Apply(w)
		}
		finds := func(labels []storage.Label, want ...string) {
			f.Helper()
			found, err := f.Store.List(f.Context(), storage.Filter{Labels: labels}, 3)
			f.Must(err)
			f.Equal("found", idsOf(found), want)
		}
		w := Change(f.Row("a"))
		w.Relabel, w.Labels = true, storage.LabelsOf(map[string]string{"kept": "", "stage": "new"})
		f.Apply(w)
		f.Write(w, storage.Repeated)
		f.Apply(Change(f.Row("a")))
		finds(label("kept", ""), "b", "a")
		finds(label("stage", "old"), "b")
		finds(label("stage", "new"), "a")

		w = Change(f.Row("b"))
		w.Relabel, w.Labels, w.Owner = true, label("stage", "new"), Rival
		f.Write(w, storage.Fenced)
		finds(label("stage", "new"), "a")
		w.Labels, w.Owner = nil, Owner
		f.Apply(w)
		finds(label("kept", ""), "a")
	}},

	{"LabelsGoWithTheirInstance", func(f *Fixture) {
		w := Creation("a")
		w.Labels = label("k", "v")
		f.Apply(w)
		f.Delete("a")
		f.Start("a", storage.Keep)
		found, err := f.Store.List(f.Context(), storage.Filter{Labels: w.Labels}, 1)
		f.Must(err)
		f.sameIDs("found", idsOf(found))
		f.Delete("a")
		f.Apply(w)
	}},

	{"FirstSubscriptionToAKeyStaysUntilItOrItsInstanceGoes", func(f *Fixture) {
		a, b := storage.Subscription{Topic: "t", Key: "a", Value: "1"}, storage.Subscription{Topic: "t", Key: "b", Value: "2", Instance: "i"}
		rival := storage.Subscription{Topic: "t", Key: "a", Value: "3"}
		for _, s := range []storage.Subscription{b, a, rival, {Topic: "T", Key: "a"}} {
			f.Must(f.Store.Subscribe(f.Context(), s))
		}
		want := func(after string, limit int, want ...storage.Subscription) {
			got, err := f.Store.Subscribers(f.Context(), "t", after, limit)
			f.Must(err)
			f.Equal("subscribers", got, want)
		}
		f.Must(f.Store.Unsubscribe(f.Context(), rival))
		want("", 1, a)
		want("a", 9, b)
		f.Start("i", storage.Keep)
		f.Delete("i")
		want("", 9, a)
		f.Must(f.Store.Unsubscribe(f.Context(), a))
		want("", 9)
	}},

	{"WorkersAreThoseWithALease", func(f *Fixture) {
		f.Register(Owner, time.Hour)
		f.Register(Rival, 0)
		f.Start("a", storage.Keep)
		info := Noise(storage.MaxWorkerInfo)
		f.Must(f.Store.PutWorker(f.Context(), Owner, info))
		_, err := f.Store.Renew(f.Context(), Owner, time.Hour)
		f.Must(err)
		workers, err := f.Store.Workers(f.Context())
		f.Must(err)
		f.Equal("workers", workers, []storage.Worker{{ID: Owner, Info: info, Instances: 1}})
		infos, err := f.Store.WorkerInfos(f.Context())
		f.Must(err)
		f.Equal("infos", infos, [][]byte{info})
	}},

	{"WorkflowsAreThoseWithADefinition", func(f *Fixture) {
		f.Define("b", Noise(600<<10))
		f.Define("a", nil)
		names, err := f.Store.Workflows(f.Context())
		f.Must(err)
		f.Equal("names", names, []string{"a", "b"})
	}},
}
