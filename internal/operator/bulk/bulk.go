// Package bulk holds the operator's actions, says which instances each applies to, and does one of them to many
// instances, for the command line and the dashboard.
//
// It works in two parts, so that a person can confirm in between: Select fixes the instances, and Run acts on each of
// them at most once. Jobs does the second part in the store, where it outlives its process and follows the rollbacks to
// their ends. The package must not know about terminals or HTTP.
package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

const (
	defaultConcurrency = 8
	// minRate keeps the time between two instances within a time.Duration.
	minRate = 1e-6
)

// Options says how a selection is run. The zero value is as fast as the store allows.
type Options struct {
	// By and Reason say who acts and why, as for Admin.As. If both are empty, the selection's Admin is used as it is.
	By, Reason string
	// Rate is the most actions in a second, or 0 for no limit. The workers keep to it too, whenever they come to the orders.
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
	Skipped  int // they had changed when the run came to them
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

// Run does the action to each selected instance that has not changed. A failure on one does not stop the rest. An error means that
// ctx has ended; the result then counts what is known to have been done.
func (s *Selection) Run(ctx context.Context, o Options) (Result, error) {
	t := tally{result: Result{Progress: Progress{Selected: len(s.Targets)}}, report: o.Progress}
	if err := o.check(); err != nil {
		return t.result, err
	}
	admin := o.terms(s.admin, s.Action)
	err := o.dispatch(ctx, o.limiter(), len(s.Targets), func(i int) {
		if err := s.order(ctx, admin, s.Targets[i]); err == nil || ctx.Err() == nil || errors.Is(err, runtime.ErrMovePending) {
			t.record(s.Targets[i].ID, err)
		}
	})
	return t.result, err
}

func (o *Options) check() error {
	if !(o.Rate == 0 || o.Rate >= minRate) || o.Concurrency < 0 {
		return fmt.Errorf("%w: the rate must be 0 or at least %g, and the concurrency cannot be negative", runtime.ErrInvalid, minRate)
	}
	if err := (&history.Order{By: o.By, Reason: o.Reason}).Check(); err != nil {
		return fmt.Errorf("%w: %w", runtime.ErrInvalid, err)
	}
	return nil
}

// terms returns the Admin that gives the orders.
func (o *Options) terms(admin *runtime.Admin, action Action) *runtime.Admin {
	if o.By != "" || o.Reason != "" {
		admin = admin.As(o.By, o.Reason)
	}
	if o.Rate > 0 && action.isPaced {
		admin = admin.Paced(time.Duration(float64(time.Second) / o.Rate))
	}
	return admin
}

// limiter paces the orders too, so that a run which is stopped has not stored them all already.
func (o *Options) limiter() *rate.Limiter {
	if o.Rate == 0 {
		return rate.NewLimiter(rate.Inf, 1)
	}
	// The burst is 10 ms of actions: enough to make up for a timer's lateness, but not for a stall.
	return rate.NewLimiter(rate.Limit(o.Rate), int(min(o.Rate/100+1, pageSize)))
}

// dispatch calls act with each number below n, until ctx ends, and waits for the calls.
func (o *Options) dispatch(ctx context.Context, limiter *rate.Limiter, n int, act func(i int)) error {
	var actions errgroup.Group
	actions.SetLimit(cmp.Or(o.Concurrency, defaultConcurrency))
	for i := range n {
		// The limiter's own Wait would give up early, with an error of its own, where ctx has a deadline.
		select {
		case <-time.After(limiter.Reserve().Delay()):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			break
		}
		actions.Go(func() error {
			act(i)
			return nil
		})
	}
	return cmp.Or(actions.Wait(), ctx.Err())
}

type tally struct {
	mu     sync.Mutex
	result Result
	report func(Progress)
}

func (t *tally) record(id string, err error) {
	t.change(func(r *Result) {
		switch {
		case err == nil:
			r.Done++
		case errors.Is(err, runtime.ErrMovePending):
			r.Pending++
			r.PendingIDs = append(r.PendingIDs, id)
		case errors.Is(err, runtime.ErrChanged):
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
