package model

import (
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/scan"
)

// instanceNames are the methods of every instance's interface, and the further names that its implementation and its mock use.
var instanceNames = []string{"ID", "Result", "Describe", "History", "Cancel", "Instance", "Send", "EXPECT"}

// addState gives a workflow the type that its state= names. Its events must have been listed.
func (b *builder) addState(w *Workflow, subject string) {
	pos, spelled := w.Decl.Pos, w.Decl.Directive.State
	if spelled == "" {
		return
	}
	t, err := b.source.Type(w.Decl.File, spelled)
	if err != nil {
		b.errs.Addf(pos, "%s: state=%s: %s", subject, spelled, err)
		return
	}
	if predeclared := types.Universe.Lookup(spelled.Name()); predeclared != nil && predeclared.Type() == gotype.Pointee(t) {
		b.errs.Addf(pos, "%s: state=%s: the generated functions are named after the type; declare one such as type Status %[2]s, and name that", subject, spelled)
		return
	}
	b.checkOptionType(pos, subject+": the state", t)
	w.State = t

	method := w.Decl.State().Upper()
	if slices.Contains(instanceNames, method) || slices.ContainsFunc(w.Events, func(e *Event) bool { return e.Decl.Method() == method }) {
		b.errs.Addf(pos, "%s: state=%s would add the method %s to %s, which uses that name already; %s", subject, spelled, method, w.Decl.Prefix.Instance(), scan.RenameState)
	}
}

// checkSharedStates reports workflows whose states have one name, and so one function to publish them, but differ in type.
func (b *builder) checkSharedStates(workflows []*Workflow) {
	firsts := map[scan.Prefix]*Workflow{}
	for _, w := range workflows {
		if w.State == nil {
			continue
		}
		name := w.Decl.State()
		if first := firsts[name]; first == nil {
			firsts[name] = w
		} else if !types.Identical(first.State, w.State) {
			b.errs.Addf(w.Decl.Pos, "%s would be generated both for state=%s and for state=%s at %s; %s",
				name.Publish(), w.Decl.Directive.State, first.Decl.Directive.State, first.Decl.Pos, scan.RenameState)
		}
	}
}
