package load

import (
	"cmp"
	"go/ast"
	"go/build/constraint"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen/internal/diag"
	"github.com/sagagen/saga/codegen/internal/scan"
)

const twinsDiffer = "%s differs from its declaration for this build at %s; one generated file serves both, so give them the same directives and signature"

// reconcileBuilds looks at the files of a root that this build leaves out, since one output must serve every build.
//
// A directive in such a file is accepted only if this build has its twin: the same declaration, with the same
// directives. The output is then the same whichever of them is read. It sets the package's constraint and names, and
// returns the sites in an order that does not depend on the build.
func (p *Package) reconcileBuilds(sites []scan.Site, others []*ast.File) []scan.Site {
	p.Declared, p.Imported = map[string]token.Pos{}, map[string]token.Pos{}
	for _, file := range p.files {
		p.indexNames(file)
	}
	twins := map[string][]scan.Site{} // this build's site comes first
	for _, site := range sites {
		twins[siteName(site)] = []scan.Site{site}
	}

	for _, file := range others {
		if file.Name.Name == p.Name {
			p.indexNames(file)
		}
		for _, site := range scan.Sites(file, p.errs) {
			name, pos := siteName(site), site.Directives[0].Pos
			switch {
			case p.isTest(file):
				p.errs.Addf(pos, "directives are not read from test files; move %s to a file whose name does not end in _test.go", name)
			case twins[name] == nil:
				p.errs.Addf(pos, "%s has a directive, but this build leaves its file out (%s); generate with the -tags or GOOS that include it, or move it to a file that is always built",
					name, fileConstraint(p.fileName(file), file))
			case !sameSite(twins[name][0], site):
				p.errs.Addf(pos, twinsDiffer, name, twins[name][0].Ident.Pos())
			default:
				twins[name] = append(twins[name], site)
			}
		}
	}

	first := map[*ast.Ident]token.Position{}
	required := map[string]constraint.Expr{} // by their text, so that each counts once
	for _, site := range sites {
		all := twins[siteName(site)]
		slices.SortFunc(all, func(a, b scan.Site) int { return cmp.Compare(p.fileName(a.File), p.fileName(b.File)) })
		first[site.Ident] = p.errs.Fset.PositionFor(all[0].Ident.Pos(), false)
		if builds := p.buildsWithOneOf(all); builds != nil {
			required[builds.String()] = builds
		}
	}
	for _, text := range slices.Sorted(maps.Keys(required)) {
		p.Constraint = and(p.Constraint, required[text])
	}
	slices.SortStableFunc(sites, func(a, b scan.Site) int {
		x, y := first[a.Ident], first[b.Ident]
		return cmp.Or(cmp.Compare(x.Filename, y.Filename), cmp.Compare(x.Offset, y.Offset))
	})
	return sites
}

// compareRollbacks holds rollbacks to the rule for twins. They have no directives, but their signatures are in the output.
func (p *Package) compareRollbacks(others []*ast.File) {
	isRollback := map[string]bool{}
	for _, s := range p.Decls.Services {
		for _, rollback := range s.Rollbacks() {
			isRollback[s.Spec.Name.Name+"."+rollback.Method] = true
		}
	}
	first := map[string]*ast.FuncDecl{}
	for _, file := range slices.Concat(p.files, slices.DeleteFunc(slices.Clone(others), p.isTest)) {
		for _, decl := range file.Decls {
			method, ok := decl.(*ast.FuncDecl)
			if !ok {
				continue
			}
			name := scan.ReceiverName(method) + "." + method.Name.Name
			if twin := first[name]; twin == nil {
				first[name] = method
			} else if isRollback[name] && types.ExprString(twin.Type) != types.ExprString(method.Type) {
				p.errs.Addf(method.Name.Pos(), twinsDiffer, name, twin.Name.Pos())
			}
		}
	}
}

func (p *Package) isTest(file *ast.File) bool { return strings.HasSuffix(p.fileName(file), "_test.go") }

// otherFiles parses the package's tests, and its files for other builds.
func (p *Package) otherFiles() []*ast.File {
	entries, err := os.ReadDir(p.Dir)
	if err != nil {
		p.program.fail(err)
	}
	var files []*ast.File
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(p.Dir, entry.Name())
		hidden := name[0] == '.' || name[0] == '_'
		if entry.IsDir() || hidden || !isGo(name) || isGenerated(name) || slices.Contains(p.listed.GoFiles, path) {
			continue
		}
		// A syntax error here is for the build that has the file to report.
		file := p.program.parseFile(path, &diag.List{Fset: p.errs.Fset})
		if file != nil && !isIgnored(fileConstraint(name, file)) {
			files = append(files, file)
		}
	}
	return files
}

func (p *Package) fileName(file *ast.File) string {
	return filepath.Base(p.errs.Fset.File(file.FileStart).Name())
}

func siteName(site scan.Site) string {
	if site.Receiver != "" {
		return site.Receiver + "." + site.Ident.Name
	}
	return site.Ident.Name
}

func sameSite(a, b scan.Site) bool {
	directives := func(site scan.Site) map[string]any {
		byVerb := map[string]any{}
		for _, d := range site.Directives {
			byVerb[d.Verb()] = d.Directive
		}
		return byVerb
	}
	if a.Type != nil && b.Type != nil && types.ExprString(a.Type) != types.ExprString(b.Type) {
		return false
	}
	return reflect.DeepEqual(directives(a), directives(b))
}
