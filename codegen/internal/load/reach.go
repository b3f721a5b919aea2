package load

import (
	"fmt"
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen/internal/scan"
)

// An index holds a package's declarations by name, and remembers which of them are needed.
type index struct {
	byName map[string][]declaration // a type's entry also has its methods
	seen   map[string]bool
	kept   map[*ast.File][]ast.Decl
	done   map[ast.Decl]bool
	stubs  *ast.File
	specs  scan.Types

	signatures map[token.Pos]ast.Node // of the kept functions and methods, by the position of their names
}

// A declaration is the part of a file's declaration that type checking needs.
type declaration struct {
	file *ast.File
	decl ast.Decl
}

func (p *Package) declarations() *index {
	if p.index != nil {
		return p.index
	}
	x := &index{
		byName: map[string][]declaration{},
		seen:   map[string]bool{},
		kept:   map[*ast.File][]ast.Decl{},
		done:   map[ast.Decl]bool{},
		stubs:  &ast.File{},
		specs:  scan.IndexTypes(p.files),
	}
	p.index = x
	for _, file := range p.files {
		for _, decl := range file.Decls {
			x.add(file, decl)
		}
	}
	// A stub replaces a declaration of the same name, so that the clash is reported once and not at every use.
	for _, g := range p.Decls.Generated() {
		if g.IsType {
			stub := &ast.TypeSpec{Name: ast.NewIdent(g.Name), Type: &ast.InterfaceType{Methods: &ast.FieldList{}}}
			x.byName[g.Name] = []declaration{{x.stubs, &ast.GenDecl{Tok: token.TYPE, Specs: []ast.Spec{stub}}}}
		}
	}
	return x
}

func (x *index) add(file *ast.File, decl ast.Decl) {
	put := func(name string, decl ast.Decl) { x.byName[name] = append(x.byName[name], declaration{file, decl}) }
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		name := decl.Name.Name
		if spec := x.specs.Resolve(scan.ReceiverName(decl)); spec != nil {
			name = spec.Name.Name
		} else if decl.Recv != nil {
			return
		}
		put(name, &ast.FuncDecl{Recv: decl.Recv, Name: decl.Name, Type: decl.Type, Body: &ast.BlockStmt{}})
	case *ast.GenDecl:
		for _, spec := range decl.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				put(spec.Name.Name, &ast.GenDecl{Tok: token.TYPE, Specs: []ast.Spec{withoutPrivateFields(spec)}})
			case *ast.ValueSpec:
				for _, name := range spec.Names {
					put(name.Name, decl) // whole, since a constant's value can depend on its place
				}
			}
		}
	}
}

// withoutPrivateFields gives a struct's unexported fields an empty type. They are never encoded, and they are what leads
// from a service to its database driver and on to the rest of the program.
func withoutPrivateFields(spec *ast.TypeSpec) *ast.TypeSpec {
	original, ok := spec.Type.(*ast.StructType)
	if !ok || spec.Assign.IsValid() {
		return spec
	}
	fields := *original.Fields
	fields.List = nil
	for _, field := range original.Fields.List {
		if len(field.Names) > 0 && !slices.ContainsFunc(field.Names, (*ast.Ident).IsExported) {
			field = &ast.Field{Names: field.Names, Type: &ast.StructType{Struct: field.Type.Pos(), Fields: &ast.FieldList{}}, Tag: field.Tag}
		}
		fields.List = append(fields.List, field)
	}
	pruned := *spec
	pruned.Type = &ast.StructType{Struct: original.Struct, Fields: &fields}
	return &pruned
}

// keepAnnotated marks a root's annotated declarations as needed.
func (p *Package) keepAnnotated() {
	for _, s := range p.Decls.Services {
		p.keep(s.Spec.Name.Name)
	}
	for _, e := range p.Decls.Events {
		p.keepEvent(e)
	}
	for _, w := range p.Decls.Workflows {
		p.keep(w.Decl.Name.Name)
		p.keepType(w.File, w.Directive.State)
		for _, listed := range w.Directive.Events {
			qualifier, name := SplitName(listed)
			if dep, event := p.Event(w.File, qualifier, name); event != nil {
				dep.keepEvent(event)
			}
		}
	}
}

func (p *Package) keepEvent(e *scan.Event) {
	p.keep(e.Spec.Name.Name)
	p.keepType(e.File, e.Directive.Reply)
}

// SplitName takes Name or qualifier.Name apart.
func SplitName(s string) (qualifier, name string) {
	if qualifier, name, ok := strings.Cut(s, "."); ok {
		return qualifier, name
	}
	return "", s
}

// keep marks the declaration of name as needed, and with it all that it mentions.
func (p *Package) keep(name string) {
	x := p.declarations()
	if x.seen[name] || name == "_" {
		return
	}
	x.seen[name] = true
	for _, d := range x.byName[name] {
		if !x.done[d.decl] {
			x.done[d.decl] = true
			x.kept[d.file] = append(x.kept[d.file], d.decl)
			p.keepMentioned(d.file, d.decl)
		}
	}
}

func (p *Package) keepMentioned(file *ast.File, root ast.Node) {
	ast.Inspect(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.BlockStmt:
			return false
		case *ast.FuncDecl:
			if n.Recv != nil {
				p.keepMentioned(file, n.Recv)
			}
			p.keepMentioned(file, n.Type)
			return false
		case *ast.Field:
			p.keepMentioned(file, n.Type)
			return false
		case *ast.SelectorExpr:
			if !p.keepImported(file, n) {
				p.keepMentioned(file, n.X)
			}
			return false
		case *ast.Ident:
			p.keep(n.Name)
			for _, dep := range p.dotImports(file) {
				dep.keep(n.Name)
			}
		}
		return true
	})
}

// keepImported reports whether sel is a name in an imported package, and keeps it if so.
func (p *Package) keepImported(file *ast.File, sel *ast.SelectorExpr) bool {
	qualifier, ok := sel.X.(*ast.Ident)
	if !ok {
		return false
	}
	for _, spec := range file.Imports {
		if p.importName(spec) != qualifier.Name {
			continue
		}
		switch path, listed := scan.ImportPath(spec), p.imported(spec); {
		case path == "unsafe":
		case path == "C":
			p.program.typeError(sel.Sel.Pos(), fmt.Sprintf("C.%s is a cgo type; use a Go type", sel.Sel))
		case listed == nil:
			p.program.typeError(sel.Sel.Pos(), fmt.Sprintf("cannot import %s: it is missing, or imports this package in turn", path))
		case len(listed.GoFiles) == 0 && len(listed.Errors) > 0:
			reason := strings.Join(strings.Fields(listed.Errors[0].Msg), " ")
			p.program.typeError(sel.Sel.Pos(), fmt.Sprintf("cannot import %s: %s", path, reason))
		default:
			p.program.parse(listed, false).keep(sel.Sel.Name)
		}
		return true
	}
	return false
}
