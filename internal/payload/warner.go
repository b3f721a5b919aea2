package payload

import (
	"log/slog"
	"sync"
)

// Warner logs the flaws in one instance's values that are no reason to stop it, once for each sort of value. It is safe
// for concurrent use.
type Warner struct {
	Logger             *slog.Logger
	Workflow, Instance string

	warned sync.Map // by message and sort of value
}

// CheckText warns if v, which data encodes, has text that is not UTF-8. Refusing the value inside a run would fail a step
// that has had its effect, and so cause a refund for a misspelt name.
func (w *Warner) CheckText(what string, v any, data []byte) {
	if err := CheckText(v, data); err != nil {
		w.warn("saga: a value is stored with U+FFFD in place of some bytes", what, err)
	}
}

// Misread warns that a value with no stamp was read though it does not fit.
func (w *Warner) Misread(what string, err error) {
	w.warn("saga: a value that an earlier version of saga stored does not fit the code, and is read in part", what, err)
}

func (w *Warner) warn(message, what string, err error) {
	if w == nil {
		return
	}
	if _, repeated := w.warned.LoadOrStore([2]string{message, what}, true); !repeated {
		w.Logger.Warn(message, "workflow", w.Workflow, "instance", w.Instance, "value", what, "error", err)
	}
}
