package load

import (
	"regexp"
	"slices"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/sagagen/saga/serverless/internal/source"
)

// noteLookalikes takes in what a file has of characters that only look like spaces or quotes, and looks for more of them in
// its expressions.
func (l *loader) noteLookalikes(root *source.Node) {
	l.lookalikes = append(l.lookalikes, root.Warnings...)
	l.checkExpressionCharacters(root)
}

// reportLookalikes makes warnings of them. One on a line that has a problem is likely to be its cause, so it is listed with
// the problems.
func (l *loader) reportLookalikes() {
	for _, w := range l.lookalikes {
		if slices.ContainsFunc(l.problems, func(p *source.Problem) bool { return p.Position == w.Position }) {
			l.report(w)
		} else {
			l.wf.Warnings = append(l.wf.Warnings, w)
		}
	}
}

// checkExpressionCharacters refuses a text that would be an expression but for a lookalike. It could otherwise be taken for
// plain text, and be sent to a service as it stands.
func (l *loader) checkExpressionCharacters(n *source.Node) {
	for _, item := range n.Items {
		l.checkExpressionCharacters(item)
	}
	for _, f := range n.Fields {
		if f.Key != "description" && f.Key != "metadata" && f.Key != "annotations" {
			l.checkExpressionCharacters(f.Value)
		}
	}
	if n.Kind != source.String || len(n.Text) > maxExpression {
		return
	}
	for _, is := range []func(rune) bool{source.IsInvisible, source.IsLookalike} {
		i := strings.IndexFunc(n.Text, is)
		if i < 0 || parsesAsExpression(n.Text) {
			continue
		}
		retyped := strings.Map(func(r rune) rune {
			if is(r) {
				return source.Retype(r)
			}
			return r
		}, n.Text)
		if parsesAsExpression(retyped) {
			r := []rune(n.Text[i:])[0]
			l.problem(n.Position, "the expression %.100q has %s in it: %s", n.Text, source.CharacterName(r), source.Remedy(r))
			return
		}
	}
}

var (
	jqString       = regexp.MustCompile(jqStringPattern)
	pathOrVariable = regexp.MustCompile(`(^|[\s(\[{|,:+])(\.[\pL_\["]|\$[A-Za-z_])`)
)

// parsesAsExpression looks only at the syntax, so it needs to know no variables or functions.
func parsesAsExpression(text string) bool {
	inner, wrapped := unwrap(text)
	if !wrapped && !pathOrVariable.MatchString(jqString.ReplaceAllString(inner, `""`)) {
		return false
	}
	_, err := gojq.Parse(strings.ReplaceAll(inner, "fn:", ""))
	return err == nil
}
