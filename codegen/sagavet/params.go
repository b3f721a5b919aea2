package sagavet

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/codegen/internal/typed"
	"github.com/sagagen/saga/internal/lists"
)

// A declaredParams is the fact, about a generated …Handlers interface, of how the source names the parameters of its
// steps and rollbacks. The interface's own names will not do, since the generator changes those that clash.
type declaredParams struct {
	Steps []stepParams
}

func (*declaredParams) AFact() {}

// A stepParams holds the parameters of a step and of its rollback. The rollback's is zero if there is none.
type stepParams struct{ Step, Rollback paramList }

// A paramList names those parameters of a method that hold a step's input.
type paramList struct {
	Owner, Method string
	Names         []string // empty for one that has no name
	Types         []string
}

// paramsOf returns the first n parameters that follow a method's context.
func paramsOf(owner string, method types.Object, n int) paramList {
	list := paramList{Owner: owner, Method: method.Name()}
	params := method.(*types.Func).Signature().Params()
	for i := 1; i <= n && i < params.Len(); i++ {
		name := params.At(i).Name()
		if name == "_" {
			name = ""
		}
		list.Names = append(list.Names, name)
		list.Types = append(list.Types, params.At(i).Type().String())
	}
	return list
}

func (l paramList) String() string {
	names := lists.Map(l.Names, func(name string) string { return cmp.Or(name, "_") })
	return fmt.Sprintf("%s.%s(%s)", l.Owner, l.Method, strings.Join(names, ", "))
}

// index returns the place of the parameter of that name, or -1.
func (l paramList) index(name string) int {
	if name == "" {
		return -1
	}
	return slices.Index(l.Names, name)
}

// misplaced returns a name that both lists have, in different places, or "".
func (l paramList) misplaced(want paramList) string {
	if len(l.Names) != len(want.Names) {
		return "" // the generator reports that
	}
	for i, name := range l.Names {
		j := want.index(name)
		if j < 0 || j == i {
			continue
		}
		// One name for two values of different types is a coincidence, unless the name that it displaced has moved too.
		if want.Types[i] == want.Types[j] || l.index(want.Names[i]) >= 0 {
			return name
		}
	}
	return ""
}

// A paramsChecker reports methods whose parameters' names suggest another order than the one that they are called with.
type paramsChecker struct {
	*checker
	reported map[string]bool // by position and message, since types that embed one another share their methods
}

// checkParams holds each rollback to its step, and each implementation of a …Handlers interface to the declaration.
func (c *checker) checkParams() {
	p := &paramsChecker{c, map[string]bool{}}
	for _, service := range c.decls.Services {
		p.checkDeclaration(service)
	}
	facts := c.pass.AllObjectFacts()
	for cur := range c.root.Preorder((*ast.TypeSpec)(nil)) {
		owner := c.info.Defs[cur.Node().(*ast.TypeSpec).Name]
		if owner == nil || owner.Parent() != c.pass.Pkg.Scope() {
			continue
		}
		t := owner.Type()
		if !types.IsInterface(t) {
			t = types.NewPointer(t)
		}
		for _, fact := range facts {
			declared, ok := fact.Fact.(*declaredParams)
			if ok && types.Implements(t, fact.Object.Type().Underlying().(*types.Interface)) {
				p.checkImplementation(owner, declared)
			}
		}
	}
}

func (p *paramsChecker) checkDeclaration(service *scan.Service) {
	pkg, owner := p.pass.Pkg, service.Spec.Name.Name
	declared := new(declaredParams)
	for _, step := range service.Steps {
		n := step.Type.Params.NumFields() - 1
		method, ok := typed.Method(pkg, owner, step.Method).(*types.Func)
		if !ok {
			continue
		}
		params := stepParams{Step: paramsOf(owner, method, n)}
		if step.Rollback != nil {
			if rollback, ok := typed.Method(pkg, owner, step.Rollback.Method).(*types.Func); ok {
				params.Rollback = paramsOf(owner, rollback, n)
				p.compare(p.placeOf(rollback, step.Ident.Pos()), params.Rollback, "its step", params.Step)
			}
		}
		declared.Steps = append(declared.Steps, params)
	}
	handlers, ok := pkg.Scope().Lookup(service.Prefix.Handlers()).(*types.TypeName)
	if ok && types.IsInterface(handlers.Type()) {
		p.pass.ExportObjectFact(handlers, declared)
	}
}

// checkImplementation gives each mistake one finding: a method that only repeats its declaration's mistake gets none.
func (p *paramsChecker) checkImplementation(owner types.Object, declared *declaredParams) {
	for _, want := range declared.Steps {
		step, _, stepAgrees := p.checkMethod(owner, want.Step)
		rollback, pos, rollbackAgrees := p.checkMethod(owner, want.Rollback)
		if !rollbackAgrees || want.Rollback.misplaced(want.Step) != "" {
			continue
		}
		if p.compare(pos, rollback, "its step", want.Step) && stepAgrees {
			p.compare(pos, rollback, "its step", step)
		}
	}
}

// checkMethod compares a type's method with its declaration. It returns the method's parameters, the place for
// findings about them, and whether the method exists and agrees.
func (p *paramsChecker) checkMethod(owner types.Object, want paramList) (got paramList, pos token.Pos, agrees bool) {
	method, ok := typed.Method(p.pass.Pkg, owner.Name(), want.Method).(*types.Func)
	if !ok {
		return paramList{}, token.NoPos, false
	}
	_, name := typed.Split(method)
	receiver, _, _ := strings.Cut(name, ".")
	got, pos = paramsOf(cmp.Or(receiver, owner.Name()), method, len(want.Names)), p.placeOf(method, owner.Pos())
	if p.importFact(method, new(handler)) {
		return got, pos, got.misplaced(want) == "" // its own package knows its role, and has the finding
	}
	return got, pos, p.compare(pos, got, "its declaration", want)
}

// placeOf returns where a method is declared, or fallback if it is promoted from another package.
func (p *paramsChecker) placeOf(method types.Object, fallback token.Pos) token.Pos {
	if method.Pkg() != p.pass.Pkg {
		return fallback
	}
	return method.Pos()
}

// compare reports a name that got has in another place than want, and returns whether there is none.
func (p *paramsChecker) compare(pos token.Pos, got paramList, role string, want paramList) bool {
	name := got.misplaced(want)
	if name == "" {
		return true
	}
	message := fmt.Sprintf("%s has %s in another place than %s, %s; values are passed by position, so put the names in the same order",
		got, name, role, want)
	if key := fmt.Sprint(pos, message); !p.reported[key] {
		p.reported[key] = true
		p.report(pos, checkParams, "%s", message)
	}
	return false
}
