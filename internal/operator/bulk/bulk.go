// Package bulk holds the operator's actions, says which instances each applies to, and does one of them to many
// instances, for the command line and the dashboard.
//
// It works in two parts, so that a person can confirm in between: Select fixes the instances, and Run acts on each of
// them at most once. The package must not know about terminals or HTTP.
package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/sagagen/saga/runtime"
)

const (
	pageSize           = 1000
	defaultConcurrency = 8
)

// Selection is the instances that an action is about to be done to.
type Selection struct {
	Action Action
	IDs    []string // newest first

	admin   *runtime.Admin
	filter  *runtime.Filter // nil if a person picked the instances
	isNamed bool            // the action suits all the statuses that the filter has
}

// Select finds the instances that match the filter and that the action suits. It changes nothing.
func Select(ctx context.Context, admin *runtime.Admin, f runtime.Filter, action Action) (*Selection, error) {
	isNamed := action.SuitsIfNamed && len(f.Statuses) > 0
	if len(f.Statuses) == 0 { // there is no need to read the instances that the action cannot suit
		f.Statuses = action.Statuses()
	}
	s := &Selection{Action: action, admin: admin, filter: &f, isNamed: isNamed}
	for id, err := range s.matches(ctx, pageSize) {
		if err != nil {
			return nil, err
		}
		s.IDs = append(s.IDs, id)
	}
	return s, nil
}

// Pick returns a selection of instances that a person has named. None of them is ever skipped, so whatever keeps the
// action from one is reported as a failure.
func Pick(admin *runtime.Admin, ids []string, action Action) *Selection {
	return &Selection{Action: action, IDs: ids, admin: admin}
}

func (s *Selection) suits(status runtime.Status, o runtime.Outcome) bool {
	return s.isNamed || s.Action.Suits(status, o)
}

// matches yields the instances that the action is for at this moment.
func (s *Selection) matches(ctx context.Context, size int) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if s.filter == nil {
			for _, id := range s.IDs {
				if !yield(id, nil) {
					return
				}
			}
			return
		}
		for cursor, more := "", true; more; more = cursor != "" {
			page, err := s.admin.List(ctx, *s.filter, cursor, size)
			if err != nil {
				yield("", err)
				return
			}
			for _, i := range page.Instances {
				suitsVersion := s.Action.SuitsVersion == nil || s.Action.SuitsVersion(i.Version)
				if suitsVersion && s.suits(i.Status, i.Rollback) && !yield(i.ID, nil) {
					return
				}
			}
			cursor = page.Next
		}
	}
}

// Options says how a selection is run. The zero value is as fast as the store allows.
type Options struct {
	// Rate is the most actions in a second, or 0 for no limit.
	Rate float64
	// Concurrency is the most actions at once. The default is 8.
	Concurrency int
	// Progress, if set, is called after each change of the counts, one call at a time.
	Progress func(Progress)
}

// Progress counts instances. The others add up to the first once a run has come to its end.
type Progress struct {
	Selected int
	Done     int
	Skipped  int // they no longer matched when the run came to them
	Failed   int
	Pending  int // their moves are stored, and no worker has answered yet
}

// Handled counts the instances that the run is done with.
func (p Progress) Handled() int { return p.Done + p.Skipped + p.Failed + p.Pending }

// Result is how a run went.
type Result struct {
	Progress
	Failures   []Failure
	PendingIDs []string
}

// Failure is an instance on which the action failed.
type Failure struct {
	ID  string
	Err error
}

// Run does the action to each selected instance that still matches. A failure on one does not stop the rest. An error
// means that ctx ended or the store could not be listed; the result then counts what is known to have been done.
func (s *Selection) Run(ctx context.Context, o Options) (Result, error) {
	t := tally{result: Result{Progress: Progress{Selected: len(s.IDs)}}, report: o.Progress}
	if !(o.Rate >= 0) || o.Concurrency < 0 {
		return t.result, fmt.Errorf("%w: the rate and the concurrency must be numbers, and not negative", runtime.ErrInvalid)
	}
	var actions errgroup.Group
	actions.SetLimit(cmp.Or(o.Concurrency, defaultConcurrency))
	passed, err := s.dispatch(ctx, o.Rate, func(id string) {
		actions.Go(func() error {
			if err := s.Action.Do(s.admin, ctx, id); err == nil || ctx.Err() == nil || errors.Is(err, runtime.ErrMovePending) {
				t.record(id, err, s.filter != nil && s.movedOn(ctx, id, err))
			}
			return nil
		})
	})
	if err = cmp.Or(actions.Wait(), err, ctx.Err()); err == nil && passed > 0 {
		t.change(func(r *Result) { r.Skipped += passed })
	}
	return t.result, err
}

// movedOn reports whether an action failed only because the instance no longer needs it, as when a rollback that was
// being retried has just succeeded by itself.
func (s *Selection) movedOn(ctx context.Context, id string, failure error) bool {
	if !errors.Is(failure, runtime.ErrRefused) {
		return errors.Is(failure, runtime.ErrFinished) || errors.Is(failure, runtime.ErrNotFound)
	}
	i, err := s.admin.Client().Describe(ctx, id)
	var outcome runtime.Outcome
	if i.Rollback != nil {
		outcome = i.Rollback.Outcome
	}
	// One whose history cannot be read has no run, and says nothing of its rollback.
	return err == nil && i.Run > 0 && !s.suits(i.Status, outcome)
}

// dispatch calls start for each selected instance that still matches, and returns how many it left out. It lists them
// again, about a second ahead of the actions, so that one that has healed during a slow run or a long confirmation is
// not cancelled.
func (s *Selection) dispatch(ctx context.Context, perSecond float64, start func(id string)) (passed int, err error) {
	waiting := make(map[string]bool, len(s.IDs))
	for _, id := range s.IDs {
		waiting[id] = true
	}
	size, limiter := pageSize, rate.NewLimiter(rate.Inf, 1)
	if perSecond > 0 {
		// The burst is 10 ms of actions: enough to make up for a timer's lateness, but not for a stall.
		size, limiter = int(min(perSecond+1, pageSize)), rate.NewLimiter(rate.Limit(perSecond), int(min(perSecond/100+1, pageSize)))
	}
	for id, err := range s.matches(ctx, size) {
		if err != nil || len(waiting) == 0 {
			return len(waiting), err
		}
		if !waiting[id] {
			continue
		}
		// The limiter's own Wait would give up early, with an error of its own, where ctx has a deadline.
		select {
		case <-time.After(limiter.Reserve().Delay()):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			break
		}
		delete(waiting, id)
		start(id)
	}
	return len(waiting), nil
}

type tally struct {
	mu     sync.Mutex
	result Result
	report func(Progress)
}

func (t *tally) record(id string, err error, movedOn bool) {
	t.change(func(r *Result) {
		switch {
		case err == nil:
			r.Done++
		case errors.Is(err, runtime.ErrMovePending):
			r.Pending++
			r.PendingIDs = append(r.PendingIDs, id)
		case movedOn:
			r.Skipped++
		default:
			r.Failed++
			r.Failures = append(r.Failures, Failure{id, err})
		}
	})
}

func (t *tally) change(f func(*Result)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if f(&t.result); t.report != nil {
		t.report(t.result.Progress)
	}
}
