package breaking

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
)

// A waiver names its finding and may stand anywhere, because what was removed has no line left to stand on.
const (
	waiverNamespace = "sagabreaking:"
	waiverMarker    = "//" + waiverNamespace + "ignore"
)

func (p *program) collectWaivers(s *source) {
	for _, file := range s.files {
		for _, group := range file.Comments {
			p.waivers = append(p.waivers, lists.Filter(group.List, isMeantAsWaiver)...)
		}
	}
}

// isMeantAsWaiver is false for a code block in a doc comment, which only quotes one.
func isMeantAsWaiver(comment *ast.Comment) bool {
	return strings.HasPrefix(strings.TrimLeft(comment.Text, "/ "), waiverNamespace)
}

// readWaivers returns the subjects that today's comments waive, and the comments that are malformed.
//
// A waiver that the old source already had was written for an earlier change. It counts no longer, so that one which is
// left behind cannot hide the next change to the same thing.
func readWaivers(old, today []*ast.Comment) (waived map[string]bool, malformed []token.Pos) {
	waived = map[string]bool{}
	for _, comment := range today {
		words := strings.Fields(comment.Text)
		isSpent := slices.ContainsFunc(old, func(earlier *ast.Comment) bool { return slices.Equal(strings.Fields(earlier.Text), words) })
		if len(words) < 3 || words[0] != waiverMarker {
			malformed = append(malformed, comment.Pos())
		} else if !isSpent {
			waived[strings.Trim(words[1], "[]")] = true
		}
	}
	return waived, malformed
}
