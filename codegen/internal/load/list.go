package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// GeneratedFile is the name of the generator's output. Its contents are never read.
const GeneratedFile = "saga_gen.go"

// List asks the go command which files make up the packages that match the patterns, and those that they import.
// Nothing is compiled. No pattern stands for the package in dir.
func List(ctx context.Context, dir string, env, tags, patterns []string) ([]*packages.Package, error) {
	if len(patterns) == 0 {
		patterns = []string{"."}
	}
	roots, err := ListAny(ctx, dir, env, tags, patterns)
	if err != nil {
		return nil, err
	}
	return roots, checkRoots(roots, patterns)
}

// ListAny is [List] for patterns that need not match anything. A pattern that names a missing package gives a package
// with an error and no files.
func ListAny(ctx context.Context, dir string, env, tags, patterns []string) ([]*packages.Package, error) {
	cfg := Config(ctx, dir, env, tags)
	for {
		roots, err := packages.Load(cfg, patterns...)
		if err != nil {
			if _, said, ok := strings.Cut(err.Error(), "stderr: "); ok {
				err = errors.New(said) // the go command's own words, without the wrapping
			}
			return nil, fmt.Errorf("listing packages: %w", err)
		}
		if !hideGenerated(roots, cfg.Overlay) {
			return roots, nil
		}
	}
}

// Config returns the configuration that lists packages and their imports, with an empty overlay.
func Config(ctx context.Context, dir string, env, tags []string) *packages.Config {
	cfg := &packages.Config{
		Context: ctx,
		Mode:    packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedDeps | packages.NeedModule,
		Dir:     dir,
		Env:     env,
		Overlay: map[string][]byte{},
	}
	if len(tags) > 0 {
		cfg.BuildFlags = []string{"-tags=" + strings.Join(tags, ",")}
	}
	return cfg
}

// Ignored is what an overlay puts in the place of a file, to take it out of the build.
const Ignored = "//go:build ignore\n\npackage ignored\n"

// hideGenerated reports whether the packages must be listed again. The go command reads the package clause and the
// imports of old output, which can give it a second package name or an import cycle. So if it met any trouble, the
// overlay takes all old output out of the build.
func hideGenerated(roots []*packages.Package, overlay map[string][]byte) bool {
	troubled := false
	var unhidden []string
	for p := range packages.Postorder(roots) {
		troubled = troubled || len(p.Errors) > 0
		if m := p.Module; m != nil && !m.Main && (m.Replace == nil || m.Replace.Version != "") {
			continue // the module cache cannot be overlaid
		}
		// The listing leaves out a file that is damaged enough, so the disk is asked.
		path := filepath.Join(p.Dir, GeneratedFile)
		if _, err := os.Stat(path); err == nil && p.Dir != "" && overlay[path] == nil {
			unhidden = append(unhidden, path)
		}
	}
	if !troubled {
		return false
	}
	for _, path := range unhidden {
		overlay[path] = []byte(Ignored)
	}
	return len(unhidden) > 0
}

func isGenerated(path string) bool { return filepath.Base(path) == GeneratedFile }

// checkRoots refuses patterns that name no package. Trouble inside a package is left for its own diagnostics.
func checkRoots(roots []*packages.Package, patterns []string) error {
	if len(roots) == 0 {
		return fmt.Errorf("no packages match %s", strings.Join(patterns, " "))
	}
	var errs []error
	for _, p := range roots {
		switch {
		case p.ID == "command-line-arguments":
			errs = append(errs, errors.New("name packages, such as . or ./..., and not files: the output covers a whole package"))
		case len(p.Errors) > 0 && len(p.GoFiles) == 0 && !slices.ContainsFunc(p.IgnoredFiles, isGo):
			errs = append(errs, errors.New(p.Errors[0].Msg))
		case p.Module != nil && !p.Module.Main:
			errs = append(errs, fmt.Errorf("%s is in another module, %s; generate it there", p.PkgPath, p.Module.Path))
		}
	}
	return errors.Join(errs...)
}

func isGo(path string) bool { return strings.HasSuffix(path, ".go") }
