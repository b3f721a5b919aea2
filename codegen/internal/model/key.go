package model

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/jsonform"
	"github.com/sagagen/saga/codegen/internal/scan"
)

func isKeyType(t types.Type) bool { return gotype.HasKind(t, types.IsString|types.IsInteger) }

// checkConcurrencyKey checks what a workflow's key= names.
func (b *builder) checkConcurrencyKey(w *Workflow, subject string) {
	name, pos := w.Decl.Directive.Key, w.Decl.Pos
	switch {
	case name == "":
	case w.Input == nil:
		b.errs.Addf(pos, "%s: key=%s: the workflow has no input to take a key from; give it one, or remove key=", subject, name)
	case !isKeyType(w.Input.Type()):
		b.keyField(pos, subject, w.Input.Type(), name)
	case name == w.Input.Name():
		w.IsKeyedByInput = true
	case w.Input.Name() == "" || w.Input.Name() == "_":
		b.errs.Addf(pos, "%s: key=%s: the input has no fields and no name; name the parameter %[2]s to make it the key", subject, name)
	default:
		b.errs.Addf(pos, "%s: key=%s: the input has no fields; write key=%s to make the input itself the key", subject, name, w.Input.Name())
	}
}

// keyField returns the field of a payload of type t that key= names, or nil after a report.
func (b *builder) keyField(pos token.Pos, subject string, t types.Type, name string) *types.Var {
	field, flaw := b.findKeyField(t, name)
	if flaw != "" {
		b.errs.Addf(pos, "%s: key=%s: %s", subject, name, flaw)
	}
	return field
}

func (b *builder) findKeyField(t types.Type, name string) (field *types.Var, flaw string) {
	holder := t
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		holder = pointer.Elem()
	}
	if _, isStruct := holder.Underlying().(*types.Struct); !isStruct {
		return nil, b.show(t) + " is not a struct, so it has no fields; use a struct that has the key as a field"
	}
	stored := jsonform.ObjectOf(holder).Stored
	form := jsonform.FormOfWhole(t)
	storesItself := form.Encoder != nil && form.Decoder != nil // and is trusted to keep its fields

	found, index, _ := types.LookupFieldOrMethod(holder, true, b.source.Types, name)
	field, isField := found.(*types.Var)
	switch {
	case found == nil && index != nil:
		return nil, "several structs that " + b.show(t) + " embeds have that field; rename one, or name another field"
	case !isField:
		return nil, b.show(t) + " has no such field" + cmp.Or(scan.DidYouMean(name, keyNames(stored)), "; name a field that is a string or an integer")
	case !field.Exported():
		return nil, "the field is not exported, so it is not stored; export it"
	case !storesItself && !slices.ContainsFunc(stored, func(f jsonform.Field) bool { return slices.Equal(f.Index, index) }):
		return nil, "the field is not stored in JSON; give it a json tag with a name of its own, or name another field"
	case !isKeyType(field.Type()):
		return nil, fmt.Sprintf("the field is of type %s, want a string or an integer; add such a field, and name that", b.show(field.Type()))
	}
	return field, ""
}

// keyNames returns the Go names of the fields that could be a key.
func keyNames(fields []jsonform.Field) (names []string) {
	for _, f := range fields {
		if isKeyType(f.Var.Type()) {
			names = append(names, f.Var.Name())
		}
	}
	return names
}
