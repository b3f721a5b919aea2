package diagram

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/model"
)

const maxLabel = 60

// clip returns a definition's text on one short line.
func clip(text string) string {
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(runes) > maxLabel {
		return string(runes[:maxLabel-1]) + "…"
	}
	return string(runes)
}

func span(d time.Duration) string {
	const day = 24 * time.Hour
	if d >= day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func startLines(wf *model.Workflow) (lines []string) {
	if s := wf.Schedule; s != nil && s.Cron != "" {
		lines = append(lines, "at "+clip(s.Cron))
	} else if s != nil {
		lines = append(lines, "every "+span(s.Every))
	}
	if wf.Timeout != nil {
		lines = append(lines, "within "+span(wf.Timeout.Duration))
	}
	return lines
}

func stateLines(wf *model.Workflow, s *model.State) []string {
	kind := string(s.Type)
	switch {
	case s.Type == model.Sleep:
		kind += " " + span(s.Duration)
	case s.Loop != nil:
		kind += " " + clip(s.Loop.Param+" in "+s.Loop.Items.Written)
	case s.AtLeastExpr != nil:
		kind += fmt.Sprintf(", %s of %d", clip(s.AtLeastExpr.Written), len(s.Branches))
	case s.AtLeast < len(s.Branches):
		kind += fmt.Sprintf(", %d of %d", s.AtLeast, len(s.Branches))
	case s.AllEvents:
		kind += ", all of"
	}
	if s.Timeout > 0 {
		kind += ", within " + span(s.Timeout)
	}
	lines := append([]string{kind}, actionLines(wf, s.Actions)...)
	for _, b := range s.Branches {
		lines = append(append(lines, "branch "+clip(b.Name)), actionLines(wf, b.Actions)...)
	}
	if s.Type == model.Switch {
		return lines
	}
	for _, t := range s.Triggers {
		wait := "wait for " + clip(strings.Join(t.Events, ", "))
		if s.EventTimeout > 0 {
			wait += ", up to " + span(s.EventTimeout)
		}
		lines = append(append(lines, wait), actionLines(wf, t.Actions)...)
	}
	return lines
}

func actionLines(wf *model.Workflow, actions model.Actions) (lines []string) {
	if actions.Parallel {
		lines = append(lines, "side by side")
	}
	for _, a := range actions.List {
		var line string
		switch {
		case a.Subflow != nil:
			line = "subflow " + clip(a.Subflow.Workflow)
		case a.Produce != nil && a.Result != "":
			line = "produce " + clip(a.Produce.Event) + ", wait for " + clip(a.Result)
		case a.Produce != nil:
			line = "produce " + clip(a.Produce.Event)
		case wf.Functions[a.Function].Expr != nil:
			line = "evaluate " + clip(a.Function)
		default:
			line = "call " + clip(a.Function)
		}
		if a.Async {
			line += ", async"
		}
		if a.If != nil {
			line += " if " + clip(a.If.Written)
		}
		if lines = append(lines, line); a.Retry != nil {
			lines = append(lines, retryLine(a.Retry))
		}
	}
	return lines
}

func retryLine(r *model.Retry) string {
	line := "retry with no limit"
	if r.Attempts > 0 {
		line = "retry up to attempt " + strconv.Itoa(r.Attempts)
	}
	if line += ", after " + span(r.Delay); r.Increment > 0 {
		line += " +" + span(r.Increment)
	}
	if r.Multiplier > 0 {
		line += fmt.Sprintf(" ×%g", r.Multiplier)
	}
	if r.Only != nil {
		line += ", on " + errorNames(r.Only)
	}
	if r.Except != nil {
		line += ", not on " + errorNames(r.Except)
	}
	return line
}

func errorNames(list model.Errors) string {
	names := lists.Map(list, func(e model.Error) string { return e.Name })
	return clip(strings.Join(names, " or "))
}
