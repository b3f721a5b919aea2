package sagavet

import (
	"context"
	"fmt"
	"go/token"
	"path/filepath"
	"strings"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/internal/typed"
)

const staleMessage = "saga_gen.go does not match the package's directives; run go generate"

// checkStale compares the package's generated file with what the generator would write now.
func (c *checker) checkStale(ctx context.Context, cfg codegen.Config) error {
	at := c.generatorsTrace()
	if !at.IsValid() {
		return nil
	}
	cfg.Dir = filepath.Dir(c.pass.Fset.Position(at).Filename)
	result, err := codegen.Generate(ctx, cfg)
	if err != nil {
		return fmt.Errorf("checking whether saga_gen.go is stale: %w", err)
	}
	for _, d := range result.Diagnostics {
		if pos := c.find(filepath.Join(cfg.Dir, d.Pos.Filename), d.Pos.Offset); pos.IsValid() {
			c.pass.Reportf(pos, "%s", d.Message)
		} else {
			c.pass.Reportf(at, "saga_gen.go cannot be generated: %s", d)
		}
	}
	for _, file := range result.Files {
		stale, err := file.Stale()
		if err != nil {
			return err
		}
		if stale {
			c.pass.Reportf(at, staleMessage)
		}
	}
	return nil
}

// generatorsTrace returns the start of the generated file or, without one, the first comment that may be a directive.
// A package with neither is not worth a run of the go command.
func (c *checker) generatorsTrace() token.Pos {
	for _, file := range c.pass.Files {
		if typed.IsGenerated(c.pass.Fset, file.Package) {
			return file.FileStart
		}
	}
	for _, file := range c.files {
		for _, group := range file.Comments {
			for _, comment := range group.List {
				if strings.HasPrefix(strings.TrimLeft(comment.Text, "/ \t"), "saga:") {
					return comment.Pos()
				}
			}
		}
	}
	return token.NoPos
}

func (c *checker) find(path string, offset int) token.Pos {
	for _, file := range c.pass.Files {
		if f := c.pass.Fset.File(file.Package); f.Name() == path {
			return f.Pos(offset)
		}
	}
	return token.NoPos
}
