package sagavet

import (
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/dataloss"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// isRegisteredMessage reports whether t is a protobuf message that is stored with protojson, because the generated file of
// this package or of one that it imports has the message in a signature.
func (l *lossChecker) isRegisteredMessage(t types.Type) bool {
	if !dataloss.IsProtobufMessage(t) {
		return false
	}
	for _, pkg := range append([]*types.Package{l.pass.Pkg}, l.pass.Pkg.Imports()...) {
		for _, name := range pkg.Scope().Names() {
			obj := pkg.Scope().Lookup(name)
			iface, ok := obj.Type().Underlying().(*types.Interface)
			if ok && typed.IsGenerated(l.pass.Fset, obj.Pos()) && passes(iface, t) {
				return true
			}
		}
	}
	return false
}

// passes reports whether a method of the interface has a parameter or a result of type t.
func passes(iface *types.Interface, t types.Type) bool {
	for method := range iface.Methods() {
		signature := method.Signature()
		variables := slices.AppendSeq(slices.Collect(signature.Params().Variables()), signature.Results().Variables())
		if slices.ContainsFunc(variables, func(v *types.Var) bool { return types.Identical(v.Type(), t) }) {
			return true
		}
	}
	return false
}
