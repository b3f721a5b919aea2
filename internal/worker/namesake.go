package worker

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/storage"
)

// Workers claim instances by the name of their workflow, and two packages may have given their workflows one name. They
// may be strangers, or one may be the other after a move. This file decides whose an instance is once it has been claimed.

// claimPause is how long a worker claims no instance of a workflow after it has handed one back. Other workers poll at
// least twice in that time.
const claimPause = 2 * maxPoll

// claimPauses holds the times until which a worker leaves workflows to others.
type claimPauses struct {
	mu    sync.Mutex
	until map[string]time.Time
}

func (p *claimPauses) pause(workflow string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.until == nil {
		p.until = map[string]time.Time{}
	}
	p.until[workflow] = time.Now().Add(claimPause)
}

// without returns those of the workflows that are not paused, and how long it is until the first pause ends, or zero.
func (p *claimPauses) without(workflows []string) (claimable []string, shortest time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for workflow, until := range p.until {
		left := time.Until(until)
		if left <= 0 {
			delete(p.until, workflow)
			continue
		}
		workflows = slices.DeleteFunc(slices.Clone(workflows), func(name string) bool { return name == workflow })
		if shortest == 0 || left < shortest {
			shortest = left
		}
	}
	return workflows, shortest
}

// noteNamesakes logs a clash when it begins. live are the variants that live workers have under the workflow's names.
func (s *session) noteNamesakes(wf *Workflow, live definition.Variants) {
	others := slices.DeleteFunc(live.Packages(), func(path string) bool { return path == wf.Package })
	clashes := wf.Package != "" && len(others) > 0
	if known := wf.hasNamesake.Swap(clashes); clashes && !known {
		s.Logger.Warn("saga: live workers have workflows of one name from different packages; each runs its own instances, "+
			"but unless the package is being moved, give one of them another name=",
			"workflow", wf.Name, "package", wf.Package, "others", strings.Join(others, ","))
	}
}

// title is a worker's right to an instance that it has claimed.
type title struct {
	// handBack says that a live worker has a better right.
	handBack bool
	// refusal says why this worker must not touch the instance, though no other wants it now.
	refusal error
	// unsure says that the instance was started for no package in particular and does not fit this one, which therefore must
	// not make it its own.
	unsure bool
}

// titleTo decides whose a run is. It reports false if the session ended first.
func (x *execution) titleTo(run *engine.State) (title, bool) {
	wf, input := x.workflow, run.Start.Value()
	pkg := run.Package()
	isOwn := pkg != "" && pkg == wf.packageDigest
	isUnclaimed := pkg == "" && (input.Stamp == "" || payload.Check(input, wf.variant.Input) == nil)
	if isOwn || isUnclaimed || x.creation != nil || x.row.Status == storage.Terminated {
		return title{}, true
	}

	var all, live definition.Variants
	if !x.persist("read a definition", func() (err error) {
		all, live, err = x.readVariants()
		return err
	}) {
		return title{}, false
	}
	x.noteNamesakes(wf, live)
	if pkg == "" {
		takers, _ := live.TakingInput(input)
		return title{handBack: len(takers) > 0, unsure: payload.Readable(input, wf.Input) != nil}, true
	}
	if len(live.Of(pkg)) > 0 {
		return title{handBack: true}, true
	}
	starter := "another package"
	if paths := all.Of(pkg).Packages(); len(paths) > 0 {
		starter = paths[0]
	}
	if err := payload.Readable(input, wf.Input); err != nil {
		return title{refusal: fmt.Errorf("it is an instance of the %s in %s, which has no worker; start one. If that package has become this one, "+
			"the input of %[1]s no longer decodes: %[3]w", wf.Name, starter, err)}, true
	}
	if !wf.hasAdopted.Swap(true) {
		x.Logger.Warn("saga: the worker takes over instances from a package that has no live worker, as if that had been moved",
			"workflow", wf.Name, "package", wf.Package, "from", starter, "example", x.row.ID)
	}
	return title{}, true
}

func (x *execution) readVariants() (all, live definition.Variants, err error) {
	def, _, err := x.readDefinition(x.row.Workflow, x.workflow)
	if err != nil {
		return nil, nil, err
	}
	alive, err := x.Store.Alive(x.ctx)
	return def.Variants, def.Variants.Live(alive), err
}

// handBack returns the instance to the queue as it was, and gives other workers time to claim it.
func (x *execution) handBack() {
	x.claims.pause(x.row.Workflow)
	x.persist("hand back an instance", func() error {
		if x.row.Dirty { // a write would clear the mark that its last owner was lost
			defer x.Store.Signal()
			return x.Store.Release(x.ctx, x.id, []string{x.row.ID})
		}
		w := x.write()
		w.Hold = storage.Enqueue
		_, err := x.Store.Commit(x.ctx, w)
		return err
	})
}
