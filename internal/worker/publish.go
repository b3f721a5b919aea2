package worker

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// maxAudited bounds the work of looking for instances that need a dropped handler.
const maxAudited = 10_000

// republishPeriod is how often a worker checks that the definitions still say what the live workers take. Workers stop,
// and one that writes format 1 replaces a definition whole.
const republishPeriod = 15 * time.Second

// publish adds the worker to the definitions of the workflows that were registered since it last succeeded.
func (s *session) publish() error {
	for _, wf := range s.registry.since(s.published) {
		dropped, err := s.dropsHandlers(wf)
		if err != nil {
			return err
		}
		err = s.join(wf, func(def *definition.Workflow) {
			*def = wf.definition
			def.Dropped = dropped
		})
		if err != nil {
			return err
		}
		if dropped {
			s.background.Go(func() { s.audit(wf) })
		}
		s.published++
	}
	return s.introduce()
}

// dropsHandlers reports whether unfinished instances may need a handler that the workflow does not have.
func (s *session) dropsHandlers(wf *Workflow) (bool, error) {
	for _, name := range wf.names() {
		data, err := s.Store.Definition(s.ctx, name)
		if err != nil {
			return false, err
		}
		old, err := definition.Parse(data)
		if err != nil || old != nil && (old.Dropped || len(wf.missing(old.Steps, old.Rollbacks)) > 0) {
			return true, nil
		}
	}
	return false, nil
}

// republish keeps the definitions up to date for as long as the session lasts.
func (s *session) republish() {
	for backoff.Sleep(s.ctx, republishPeriod) == nil {
		for _, wf := range s.registry.since(0) {
			if err := s.join(wf, func(*definition.Workflow) {}); err != nil {
				s.trouble("publish a workflow", err, "workflow", wf.Name)
				break
			}
		}
	}
}

// join has the stored definition under each of a workflow's names list this worker, and list none that has stopped. edit
// makes any other change.
func (s *session) join(wf *Workflow, edit func(*definition.Workflow)) error {
	var live definition.Variants
	for _, name := range wf.names() {
		for done := false; !done; {
			def, stored, err := s.readDefinition(name, wf)
			if err != nil {
				return err
			}
			// The leases are read second, so that they include those of all the workers that the definition has.
			alive, err := s.Store.Alive(s.ctx)
			if err != nil {
				return err
			}
			variants := def.Variants.Join(wf.variant, s.id, alive)
			edit(def)
			def.Variants = variants
			data, err := json.Marshal(def)
			if done = bytes.Equal(data, stored); err == nil && !done {
				done, err = s.Store.SwapDefinition(s.ctx, name, stored, data)
			}
			if err != nil {
				return err
			}
			live = append(live, variants.Live(alive)...)
		}
	}
	s.noteNamesakes(wf, live)
	return nil
}

// readDefinition returns a stored definition with its bytes. The workflow's own stands in for one that is missing or damaged.
func (s *session) readDefinition(name string, wf *Workflow) (def *definition.Workflow, stored []byte, err error) {
	if stored, err = s.Store.Definition(s.ctx, name); err != nil {
		return nil, nil, err
	}
	if def, _ = definition.Parse(stored); def == nil {
		def = new(wf.definition)
	}
	return def, stored, nil
}

// introduce tells operators who the worker is, whenever that has changed.
func (s *session) introduce() error {
	workflows := s.registry.workflows()
	if s.introduced == len(workflows) {
		return nil
	}
	host, _ := os.Hostname() // it can do without
	info := definition.Worker{Host: host, PID: os.Getpid(), Started: s.started, Workflows: workflows}
	data, err := json.Marshal(info)
	for err == nil && len(data) > storage.MaxWorkerInfo {
		info.Workflows = info.Workflows[:len(info.Workflows)*3/4]
		data, err = json.Marshal(info)
	}
	if err == nil {
		err = s.Store.PutWorker(s.ctx, s.id, data)
	}
	if err == nil {
		s.introduced = len(workflows)
	}
	return err
}

// missing returns those of the names for which the workflow has no handler.
func (wf *Workflow) missing(steps, rollbacks []string) (names []string) {
	for undo, list := range map[bool][]string{false: steps, true: rollbacks} {
		for _, name := range list {
			if wf.byName[handlerName{name, undo}] == nil && (undo || wf.Fallback == nil) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// audit warns of unfinished instances that need a handler which the workflow no longer has.
func (s *session) audit(wf *Workflow) {
	needing := map[string][]string{}
	complete := true
	for _, name := range wf.names() {
		rows, err := s.Store.Unfinished(s.ctx, name, maxAudited)
		complete = complete && err == nil && len(rows) < maxAudited
		for _, row := range rows {
			run, err := instance.Read(s.ctx, s.Store, &row, nil)
			if err != nil || run.State == nil {
				complete = false
				continue
			}
			if wf.HasNamesake() && !wf.IsOf(run.State.Package()) {
				continue
			}
			for _, handler := range wf.missing(run.State.Needs()) {
				needing[handler] = append(needing[handler], row.ID)
			}
		}
	}
	for handler, ids := range needing {
		s.Logger.Warn("saga: unfinished instances need a handler that this worker does not have; restore it or add an alias",
			"workflow", wf.Name, "handler", handler, "instances", len(ids), "example", ids[0])
	}
	if complete && len(needing) == 0 {
		// If this fails, the next worker to start looks again.
		_ = s.join(wf, func(def *definition.Workflow) { *def = wf.definition })
	}
}
