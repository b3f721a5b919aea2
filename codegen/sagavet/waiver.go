package sagavet

import (
	"fmt"
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// A check is a kind of finding, by the name that a waiver gives it.
type check string

const (
	checkClock     check = "clock"
	checkRandom    check = "random"
	checkGoroutine check = "goroutine"
	checkChannel   check = "channel"
	checkMapOrder  check = "maporder"
	checkIO        check = "io"
	checkStepBody  check = "stepbody"
	checkNilOut    check = "nilout"
	checkEvent     check = "event"
	checkState     check = "state"
	checkDropped   check = "dropped"
	checkCommit    check = "commit"
	checkParams    check = "params"
	checkErrors    check = "errors"
	checkRace      check = "race"
	checkLossy     check = "lossy"
	checkQueue     check = "queue"
)

var checks = []check{checkClock, checkRandom, checkGoroutine, checkChannel, checkMapOrder, checkIO, checkStepBody, checkNilOut, checkEvent, checkState, checkDropped, checkCommit, checkParams, checkErrors, checkRace, checkLossy, checkQueue}

// waiverMarker is far enough from "//saga:" that the generator does not take it for a misspelt directive.
const waiverMarker = "//sagavet:ignore"

// A waiver silences one check on one line.
type waiver struct {
	pos   token.Pos
	check check
	file  *token.File
	line  int
	used  bool
}

func (c *checker) readWaivers() {
	for _, file := range c.files {
		for _, group := range file.Comments {
			for _, comment := range group.List {
				if strings.HasPrefix(strings.TrimLeft(comment.Text, "/ \t"), "sagavet:") && !strings.HasPrefix(comment.Text, "//\t") {
					c.readWaiver(file, group, comment)
				}
			}
		}
	}
}

func (c *checker) readWaiver(file *ast.File, group *ast.CommentGroup, comment *ast.Comment) {
	text, _, _ := strings.Cut(comment.Text, " // ") // what follows is another comment
	words := strings.Fields(text)
	if len(words) < 3 || words[0] != waiverMarker || !slices.Contains(checks, check(words[1])) {
		c.pass.Reportf(comment.Pos(), "this waives nothing; write %s, then one of %v, then the reason", waiverMarker, checks)
		return
	}
	f := c.pass.Fset.File(comment.Pos())
	w := &waiver{pos: comment.Pos(), check: check(words[1]), file: f, line: lineOf(f, comment.Pos())}
	if !hasCodeOnLine(file, f, w.line) {
		w.line = lineOf(f, group.End()) + 1
	}
	c.waivers = append(c.waivers, w)
}

func lineOf(f *token.File, pos token.Pos) int { return f.PositionFor(pos, false).Line }

func hasCodeOnLine(file *ast.File, f *token.File, line int) bool {
	found := false
	ast.Inspect(file, func(n ast.Node) bool {
		if _, isComment := n.(*ast.CommentGroup); n == nil || isComment {
			return false
		}
		first, last := lineOf(f, n.Pos()), lineOf(f, n.End())
		found = found || first == line || last == line
		return !found && first < line && line < last
	})
	return found
}

// waived reports whether a finding at pos is waived, and notes that the waiver was needed.
func (c *checker) waived(pos token.Pos, check check) bool {
	for _, w := range c.waivers {
		if w.check == check && w.file == c.pass.Fset.File(pos) && w.line == lineOf(w.file, pos) {
			w.used = true
			return true
		}
	}
	return false
}

func (c *checker) report(pos token.Pos, check check, format string, args ...any) {
	if !c.waived(pos, check) {
		message := fmt.Sprintf(format, args...) + " [" + string(check) + "]"
		c.pass.Report(analysis.Diagnostic{Pos: pos, Category: string(check), Message: message})
	}
}

// reportOnce is report for a check that makes at most one finding in a place.
func (c *checker) reportOnce(pos token.Pos, check check, format string, args ...any) {
	if !slices.Contains(c.reportedAt[pos], check) {
		c.reportedAt[pos] = append(c.reportedAt[pos], check)
		c.report(pos, check, format, args...)
	}
}

// checkWaiversAreUsed keeps a waiver from outliving its finding and hiding a later one.
func (c *checker) checkWaiversAreUsed() {
	for _, w := range c.waivers {
		if !w.used {
			c.pass.Reportf(w.pos, "there is no %s finding here to waive; remove the comment", w.check)
		}
	}
}
