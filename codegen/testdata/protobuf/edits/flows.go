package edits

import (
	"context"

	"github.com/sagagen/saga/runtime"
)

// Editions has the generated file register every message. Their descriptors are built in this package, and only after
// its variables have been initialized.
type Editions interface {
	//saga:step
	Take(context.Context, *Added, *Renamed, *RenamedAndDeclared, *Dropped, *DroppedAndDeclared, *NameReused, *LineRenamed,
		*LineDeclared, *StateRenamed, *StateAliased, *Retyped, *Listed, *Joined) error
}

//saga:workflow name=Hold
func HoldBefore(ctx runtime.Context, in *Before) (int64, error) { return in.GetAmount(), nil }
