package load

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

func (l *loader) parallel(o *object, s *model.State, t timeouts) {
	l.each(o.filledList("branches"), "a branch", func(o *object) {
		t := o.object("timeouts").override(t)
		o.require("actions")
		name := cmp.Or(o.text("name"), strconv.Itoa(len(s.Branches)+1))
		s.Branches = append(s.Branches, model.Branch{Name: name, Actions: l.actions(o, t), Timeout: t.branch})
	})
	s.AtLeast = len(s.Branches)
	switch n, computed := o.numCompleted(); {
	case o.choice("completionType", "allOf", "atLeast") == "allOf":
	case computed != nil:
		s.AtLeastExpr = computed
	case o.require("numCompleted") != nil && n > len(s.Branches):
		l.problem(o.at("numCompleted"), "numCompleted is %d, but there are only %d branches", n, len(s.Branches))
	default:
		s.AtLeast = n
	}
}

// numCompleted returns a number, which may be written as a string, or else an expression.
func (o *object) numCompleted() (int, *model.Expr) {
	if n := o.get("numCompleted"); n != nil && n.Kind == source.String {
		if _, err := strconv.ParseFloat(strings.TrimSpace(n.Text), 64); err != nil {
			return 0, o.expr("numCompleted")
		}
	}
	return o.count("numCompleted"), nil
}
