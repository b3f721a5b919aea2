package compat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/compat/testdata/v1/flow"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// Every format stores the instances of version 1's program, in the databases named saga.

// instancesV1 are the stored instances: how each was started and left, and what finishing it must do.
var instancesV1 = []struct {
	id, plan string
	left     runtime.Status
	calls    string // what is still to run
	result   string
}{
	{"complete", "", runtime.StatusComplete, "", ""},
	{"errored", "decline", runtime.StatusErrored, "", "errored: declined with 51 (rolled back)"},
	{"refund-failed", "decline", runtime.StatusErrored, "Refund", "errored: declined with 51 (rolled back)"},
	{"cancelled", "event", runtime.StatusCancelled, "", "cancelled: saga: cancelled (rolled back)"},
	{"terminated", "event", runtime.StatusTerminated, "", "terminated: saga: terminated"},
	{"paused", "event", runtime.StatusPaused, "Credit", "now"},
	{"stuck", "bug", runtime.StatusStuck, "Credit", "bug"},
	{"event", "event", runtime.StatusWaiting, "Credit", "now"},
	{"inbox", "event", runtime.StatusWaiting, "Credit", "then"},
	{"to-cancel", "child", runtime.StatusWaiting, "Refund", "cancelled: saga: cancelled (rolled back)"},
	{"parent", "child", runtime.StatusWaiting, "Credit", "now"},
	{"continued", "continue", runtime.StatusWaiting, "Credit", "now"},
	{"scope", "scope", runtime.StatusWaiting, "Credit", "scope"},
	{"timer", "timer", runtime.StatusWaiting, "Credit", "timer"},
	{"running", "", runtime.StatusRunning, "Debit from 1 Credit", ""},
	{"rolling-back", "decline", runtime.StatusRollingBack, "Refund", "errored: declined with 51 (rolled back)"},
	{"queued", "", runtime.StatusQueued, "Debit from 0 Credit", ""},
}

// bank logs each instance's calls. before, if it is set, gets the first word.
type bank struct {
	before func(context.Context) error

	mu    sync.Mutex
	calls map[string][]string
}

func (b *bank) note(ctx context.Context, call string) error {
	b.mu.Lock()
	id := runtime.Step(ctx).InstanceID
	b.calls[id] = append(b.calls[id], call)
	b.mu.Unlock()
	if b.before != nil {
		return b.before(ctx)
	}
	return nil
}

func (b *bank) Debit(ctx context.Context, _ int) (flow.Receipt, error) {
	var progress int
	_, err := runtime.LastCheckpoint(ctx, &progress)
	err = errors.Join(err, runtime.Checkpoint(ctx, 1), b.note(ctx, fmt.Sprint("Debit from ", progress)))
	return flow.Receipt{Key: runtime.Step(ctx).IdempotencyKey}, err
}

func (b *bank) Refund(ctx context.Context, cents int, r *flow.Receipt, cause error) error {
	var declined *flow.Declined
	info := runtime.Step(ctx)
	if cents != 500 || r == nil || r.Key != info.Forward.IdempotencyKey || info.IdempotencyKey != r.Key+"-undo" ||
		!errors.Is(cause, runtime.ErrCancelled) && (!errors.As(cause, &declined) || declined.Code != 51) {
		return fmt.Errorf("the refund got %d, %+v and %w", cents, r, cause)
	}
	return b.note(ctx, "Refund")
}

func (b *bank) Credit(ctx context.Context, plan string) error {
	if plan == "decline" {
		return runtime.NonRetryable(&flow.Declined{Code: 51})
	}
	return b.note(ctx, "Credit")
}

func (b *bank) Reclaim(ctx context.Context, _ string) error        { return b.note(ctx, "Reclaim") }
func (b *bank) Revoke(ctx context.Context, _ *flow.Approval) error { return b.note(ctx, "Revoke") }

// work runs a worker until stop is called.
func work(t *testing.T, st *store.Store, b *bank, opts ...runtime.WorkerOption) (w *runtime.Worker, stop func()) {
	b.calls = map[string][]string{}
	w = newWorker(t, st, opts...)
	flow.RegisterTransfer(w, b)
	return w, run(t, w)
}

func TestVersion1InstancesFinishFromEachFormat(t *testing.T) {
	t.Parallel()
	restoreEachFormat(t, "saga", func(t *testing.T, source string) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		st, b := testdb.Open(t, source), new(bank)
		transfers, admin := flow.NewTransferClient(runtime.NewClient(st, withCodecs(t))), runtime.NewAdmin(st)
		for _, want := range instancesV1 {
			got, err := transfers.Get(want.id).Describe(ctx)
			if must(t, err); got.Status != want.left || got.Metadata["fixture"] != want.id {
				t.Errorf("%s is %+v, want it %s", want.id, got, want.left)
			}
		}
		_, err := transfers.Start(ctx, flow.Order{Cents: 500}, runtime.WithID("complete"))
		must(t, errors.Join(err, admin.RetryRollback(ctx, "refund-failed"), admin.Resume(ctx, "paused"), transfers.Get("to-cancel").Cancel(ctx),
			transfers.Get("inbox").SendApproval(ctx, flow.Approval{By: "a repeat"}, runtime.WithID("once"))))
		for _, id := range []string{"paused", "event", "parent/child", "continued", "scope"} {
			must(t, transfers.Get(id).SendApproval(ctx, flow.Approval{By: "now"}))
		}

		_, stop := work(t, st, b, withCodecs(t))
		for _, want := range instancesV1 {
			got, err := transfers.Get(want.id).Result(ctx)
			if err != nil {
				got = strings.TrimPrefix(err.Error(), fmt.Sprintf("instance %q ", want.id))
			}
			if got != want.result {
				t.Errorf("%s ended with %q, want %q", want.id, got, want.result)
			}
		}
		stop()
		for _, want := range instancesV1 {
			if got := strings.Join(b.calls[want.id], " "); got != want.calls {
				t.Errorf("%s ran %q, want %q", want.id, got, want.calls)
			}
		}
		if got := strings.Join(b.calls["to-cancel/child"], " "); got != "Revoke Refund" {
			t.Errorf("the cancelled child ran %q", got)
		}
		events, err := transfers.Get("inbox").History(ctx)
		if must(t, err); slices.ContainsFunc(events, func(e runtime.HistoryEvent) bool { return e.Kind == runtime.EventUnread }) {
			t.Error("an event's id was forgotten")
		}
	})
}

func TestVersion1HistoriesReplayFromEachFormat(t *testing.T) {
	for _, f := range formats {
		for _, instance := range instancesV1 {
			f.replay(t, "histories", instance.id, func(w *runtime.Worker) { flow.RegisterTransfer(w, nil) })
		}
	}
}
