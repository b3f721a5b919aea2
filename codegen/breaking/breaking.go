// Package breaking finds the changes to a program that would harm its unfinished instances: stored values that today's
// types would misread, and workflows, handlers and events that histories name and the code no longer has. It compares the
// source in the work tree with the source at a git ref. "sagagen breaking" is its front end.
//
// It runs none of that source and reads no history, so it reports what could be stored and not what is. It does not know in
// which order a workflow makes its calls; sagatest.Replay checks that.
package breaking

import (
	"context"
	"errors"
	"fmt"
	"go/token"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/internal/checkout"
	"github.com/sagagen/saga/codegen/internal/diag"
	"github.com/sagagen/saga/codegen/internal/load"
)

// Check compares the packages that the patterns match, today or at ref, with themselves at ref; with no pattern, the package
// in cfg.Dir. It returns each harmful change with its remedy, in source order, or, if the generator refuses today's source,
// the reasons for that. It changes neither the work tree nor the repository.
//
// The error is for whatever keeps it from being sure, such as an unknown ref or a stored type that does not compile.
func Check(ctx context.Context, cfg codegen.Config, ref string, patterns ...string) (_ []codegen.Diagnostic, err error) {
	if len(patterns) == 0 {
		patterns = []string{"."}
	}
	if cfg.Dir, err = filepath.Abs(cfg.Dir); err != nil {
		return nil, err
	}
	// Git reports paths without symbolic links.
	if cfg.Dir, err = filepath.EvalSymlinks(cfg.Dir); err != nil {
		return nil, err
	}
	past, err := checkout.At(ctx, cfg.Dir, ref, cfg.Env)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, past.Close()) }()
	cfg.Env = past.WorkTreeEnv

	fset := token.NewFileSet()
	today, err := readProgram(ctx, fset, cfg, patterns)
	if err != nil {
		return nil, err
	}
	if mistakes, err := generatorMistakes(ctx, cfg, today); mistakes != nil || err != nil {
		return mistakes, err
	}
	if today.err != nil {
		return nil, today.err
	}
	old, err := readOldProgram(ctx, fset, cfg, past, patterns)
	if err != nil {
		return nil, fmt.Errorf("at %s: %s", ref, past.Original(err.Error()))
	}
	if err := checkPatterns(old, today, patterns); err != nil {
		return nil, err
	}

	c := &comparison{old: old, today: today, ref: ref, fitted: map[typePair]bool{}}
	c.compareAll()
	return c.diagnostics(cfg.Dir, past)
}

// generatorMistakes returns what the generator refuses in the matched packages. Source that it refuses may be missing a
// directive, and cannot be deployed anyway.
func generatorMistakes(ctx context.Context, cfg codegen.Config, today *program) ([]codegen.Diagnostic, error) {
	if len(today.matched) == 0 {
		return nil, nil
	}
	result, err := codegen.Generate(ctx, cfg, slices.Sorted(maps.Keys(today.matched))...)
	return result.Diagnostics, err
}

// readOldProgram reads the copy of the old source. Its directives must be right, but its payloads need not be ones that
// today's generator accepts: the change may be what mends them.
func readOldProgram(ctx context.Context, fset *token.FileSet, cfg codegen.Config, past *checkout.Copy, patterns []string) (*program, error) {
	if past.Dir == "" {
		return &program{fset: fset}, nil
	}
	patterns = slices.Clone(patterns)
	for i, pattern := range patterns {
		if filepath.IsAbs(pattern) {
			patterns[i] = past.Copied(pattern)
		}
	}
	old, err := readProgram(ctx, fset, codegen.Config{Dir: past.Dir, Tags: cfg.Tags, Env: past.Env}, patterns)
	if err != nil {
		return nil, err
	}
	if old.err != nil {
		return nil, old.err
	}
	mistakes := &diag.List{Fset: token.NewFileSet(), Dir: past.Dir}
	_, err = load.Load(slices.Collect(maps.Values(old.matched)), mistakes)
	for _, d := range mistakes.Sorted() {
		err = errors.Join(err, errors.New(codegen.Diagnostic(d).String()))
	}
	return old, err
}

// checkPatterns refuses a pattern that names no package on either side. It is probably misspelt, and would check nothing.
func checkPatterns(old, today *program, patterns []string) error {
	for _, pattern := range slices.Sorted(maps.Keys(today.unmatched)) {
		if _, alsoAtRef := old.unmatched[pattern]; alsoAtRef || len(old.matched) == 0 {
			return errors.New(today.unmatched[pattern])
		}
	}
	if len(old.matched)+len(today.matched) == 0 {
		return fmt.Errorf("no packages match %s", strings.Join(patterns, " "))
	}
	return nil
}
