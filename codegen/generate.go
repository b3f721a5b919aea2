// Package codegen generates saga_gen.go from a package's //saga: directives: source goes in, and files or diagnostics
// come out. The sagagen command is its front end.
//
// [Generate] writes nothing, and what it returns never depends on a generated file that is already there. The package
// knows the runtime only by the names that generated code calls; it does not import it.
package codegen

import (
	"context"
	"go/token"
	"path/filepath"

	"golang.org/x/tools/go/packages"

	"github.com/sagagen/saga/codegen/internal/diag"
	"github.com/sagagen/saga/codegen/internal/emit"
	"github.com/sagagen/saga/codegen/internal/load"
	"github.com/sagagen/saga/codegen/internal/model"
)

// Config says how packages are found. The zero value does as the go command would in the current directory.
type Config struct {
	Dir  string   // where patterns are resolved, and what diagnostics' file names are relative to
	Tags []string // build tags
	Env  []string // the go command's environment; nil for this process's
}

// Result is the outcome of [Generate]: either files or diagnostics.
type Result struct {
	Files       []File       // one for each package that the patterns match
	Diagnostics []Diagnostic // in source order
}

// A Diagnostic is a mistake in the source.
type Diagnostic struct {
	Pos     token.Position
	Message string // what is wrong, and how to put it right
}

// String returns "file:line:col: message".
func (d Diagnostic) String() string { return d.Pos.String() + ": " + d.Message }

// Generate returns the generated file of each package that the patterns match; with none, of the package in cfg.Dir.
// If the source has mistakes, it returns them all, and no file for any package.
//
// The error is for trouble that has no place in the source, such as a pattern that matches nothing.
func Generate(ctx context.Context, cfg Config, patterns ...string) (Result, error) {
	dir, err := filepath.Abs(cfg.Dir)
	if err != nil {
		return Result{}, err
	}
	roots, err := load.List(ctx, dir, cfg.Env, cfg.Tags, patterns)
	if err != nil {
		return Result{}, err
	}
	return generate(roots, dir)
}

func generate(roots []*packages.Package, dir string) (Result, error) {
	errs := &diag.List{Fset: token.NewFileSet(), Dir: dir}
	prog, err := load.Load(roots, errs)
	if err != nil {
		return Result{}, err
	}
	models := make([]*model.Package, len(prog.Roots))
	for i, root := range prog.Roots {
		if !root.Decls.Empty() {
			models[i] = model.Build(prog, root, errs)
		}
	}

	var result Result
	for _, d := range errs.Sorted() {
		result.Diagnostics = append(result.Diagnostics, Diagnostic(d))
	}
	if result.Diagnostics != nil {
		return result, nil
	}
	for i, root := range prog.Roots {
		file := File{Path: filepath.Join(root.Dir, load.GeneratedFile)}
		if models[i] != nil {
			if file.Content, err = emit.File(models[i]); err != nil {
				return Result{}, err
			}
		}
		result.Files = append(result.Files, file)
	}
	return result, nil
}
