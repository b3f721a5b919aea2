// Package diag collects the mistakes that the generator's stages find, so that one run reports them all. It knows
// nothing of what they are about.
package diag

import (
	"cmp"
	"fmt"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
)

// A Diagnostic is one mistake.
type Diagnostic struct {
	Pos     token.Position
	Message string
}

// A List gathers diagnostics.
type List struct {
	Fset *token.FileSet
	Dir  string // file names are given relative to it, if it is set

	items []Diagnostic
}

// Addf records a mistake at pos. An argument of type [token.Pos] is printed as file:line:col.
func (l *List) Addf(pos token.Pos, format string, args ...any) {
	args = slices.Clone(args)
	for i, arg := range args {
		if pos, ok := arg.(token.Pos); ok {
			args[i] = l.Position(pos)
		}
	}
	l.items = append(l.items, Diagnostic{l.Position(pos), fmt.Sprintf(format, args...)})
}

// Merge adds the diagnostics of other.
func (l *List) Merge(other *List) {
	l.items = append(l.items, other.items...)
}

// Sorted returns the diagnostics in source order, without repeats.
func (l *List) Sorted() []Diagnostic {
	items := slices.Clone(l.items)
	slices.SortFunc(items, func(a, b Diagnostic) int {
		return cmp.Or(
			strings.Compare(a.Pos.Filename, b.Pos.Filename),
			cmp.Compare(a.Pos.Offset, b.Pos.Offset),
			strings.Compare(a.Message, b.Message),
		)
	})
	return slices.Compact(items)
}

// Position returns a position as it is reported. It ignores //line comments: a mistake is corrected in the file that was
// read.
func (l *List) Position(pos token.Pos) token.Position {
	p := l.Fset.PositionFor(pos, false)
	if rel, err := filepath.Rel(l.Dir, p.Filename); err == nil && len(rel) < len(p.Filename) {
		p.Filename = rel
	}
	return p
}
