package model

import (
	"go/ast"
	"go/token"

	"github.com/sagagen/saga/annotations"
	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/internal/lists"
)

// A claim is one declaration's use of a durable name.
type claim struct {
	name  string
	pos   token.Pos
	owner owner
}

// An owner is what a durable name stands for. A method keeps its right to a name in all its roles.
type owner struct {
	decl   any // a *scan.Service, *scan.Event or *scan.Workflow
	method string
}

func claims(o owner, pos token.Pos, name string, aliases []string) []claim {
	all := []claim{{name, pos, o}}
	for _, alias := range aliases {
		all = append(all, claim{alias, pos, o})
	}
	return all
}

func handlerClaims(s *scan.Service) []claim {
	steps := lists.Map(s.Steps, func(step *scan.Step) *scan.Handler { return &step.Handler })
	return lists.FlatMap(append(steps, s.Rollbacks()...), func(h *scan.Handler) []claim {
		return claims(owner{s, h.Method}, h.Pos, h.Name, h.Aliases)
	})
}

func workflowClaims(w *scan.Workflow) []claim {
	return claims(owner{decl: w}, w.Pos, w.Name, w.Directive.Aliases)
}

// clashes calls report for each claim to a name that an earlier claim has for another owner.
func clashes(all []claim, report func(first, second claim)) {
	taken := map[string]claim{}
	for _, c := range all {
		if first, ok := taken[c.name]; !ok {
			taken[c.name] = c
		} else if first.owner != c.owner {
			report(first, c)
		}
	}
}

func (b *builder) checkDurableNames(pkg *Package) {
	b.checkOwnClaims(lists.FlatMap(b.source.Decls.Workflows, workflowClaims))
	for _, s := range b.source.Decls.Services {
		b.checkOwnClaims(handlerClaims(s))
	}
	for _, e := range b.source.Decls.Events {
		b.checkOwnClaims(claims(owner{decl: e}, e.Pos, e.Name, nil))
	}
	for _, w := range pkg.Workflows {
		b.checkSharedNames(w)
	}
}

// checkOwnClaims checks names that must differ wherever they are used.
func (b *builder) checkOwnClaims(all []claim) {
	for i, c := range all {
		if len(c.name) > annotations.MaxNameLength {
			b.errs.Addf(c.pos, "the durable name has %d bytes, and the most is %d; set a shorter one with name=", len(c.name), annotations.MaxNameLength)
		}
		for j := i - 1; j >= 0 && all[j].pos == c.pos; j-- {
			if all[j].name == c.name {
				b.errs.Addf(c.pos, "%s is both the durable name and an alias; remove the alias", c.name)
			}
		}
	}
	clashes(all, func(first, second claim) {
		b.errs.Addf(second.pos, "the durable name %s is also used at %s; change one with name= or aliases=", second.name, first.pos)
	})
}

// checkSharedNames checks the names that meet only because one workflow uses them.
func (b *builder) checkSharedNames(w *Workflow) {
	name := w.Decl.Decl.Name
	var handlers []claim
	seen := map[*scan.Service]*Dependency{}
	for _, dep := range w.Services {
		if first := seen[dep.Service]; first != nil {
			b.errs.Addf(dep.Param.Pos(), "workflow %s: %s is already a dependency (at %s), and a step's name can stand for only one handler; keep one, and pass what differs as a parameter of the steps",
				name, b.show(dep.Param.Type()), first.Param.Pos())
			continue
		}
		seen[dep.Service] = dep
		handlers = append(handlers, handlerClaims(dep.Service)...)
	}
	for _, e := range w.Events {
		handlers = append(handlers, claim{e.Decl.Name, e.Decl.Pos, owner{decl: e.Decl}})
	}
	report := func(first, second claim) {
		if first.owner.decl != second.owner.decl { // else it is reported where they are declared
			b.errs.Addf(name.Pos(), "workflow %s: the durable name %s is used both at %s and at %s; change one with name=", name, first.name, first.pos, second.pos)
		}
	}
	clashes(handlers, report)

	workflows := workflowClaims(w.Decl)
	for _, dep := range w.Dependencies {
		if dep.Child != nil && dep.Package != b.source.Types {
			workflows = append(workflows, workflowClaims(dep.Child)...)
		}
	}
	clashes(workflows, report)
}

// predeclared are the built-in names that generated code cannot do without.
var predeclared = []string{"error", "nil", "string", "true"}

func (b *builder) checkGoNames() {
	generated := map[string]scan.Generated{}
	reported := map[[2]*ast.Ident]bool{} // declarations with one prefix clash in all their names
	for _, g := range b.source.Decls.Generated() {
		if g.IsOptional {
			continue
		}
		if first, ok := generated[g.Name]; ok {
			if pair := [2]*ast.Ident{first.For, g.For}; !reported[pair] {
				reported[pair] = true
				b.errs.Addf(g.For.Pos(), "%s would be generated both for %s and for %s at %s; %s", g.Name, g.For, first.For, first.For.Pos(), g.Rename)
			}
			continue
		}
		generated[g.Name] = g
		if pos, ok := b.source.Declared[g.Name]; ok {
			b.errs.Addf(g.For.Pos(), "%s would be generated for %s, but is declared at %s; rename that, or %s", g.Name, g.For, pos, g.Rename)
		} else if pos, ok := b.source.Imported[g.Name]; ok {
			b.errs.Addf(g.For.Pos(), "%s would be generated for %s, but the import at %s takes that name; name the import, or %s", g.Name, g.For, pos, g.Rename)
		}
	}
	for _, name := range predeclared {
		if pos, ok := b.source.Declared[name]; ok {
			b.errs.Addf(pos, "this declaration hides Go's own %s, which generated code needs; rename it", name)
		}
	}
}

// omittedNames returns the optional names that something else has taken.
func (b *builder) omittedNames() map[string]bool {
	all := b.source.Decls.Generated()
	uses := map[string]int{}
	for _, g := range all {
		uses[g.Name]++
	}
	omitted := map[string]bool{}
	for _, g := range all {
		_, isDeclared := b.source.Declared[g.Name]
		_, isImported := b.source.Imported[g.Name]
		if g.IsOptional && (isDeclared || isImported || uses[g.Name] > 1) {
			omitted[g.Name] = true
		}
	}
	return omitted
}
