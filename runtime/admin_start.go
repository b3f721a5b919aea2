package runtime

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sagagen/saga/internal/definition"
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
// by one. Unlike Client.Start, it checks each input against what the workflow's workers take, and returns ErrNotFound
// if no worker has ever had the workflow.
func (a *Admin) StartBatch(ctx context.Context, workflow string, requests []StartRequest) ([]StartResult, error) {
	if err := history.CheckName("the workflow's name", workflow); err != nil {
		return nil, invalid(err)
	}
	def, err := a.c.directory.Definition(ctx, workflow)
	if err == nil && def == nil {
		err = classed{errors.New("no worker has ever had a workflow of that name"), ErrNotFound}
	}
	var variants definition.Variants
	if err == nil {
		variants, err = a.c.directory.CurrentVariants(ctx, def)
	}
	if err != nil {
		return nil, about("start instances of", workflow, err)
	}
	start := func(r StartRequest) (string, error) {
		pkg, err := packageTaking(variants, workflow, r.Input)
		if err == nil && option.Apply(option.Call{}, r.Options).InTx {
			err = errors.New("a start in a batch cannot take InTx")
		}
		if err != nil {
			return "", invalid(err)
		}
		name := definition.NameIn(pkg, def.Name)
		if !variants.HaveStartRules() { // which spares each start its own look at the definition
			name = definition.NameWithRules(pkg, def.Name, definition.StartRules{})
		}
		return a.c.Start(ctx, name, r.Input, r.Options...)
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

// packageTaking returns the one package whose workflow takes an input. It is empty if the workers do not name theirs.
func packageTaking(variants definition.Variants, workflow string, input any) (string, error) {
	value, err := history.NewSentValue("the input of "+workflow, input)
	if err != nil {
		return "", err
	}
	takers, err := variants.TakingInput(value)
	if err != nil {
		return "", fmt.Errorf("the input does not fit the workflow %s: %w", workflow, err)
	}
	switch paths := takers.Packages(); len(paths) {
	case 0:
		return "", nil
	case 1:
		return paths[0], nil
	default:
		return "", fmt.Errorf("the input fits the workflows named %s in %s; start it through the generated client of the one that you mean",
			workflow, strings.Join(paths, " and "))
	}
}
