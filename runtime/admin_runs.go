package runtime

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/instance"
)

// DescribeRun returns one run of an instance and its history, from one reading of the store. Runs are numbered as in Instance.Run,
// and 0 stands for the current one. The error wraps ErrNotFound if there is no such run, or it has expired.
//
// An earlier run is described as it was when the next began, with its own times. One that has continued as new has StatusComplete.
// No action reaches it, so it has no Revision, and its effects allow nothing. Of a long series of failed attempts it has only those
// that the history records. Without a codec, payloads are missing as for Client.Describe.
func (a *Admin) DescribeRun(ctx context.Context, id string, run int) (Instance, []HistoryEvent, error) {
	inst, events, err := a.describeRun(ctx, id, run)
	return inst, events, about("describe a run of", id, err)
}

func (a *Admin) describeRun(ctx context.Context, id string, run int) (Instance, []HistoryEvent, error) {
	if run < 0 {
		return Instance{}, nil, invalid(fmt.Errorf("runs are numbered from 1, and %d is not", run))
	}
	r, err := a.c.read(ctx, id)
	switch {
	case err != nil:
		return Instance{}, nil, err
	case r.State == nil:
		return Instance{}, nil, r.Flaw
	case run > r.State.Start.Run():
		return Instance{}, nil, classed{fmt.Errorf("it has no run %d; its latest is run %d", run, r.State.Start.Run()), ErrNotFound}
	case run == 0 || run == r.State.Start.Run():
		inst := describe(r)
		if inst.Attempts, err = a.c.queuedAttempts(ctx, r); err != nil {
			return Instance{}, nil, err
		}
		return inst, historyOf(r), nil
	}
	r, err = instance.ReadEarlier(ctx, a.c.retrying(), r.Instance, run, a.c.codecs)
	if errors.Is(err, instance.ErrExpired) {
		err = classed{fmt.Errorf("its run %d has expired", run), ErrNotFound}
	}
	if err != nil {
		return Instance{}, nil, err
	}
	inst := describe(r)
	inst.Revision, inst.MovingTo = "", ""
	for i := range inst.details {
		d := &inst.details[i]
		d.CanUndo, d.CanRetry, d.CanSkip = false, false, false
	}
	return inst, historyOf(r), nil
}

// RestartPoints returns those of the calls, numbered as in HistoryEvent, from which the instance's own history allows Restart, if
// only with Force. It returns none for an instance that has not ended.
func (a *Admin) RestartPoints(ctx context.Context, id string, calls ...int) (points []int, err error) {
	r, err := a.c.read(ctx, id)
	if err == nil && r.Status.Ended() && r.Flaw == nil {
		points, err = engine.RestartPoints(r.Events, r.State, calls)
	}
	return points, about("find where to restart", id, err)
}
