package declared

import (
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/scratch/edits"
)

//saga:workflow
func Hold(ctx runtime.Context, in *edits.RenamedAndDeclared) (int64, error) {
	return in.GetGross(), nil
}
