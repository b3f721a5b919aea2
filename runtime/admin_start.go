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
	// Existed says that the id had been started with the same input before, so that nothing has started now.
	Existed bool
}

// StartBatch starts many instances of a workflow in few commits, and returns a result for each. They succeed or fail one
// by one. Unlike Client.Start, it checks each input against what the workflow's workers take, and returns ErrNotFound
// if no worker has ever had the workflow.
func (a *Admin) StartBatch(ctx context.Context, workflow string, requests []StartRequest) ([]StartResult, error) {
	def, variants, err := a.startable(ctx, workflow)
	if err != nil {
		return nil, err
	}
	start := func(r StartRequest) StartResult {
		pkg, err := packageTaking(variants, workflow, r.Input)
		if err == nil && option.Apply(option.Call{}, r.Options).InTx {
			err = errors.New("a start in a batch cannot take InTx")
		}
		if err != nil {
			return StartResult{Err: invalid(err)}
		}
		name := definition.NameIn(pkg, def.Name)
		if !variants.HaveStartRules() { // which spares each start its own look at the definition
			name = definition.NameWithRules(pkg, def.Name, definition.StartRules{})
		}
		ctx := option.WithExecution(ctx)
		id, err := a.c.Start(ctx, name, r.Input, r.Options...)
		return StartResult{ID: id, Err: err, Existed: err == nil && option.ExecutionIn(ctx).IsRepeat}
	}
	var (
		results  = make([]StartResult, len(requests))
		next     atomic.Int64
		starters sync.WaitGroup
	)
	for range min(len(requests), batchWidth) {
		starters.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(requests)); i = next.Add(1) - 1 {
				results[i] = start(requests[i])
			}
		})
	}
	starters.Wait()
	return results, nil
}

// OrStart returns the option by which a send or a call first starts its instance, if there is none. It stands in for the
// generated OrStart… in a program that lacks the workflow's code, and checks the name and the input as StartBatch does.
// An event's validate= method runs only on a worker, so an event that fails it has started the instance all the same.
func (a *Admin) OrStart(ctx context.Context, workflow string, input any) (SendOption, error) {
	def, variants, err := a.startable(ctx, workflow)
	if err != nil {
		return nil, err
	}
	pkg, err := packageTaking(variants, workflow, input)
	if err != nil {
		return nil, invalid(err)
	}
	return option.OrStart{Workflow: publishedWorkflow(definition.NameIn(pkg, def.Name)), Input: input}, nil
}

// publishedWorkflow is the name of a workflow of which the sender knows only what workers have published.
type publishedWorkflow string

// StartName implements option.Workflow.
func (w publishedWorkflow) StartName() string { return string(w) }

// CheckEvent implements option.Workflow. It has nothing to add, since every event is checked against what is published.
func (publishedWorkflow) CheckEvent(*history.Event) error { return nil }

// startable returns a workflow's definition, and the builds of it that may run a new instance.
func (a *Admin) startable(ctx context.Context, workflow string) (def *definition.Workflow, variants definition.Variants, err error) {
	if err := history.CheckName("the workflow's name", workflow); err != nil {
		return nil, nil, invalid(err)
	}
	def, err = a.c.directory.Definition(ctx, workflow)
	if err == nil && def == nil {
		err = classed{errors.New("no worker has ever had a workflow of that name"), ErrNotFound}
	}
	if err == nil {
		variants, err = a.c.directory.CurrentVariants(ctx, def)
	}
	return def, variants, about("start instances of", workflow, err)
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
