package worker

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/worker/registry"
)

// Workers claim instances by the name of their workflow, and two packages may have given their workflows one name. They
// may be strangers, or one may be the other after a move. This file decides whose an instance is once it has been claimed.

// ownership is a worker's right to an instance that it has claimed. The zero value says that the instance is its own.
type ownership struct {
	// handBack says that a live worker has a better right.
	handBack bool
	// refusal says why this worker must not touch the instance, though no other wants it now.
	refusal error
	// unsure says that the instance was started for no package in particular and does not fit this one, which therefore must
	// not make it its own.
	unsure bool
}

// judgeOwnership decides whose a run is. It reports false if the lease ended first.
func judgeOwnership(h *leaseHolder, wf *registry.Workflow, id string, run *engine.State) (ownership, bool) {
	pkg, input := run.Package(), run.Start.Value()
	isOwn := pkg != "" && pkg == wf.PackageDigest
	isAnybodys := pkg == "" && payload.Check(input, wf.Variant.Input) == nil
	if isOwn || isAnybodys {
		return ownership{}, true
	}

	var all, live definition.Variants
	ok := h.lease.Retry("read a definition", id, func() (err error) {
		all, live, err = h.publisher.Variants(wf, run.Start.Name)
		return err
	})
	misfit := payload.Readable(input, wf.Input)
	starter := "another package"
	if paths := all.Of(pkg).Packages(); len(paths) > 0 {
		starter = paths[0]
	}
	switch {
	case !ok:
		return ownership{}, false
	case pkg == "":
		return judgeStranger(wf, input, all, live), true
	case len(live.Of(pkg)) > 0:
		return ownership{handBack: true}, true
	case misfit != nil:
		return ownership{refusal: fmt.Errorf("it is an instance of the %s in %s, which has no worker; start one. If that package has become this one, "+
			"the input of %[1]s no longer decodes: %[3]w", wf.Name, starter, misfit)}, true
	case !wf.HasAdopted.Swap(true):
		h.core.Config.Logger.Warn("saga: the worker takes over instances from a package that has no live worker, as if that had been moved",
			"workflow", wf.Name, "package", wf.Package, "from", starter, "example", id)
	}
	return ownership{}, true
}

// judgeStranger decides whose a run is that was started for no package in particular, with an input that is not plainly
// the workflow's.
func judgeStranger(wf *registry.Workflow, input payload.Value, all, live definition.Variants) ownership {
	if takers, _ := live.TakingInput(input); len(takers) > 0 {
		return ownership{handBack: true}
	}
	if input.Stamp != "" {
		return ownership{unsure: payload.Readable(input, wf.Input) != nil}
	}
	// Format 1 stored it, so decoding will not object. It is this workflow's unless another package has a better claim.
	takers, _ := all.TakingInput(input)
	others := slices.DeleteFunc(takers.Packages(), func(path string) bool { return path == wf.Package })
	if len(others) > 0 {
		return ownership{refusal: fmt.Errorf("its input fits the %s in %s, which has no worker, and not the one in %s; start a worker for it",
			wf.Name, others[0], wf.Package)}
	}
	return ownership{unsure: true}
}

// claimPause is how long a worker claims no instance of a workflow after it has handed one back. Other workers survey
// the queue at least twice in that time, or find the instance at a glance.
const claimPause = 2 * surveyWhileBehind

// claimPauses holds the times until which a worker leaves workflows to others.
type claimPauses struct {
	until sync.Map // a workflow's name → time.Time
}

func (p *claimPauses) pause(workflow string) { p.until.Store(workflow, time.Now().Add(claimPause)) }

// without returns those of the workflows that are not paused, and how long it is until the first pause ends.
func (p *claimPauses) without(workflows []string) (claimable []string, wait time.Duration) {
	claimable, wait = workflows, nothingDue
	for paused, until := range p.until.Range {
		if left := time.Until(until.(time.Time)); left > 0 {
			claimable = slices.DeleteFunc(slices.Clone(claimable), func(name string) bool { return name == paused })
			wait = sooner(wait, left)
		}
	}
	return claimable, wait
}
