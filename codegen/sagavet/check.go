package sagavet

import (
	"cmp"
	"context"
	"go/token"
	"slices"

	"golang.org/x/tools/go/analysis"
	driver "golang.org/x/tools/go/analysis/checker"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// Check runs [Analyzer]'s checks on the packages that the patterns match; with none, on the package in cfg.Dir. It
// returns the findings in source order, or, if the generator refuses the source, the reasons for that.
//
// Unlike go vet, it also works when a stale or missing generated file keeps those packages from compiling.
func Check(ctx context.Context, cfg codegen.Config, patterns ...string) ([]codegen.Diagnostic, error) {
	prog, err := typed.Load(ctx, cfg, patterns)
	if err != nil {
		return nil, err
	}
	if prog.Mistakes != nil {
		return prog.Mistakes, nil
	}
	graph, err := driver.Analyze([]*analysis.Analyzer{newAnalyzer(false)}, prog.Roots, nil)
	if err != nil {
		return nil, err
	}

	var found []codegen.Diagnostic
	add := func(pos token.Position, message string) {
		pos.Filename = typed.Relative(cfg.Dir, pos.Filename)
		found = append(found, codegen.Diagnostic{Pos: pos, Message: message})
	}
	for _, path := range prog.Stale {
		add(token.Position{Filename: path, Line: 1, Column: 1}, staleMessage)
	}
	for _, action := range graph.Roots {
		if action.Err != nil {
			return nil, action.Err
		}
		for _, d := range action.Diagnostics {
			add(action.Package.Fset.Position(d.Pos), d.Message)
		}
	}
	slices.SortStableFunc(found, func(a, b codegen.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Pos.Filename, b.Pos.Filename), cmp.Compare(a.Pos.Offset, b.Pos.Offset))
	})
	return found, nil
}
