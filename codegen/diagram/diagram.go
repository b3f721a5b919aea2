// Package diagram draws workflows as Mermaid flowcharts, from their source.
//
// It runs no code and reads no history, so it shows what may happen and not what did. It finds no mistakes.
package diagram

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/codegen/internal/typed"
	"github.com/sagagen/saga/internal/lists"
)

// Mermaid returns one flowchart of the workflows in the packages that the patterns match; with none, in the package in
// cfg.Dir. If name is not empty, it draws only the workflows that have it as their Go name, with or without the
// package's, or as their durable name.
func Mermaid(ctx context.Context, cfg codegen.Config, name string, patterns ...string) (string, error) {
	prog, err := typed.Load(ctx, cfg, patterns)
	if err != nil {
		return "", err
	}
	if prog.Mistakes != nil {
		mistakes := lists.Map(prog.Mistakes, codegen.Diagnostic.String)
		return "", errors.New("the directives have mistakes:\n" + strings.Join(mistakes, "\n"))
	}
	return index(prog.Roots).draw(name)
}

// A source is all the code that a drawing can follow.
type source struct {
	workflows  []workflow
	functions  map[types.Object]*function
	operations map[types.Object]typed.Operation
}

type workflow struct {
	decl *scan.Workflow
	pkg  *packages.Package
}

// A function is a declared function or a literal.
type function struct {
	pkg      *packages.Package
	name     string
	receiver *ast.FieldList
	typ      *ast.FuncType
	body     *ast.BlockStmt
}

func index(roots []*packages.Package) *source {
	src := &source{functions: map[types.Object]*function{}, operations: map[types.Object]typed.Operation{}}
	decls := map[*packages.Package]*scan.Package{}
	for pkg := range packages.Postorder(roots) {
		var files []*ast.File
		for _, file := range pkg.Syntax {
			if typed.IsGenerated(pkg.Fset, file.Package) {
				continue
			}
			files = append(files, file)
			for _, decl := range file.Decls {
				if d, ok := decl.(*ast.FuncDecl); ok && d.Body != nil {
					src.functions[pkg.TypesInfo.Defs[d.Name]] = &function{pkg, d.Name.Name, d.Recv, d.Type, d.Body}
				}
			}
		}
		decls[pkg] = typed.Declarations(pkg.Fset, files)
		maps.Copy(src.operations, typed.Operations(pkg.Fset, pkg.Types, decls[pkg]))
	}
	for _, pkg := range roots {
		for _, decl := range decls[pkg].Workflows {
			src.workflows = append(src.workflows, workflow{decl, pkg})
		}
	}
	return src
}

func (src *source) draw(name string) (string, error) {
	var chosen []workflow
	var names []string
	for _, w := range src.workflows {
		goName := w.decl.Decl.Name.Name
		names = append(names, goName)
		if name == "" || name == goName || name == w.pkg.Name+"."+goName || name == w.decl.Name {
			chosen = append(chosen, w)
		}
	}
	if names == nil {
		return "", errors.New("these packages have no function with //saga:workflow")
	}
	if chosen == nil {
		return "", fmt.Errorf("there is no workflow %q; these packages have %s", name, strings.Join(names, ", "))
	}

	g := new(graph)
	for _, w := range chosen {
		b := &builder{source: src, graph: g, values: map[types.Object]value{}, arguments: map[ast.Expr]value{}, active: map[*ast.BlockStmt]bool{}}
		if len(chosen) > 1 {
			b.group = &group{title: w.pkg.Name + "." + w.decl.Decl.Name.Name}
		}
		b.workflow(w)
		if b.calls > maxCalls {
			return "", fmt.Errorf("workflow %s is too large to draw: it makes more than %d calls of helper functions", w.decl.Name, maxCalls)
		}
	}
	g.prune()
	return g.mermaid(), nil
}
