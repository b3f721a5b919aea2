package worker

import (
	"errors"
	"fmt"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// Verify replays a run's history against the workflow that this worker has registered for it.
func (w *Core) Verify(id string, events []history.Event) error {
	if len(events) == 0 {
		return fmt.Errorf("the history of %q is empty", id)
	}
	wf := w.Lookup(events[0].Name)
	if wf == nil {
		return fmt.Errorf("no workflow is registered as %q: register it, or give its successor aliases=%[1]s", events[0].Name)
	}
	warner := &payload.Warner{Logger: w.Logger, Workflow: wf.Name, Instance: id}
	code := wf.Workflow
	code.Probe = func(a engine.Attempt) error { return errors.Join(wf.probe(&a, warner), attempt.ProbeCheckpoint(&a)) }
	cfg := engine.Config{ID: id, Workflow: &code, Warner: warner, Watchdog: &watchdog{period: w.Patience / 2}, Logger: w.Logger}
	return engine.Verify(cfg, events)
}
