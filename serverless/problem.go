package serverless

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/source"
)

// Problem is something wrong in a file.
type Problem struct {
	File    string
	Line    int // from 1; zero if the file cannot be read
	Message string
}

// String returns the problem as FILE:LINE: MESSAGE.
func (p Problem) String() string {
	return source.Position{File: p.File, Line: p.Line}.String() + ": " + p.Message
}

// Problems is the error for files that are wrong. It has all that is, in the order of files and lines.
type Problems []Problem

// Error has a line for each problem.
func (list Problems) Error() string { return strings.Join(lists.Map(list, Problem.String), "\n") }

// Unwrap returns runtime.ErrInvalid.
func (Problems) Unwrap() error { return runtime.ErrInvalid }

// asError returns nil for none.
func asError(found []*source.Problem) error {
	if len(found) == 0 {
		return nil
	}
	return Problems(sorted(found))
}

// sorted returns problems in the order of files and lines. A file that two definitions include has its own listed once.
func sorted(found []*source.Problem) []Problem {
	list := lists.Map(found, func(p *source.Problem) Problem { return Problem{p.File, p.Line, p.Message} })
	slices.SortFunc(list, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(list)
}
