package bulk

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/runtime"
)

const (
	// A process stores its job once in each savePeriod, and is taken for dead once it has not for a lease.
	savePeriod = 400 * time.Millisecond
	lease      = 15 * time.Second

	// Beginning a job deletes those that are older than jobLife, and those that are over and not among the newest keptJobs.
	jobLife  = 30 * 24 * time.Hour
	keptJobs = 200
)

// Jobs are the bulk actions in a store. Any process can show or stop one, or finish one whose own process has died.
type Jobs struct {
	admin  *runtime.Admin
	store  *hub.Hub
	codecs []history.Codec
	kept   int
}

// NewJobs returns the jobs in the store of admin.
func NewJobs(admin *runtime.Admin) *Jobs {
	js := &Jobs{admin: admin, kept: keptJobs}
	js.store, js.codecs = backendOf(admin).Backend()
	return js
}

// Begin stores a job for the selection. No order is given until the caller runs the Runner, which it must do at once.
//
// A key that is not empty makes the call safe to repeat: the same key, action and targets give the same job, and its Runner then
// does nothing.
func (js *Jobs) Begin(ctx context.Context, s *Selection, o Options, key string) (*Runner, error) {
	if err := errors.Join(o.check(), (&Options{Reason: s.Action.Args.Reason}).check()); err != nil {
		return nil, err
	}
	id := jobID(cmp.Or(key, rand.Text()), s)
	entries, err := js.entriesOf(ctx, s.Targets)
	if err != nil {
		return nil, err
	}
	h := &head{Action: s.Action.Name, Rate: o.Rate, By: o.By, Owner: newToken(), Began: time.Now(), Selected: len(entries), Counts: count(entries)}
	text, err := json.Marshal(terms{s.Action.Args, s.Filter, cmp.Or(o.Reason, s.Action.Args.Reason)})
	if err == nil {
		h.Terms, err = js.seal(string(text))
	}
	if err == nil {
		err = js.tidy(ctx)
	}
	if err == nil {
		_, err = js.writePage(ctx, id, 0, 0, h)
	}
	if err != nil {
		return nil, fmt.Errorf("store the bulk job: %w", err)
	}
	r := &Runner{ID: id, jobs: js, owner: h.Owner, selection: s, options: o, entries: entries}
	if err := r.storePages(ctx); errors.Is(err, errTakenOver) {
		return &Runner{ID: id}, nil
	} else if err != nil {
		return nil, fmt.Errorf("store the bulk job: %w", err)
	}
	return r, nil
}

func jobID(key string, s *Selection) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %#v", key, s.Action.Name, s.Action.Args)
	for _, t := range s.Targets {
		fmt.Fprintf(sum, " %q", t)
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// entriesOf gives a revision to each target that has none. Only that keeps a restart from being repeated when a job is finished.
func (js *Jobs) entriesOf(ctx context.Context, targets []Target) ([]entry, error) {
	entries, seen := make([]entry, 0, len(targets)), make(map[string]bool, len(targets))
	for _, t := range targets {
		if seen[t.ID] {
			continue
		}
		seen[t.ID] = true
		e := entry{ID: []byte(t.ID), Revision: t.Revision, Step: []byte(t.Step), Fate: NotReached}
		if t.Revision == "" {
			i, err := js.admin.Client().Describe(ctx, t.ID)
			if e.Revision = i.Revision; errors.Is(err, runtime.ErrNotFound) {
				e.Fate, e.Message = Refused, js.note(err)
			} else if err != nil {
				return nil, err
			}
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// tidy deletes old jobs. It also brings the others up to date, so that what the next job achieves is not put down to them.
func (js *Jobs) tidy(ctx context.Context) error {
	all, err := js.List(ctx)
	for i, j := range all {
		isSurplus := i >= js.kept-1 && j.IsOver() && j.State != Interrupted
		if err == nil && !j.State.IsLive() && (isSurplus || time.Since(j.Began) > jobLife) {
			err = js.store.DeleteJob(ctx, j.ID)
		}
	}
	return err
}

// Finish takes over a job that was interrupted, for the user by. The caller must run the Runner at once. No instance gets its order
// twice, even if the earlier process is only frozen. The orders are still in the name of whoever began the job.
func (js *Jobs) Finish(ctx context.Context, id, by string) (*Runner, error) {
	r := &Runner{ID: id, jobs: js, owner: newToken(), isTakeover: true, unsaved: map[int]bool{}}
	h, err := js.changeHead(ctx, id, func(h *head) error {
		if state := h.state(); state != Interrupted && h.Owner != r.owner {
			return fmt.Errorf("%w: the bulk job is %s, and only one that was interrupted can be finished", runtime.ErrRefused, state)
		}
		t, err := js.termsOf(h)
		if err != nil {
			return fmt.Errorf("%w: the bulk job cannot be read here: %w", runtime.ErrRefused, err)
		}
		action, err := Named(h.Action, t.Args)
		r.selection, r.options = &Selection{Action: action, Filter: t.Filter, admin: js.admin}, Options{By: h.By, Reason: t.Reason, Rate: h.Rate}
		h.Owner, h.FinishedBy, h.Ended = r.owner, by, time.Time{}
		return err
	})
	for i := 0; err == nil && i < h.pages(); i++ {
		var page []entry
		page, _, err = js.readEntries(ctx, id, i)
		r.entries = append(r.entries, page...)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Stop has a job give no more orders, within about a second. Those that it has given are still carried out.
func (js *Jobs) Stop(ctx context.Context, id, by string) (Job, error) {
	wasInterrupted := false
	h, err := js.changeHead(ctx, id, func(h *head) error {
		state := h.state()
		if state != Running && state != Interrupted {
			return errNoChange
		}
		if h.IsStopped, h.StoppedBy = true, by; state == Interrupted {
			wasInterrupted = true
			h.release()
		}
		return nil
	})
	if err == nil && wasInterrupted {
		h, err = js.revise(ctx, h, js.findUnrecorded(h))
	}
	if err != nil {
		return Job{}, err
	}
	return js.follow(ctx, h)
}

// Get returns a job, with what has become of its rollbacks by now. A final fate is stored when it is first seen, and stays.
func (js *Jobs) Get(ctx context.Context, id string) (Job, error) {
	h, err := js.readHead(ctx, id)
	if err != nil {
		return Job{}, err
	}
	return js.follow(ctx, h)
}

// List is Get for every job, newest first. It leaves out one that is damaged.
func (js *Jobs) List(ctx context.Context) (all []Job, err error) {
	pages, err := backoff.Retry(ctx, storage.IsRefusal, func() ([]storage.JobPage, error) { return js.store.JobHeads(ctx) })
	if err != nil {
		return nil, fmt.Errorf("list the bulk jobs: %w", err)
	}
	for _, p := range pages {
		if h, err := decodeHead(p); err == nil {
			j, err := js.follow(ctx, h)
			if err != nil { // its last known counts are better than no list
				j = js.describe(h)
			}
			all = append(all, j)
		}
	}
	slices.SortStableFunc(all, func(a, b Job) int { return b.Began.Compare(a.Began) })
	return all, ctx.Err()
}

// Await calls Get until the job is over, and gives each answer to report unless that is nil. With an error it returns the last answer.
func (js *Jobs) Await(ctx context.Context, id string, report func(Job)) (last Job, err error) {
	for pauses := (backoff.Backoff{First: 20 * time.Millisecond, Max: 2 * time.Second}); ; {
		j, err := js.Get(ctx, id)
		if err != nil {
			return last, err
		}
		if last = j; report != nil {
			report(j)
		}
		if j.IsOver() {
			return j, nil
		}
		if err := pauses.Wait(ctx); err != nil {
			return j, err
		}
	}
}

// Entries returns the first instances that have each of the fates, in the order of the selection: up to limit for each fate, or all
// if that is not positive.
func (js *Jobs) Entries(ctx context.Context, j Job, limit int, fates ...Fate) (found []Entry, err error) {
	wanted := map[Fate]int{}
	for _, fate := range fates {
		if n := j.Counts[fate]; n > 0 {
			wanted[fate] = min(n, cmp.Or(max(limit, 0), n))
		}
	}
	for i := 0; i*entriesPerPage < j.Selected && len(wanted) > 0; i++ {
		page, _, err := js.readEntries(ctx, j.ID, i)
		if errors.Is(err, runtime.ErrNotFound) { // the job is still being stored, or its process died while it was
			break
		} else if err != nil {
			return nil, err
		}
		for _, e := range page {
			if wanted[e.Fate] > 0 {
				message, _ := js.unseal(e.Message)
				found = append(found, Entry{string(e.ID), e.Fate, message})
				wanted[e.Fate]--
			}
		}
		maps.DeleteFunc(wanted, func(_ Fate, n int) bool { return n == 0 })
	}
	return found, nil
}

// follow brings a job up to date, unless its own process does that.
func (js *Jobs) follow(ctx context.Context, h *head) (j Job, err error) {
	if j = js.describe(h); j.State.IsLive() || !h.HasPages || j.Open() == 0 && h.Owner == 0 {
		return j, nil
	}
	t, _ := js.termsOf(h) // without its step, an undo is judged as a whole
	h, err = js.revise(ctx, h, func(ctx context.Context, page []entry) (bool, error) {
		return js.judge(ctx, j.ID, Action{Name: j.Action, Args: t.Args}, page)
	})
	if err != nil {
		return j, err
	}
	return js.describe(h), nil
}

// revise has change go through the pages of a job that has no live process, and stores what differs then.
func (js *Jobs) revise(ctx context.Context, h *head, change func(context.Context, []entry) (isChanged bool, err error)) (*head, error) {
	counts := map[Fate]int{}
	for i := range h.pages() {
		page, _, err := js.readEntries(ctx, h.id, i)
		isChanged := false
		if err == nil {
			isChanged, err = change(ctx, page)
		}
		if err == nil && isChanged {
			err = js.mergeEntries(ctx, h.id, i, page)
		}
		if err != nil {
			return nil, err
		}
		for _, e := range page {
			counts[e.Fate]++
		}
	}
	return js.changeHead(ctx, h.id, func(now *head) error {
		isOvertaken := !maps.Equal(now.Counts, h.Counts)
		if now.state().IsLive() || isOvertaken || now.Owner == 0 && maps.Equal(now.Counts, counts) {
			return errNoChange
		}
		now.Counts = counts
		now.release()
		return nil
	})
}

// findUnrecorded returns a change that finds the orders which a process gave after it last stored its job. They are among the first
// entries that it seems not to have reached.
func (js *Jobs) findUnrecorded(h *head) func(context.Context, []entry) (bool, error) {
	action, _ := Named(h.Action, Args{})
	misses := 0
	return func(ctx context.Context, page []entry) (isChanged bool, err error) {
		for i := 0; i < len(page) && misses < entriesPerPage && err == nil; i++ {
			if page[i].Fate != NotReached {
				continue
			}
			var hasOrder bool
			if hasOrder, err = js.hasOrder(ctx, h.id, string(page[i].ID)); hasOrder {
				page[i].Fate, isChanged, misses = action.firstFate(), true, 0
			} else {
				misses++
			}
		}
		return isChanged, err
	}
}
