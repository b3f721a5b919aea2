package load

import (
	"go/ast"
	"go/build"
	"go/build/constraint"
	"io"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen/internal/scan"
)

// fileConstraint returns the builds that include a file, by its name, its go:build line and its use of cgo. It returns
// nil for a file that is always built.
func fileConstraint(name string, file *ast.File) constraint.Expr {
	var expr constraint.Expr
	for _, group := range file.Comments {
		if group.Pos() > file.Package {
			break
		}
		for _, comment := range group.List {
			if constraint.IsGoBuild(comment.Text) {
				expr, _ = constraint.Parse(comment.Text) // the go command reports a bad one
			}
		}
	}
	tags := platformSuffixes(name)
	if slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool { return scan.ImportPath(spec) == "C" }) {
		tags = append(tags, "cgo")
	}
	for _, tag := range tags {
		if expr == nil || expr.String() != tag {
			expr = and(expr, &constraint.TagExpr{Tag: tag})
		}
	}
	return expr
}

// platformSuffixes returns the GOOS and GOARCH that a file's name demands. It asks go/build, which keeps its lists of
// them private, for the fewest trailing words of the name that make the file match.
func platformSuffixes(name string) []string {
	stem, _, _ := strings.Cut(name, ".")
	if !strings.Contains(stem, "_") {
		return nil
	}
	words := strings.Split(stem, "_")[1:]
	for n := 0; n <= min(2, len(words)); n++ {
		ctx := build.Context{
			BuildTags: words[len(words)-n:],
			OpenFile:  func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("package p")), nil },
		}
		if ok, _ := ctx.MatchFile("", name); ok {
			return ctx.BuildTags
		}
	}
	return nil
}

// isIgnored reports whether a file is kept out of every build by the customary tag.
func isIgnored(expr constraint.Expr) bool {
	if both, ok := expr.(*constraint.AndExpr); ok {
		return isIgnored(both.X) || isIgnored(both.Y)
	}
	return expr != nil && expr.String() == "ignore"
}

// buildsWithOneOf returns the builds that have at least one of the sites, or nil if every build has.
func (p *Package) buildsWithOneOf(sites []scan.Site) constraint.Expr {
	var expr constraint.Expr
	for _, site := range sites {
		switch builds := fileConstraint(p.fileName(site.File), site.File); {
		case builds == nil:
			return nil
		case expr == nil:
			expr = builds
		default:
			expr = &constraint.OrExpr{X: expr, Y: builds}
		}
	}
	if alwaysHolds(expr) {
		return nil
	}
	return expr
}

func and(x, y constraint.Expr) constraint.Expr {
	if x == nil {
		return y
	}
	return &constraint.AndExpr{X: x, Y: y}
}

// alwaysHolds reports whether expr is true whatever tags are set, as "linux || !linux" is.
func alwaysHolds(expr constraint.Expr) bool {
	const maxTags = 12 // beyond it the constraint is kept, which is only untidy
	bit := map[string]int{}
	expr.Eval(func(tag string) bool { // Eval visits every tag
		if bit[tag] == 0 {
			bit[tag] = 1 << min(len(bit), maxTags)
		}
		return false
	})
	if len(bit) > maxTags {
		return false
	}
	for set := range 1 << len(bit) {
		if !expr.Eval(func(tag string) bool { return set&bit[tag] != 0 }) {
			return false
		}
	}
	return true
}
