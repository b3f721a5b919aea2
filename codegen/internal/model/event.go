package model

import (
	"cmp"
	"go/token"
	"go/types"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/load"
	"github.com/sagagen/saga/codegen/internal/scan"
)

func (b *builder) event(decl *scan.Event) *Event {
	obj := b.declared(decl.Spec.Name)
	if obj == nil {
		return nil
	}
	subject := "event " + obj.Name()
	event := &Event{Decl: decl, Package: obj.Pkg(), Type: obj.Type(), Reply: b.reply(b.source, decl)}
	if event.Reply != nil {
		b.checkOptionType(decl.Pos, subject+": the reply", event.Reply)
	}
	if !b.checkPayload(obj.Pos(), subject, obj.Type()) {
		return event
	}
	if name := decl.Directive.Key; name != "" {
		if event.Key = b.keyField(decl.Pos, subject, event.Type, name); event.Key != nil {
			b.checkNameable(decl.Pos, subject, event.Key.Type())
		}
	}
	if name := decl.Directive.Validate; name != "" {
		event.Validate = b.validator(decl.Pos, subject, event.Type, name)
	}
	return event
}

// reply returns the type of the reply of an event that home declares. It returns nil if the event is not a call, or, with a
// report, if there is no such type.
func (b *builder) reply(home *load.Package, decl *scan.Event) types.Type {
	if !decl.IsCall() {
		return nil
	}
	t, err := home.Type(decl.File, decl.Directive.Reply)
	if err != nil {
		b.errs.Addf(decl.Pos, "event %s: reply=%s: %s", decl.Spec.Name, decl.Directive.Reply, err)
	}
	return t
}

// checkOptionType checks a payload that only a directive spells, so that the compiler has not checked its names.
func (b *builder) checkOptionType(pos token.Pos, subject string, t types.Type) {
	b.checkNameable(pos, subject, t)
	b.checkPayload(pos, subject, t)
}

// validator returns the method of an event of type t that validate= names, or nil after a report.
func (b *builder) validator(pos token.Pos, subject string, t types.Type, name string) *Validator {
	found, _, isBehindPointer := types.LookupFieldOrMethod(gotype.Pointee(t), true, b.source.Types, name)
	fn, ok := found.(*types.Func)
	if !ok {
		fix := cmp.Or(scan.DidYouMean(name, b.methodNames(t)), "; declare "+name+"() error on it, or name another")
		b.errs.Addf(pos, "%s: validate=%s: %s has no such method%s", subject, name, b.show(t), fix)
		return nil
	}
	want := types.NewSignatureType(nil, nil, nil, nil, types.NewTuple(types.NewParam(0, nil, "", gotype.Error)), false)
	if !types.Identical(fn.Signature(), want) {
		b.errs.Addf(pos, "%s: validate=%s: the method at %s is a %s; this would fit: %[2]s() error", subject, name, fn.Pos(), b.show(fn.Signature()))
		return nil
	}
	if isBehindPointer && !gotype.IsPointer(fn.Signature().Recv().Type()) {
		b.errs.Addf(pos, "%s: validate=%s: the method comes from an embedded pointer, so an event that leaves that nil would make it panic; embed by value, or declare %[2]s on %s",
			subject, name, b.show(t))
		return nil
	}
	return &Validator{Method: name, NeedsAddress: types.NewMethodSet(t).Lookup(fn.Pkg(), name) == nil}
}

// methodNames lists the methods that the package can call on a variable of type t.
func (b *builder) methodNames(t types.Type) (names []string) {
	for selection := range types.NewMethodSet(types.NewPointer(gotype.Pointee(t))).Methods() {
		if fn := selection.Obj(); fn.Exported() || fn.Pkg() == b.source.Types {
			names = append(names, fn.Name())
		}
	}
	return names
}
