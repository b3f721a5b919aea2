package model

import (
	"cmp"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/load"
	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/internal/lists"
)

func (b *builder) workflow(decl *scan.Workflow) *Workflow {
	w := &Workflow{Decl: decl}
	subject := "workflow " + decl.Decl.Name.Name
	b.listEvents(w, subject)
	b.addState(w, subject)

	fn, ok := b.declared(decl.Decl.Name).(*types.Func)
	if !ok || !b.typesResolve(subject, decl.Decl.Type) {
		return nil
	}
	m, flaw := b.split(fn, workflowContext)
	if flaw != "" {
		b.misfit(fn, subject, flaw, m, workflowContext)
		return nil
	}

	isSound := true // the input, if there is one, can be stored
	for i, p := range m.Params {
		param := subject + ": " + describeParam(i, p)
		if dep := b.dependency(p); dep != nil {
			b.checkNameable(p.Pos(), param, types.Unalias(p.Type()))
			w.Dependencies = append(w.Dependencies, dep)
			if dep.Service != nil {
				w.Services = append(w.Services, dep)
			}
		} else if steps := b.stepsInterfaceFor(p.Type()); steps != "" {
			b.errs.Addf(p.Pos(), "%s is %s, whose methods would run outside the engine; want %s", param, b.show(p.Type()), steps)
		} else if i == len(m.Params)-1 {
			isSound = b.checkPayload(p.Pos(), param, p.Type())
			w.Input = p
		} else {
			b.errs.Addf(p.Pos(), "%s is %s, want a generated …Steps or …Workflow interface; a workflow has one input, which comes last (a struct can hold several values)",
				param, b.show(p.Type()))
		}
	}
	if w.Output = m.Output; w.Output != nil {
		b.checkPayload(decl.Decl.Type.Results.List[0].Pos(), subject+": the result", w.Output)
	}
	if isSound {
		b.checkConcurrencyKey(w, subject)
	}

	for _, event := range w.Events {
		service := event.Decl.Service
		if service == nil || slices.ContainsFunc(w.Services, func(d *Dependency) bool { return d.Service == service }) {
			continue
		}
		b.checkReachable(decl.Pos, subject, event.Package, service.Prefix.Handlers())
		w.Services = append(w.Services, &Dependency{Package: event.Package, Service: service})
	}
	return w
}

// owner returns the declarations of the package that declares a named type, and the type's object.
func (b *builder) owner(t types.Type) (*scan.Package, *types.TypeName) {
	if named, ok := types.Unalias(t).(*types.Named); ok {
		if p := b.prog.Of(named.Obj().Pkg()); p != nil {
			return p.Decls, named.Obj()
		}
	}
	return &scan.Package{}, nil
}

// dependency returns nil unless the parameter is a generated interface that the runtime supplies.
func (b *builder) dependency(param *types.Var) *Dependency {
	decls, obj := b.owner(param.Type())
	for _, s := range decls.Services {
		if len(s.Steps) > 0 && obj.Name() == s.Prefix.Steps() {
			return &Dependency{Param: param, Package: obj.Pkg(), Service: s}
		}
	}
	for _, w := range decls.Workflows {
		if obj.Name() == w.Prefix.Workflow() {
			return &Dependency{Param: param, Package: obj.Pkg(), Child: w}
		}
	}
	return nil
}

// stepsInterfaceFor returns the dependency that was probably meant by a service's own type, its handlers or a workflow's
// client. It returns "" for any other type.
func (b *builder) stepsInterfaceFor(t types.Type) string {
	decls, obj := b.owner(gotype.Pointee(t))
	qualified := func(name string) string {
		if obj.Pkg() == b.source.Types {
			return name
		}
		return obj.Pkg().Name() + "." + name
	}
	for _, s := range decls.Services {
		if len(s.Steps) > 0 && slices.Contains([]string{s.Spec.Name.Name, s.Prefix.Handlers(), s.Prefix.Steps()}, obj.Name()) {
			return qualified(s.Prefix.Steps())
		}
	}
	for _, w := range decls.Workflows {
		if obj.Name() == w.Prefix.Client() {
			return qualified(w.Prefix.Workflow())
		}
	}
	return ""
}

// generatedHint returns the end of a message about an undefined name that looks like a generated one, or "".
func (b *builder) generatedHint(typeError string) string {
	undefined, ok := strings.CutPrefix(typeError, "undefined: ")
	if !ok {
		return ""
	}
	qualifier, name := load.SplitName(undefined)
	var candidates []string
	for _, g := range b.source.Decls.Generated() {
		if g.IsType && qualifier == "" {
			candidates = append(candidates, g.Name)
		}
	}
	if hint := scan.DidYouMean(name, candidates); hint != "" {
		return hint
	}
	if stem, ok := strings.CutSuffix(name, "Steps"); ok && stem != "" {
		return "; it is generated once a method of " + stem + " has //saga:step"
	}
	if stem, ok := strings.CutSuffix(name, "Workflow"); ok && stem != "" {
		return "; it is generated once " + stem + " has //saga:workflow"
	}
	return ""
}

func (b *builder) listEvents(w *Workflow, subject string) {
	pos := w.Decl.Pos
	for _, listed := range w.Decl.Directive.Events {
		qualifier, name := load.SplitName(listed)
		home, decl := b.source.Event(w.Decl.File, qualifier, name)
		if home == nil {
			b.errs.Addf(pos, "%s: event %s: this file imports no package %s; import it", subject, listed, qualifier)
			continue
		}
		if decl == nil {
			b.errs.Addf(pos, "%s: %s is not an event%s", subject, listed, eventHint(home.Decls, name))
			continue
		}
		if home.Types == nil || home.Types.Scope().Lookup(name) == nil {
			b.errs.Addf(pos, "%s: event %s does not compile; correct its declaration at %s", subject, listed, decl.Spec.Pos())
			continue
		}
		b.checkReachable(pos, subject, home.Types, name, decl.Prefix.BindEvent())

		sameMethod := func(e *Event) bool { return e.Decl.Method() == decl.Method() }
		if i := slices.IndexFunc(w.Events, sameMethod); i >= 0 {
			b.errs.Addf(pos, "%s: the events at %s and %s would both add %s to %s; set prefix= on one",
				subject, w.Events[i].Decl.Pos, decl.Pos, decl.Method(), w.Decl.Prefix.Instance())
			continue
		}
		event := &Event{Decl: decl, Package: home.Types, Type: home.Types.Scope().Lookup(name).Type(), Reply: b.reply(home, decl)}
		if home != b.source {
			b.checkNameable(pos, subject, event.Reply)
		}
		w.Events = append(w.Events, event)
	}
}

func eventHint(decls *scan.Package, name string) string {
	candidates := lists.Map(decls.Events, func(e *scan.Event) string { return e.Spec.Name.Name })
	return cmp.Or(scan.DidYouMean(name, candidates), "; put //saga:event above its type")
}

// checkReachable reports names of another package that the generated file could not refer to.
func (b *builder) checkReachable(pos token.Pos, subject string, pkg *types.Package, names ...string) {
	if pkg == nil || pkg == b.source.Types {
		return
	}
	for _, name := range names {
		if !token.IsExported(name) {
			b.errs.Addf(pos, "%s needs %s.%s, which is not exported; export it, by its name or with prefix=", subject, pkg.Name(), name)
			return
		}
	}
	path := "/" + pkg.Path() + "/"
	if i := strings.LastIndex(path, "/internal/"); i >= 0 && (i == 0 || !strings.HasPrefix("/"+b.source.Path+"/", path[:i+1])) {
		b.errs.Addf(pos, "%s needs package %s, which is internal to another tree; move the declaration out of it", subject, pkg.Path())
	}
}

// checkNameable reports the parts of a type that the generated file could not spell. A type that the package's own
// source spells has none.
func (b *builder) checkNameable(pos token.Pos, subject string, t types.Type) {
	Mentions(t, func(obj types.Object) { b.checkReachable(pos, subject, obj.Pkg(), obj.Name()) })
}
