package worker

import (
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// summary returns what lists should show once the closing, if there is one, is durable.
func (x *execution) summary(closing *engine.Closing) storage.Summary {
	m := x.machine
	if closing != nil && closing.Next != nil {
		return storage.Summary{}
	}
	if t := m.Trouble(); t != x.noted {
		x.noted, x.note = t, instance.NewNote(t, x.Codecs)
	}
	s := storage.Summary{Step: x.noted.Step, Note: x.note}
	var report *history.RollbackReport
	if closing != nil {
		report = m.Report()
	} else if ending := m.Ending(); ending != nil {
		report = ending.Rollback
	}
	if report != nil {
		if s.Rollback = storage.RollbackComplete; len(report.Failures) > 0 {
			s.Rollback = storage.RollbackFailed
		}
	}
	return s
}
