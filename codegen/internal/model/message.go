package model

import (
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/dataloss"
	"github.com/sagagen/saga/codegen/internal/gotype"
)

// addMessage notes a payload that is a whole protobuf message, so that the generated file registers it. It reports whether
// the payload needs no further check.
//
// A message must not be copied, so one that is passed by value is accepted only where encoding/json can store it too.
// Programs that do that exist, and keep working.
func (b *builder) addMessage(t types.Type) (isAccepted bool) {
	if b.declarationFlaw(t) != "" {
		return false
	}
	pointer, message := types.Type(types.NewPointer(t)), t
	if p, ok := t.Underlying().(*types.Pointer); ok {
		pointer, message = t, p.Elem()
	}
	if b.declarationFlaw(message) != "" || !dataloss.UsesProtoJSON(message) {
		return false
	}
	if _, hasName := types.Unalias(pointer).(*types.Named); hasName {
		pointer = types.NewPointer(message) // a pointer type with a name has no methods
	}
	if !slices.ContainsFunc(b.messages, func(known types.Type) bool { return types.Identical(known, pointer) }) {
		b.messages = append(b.messages, pointer)
	}
	return gotype.IsPointer(t)
}

// eventSlot returns the parameter in which the rollback fn takes its event. That is a pointer to the event, except that
// a rollback may take a pointer to a message as it is.
func eventSlot(event *Event, fn *types.Func) slot {
	const why = "nil when no event came"
	byPointer := types.NewPointer(event.Type)
	params := fn.Signature().Params()
	takesPointer := params.Len() > 1 && types.Identical(params.At(1).Type(), byPointer)
	if p, ok := event.Type.Underlying().(*types.Pointer); ok && !takesPointer && dataloss.IsProtobufMessage(p.Elem()) {
		return newSlot("ev", event.Type, why)
	}
	return newSlot("ev", byPointer, why)
}
