package model

import (
	"fmt"
	"go/token"
	"go/types"

	"github.com/sagagen/saga/codegen/internal/dataloss"
)

// checkPayload reports a type whose values are certain not to come back from encoding/json as they went in. It returns
// whether the type has passed.
func (b *builder) checkPayload(pos token.Pos, subject string, t types.Type) bool {
	if b.addMessage(t) {
		return true
	}
	if b.losses == nil {
		b.losses = &dataloss.Finder{Package: b.source.Types, Screen: b.screenPayload}
	}
	for finding := range b.losses.Find(t) {
		if finding.Certain {
			b.errs.Addf(pos, "%s cannot be stored as JSON: %s", subject, finding.Message)
			b.losses = nil // it would pass over this type the next time, as one that it has been through
			return false
		}
	}
	return true
}

// screenPayload returns what is wrong with a part of a payload before JSON comes into it, or "". The source need not
// compile, so a type can be broken or endless.
func (b *builder) screenPayload(t types.Type, path string, depth int) string {
	if flaw := b.declarationFlaw(t); flaw != "" {
		return flaw
	}
	named, ok := types.Unalias(t).(*types.Named)
	if !ok {
		return ""
	}
	if obj := named.Obj(); obj.Pkg() != nil && obj.Pkg() != types.Unsafe && !obj.Pos().IsValid() {
		return dataloss.At(path, b.show(t)+" is a generated interface; pass data, such as an instance's id")
	}
	if depth > maxDepth || len(types.TypeString(named, nil)) > maxTypeSpelled {
		return endless
	}
	return ""
}

// declarationFlaw returns what keeps the declaration of a type, or of the aliases that lead to it, from compiling.
func (b *builder) declarationFlaw(t types.Type) string {
	if t != nil && embedsWithoutEnd(t) {
		return endless
	}
	for {
		declared, ok := t.(interface{ Obj() *types.TypeName })
		if !ok {
			return ""
		}
		if spec := b.prog.Syntax(declared.Obj()); spec != nil {
			if found := b.prog.TypeErrors(spec); len(found) > 0 {
				return fmt.Sprintf("%s does not compile (%s: %s)", declared.Obj().Name(), b.errs.Position(found[0].Pos), found[0].Msg)
			}
		}
		alias, ok := t.(*types.Alias)
		if !ok {
			return ""
		}
		t = alias.Rhs()
	}
}
