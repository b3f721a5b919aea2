package bulk

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/runtime"
)

// ErrStopped says that somebody has stopped the job that was being run.
var ErrStopped = errors.New("the bulk job has been stopped")

var errTakenOver = errors.New("this process was taken for dead, and no longer has the bulk job")

// Runner gives the orders of one job.
type Runner struct {
	// ID is the job's.
	ID string

	jobs      *Jobs // nil if the job had been begun already
	owner     int64
	selection *Selection // its targets are in entries
	options   Options
	// isTakeover says that another process has had the job.
	isTakeover bool

	mu      sync.Mutex
	entries []entry
	unsaved map[int]bool // indexes of pages
}

// Report has progress called as Options.Progress is. It must come before Run.
func (r *Runner) Report(progress func(Progress)) { r.options.Progress = progress }

// Run gives the orders that remain, as Selection.Run does, and counts those alone. It does not wait for rollbacks; Jobs.Await does.
// If ctx ends first, the job is interrupted and can be finished later. If it is stopped, the error is ErrStopped.
func (r *Runner) Run(ctx context.Context) (Result, error) {
	if r.jobs == nil {
		return Result{}, nil
	}
	var remaining []int
	for i := range r.entries {
		if r.entries[i].Fate == NotReached {
			remaining = append(remaining, i)
		}
	}
	t := tally{result: Result{Progress: Progress{Selected: len(remaining)}}, report: r.options.Progress}

	// What has begun is seen through after ctx has ended, so that the job knows of every order that it has given.
	lasting := context.WithoutCancel(ctx)
	ctx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	following, endFollowing := context.WithCancel(lasting)
	var background sync.WaitGroup
	background.Go(func() { repeat(following, 0, func() { r.keep(following, halt) }) })
	background.Go(func() { repeat(following, 4, func() { r.follow(following) }) })

	admin := r.options.terms(r.selection.admin, r.selection.Action)
	orders := ctx // a move waits long for its answer, and says by itself whether it is stored
	if r.selection.Action.Args.To == "" {
		admin, orders = backendOf(admin).WithOrderKey(orderKey(r.ID)), lasting
	}
	err := r.options.dispatch(ctx, r.options.limiter(), len(remaining), func(n int) {
		if ctx.Err() == nil {
			r.give(orders, admin, remaining[n], &t)
		}
	})
	endFollowing()
	background.Wait()
	if err != nil {
		err = context.Cause(ctx)
	}
	if _, unsaved := r.save(lasting, true); err == nil && unsaved != nil {
		err = fmt.Errorf("store the end of the bulk job: %w", unsaved)
	}
	return t.result, err
}

// repeat calls f after each savePeriod, or after rest times as long as its last call has taken if that is longer.
func repeat(ctx context.Context, rest int, f func()) {
	for pause := savePeriod; ; {
		select {
		case <-time.After(pause):
			began := time.Now()
			f()
			pause = max(savePeriod, time.Duration(rest)*time.Since(began))
		case <-ctx.Done():
			return
		}
	}
}

// give gives one entry its order.
func (r *Runner) give(ctx context.Context, admin *runtime.Admin, i int, t *tally) {
	r.mu.Lock()
	e := r.entries[i]
	r.mu.Unlock()
	target := e.target()
	row, err := instance.Row(ctx, instance.Retrying(r.jobs.store), target.ID)
	if row != nil {
		e.Token, e.Start = row.Token, row.RunStart
	}
	if err == nil {
		err = r.selection.order(ctx, admin, target)
	}
	if err != nil && ctx.Err() != nil && !errors.Is(err, runtime.ErrMovePending) {
		return
	}
	// An earlier process may have given the order, or this one with a reply that was lost.
	isRefusal := errors.Is(err, runtime.ErrRefused) && !errors.Is(err, runtime.ErrChanged)
	if err != nil && !errors.Is(err, runtime.ErrMovePending) && (!isRefusal || r.isTakeover) {
		if hasOrder, _ := r.jobs.hasOrder(ctx, r.ID, target.ID); hasOrder {
			err = nil
		}
	}
	switch {
	case err == nil:
		e.Fate = r.selection.Action.firstFate()
	case errors.Is(err, runtime.ErrMovePending):
		e.Fate = Pending
	case errors.Is(err, runtime.ErrChanged):
		e.Fate = Changed
	case isRefusal, errors.Is(err, runtime.ErrFinished), errors.Is(err, runtime.ErrInvalid):
		e.Fate, e.Message = Refused, r.jobs.note(err)
	default:
		e.Fate, e.Message = Failed, r.jobs.note(err)
	}
	r.mu.Lock()
	r.entries[i], r.unsaved[i/entriesPerPage] = e, true
	r.mu.Unlock()
	t.record(target.ID, err)
}

// keep stores the job, which renews the lease, and halts the orders if the job is stopped or no longer this process's. It halts them
// too if the store fails, since the instances that remain would otherwise all fail. The job can then be finished later.
func (r *Runner) keep(ctx context.Context, halt context.CancelCauseFunc) {
	if h, err := r.save(ctx, false); err != nil && ctx.Err() == nil {
		halt(fmt.Errorf("store the bulk job: %w", err))
	} else if err == nil && h.IsStopped {
		halt(ErrStopped)
	}
}

// follow looks at the rollbacks that are under way. After a failure they are looked at again later.
func (r *Runner) follow(ctx context.Context) {
	for index := 0; index*entriesPerPage < len(r.entries) && ctx.Err() == nil; index++ {
		before := r.page(index)
		after := slices.Clone(before)
		if isChanged, err := r.jobs.judge(ctx, r.ID, r.selection.Action, after); err != nil || !isChanged {
			continue
		}
		r.mu.Lock()
		for i, e := range after {
			if before[i].Fate.isOpen() {
				r.entries[index*entriesPerPage+i] = e
			}
		}
		r.unsaved[index] = true
		r.mu.Unlock()
	}
}

// page returns a copy of a page's entries.
func (r *Runner) page(index int) []entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.entries[index*entriesPerPage : min((index+1)*entriesPerPage, len(r.entries))])
}

// save stores the pages that have changed, and then the head, whose counts are thus never ahead of them.
func (r *Runner) save(ctx context.Context, isLast bool) (*head, error) {
	r.mu.Lock()
	counts, unsaved := count(r.entries), r.unsaved
	r.unsaved = map[int]bool{}
	r.mu.Unlock()
	for index := range unsaved {
		if err := r.jobs.mergeEntries(ctx, r.ID, index, r.page(index)); err != nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			maps.Copy(r.unsaved, unsaved)
			return nil, err
		}
	}
	isReleased := false
	return r.jobs.changeHead(ctx, r.ID, func(h *head) error {
		switch {
		case isReleased && h.Owner == 0:
			return errNoChange
		case h.Owner != r.owner:
			return errTakenOver
		}
		if h.Counts, h.HasPages = counts, true; isLast {
			h.Owner, h.Ended, isReleased = 0, time.Now(), true
		}
		return nil
	})
}

// storePages stores the entries of a new job. It first finds out whether the head is this Runner's, and renews the lease as it goes.
func (r *Runner) storePages(ctx context.Context) error {
	const pagesPerRenewal = 20
	for index := 0; index*entriesPerPage < len(r.entries); index++ {
		var err error
		if index%pagesPerRenewal == 0 {
			_, err = r.jobs.changeHead(ctx, r.ID, func(h *head) error {
				if h.Owner != r.owner {
					return errTakenOver
				}
				return nil
			})
		}
		if err == nil {
			_, err = r.jobs.writePage(ctx, r.ID, index+1, 0, r.page(index))
		}
		if err != nil {
			return err
		}
	}
	_, err := r.save(ctx, false)
	return err
}
