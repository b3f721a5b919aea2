// Package typed serves the tools that read the bodies of workflows: it loads packages with full types, and says which
// calls are the runtime's, which are generated, and which statements fail a function.
//
// It does not know what is wrong in a workflow, nor how one is drawn.
package typed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/internal/load"
)

// A Program is the packages that were asked for. Their Imports hold only what is not [Opaque], with syntax and types.
type Program struct {
	Roots    []*packages.Package
	Stale    []string             // the generated files that differ on disk; the types are those of fresh ones
	Mistakes []codegen.Diagnostic // what the generator refuses; if there are any, nothing else is set
}

// Load reads the packages that match the patterns; with none, the package in cfg.Dir. Code that does not compile is an
// error.
func Load(ctx context.Context, cfg codegen.Config, patterns []string) (*Program, error) {
	generated, err := codegen.Generate(ctx, cfg, patterns...)
	if err != nil || generated.Diagnostics != nil {
		return &Program{Mistakes: generated.Diagnostics}, err
	}
	listed, err := load.List(ctx, cfg.Dir, cfg.Env, cfg.Tags, patterns)
	if err != nil {
		return nil, err
	}

	prog := &Program{}
	full := load.Config(ctx, cfg.Dir, cfg.Env, cfg.Tags)
	full.Mode = packages.LoadSyntax | packages.NeedModule
	for _, file := range generated.Files {
		stale, err := file.Stale()
		if err != nil {
			return nil, err
		}
		if stale {
			prog.Stale = append(prog.Stale, file.Path)
			if full.Overlay[file.Path] = file.Content; file.Content == nil {
				full.Overlay[file.Path] = []byte(load.Ignored)
			}
		}
	}

	// Naming every package whose bodies matter lets the rest come from the build cache.
	wanted := map[string]bool{}
	packages.Visit(listed, func(p *packages.Package) bool {
		if slices.Contains(listed, p) || !opaque(p) {
			wanted[p.PkgPath] = true
		}
		return wanted[p.PkgPath]
	}, nil)
	all, err := packages.Load(full, slices.Sorted(maps.Keys(wanted))...)
	if err != nil {
		return nil, fmt.Errorf("loading packages: %w", err)
	}
	if err := compileErrors(all); err != nil {
		return nil, err
	}
	for _, p := range all {
		maps.DeleteFunc(p.Imports, func(_ string, dep *packages.Package) bool { return !wanted[dep.PkgPath] })
		if slices.ContainsFunc(listed, func(root *packages.Package) bool { return root.PkgPath == p.PkgPath }) {
			prog.Roots = append(prog.Roots, p)
		}
	}
	slices.SortFunc(prog.Roots, func(a, b *packages.Package) int { return strings.Compare(a.PkgPath, b.PkgPath) })
	return prog, nil
}

func compileErrors(all []*packages.Package) error {
	var errs []error
	for p := range packages.Postorder(all) {
		for _, e := range p.Errors {
			// The go command repeats what the type checker says.
			if e.Kind != packages.ListError || len(p.TypeErrors) == 0 {
				errs = append(errs, e)
			}
		}
	}
	if errs == nil {
		return nil
	}
	return fmt.Errorf("the code does not compile:\n%w", errors.Join(errs...))
}

func opaque(p *packages.Package) bool { return Opaque(p.PkgPath, p.Module != nil) }

// Opaque reports whether a package is known by its names and not by its code. The standard library and saga's own
// libraries are.
func Opaque(path string, inModule bool) bool {
	if rest, ok := strings.CutPrefix(path, "github.com/sagagen/saga/"); ok {
		first, _, _ := strings.Cut(rest, "/")
		return first == "runtime" || first == "store" || first == "internal"
	}
	return load.IsStandard(path, inModule)
}

// Relative shortens a file's name as the generator's diagnostics do.
func Relative(dir, name string) string {
	if abs, err := filepath.Abs(dir); err == nil {
		if rel, err := filepath.Rel(abs, name); err == nil && len(rel) < len(name) {
			return rel
		}
	}
	return name
}
