package emit

import (
	"cmp"
	"go/token"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/saga/codegen/internal/model"
)

var (
	contextPackage = types.NewPackage("context", "context")
	reflectPackage = types.NewPackage("reflect", "reflect")
	slicesPackage  = types.NewPackage("slices", "slices")
	timePackage    = types.NewPackage("time", "time")
	runtimePackage = types.NewPackage(model.RuntimePath, "runtime")
	genPackage     = types.NewPackage(model.RuntimePath+"/gen", "gen")
)

// locals are the names that generated functions prefer to give to their own parameters and variables.
var locals = []string{"args", "c", "ctx", "err", "ev", "h", "i", "id", "instance", "opts", "w"}

// A fileScope chooses the generated file's import names and private names, so that they clash with nothing in the
// package. The emitting library could name imports too, but it does not know the package's own declarations.
type fileScope struct {
	pkg      *model.Package
	taken    map[string]bool        // in the package's scope or the file's
	reserved map[string]bool        // what no local variable may hide
	imports  map[string]*fileImport // by path
	locals   map[string]string      // the spelling of each of locals
}

type fileImport struct {
	name     string // in this file
	declared string // in its package clause
	used     bool
}

func newFileScope(pkg *model.Package) *fileScope {
	s := &fileScope{pkg: pkg, taken: map[string]bool{}, reserved: map[string]bool{}, imports: map[string]*fileImport{}}
	for name := range pkg.Source.Declared {
		s.taken[name] = true
	}
	for _, g := range pkg.Source.Decls.Generated() {
		s.taken[g.Name] = true
		if !g.IsOptional { // generated code never refers to those
			s.reserved[g.Name] = true
		}
	}
	for _, name := range types.Universe.Names() {
		s.reserved[name] = true
	}

	// Imports are named before any variable, so that variables can give way to them.
	for _, p := range []*types.Package{contextPackage, reflectPackage, timePackage, runtimePackage, genPackage} {
		s.nameImport(p)
	}
	for _, service := range pkg.Services {
		if service.Decl.Queue != "" {
			s.nameImport(slicesPackage)
		}
		for _, m := range service.Methods {
			s.mention(m.Output)
			for _, p := range m.Params {
				s.mention(p.Type())
			}
		}
	}
	for _, event := range pkg.Events {
		s.mentionEvent(event)
	}
	for _, w := range pkg.Workflows {
		s.mentionWorkflow(w)
	}
	s.mentionMessages(pkg.Messages)

	s.locals = map[string]string{}
	for _, name := range locals {
		s.locals[name] = firstFree(name, func(name string) bool { return s.reserved[name] })
	}
	return s
}

func (s *fileScope) mentionEvent(event *model.Event) {
	s.mention(event.Type)
	s.mention(event.Reply)
	if event.Key != nil {
		s.mention(event.Key.Type())
	}
}

func (s *fileScope) mentionWorkflow(w *model.Workflow) {
	s.reserved[w.Decl.Decl.Name.Name] = true
	s.mention(w.Output)
	if w.Input != nil {
		s.mention(w.Input.Type())
	}
	s.mention(w.State)
	for _, event := range w.Events {
		s.mentionEvent(event)
	}
	for _, dep := range slices.Concat(w.Dependencies, w.Services) {
		s.nameImport(dep.Package)
		if dep.Param != nil {
			s.mention(dep.Param.Type())
		}
	}
}

func (s *fileScope) mention(t types.Type) {
	model.Mentions(t, func(obj types.Object) {
		if _, ok := obj.(*types.TypeName); ok && s.nameImport(obj.Pkg()) == nil {
			s.reserved[obj.Name()] = true
		}
	})
}

// nameImport returns nil for a package that needs no import.
func (s *fileScope) nameImport(p *types.Package) *fileImport {
	if p == nil || p == s.pkg.Source.Types {
		return nil
	}
	if s.imports[p.Path()] == nil {
		unavailable := func(name string) bool {
			return s.taken[name] || slices.Contains(locals, name) || types.Universe.Lookup(name) != nil || name == "init"
		}
		name := p.Name()
		if unavailable(name) {
			name = firstFree(longerImportName(p), unavailable)
		}
		s.taken[name], s.reserved[name], s.reserved[p.Name()] = true, true, true
		s.imports[p.Path()] = &fileImport{name: name, declared: p.Name()}
	}
	return s.imports[p.Path()]
}

var notInImportName = regexp.MustCompile(`[^a-z0-9]`)

// longerImportName tells a package from its namesakes by its parent directory, as in sagaruntime.
func longerImportName(p *types.Package) string {
	if !strings.Contains(p.Path(), "/") {
		return "std" + p.Name()
	}
	parent := notInImportName.ReplaceAllString(strings.ToLower(path.Base(path.Dir(p.Path()))), "")
	return strings.TrimLeft(parent, "0123456789") + p.Name()
}

func firstFree(want string, unavailable func(string) bool) string {
	name := want
	for n := 2; unavailable(name) || token.IsKeyword(name); n++ {
		name = want + strconv.Itoa(n)
	}
	return name
}

// qualifier is a [types.Qualifier] that records the import as used.
func (s *fileScope) qualifier(p *types.Package) string {
	imported := s.nameImport(p)
	if imported == nil {
		return ""
	}
	imported.used = true
	return imported.name
}

func (s *fileScope) qualified(p *types.Package, name string) string {
	if q := s.qualifier(p); q != "" {
		return q + "." + name
	}
	return name
}

func (s *fileScope) qualify(p *types.Package, name string) *jen.Statement {
	return jen.Id(s.qualified(p, name))
}

// declare takes a package-level name, as close to want as is free.
func (s *fileScope) declare(want string) string {
	name := firstFree(want, func(name string) bool {
		_, imported := s.pkg.Source.Imported[name]
		return imported || s.taken[name]
	})
	s.taken[name], s.reserved[name] = true, true
	return name
}

// emptyInterface spells any, unless the package has given that name another meaning.
func (s *fileScope) emptyInterface() *jen.Statement {
	if s.taken["any"] {
		return jen.Interface()
	}
	return jen.Any()
}

// importBlock lists the imports that were used, the standard library's first.
func (s *fileScope) importBlock() jen.Code {
	var standard, others []jen.Code
	for _, importPath := range slices.Sorted(maps.Keys(s.imports)) {
		imported := s.imports[importPath]
		if !imported.used {
			continue
		}
		spec := jen.Lit(importPath)
		if imported.name != path.Base(importPath) || imported.name != imported.declared {
			spec = jen.Id(imported.name).Add(spec)
		}
		if first, _, _ := strings.Cut(importPath, "/"); strings.Contains(first, ".") {
			others = append(others, spec)
		} else {
			standard = append(standard, spec)
		}
	}
	if len(standard) > 0 {
		others[0] = jen.Line().Add(others[0]) // there is always gen
	}
	return jen.Id("import").Defs(append(standard, others...)...)
}

// A funcScope chooses the names of one function's variables.
type funcScope struct {
	file  *fileScope
	taken map[string]bool
}

// newFunc returns the scope of a function that already uses the given names, of which any of locals stands for its
// spelling.
func (s *fileScope) newFunc(uses ...string) *funcScope {
	f := &funcScope{file: s, taken: map[string]bool{}}
	for _, name := range uses {
		f.taken[cmp.Or(s.locals[name], name)] = true
	}
	return f
}

// newMethod is newFunc for a method of a generated interface. Its mock repeats the parameters' names, in a file that
// imports gomock and may import this package.
func (s *fileScope) newMethod(uses ...string) *funcScope {
	return s.newFunc(append(uses, "gomock", s.pkg.Source.Name)...)
}

// declare takes the name that the source gave a variable, or fallback if it gave none, changed as little as it must be.
func (f *funcScope) declare(name, fallback string) string {
	if name == "" || name == "_" {
		name = fallback
	}
	unavailable := func(name string) bool { return f.taken[name] || f.file.reserved[name] || token.IsKeyword(name) }
	if unavailable(name) {
		name = firstFree(name+"Arg", unavailable)
	}
	f.taken[name] = true
	return name
}

// params names a method's parameters.
func (f *funcScope) params(params []*types.Var) []string {
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = f.declare(p.Name(), "arg"+strconv.Itoa(i+1))
	}
	return names
}

// derive takes the name of a variable that is made from another.
func (f *funcScope) derive(stem, suffix string) string {
	name := firstFree(stem+suffix, func(name string) bool { return f.taken[name] || f.file.reserved[name] })
	f.taken[name] = true
	return name
}
