package renamed

import (
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/scratch/edits"
)

//saga:workflow
func Hold(ctx runtime.Context, in *edits.Renamed) (int64, error) { return in.GetGross(), nil }
