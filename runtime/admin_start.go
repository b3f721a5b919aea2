package runtime

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/option"
)

// batchWidth is how many starts of a batch are under way at once, so that they share commits.
const batchWidth = 256

// StartRequest is one start in a batch.
type StartRequest struct {
	Input   any
	Options []StartOption // any but InTx
}

// StartResult is what Client.Start would have returned.
type StartResult struct {
	ID  string
	Err error
}

// StartBatch starts many instances of a workflow in few commits, and returns a result for each. They succeed or fail one
// by one. Unlike Client.Start, it checks each input against the workflow's published definition, and returns ErrNotFound
// if no worker has ever had the workflow.
func (a *Admin) StartBatch(ctx context.Context, workflow string, requests []StartRequest) ([]StartResult, error) {
	if err := history.CheckName("the workflow's name", workflow); err != nil {
		return nil, invalid(err)
	}
	def, err := a.c.definition(ctx, workflow)
	if err == nil && def == nil {
		err = classed{errors.New("no worker has ever had a workflow of that name"), ErrNotFound}
	}
	if err != nil {
		return nil, about("start instances of", workflow, err)
	}
	start := func(r StartRequest) (string, error) {
		input, err := history.Marshal("the input of "+workflow, r.Input)
		if err == nil && def.Input != nil {
			if err = def.Input.Check(input); err != nil {
				err = fmt.Errorf("the input does not fit the workflow %s: %w", workflow, err)
			}
		}
		if err == nil && option.Apply(option.Call{}, r.Options).InTx {
			err = errors.New("a start in a batch cannot take InTx")
		}
		if err != nil {
			return "", invalid(err)
		}
		return a.c.Start(ctx, def.Name, input, r.Options...)
	}
	var (
		results  = make([]StartResult, len(requests))
		next     atomic.Int64
		starters sync.WaitGroup
	)
	for range min(len(requests), batchWidth) {
		starters.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(requests)); i = next.Add(1) - 1 {
				results[i].ID, results[i].Err = start(requests[i])
			}
		})
	}
	starters.Wait()
	return results, nil
}
