package worker

import (
	"fmt"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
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
	cfg := engine.Config{ID: id, Workflow: &wf.Workflow, Watchdog: &watchdog{period: w.Patience / 2}, Logger: w.Logger}
	return engine.Verify(cfg, events)
}
