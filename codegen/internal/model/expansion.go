package model

import (
	"go/types"

	"github.com/sagagen/saga/codegen/internal/gotype"
)

// A generic type can expand for ever, as type T[P any] struct{ Next *T[[]P] } does. The compiler refuses it, but the
// type checker says so only if it has found nothing else, so the walks over types must end by themselves.
const (
	maxDepth       = 200
	maxTypeSpelled = 1 << 16

	endless = "its type nests without end; give the recursion a fixed type argument"
)

// embedsWithoutEnd reports whether t embeds, at any depth, another instantiation of a type that encloses it. Looking up
// a method of such a type never returns.
func embedsWithoutEnd(t types.Type, enclosing ...*types.Named) bool {
	t = gotype.Pointee(t)
	if named, ok := types.Unalias(t).(*types.Named); ok {
		for _, outer := range enclosing {
			if outer.Origin() == named.Origin() {
				return !types.Identical(outer, named)
			}
		}
		enclosing = append(enclosing, named)
	}
	if s, ok := t.Underlying().(*types.Struct); ok {
		for field := range s.Fields() {
			if field.Embedded() && embedsWithoutEnd(field.Type(), enclosing...) {
				return true
			}
		}
	}
	return false
}
