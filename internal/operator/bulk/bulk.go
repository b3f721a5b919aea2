// Package bulk does one operator's action to all instances that match a filter, for the command line and the dashboard.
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

	admin  *runtime.Admin
	filter runtime.Filter
}

// Select finds the instances that match the filter and that the action suits. It changes nothing.
func Select(ctx context.Context, admin *runtime.Admin, f runtime.Filter, action Action) (*Selection, error) {
	s := &Selection{Action: action, admin: admin, filter: action.narrow(f)}
	for id, err := range s.matches(ctx, pageSize) {
		if err != nil {
			return nil, err
		}
		s.IDs = append(s.IDs, id)
	}
	return s, nil
}

func (s *Selection) matches(ctx context.Context, size int) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for cursor, more := "", true; more; more = cursor != "" {
			page, err := s.admin.List(ctx, s.filter, cursor, size)
			if err != nil {
				yield("", err)
				return
			}
			for _, i := range page.Instances {
				if s.Action.suits(i.Status, i.Rollback) && !yield(i.ID, nil) {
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

// Progress counts instances. The last three add up to the first once a run has come to its end.
type Progress struct {
	Selected int
	Done     int
	Skipped  int // they no longer matched when their turn came
	Failed   int
}

// Result is how a run went.
type Result struct {
	Progress
	Failures []Failure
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
	var (
		turns   = make(chan string)
		workers sync.WaitGroup
	)
	for range cmp.Or(o.Concurrency, defaultConcurrency) {
		workers.Go(func() {
			for id := range turns {
				if err := s.Action.Do(s.admin, ctx, id); err == nil || ctx.Err() == nil {
					t.record(id, err, s.movedOn(ctx, id, err))
				}
			}
		})
	}
	passed, err := s.deal(ctx, o.Rate, turns)
	close(turns)
	workers.Wait()
	if err = cmp.Or(err, ctx.Err()); err == nil && passed > 0 {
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
	return err == nil && i.Run > 0 && !s.Action.suits(i.Status, outcome)
}

// deal hands out the selected instances, and returns how many it did not. It lists them again, about a second ahead of
// the actions, so that one that has healed during a slow run or a long confirmation is not cancelled.
func (s *Selection) deal(ctx context.Context, rate float64, turns chan<- string) (passed int, err error) {
	waiting := make(map[string]bool, len(s.IDs))
	for _, id := range s.IDs {
		waiting[id] = true
	}
	size, pace := pageSize, func() {}
	if rate > 0 {
		size, pace = int(min(rate+1, pageSize)), pacer(ctx, rate)
	}
	for id, err := range s.matches(ctx, size) {
		if err != nil || len(waiting) == 0 {
			return len(waiting), err
		}
		if !waiting[id] {
			continue
		}
		if pace(); ctx.Err() != nil {
			break
		}
		delete(waiting, id)
		turns <- id
	}
	return len(waiting), nil
}

// pacer returns a function that waits for the next turn. It makes up for a timer's lateness, but not for a stall, which
// would end in a burst.
func pacer(ctx context.Context, rate float64) func() {
	const slack = 10 * time.Millisecond
	interval := time.Duration(min(float64(time.Second)/rate, 1<<62))
	next := time.Now()
	return func() {
		if late := time.Since(next); late > slack {
			next = next.Add(late)
		}
		select {
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
		}
		next = next.Add(interval)
	}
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
