// Package load turns package patterns into syntax, directives and types, without reading any generated file and
// without needing the packages to compile.
//
// It type-checks only the declarations that annotated ones lead to, in whichever package those are, with a stand-in for
// each generated type. So the time it takes follows the size of the signatures and not of the program, and a mistake
// elsewhere goes unnoticed. Its types serve for reading signatures and for nothing else: function bodies, unrelated
// declarations and the types of unexported fields are left out.
//
// It does not know what makes a signature right, nor what is generated beyond its names.
package load

import (
	"cmp"
	"errors"
	"go/ast"
	"go/build/constraint"
	"go/parser"
	goscanner "go/scanner"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/sagagen/saga/codegen/internal/diag"
	"github.com/sagagen/saga/codegen/internal/scan"
)

// A Program is the packages that were asked for, and as much of their imports as their directives need.
type Program struct {
	Roots []*Package

	errs       *diag.List
	packages   map[*packages.Package]*Package
	byTypes    map[*types.Package]*Package
	typeErrors []types.Error // sorted by position
	err        error         // the first file that could not be read
}

// A Package is one parsed package.
type Package struct {
	Path, Name, Dir string
	Decls           *scan.Package
	Types           *types.Package // nil for a root that declares nothing

	// For roots only.
	Constraint constraint.Expr      // the builds that have all its annotated declarations; nil for every build
	Declared   map[string]token.Pos // its package-level names, in any build, tests included
	Imported   map[string]token.Pos // the names that its files' imports declare
	Sentinels  []Sentinel           // the errors that it declares or tests for

	program  *Program
	listed   *packages.Package
	files    []*ast.File
	errs     *diag.List // reported only if the package is a root, is broken or has directives
	broken   bool       // a file does not parse
	index    *index
	checking bool
}

// Load parses and type-checks what [List] returned. Mistakes in the source go to errs; the error is for a file that
// cannot be read.
func Load(roots []*packages.Package, errs *diag.List) (*Program, error) {
	prog := &Program{errs: errs, packages: map[*packages.Package]*Package{}, byTypes: map[*types.Package]*Package{}}
	for _, listed := range roots {
		prog.Roots = append(prog.Roots, prog.parse(listed, true))
	}
	for _, p := range prog.Roots {
		errs.Merge(p.errs)
		p.keepAnnotated()
	}
	for _, p := range prog.Roots {
		if !p.Decls.Empty() {
			p.indexDotImports()
			p.check()
		}
	}
	for _, p := range prog.packages {
		if p.broken || !p.Decls.Empty() {
			errs.Merge(p.errs)
		}
	}
	slices.SortStableFunc(prog.typeErrors, func(a, b types.Error) int { return int(a.Pos - b.Pos) })
	// Where the loader has said why a name is missing, the type checker's "undefined" adds nothing.
	prog.typeErrors = slices.CompactFunc(prog.typeErrors, func(a, b types.Error) bool { return a.Pos == b.Pos })
	return prog, prog.err
}

// Of returns the package that has the given types, or nil.
func (prog *Program) Of(pkg *types.Package) *Package { return prog.byTypes[pkg] }

func (prog *Program) parse(listed *packages.Package, root bool) *Package {
	if p := prog.packages[listed]; p != nil {
		return p
	}
	p := &Package{
		Path:    listed.PkgPath,
		Name:    listed.Name,
		Dir:     listed.Dir,
		program: prog,
		listed:  listed,
		errs:    &diag.List{Fset: prog.errs.Fset, Dir: prog.errs.Dir},
	}
	prog.packages[listed] = p

	var sites []scan.Site
	for _, path := range slices.Sorted(slices.Values(listed.GoFiles)) {
		if isGenerated(path) {
			continue
		}
		file := prog.parseFile(path, p.errs)
		if file == nil {
			p.broken = true
			continue
		}
		p.files = append(p.files, file)
		if root || !IsStandard(listed.PkgPath, listed.Module != nil) { // the standard library has many comments, and no directives
			sites = append(sites, scan.Sites(file, p.errs)...)
		}
	}
	switch {
	case p.broken: // whatever the broken file declares would be reported as missing
		p.Decls = &scan.Package{}
	case root:
		others := p.otherFiles()
		p.Decls = scan.Declare(p.reconcileBuilds(sites, others), scan.IndexTypes(p.files), p.errs)
		p.compareRollbacks(others)
		p.Sentinels = p.findSentinels()
	default:
		p.Decls = scan.Declare(sites, scan.IndexTypes(p.files), p.errs)
	}
	return p
}

// IsStandard reports whether a package is in the standard library.
func IsStandard(path string, inModule bool) bool {
	first, _, _ := strings.Cut(path, "/")
	return !inModule && !strings.Contains(first, ".")
}

// parseFile returns nil, and reports why, for a file that does not parse: what is left of one could be missing a
// directive.
func (prog *Program) parseFile(path string, errs *diag.List) *ast.File {
	src, err := os.ReadFile(path)
	if err != nil {
		prog.fail(err)
		return nil
	}
	file, err := parser.ParseFile(errs.Fset, path, src, parser.ParseComments|parser.SkipObjectResolution)
	if list, ok := errors.AsType[goscanner.ErrorList](err); ok {
		errs.Addf(file.FileStart+token.Pos(list[0].Pos.Offset), "syntax error: %s", list[0].Msg)
		return nil
	}
	return file
}

// fail keeps the first error.
func (prog *Program) fail(err error) { prog.err = cmp.Or(prog.err, err) }

// imported returns what the go command knows of an import, or nil.
func (p *Package) imported(spec *ast.ImportSpec) *packages.Package {
	return p.listed.Imports[scan.ImportPath(spec)]
}

// importName returns the name by which a file knows an import: an identifier, "." or "_".
func (p *Package) importName(spec *ast.ImportSpec) string {
	if spec.Name != nil {
		return spec.Name.Name
	}
	return p.packageName(scan.ImportPath(spec))
}

// Event finds the event that a workflow in file lists as name or qualifier.name. It returns the package in which it
// looked, or nil if the file imports none under that qualifier.
func (p *Package) Event(file *ast.File, qualifier, name string) (*Package, *scan.Event) {
	if qualifier == "" {
		if event := p.Decls.Event(name); event != nil {
			return p, event
		}
		for _, dep := range p.dotImports(file) {
			if event := dep.Decls.Event(name); event != nil {
				return dep, event
			}
		}
		return p, nil
	}
	if dep := p.qualified(file, qualifier); dep != nil {
		return dep, dep.Decls.Event(name)
	}
	return nil, nil
}

// qualified returns the package that a directive in file means by a qualifier, or nil.
func (p *Package) qualified(file *ast.File, qualifier string) *Package {
	for _, spec := range file.Imports {
		local := p.importName(spec)
		if local == "_" { // imported for the directive's sake alone
			local = p.packageName(scan.ImportPath(spec))
		}
		if listed := p.imported(spec); local == qualifier && listed != nil {
			return p.program.parse(listed, false)
		}
	}
	return nil
}

func (p *Package) dotImports(file *ast.File) []*Package {
	var deps []*Package
	for _, spec := range file.Imports {
		if listed := p.imported(spec); p.importName(spec) == "." && listed != nil {
			deps = append(deps, p.program.parse(listed, false))
		}
	}
	return deps
}
