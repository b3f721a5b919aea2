package breaking

import (
	"cmp"
	"errors"
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/internal/checkout"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// A finding is one harmful change.
type finding struct {
	pos     token.Pos // in the old source only if today's has no place for it
	subject string    // what a waiver calls it
	message string
}

func (c *comparison) report(pos token.Pos, subject, format string, args ...any) {
	c.findings = append(c.findings, finding{pos, subject, fmt.Sprintf(format, args...)})
}

// diagnostics puts the outcome of a comparison in the user's terms, in which the copy of the old source does not exist.
// File names are relative to dir.
func (c *comparison) diagnostics(dir string, past *checkout.Copy) ([]codegen.Diagnostic, error) {
	if len(c.unknown) > 0 {
		reasons := slices.Compact(slices.Sorted(slices.Values(c.unknown)))
		return nil, errors.New("stored types do not compile, so they cannot be compared:\n" + past.Original(strings.Join(reasons, "\n")))
	}
	waived, malformed := readWaivers(c.old.waivers, c.today.waivers)
	var found []codegen.Diagnostic
	add := func(pos token.Pos, message string) {
		at := c.today.fset.PositionFor(pos, false)
		if original := past.Original(at.Filename); original != at.Filename {
			at.Filename, message = original, "(at "+c.ref+") "+message
		}
		at.Filename = typed.Relative(dir, at.Filename)
		found = append(found, codegen.Diagnostic{Pos: at, Message: message})
	}
	for _, pos := range malformed {
		add(pos, "this waives nothing; write "+waiverMarker+", then the name in brackets at the end of a finding, then the reason")
	}
	for _, f := range c.findings {
		if !waived[f.subject] {
			add(f.pos, f.message+" ["+f.subject+"]")
		}
	}
	slices.SortFunc(found, func(a, b codegen.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Pos.Filename, b.Pos.Filename), cmp.Compare(a.Pos.Offset, b.Pos.Offset), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(found), nil
}
