// Package publisher tells other processes what a worker has. It keeps the worker listed in the stored definitions of its
// workflows, and warns of what it learns from them: a namesake in another package, or a handler that was dropped too soon.
// It must not claim or change an instance.
package publisher

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/lease"
	"github.com/sagagen/saga/internal/worker/registry"
)

// Store is what a publisher needs of the store.
type Store interface {
	storage.Definitions
	instance.RunReader
	Alive(ctx context.Context) ([]int64, error)
	PutWorker(ctx context.Context, owner int64, info []byte) error
	Unfinished(ctx context.Context, workflow string, limit int) ([]storage.Instance, error)
}

// Publisher publishes a registry under one lease.
type Publisher struct {
	Store    Store
	Lease    *lease.Lease
	Registry *registry.Registry
	Logger   *slog.Logger
	// Background counts the goroutines that the publisher starts. They end with the lease.
	Background *sync.WaitGroup
	// WakeUpAddress is where the worker listens for wake-ups, or is empty.
	WakeUpAddress string

	published  int  // how many workflows have definitions that list the lease
	introduced int  // the revision of the registry that the worker's own row describes
	wasClosed  bool // that row says that the version is closed
}

// PublishNew publishes the workflows that were registered since it last succeeded. isClosed says that the worker has stopped
// claiming new pinned runs. It is not safe for concurrent use.
func (p *Publisher) PublishNew(isClosed bool) error {
	for _, wf := range p.Registry.All()[p.published:] {
		def := wf.Definition
		var err error
		if def.Dropped, err = p.dropsHandlers(wf); err != nil {
			return err
		}
		if err := p.join(wf, &def); err != nil {
			return err
		}
		if def.Dropped {
			p.Background.Go(func() { p.audit(wf) })
		}
		p.published++
	}
	return p.introduce(isClosed)
}

// Republish brings the definitions up to date. Other workers may have stopped, and one that writes format 1 replaces a
// definition whole.
func (p *Publisher) Republish() error {
	for _, wf := range p.Registry.All() {
		if err := p.join(wf, nil); err != nil {
			return err
		}
	}
	return nil
}

// Variants returns the variants that are stored under one of a workflow's names, and those of them that are live.
func (p *Publisher) Variants(wf *registry.Workflow, name string) (all, live definition.Variants, err error) {
	def, _, alive, err := p.read(wf, name)
	if err != nil {
		return nil, nil, err
	}
	live = def.Variants.Live(alive)
	p.noteNamesakes(wf, live)
	return def.Variants, live, nil
}

// Peers returns the other live workers that have the workflow from the same package, and may have other code for it.
func (p *Publisher) Peers(wf *registry.Workflow, name string) (peers []int64, err error) {
	def, _, alive, err := p.read(wf, name)
	if err != nil {
		return nil, err
	}
	for _, v := range def.Variants {
		if v.Package == wf.Package && (v.Version == "" || v.Version != p.Registry.Version) {
			peers = append(peers, v.Workers...)
		}
	}
	return slices.DeleteFunc(peers, func(id int64) bool { return id == p.Lease.ID || !slices.Contains(alive, id) }), nil
}

// join has the definition under each of a workflow's names list this worker, and list none that has stopped. The rest of
// the definition becomes the replacement, unless that is nil.
func (p *Publisher) join(wf *registry.Workflow, replacement *definition.Workflow) error {
	var live definition.Variants
	for _, name := range wf.Names() {
		for done := false; !done; {
			def, stored, alive, err := p.read(wf, name)
			if err != nil {
				return err
			}
			variants := def.Variants.Join(wf.Variant, p.Lease.ID, alive)
			if replacement != nil {
				*def = *replacement
			}
			def.Variants = variants
			data, err := json.Marshal(def)
			if done = bytes.Equal(data, stored); err == nil && !done {
				done, err = p.Store.SwapDefinition(p.Lease.Context, name, stored, data)
			}
			if err != nil {
				return err
			}
			live = append(live, variants.Live(alive)...)
		}
	}
	p.noteNamesakes(wf, live)
	return nil
}

// read returns a stored definition, its bytes, and the live workers. The workflow's own definition stands in for one that is
// missing or damaged. The leases are read second, so that they include those of all the workers that the definition has.
func (p *Publisher) read(wf *registry.Workflow, name string) (def *definition.Workflow, stored []byte, alive []int64, err error) {
	if stored, err = p.Store.Definition(p.Lease.Context, name); err != nil {
		return nil, nil, nil, err
	}
	if def, _ = definition.Parse(stored); def == nil {
		def = new(wf.Definition)
	}
	alive, err = p.Store.Alive(p.Lease.Context)
	return def, stored, alive, err
}

// noteNamesakes logs a clash when it begins.
func (p *Publisher) noteNamesakes(wf *registry.Workflow, live definition.Variants) {
	others := slices.DeleteFunc(live.Packages(), func(path string) bool { return path == wf.Package })
	clashes := wf.Package != "" && len(others) > 0
	if known := wf.HasNamesake.Swap(clashes); clashes && !known {
		p.Logger.Warn("saga: live workers have workflows of one name from different packages; each runs its own instances, "+
			"but unless the package is being moved, give one of them another name=",
			"workflow", wf.Name, "package", wf.Package, "others", strings.Join(others, ","))
	}
}

// introduce tells operators who the worker is, whenever that has changed.
func (p *Publisher) introduce(isClosed bool) error {
	revision := p.Registry.Revision()
	if p.introduced == revision && p.wasClosed == isClosed {
		return nil
	}
	host, _ := os.Hostname() // it can do without
	info := definition.Worker{
		Host: host, PID: os.Getpid(), Started: p.Lease.Started, Workflows: p.Registry.Names(), WakeUpAddress: p.WakeUpAddress,
		Version: p.Registry.Version, IsClosed: isClosed, Queues: map[string][]string{},
	}
	for _, queue := range p.Registry.Queues() {
		info.Queues[queue] = p.Registry.ServedNames(queue)
	}
	err := p.Store.PutWorker(p.Lease.Context, p.Lease.ID, info.Encode(storage.MaxWorkerInfo))
	if err == nil {
		p.introduced, p.wasClosed = revision, isClosed
	}
	return err
}
