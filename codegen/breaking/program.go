package breaking

import (
	"bytes"
	"context"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/tools/go/packages"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/internal/load"
	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// A program is one version of the source. It holds the whole module or workspace, whatever the patterns match, because a
// workflow may have moved to any package, and its steps may be implemented in any.
type program struct {
	fset      *token.FileSet
	matched   map[string]*packages.Package // by import path
	unmatched map[string]string            // why a pattern names no package, by the pattern

	workflows []*workflow
	services  []*service
	events    []*event
	bodies    *bodies
	waivers   []*ast.Comment

	listed     map[string]*packages.Package // by import path, with all that they import
	parsed     map[*packages.Package]*source
	typeErrors []types.Error
	err        error // the mistakes that have left the program incomplete
}

// A source is a package that has been parsed.
type source struct {
	*packages.Package
	files []*ast.File
	decls *scan.Package
	types *types.Package // nil until it has been checked
	info  *types.Info    // nil unless its function bodies are wanted

	declared bool // its workflows, services and events have been added to the program
}

// readProgram returns an error only if the packages cannot be listed. Trouble in their source is left in the program.
func readProgram(ctx context.Context, fset *token.FileSet, cfg codegen.Config, patterns []string) (*program, error) {
	p := &program{
		fset:      fset,
		matched:   map[string]*packages.Package{},
		unmatched: map[string]string{},
		listed:    map[string]*packages.Package{},
		parsed:    map[*packages.Package]*source{},
	}
	if err := p.match(ctx, cfg, patterns); err != nil {
		return nil, err
	}
	roots, err := load.ListAny(ctx, cfg.Dir, cfg.Env, cfg.Tags, append([]string{"work"}, patterns...))
	if err != nil {
		return nil, err
	}
	var annotated, storing []*source
	for listed := range packages.Postorder(roots) {
		p.listed[listed.PkgPath] = listed
		isRoot := slices.Contains(roots, listed)
		if !isRoot && typed.Opaque(listed.PkgPath, listed.Module != nil) {
			continue
		}
		text := p.text(listed)
		if p.mayStoreValues(listed, text) {
			s := p.parse(listed)
			s.info = newBodyInfo()
			storing = append(storing, s)
		}
		if isRoot && bytes.Contains(text, []byte(waiverNamespace)) {
			p.collectWaivers(p.parse(listed))
		}
		if isRoot && bytes.Contains(text, []byte("//saga:")) {
			annotated = append(annotated, p.parse(listed))
		}
	}
	p.bodies = p.readBodies(storing)
	for _, s := range annotated {
		p.declare(s)
	}
	return p, nil
}

// match finds out what the patterns match.
func (p *program) match(ctx context.Context, cfg codegen.Config, patterns []string) error {
	roots, err := load.ListAny(ctx, cfg.Dir, cfg.Env, cfg.Tags, patterns)
	if err != nil {
		return err
	}
	for _, root := range roots {
		switch {
		case root.ID == "command-line-arguments":
			return errors.New("name packages, such as . or ./..., and not files")
		case len(root.GoFiles)+len(root.IgnoredFiles) == 0 && len(root.Errors) > 0:
			p.unmatched[root.ID] = root.Errors[0].Msg
		default:
			p.matched[root.PkgPath] = root
		}
	}
	return nil
}

// ownFiles returns a package's files without the generated one, which may be stale.
func ownFiles(listed *packages.Package) []string {
	return slices.DeleteFunc(slices.Clone(listed.GoFiles), func(path string) bool { return filepath.Base(path) == load.GeneratedFile })
}

// text returns all of a package's source. Searching that is far quicker than parsing it, and most packages hold nothing
// of interest.
func (p *program) text(listed *packages.Package) []byte {
	var text []byte
	for _, path := range ownFiles(listed) {
		content, err := os.ReadFile(path)
		p.err = errors.Join(p.err, err)
		text = append(text, content...)
	}
	return text
}

func (p *program) parse(listed *packages.Package) *source {
	if s := p.parsed[listed]; s != nil {
		return s
	}
	s := &source{Package: listed}
	p.parsed[listed] = s
	mode := parser.SkipObjectResolution
	if listed.Module != nil { // the standard library has no directives
		mode |= parser.ParseComments
	}
	for _, path := range ownFiles(listed) {
		file, err := parser.ParseFile(p.fset, path, nil, mode)
		if err != nil {
			p.err = errors.Join(p.err, err)
			continue
		}
		s.files = append(s.files, file)
	}
	s.decls = typed.Declarations(p.fset, s.files)
	return s
}

// sourceOf returns the package that declares an object, or nil for a predeclared one.
func (p *program) sourceOf(obj types.Object) *source {
	if obj.Pkg() == nil {
		return nil
	}
	return p.parsed[p.listed[obj.Pkg().Path()]]
}

// isEditable reports whether an object is declared where the user can change it, and not in a dependency.
func (p *program) isEditable(obj types.Object) bool {
	s := p.sourceOf(obj)
	return s != nil && s.isEditable()
}

func (s *source) isEditable() bool {
	m := s.Module
	return m != nil && (m.Main || m.Replace != nil && m.Replace.Version == "")
}
