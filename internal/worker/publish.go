package worker

import (
	"encoding/json"
	"os"
	"slices"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/retention"
	"github.com/sagagen/saga/internal/storage"
)

// maxAudited bounds the work of looking for instances that need a dropped handler.
const maxAudited = 10_000

// publish stores the definitions of the workflows that were registered since it last succeeded.
func (s *session) publish() error {
	r := &s.registry
	for {
		r.mu.RLock()
		pending := r.unpublished
		r.mu.RUnlock()
		if len(pending) == 0 {
			return s.introduce()
		}
		wf := pending[0]
		def := wf.definition
		for _, name := range append([]string{wf.Name}, wf.Aliases...) {
			data, err := s.Store.Definition(s.ctx, name)
			if err != nil {
				return err
			}
			old, err := definition.Parse(data)
			def.Dropped = def.Dropped || err != nil || old != nil && (old.Dropped || len(wf.missing(old.Steps, old.Rollbacks)) > 0)
		}
		if err := s.putDefinition(&def); err != nil {
			return err
		}
		if def.Dropped {
			s.background.Go(func() { s.audit(wf) })
		}
		r.mu.Lock()
		r.unpublished = r.unpublished[1:]
		r.mu.Unlock()
	}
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

func (s *session) putDefinition(def *definition.Workflow) error {
	data, err := json.Marshal(def)
	for _, name := range append([]string{def.Name}, def.Aliases...) {
		if err == nil {
			err = s.Store.PutDefinition(s.ctx, name, data)
		}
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
	for _, name := range append([]string{wf.Name}, wf.Aliases...) {
		rows, err := s.Store.Unfinished(s.ctx, name, maxAudited)
		complete = complete && err == nil && len(rows) < maxAudited
		for _, row := range rows {
			state, err := retention.Inspect(s.ctx, s.Store, &row)
			if err != nil {
				complete = false
				continue
			}
			for _, handler := range wf.missing(state.Needs()) {
				needing[handler] = append(needing[handler], row.ID)
			}
		}
	}
	for handler, ids := range needing {
		s.Logger.Warn("saga: unfinished instances need a handler that this worker does not have; restore it or add an alias",
			"workflow", wf.Name, "handler", handler, "instances", len(ids), "example", ids[0])
	}
	if complete && len(needing) == 0 {
		_ = s.putDefinition(&wf.definition) // if this fails, the next worker to start looks again
	}
}
