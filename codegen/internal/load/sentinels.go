package load

import (
	"cmp"
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/scan"
)

// A Sentinel is a package-level variable or constant that is taken for an error.
type Sentinel struct {
	Package *types.Package // only its path and name; nil for the package's own
	Name    string
}

// findSentinels returns the sentinels of a root, its own first. It reads only files that are in every build that has the
// generated file, so that what names them compiles in all of those.
func (p *Package) findSentinels() []Sentinel {
	var found []Sentinel
	for _, file := range p.files {
		builds := fileConstraint(p.fileName(file), file)
		if builds != nil && (p.Constraint == nil || builds.String() != p.Constraint.String()) {
			continue
		}
		for _, s := range scan.Sentinels(file, p.importName) {
			if s.Import == nil {
				found = append(found, Sentinel{Name: s.Name})
			} else if path := scan.ImportPath(s.Import); p.imported(s.Import) != nil {
				found = append(found, Sentinel{types.NewPackage(path, p.packageName(path)), s.Name})
			}
		}
	}
	slices.SortFunc(found, compareSentinels)
	return slices.CompactFunc(found, func(a, b Sentinel) bool { return compareSentinels(a, b) == 0 })
}

func compareSentinels(a, b Sentinel) int {
	path := func(s Sentinel) string {
		if s.Package == nil {
			return ""
		}
		return s.Package.Path()
	}
	return cmp.Or(cmp.Compare(path(a), path(b)), cmp.Compare(a.Name, b.Name))
}
