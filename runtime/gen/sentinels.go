package gen

import (
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

func init() {
	Sentinels(
		runtime.ErrNotFound, runtime.ErrAlreadyExists, runtime.ErrFinished, runtime.ErrCancelled, runtime.ErrTerminated,
		runtime.ErrTooLarge, runtime.ErrInvalid, runtime.ErrRefused,
		runtime.ErrAttemptTimeout, runtime.ErrStepDeadline, runtime.ErrWaitTimeout, runtime.ErrWorkflowTimeout,
	)
}

// Sentinels names errors that an Is method may match. When an error with such a method is stored, the method is asked
// about each of them and the matches are stored too, so that errors.Is gives the same answers in any process.
//
// Values that are not errors are ignored, since the generator picks them by syntax alone.
func Sentinels(values ...any) {
	for _, value := range values {
		if err, ok := value.(error); ok {
			history.AddSentinels(err)
		}
	}
}
