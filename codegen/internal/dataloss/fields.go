package dataloss

import (
	"fmt"
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/jsonform"
)

// fields examines a struct that is stored field by field.
func (w *walk) fields(t types.Type, at place) {
	object := jsonform.ObjectOf(t)
	for _, f := range object.Embedded {
		if !w.admits(gotype.Pointee(f.Var.Type()), at) {
			return
		}
	}
	if w.needsProtoJSON(t, object, at) {
		return
	}
	w.sagaTags(t, object, at)

	// An embedded struct that is reported as a whole is not reported again for each of its fields.
	var reported []jsonform.Field
	for _, f := range object.Embedded {
		if !isInside(f, reported) && w.cancelledMarshaler(t, f, at) {
			reported = append(reported, f)
		}
	}
	if reported == nil && hasOnlyUnexportedFields(object) {
		w.refuse(at, t, "has only unexported fields; export them, or add MarshalJSON and UnmarshalJSON")
		return
	}
	for _, lost := range object.Lost {
		if !isInside(lost.Field, reported) {
			w.lostField(t, lost, at)
		}
	}

	for _, f := range object.Stored {
		if pointer := f.Unsettable(); pointer != nil {
			w.refuse(at.enter("."+pointer.Name(), true).through(pointer), pointer.Type(),
				"is an embedded pointer to an unexported type, which decoding cannot set; embed it by value, or export it")
			continue
		}
		inner := at.enter("."+f.Var.Name(), at.addressable || f.BehindPointer()).through(f.Path...)
		inner.quoted, inner.unexported = f.Quoted, !f.Var.Exported()
		w.value(f.Var.Type(), inner)
	}
}

func isInside(f jsonform.Field, embedded []jsonform.Field) bool {
	return slices.ContainsFunc(embedded, func(outer jsonform.Field) bool {
		return len(outer.Index) < len(f.Index) && slices.Equal(outer.Index, f.Index[:len(outer.Index)])
	})
}

func hasOnlyUnexportedFields(object jsonform.Object) bool {
	isUnexported := func(lost jsonform.Lost) bool { return lost.Reason == jsonform.Unexported && lost.Var.Name() != "_" }
	lostItsName := func(lost jsonform.Lost) bool {
		return lost.Reason == jsonform.Hidden || lost.Reason == jsonform.Outranked || lost.Reason == jsonform.Ambiguous
	}
	return len(object.Stored) == 0 && slices.ContainsFunc(object.Lost, isUnexported) && !slices.ContainsFunc(object.Lost, lostItsName)
}

// cancelledMarshaler reports an embedded struct, such as time.Time, that can be stored only by its marshaler, where
// the struct that embeds it has not inherited that method. It returns whether it did.
func (w *walk) cancelledMarshaler(t types.Type, embedded jsonform.Field, at place) bool {
	inner := gotype.Pointee(embedded.Var.Type())
	encoder := jsonform.FormOf(inner, true).Encoder
	if encoder == nil || !hasOnlyUnexportedFields(jsonform.ObjectOf(inner)) {
		return false
	}
	name := encoder.Func.Name()
	if jsonform.FindMethod(types.NewPointer(t), name) != nil {
		return false
	}
	w.report(!at.ownDecoder, at.through(embedded.Path...), t, fmt.Sprintf(
		"does not inherit %s from the embedded %s, because another embedded field has one too, so nothing of %[2]s is stored; give that field a name",
		name, embedded.Selector()))
	return true
}

// lostField reports a field that has no key, unless it has nothing to lose or the source says that it is left out.
func (w *walk) lostField(t types.Type, lost jsonform.Lost, at place) {
	if lost.Reason == jsonform.Skipped || !hasValue(lost.Var) || slices.ContainsFunc(lost.Path, isLock) {
		return
	}
	field, rival := lost.Selector(), lost.Rival.Selector()
	certain := !at.ownDecoder && hasVisibleValue(lost.Var) && !isOverridden(t, lost)

	var predicate string
	switch lost.Reason {
	case jsonform.Unexported:
		if !isProtobufBookkeeping(t, lost.Var) {
			w.warn(at.through(lost.Path...), t, "has the unexported field "+field+", which is not stored; export it, or tag it `json:\"-\"`")
		}
		return
	case jsonform.Ambiguous:
		if slices.Compare(lost.Index, lost.Rival.Index) > 0 && hasVisibleValue(lost.Rival.Var) {
			return // the rival's finding names both
		}
		predicate = fmt.Sprintf("has %s and %s under the one JSON name %q, so neither is stored; %s", field, rival, lost.Name, renaming(lost))
	case jsonform.Repeated:
		predicate = fmt.Sprintf("includes %s twice, so %s is not stored; give that field a name", w.show(gotype.Pointee(lost.Var.Type())), field)
	default:
		predicate = fmt.Sprintf("stores %s under the JSON name %q, so %s is not stored; %s", rival, lost.Name, field, renaming(lost))
	}
	// The cause is in the struct that brings the two fields together, and not in those that it embeds.
	w.report(certain, at.through(lost.Path[:sharedDepth(lost)+1]...), t, predicate)
}

// sharedDepth returns how many embedded fields lead to both a lost field and its rival.
func sharedDepth(lost jsonform.Lost) int {
	n := 0
	for n < len(lost.Index)-1 && n < len(lost.Rival.Index) && lost.Index[n] == lost.Rival.Index[n] {
		n++
	}
	return n
}

func renaming(lost jsonform.Lost) string {
	if depth := sharedDepth(lost); depth < len(lost.Path)-1 {
		return "give one another name with a json tag, or give the embedded " + lost.Path[depth].Name() + " a field name"
	}
	return "give one another name with a json tag"
}

// isOverridden reports whether a field looks replaced on purpose, so that the program may never give it a value. That
// is so if a shallower field has its Go name, as when a struct declares its own ID beside an embedded one. It is also so
// if its JSON name is taken by a field that is there only to mask it, such as a *struct{} with omitempty.
func isOverridden(t types.Type, lost jsonform.Lost) bool {
	if lost.Reason == jsonform.Hidden && !canHoldData(gotype.Pointee(lost.Rival.Var.Type()), false) {
		return true
	}
	selected, index, _ := types.LookupFieldOrMethod(t, true, lost.Var.Pkg(), lost.Var.Name())
	_, isField := selected.(*types.Var)
	return isField && len(index) < len(lost.Index)
}
