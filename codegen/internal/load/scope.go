package load

import (
	"go/ast"
	"go/token"
)

// indexNames records the names that a file of a root takes.
func (p *Package) indexNames(file *ast.File) {
	for _, name := range declaredNames(file) {
		if _, ok := p.Declared[name.Name]; !ok {
			p.Declared[name.Name] = name.Pos()
		}
	}
	for _, spec := range file.Imports {
		p.Imported[p.importName(spec)] = spec.Pos()
	}
}

// indexDotImports records the names that a root's files take by importing a package into their scope.
func (p *Package) indexDotImports() {
	for _, file := range p.files {
		for _, spec := range file.Imports {
			listed := p.imported(spec)
			if p.importName(spec) != "." || listed == nil {
				continue
			}
			dep := p.program.parse(listed, false)
			for name := range dep.declarations().byName {
				if token.IsExported(name) {
					p.Imported[name] = spec.Pos()
				}
			}
			for _, g := range dep.Decls.Generated() {
				if token.IsExported(g.Name) {
					p.Imported[g.Name] = spec.Pos()
				}
			}
		}
	}
}

func declaredNames(file *ast.File) []*ast.Ident {
	var names []*ast.Ident
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Recv == nil {
				names = append(names, decl.Name)
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					names = append(names, spec.Name)
				case *ast.ValueSpec:
					names = append(names, spec.Names...)
				}
			}
		}
	}
	return names
}
