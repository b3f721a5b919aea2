package typed

import (
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"

	"github.com/sagagen/saga/codegen/internal/diag"
	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/load"
	"github.com/sagagen/saga/codegen/internal/model"
	"github.com/sagagen/saga/codegen/internal/scan"
)

// An Operation is what a generated function or method does for workflow code. One field is set, or the first two.
type Operation struct {
	Step     *scan.Step
	Service  *scan.Service // the step's
	Wait     *scan.Event
	Case     *scan.Event // it makes a case of a Select
	Send     *scan.Event
	Publish  *scan.Workflow // one of those that have the state
	Child    *scan.Workflow
	Continue *scan.Workflow
}

// IsGenerated reports whether a position is in the generator's output.
func IsGenerated(fset *token.FileSet, pos token.Pos) bool {
	return filepath.Base(fset.Position(pos).Filename) == load.GeneratedFile
}

// Declarations returns what the directives in the files declare. Reporting their mistakes is left to the generator.
func Declarations(fset *token.FileSet, files []*ast.File) *scan.Package {
	return scan.Files(files, &diag.List{Fset: fset})
}

// Operations returns the generated functions and methods of a package that workflow code calls.
func Operations(fset *token.FileSet, pkg *types.Package, decls *scan.Package) map[types.Object]Operation {
	ops := map[types.Object]Operation{}
	add := func(name string, op Operation) {
		if fn := GeneratedFunc(fset, pkg, name); fn != nil {
			ops[fn] = op
		}
	}
	for _, service := range decls.Services {
		for _, step := range service.Steps {
			ops[Method(pkg, service.Prefix.Steps(), step.Method)] = Operation{Step: step, Service: service}
		}
	}
	for _, event := range decls.Events {
		add(event.Prefix.WaitFor(), Operation{Wait: event})
		add(event.Prefix.On(), Operation{Case: event})
		add(event.Prefix.Send(), Operation{Send: event})
	}
	for _, workflow := range decls.Workflows {
		ops[Method(pkg, workflow.Prefix.Workflow(), "Execute")] = Operation{Child: workflow}
		add(workflow.Prefix.Continue(), Operation{Continue: workflow})
		if state := workflow.State(); state != "" {
			add(state.Publish(), Operation{Publish: workflow})
		}
	}
	delete(ops, nil) // not generated yet
	return ops
}

// GeneratedFunc returns the package's generated function of that name. It returns nil if there is none, as when the package
// has taken an optional name for itself.
func GeneratedFunc(fset *token.FileSet, pkg *types.Package, name string) *types.Func {
	if fn, ok := pkg.Scope().Lookup(name).(*types.Func); ok && IsGenerated(fset, fn.Pos()) {
		return fn
	}
	return nil
}

// Method returns a method of the package's type of that name, or nil.
func Method(pkg *types.Package, typeName, name string) types.Object {
	owner, ok := pkg.Scope().Lookup(typeName).(*types.TypeName)
	if !ok {
		return nil
	}
	method, _, _ := types.LookupFieldOrMethod(owner.Type(), true, pkg, name)
	return Origin(method)
}

// Origin returns the generic function or method that obj instantiates, or else obj.
func Origin(obj types.Object) types.Object {
	if fn, ok := obj.(*types.Func); ok {
		return fn.Origin()
	}
	return obj
}

// Named returns what an expression such as f, pkg.F, x.M or F[T] refers to, or nil.
func Named(info *types.Info, expr ast.Expr) types.Object {
	switch e := ast.Unparen(expr).(type) {
	case *ast.Ident:
		return Origin(info.ObjectOf(e))
	case *ast.SelectorExpr:
		return Origin(info.ObjectOf(e.Sel))
	case *ast.IndexListExpr:
		return Named(info, e.X)
	case *ast.IndexExpr:
		if info.Types[e.Index].IsType() {
			return Named(info, e.X)
		}
	}
	return nil
}

// Root returns the variable that an expression such as x, x.f, x[i] or *x is a part of, or nil.
func Root(info *types.Info, expr ast.Expr) types.Object {
	switch e := ast.Unparen(expr).(type) {
	case *ast.Ident:
		return info.ObjectOf(e)
	case *ast.SelectorExpr:
		if info.Selections[e] == nil {
			return info.ObjectOf(e.Sel)
		}
		return Root(info, e.X)
	case *ast.IndexExpr:
		return Root(info, e.X)
	case *ast.StarExpr:
		return Root(info, e.X)
	}
	return nil
}

// Assignment returns the two sides of an assignment or of a declaration with values, and nothing for any other node.
func Assignment(n ast.Node) (targets, values []ast.Expr) {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return n.Lhs, n.Rhs
	case *ast.ValueSpec:
		for _, name := range n.Names {
			targets = append(targets, name)
		}
		return targets, n.Values
	}
	return nil, nil
}

// Split returns the import path of a function, a method or a package-level variable, and its name there: "Now" or
// "Client.Do". Both are empty for anything else.
func Split(obj types.Object) (path, name string) {
	if obj == nil || obj.Pkg() == nil {
		return "", ""
	}
	if fn, ok := obj.(*types.Func); ok && fn.Signature().Recv() != nil {
		receiver := gotype.Pointee(fn.Signature().Recv().Type())
		if named, ok := types.Unalias(receiver).(*types.Named); ok {
			return obj.Pkg().Path(), named.Obj().Name() + "." + obj.Name()
		}
		return "", ""
	}
	switch obj.(type) {
	case *types.Func, *types.Var:
		if obj.Parent() == obj.Pkg().Scope() {
			return obj.Pkg().Path(), obj.Name()
		}
	}
	return "", ""
}

// Qualified returns "time.Now" or "net/http.Client.Do", the bare name of a built-in function, or "".
func Qualified(obj types.Object) string {
	if _, ok := obj.(*types.Builtin); ok {
		return obj.Name()
	}
	if path, name := Split(obj); path != "" {
		return path + "." + name
	}
	return ""
}

// Runtime returns the name of something in saga's runtime package, such as "Sleep" or "Future.Get", or "".
func Runtime(obj types.Object) string {
	if path, name := Split(obj); path == model.RuntimePath {
		return name
	}
	return ""
}

// IsCase reports whether t is runtime.Case.
func IsCase(t types.Type) bool { return gotype.IsNamed(t, model.RuntimePath, "Case") }

// IsContext reports whether t is runtime.Context.
func IsContext(t types.Type) bool { return gotype.IsNamed(t, model.RuntimePath, "Context") }
