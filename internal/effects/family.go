// Package effects follows an instance's effects into its children and up to its ancestors, to say what an operator's undo would run
// and whether an undo or a restart is safe. It only reads, and must not know of workflow code.
package effects

import (
	"context"
	"fmt"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
)

// Objection is why an action must be refused. Every other error of this package is the store's.
type Objection struct {
	Reason string
	// IsPassing says that a worker has yet to finish with an instance, so asking again may help.
	IsPassing bool
}

func (o *Objection) Error() string { return o.Reason }

func object(format string, args ...any) error {
	return &Objection{Reason: fmt.Sprintf(format, args...)}
}

// Family reads the relatives of an instance.
type Family struct {
	Store  instance.RunReader
	Codecs []history.Codec
}

// child returns the current run of the instance that has a child's id, or nil if there is none. isOwn says that it is that child.
func (f Family) child(ctx context.Context, t *engine.Trace) (run *instance.Run, isOwn bool, err error) {
	run, err = instance.ReadCurrent(ctx, f.Store, t.Child, f.Codecs)
	switch {
	case run == nil:
		return nil, false, err
	case run.State == nil:
		return nil, false, object("the history of the child %q cannot be read: %v", t.Child, run.Flaw)
	}
	return run, t.IsOf(run.State.Start), nil
}
