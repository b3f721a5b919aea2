// Package diagram draws a definition, with its functions, retries and compensation, as Mermaid and as SVG. It must not
// know what an instance has done.
package diagram

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sagagen/saga/serverless/internal/model"
)

// box is a state, or the start or the end if it has none.
type box struct {
	state  *model.State
	title  string
	lines  []string
	arrows []arrow
}

func (b *box) compensates() bool { return b.state != nil && b.state.Compensates }

type arrowKind int

const (
	transition arrowKind = iota
	failure
	compensation
)

type arrow struct {
	to    *box
	label string
	kind  arrowKind
}

// boxes returns the start, the states in the order of the flow, and the end if anything leads there.
func boxes(wf *model.Workflow) []*box {
	start, end := &box{title: clip(wf.ID), lines: startLines(wf)}, &box{title: "end"}
	all, byName := []*box{start}, map[string]*box{"": end}
	add := func(from string) {
		if byName[from] != nil {
			return
		}
		for _, s := range wf.Reachable(from) {
			if byName[s.Name] == nil {
				byName[s.Name] = &box{state: s, title: clip(s.Name), lines: stateLines(wf, s)}
				all = append(all, byName[s.Name])
			}
		}
	}
	add(wf.Start)
	for _, b := range slices.Clone(all[1:]) {
		add(b.state.CompensatedBy)
	}
	for _, s := range wf.States {
		add(s.Name)
	}
	start.arrows = []arrow{{to: byName[wf.Start]}}
	if t := wf.Timeout; t != nil && t.RunBefore != "" {
		start.arrows = append(start.arrows, arrow{byName[t.RunBefore], "after " + span(t.Duration), failure})
	}
	ends := false
	for _, b := range all[1:] {
		b.connect(byName)
		ends = ends || slices.ContainsFunc(b.arrows, func(a arrow) bool { return a.to == end })
	}
	if ends {
		all = append(all, end)
	}
	return all
}

func (b *box) connect(byName map[string]*box) {
	s := b.state
	leave := func(e *model.Exit, when string, kind arrowKind) {
		if e == nil || e.Next == "" && s.Compensates { // the next compensation follows
			return
		}
		parts := slices.DeleteFunc(append([]string{clip(when)}, effects(e)...), func(part string) bool { return part == "" })
		b.arrows = append(b.arrows, arrow{byName[e.Next], strings.Join(parts, ", "), kind})
	}
	for _, c := range s.Conditions {
		leave(c.Exit, cmp.Or(c.Name, c.If.Written), transition)
	}
	for _, t := range s.Triggers {
		leave(t.Exit, "on "+strings.Join(t.Events, " or "), transition)
	}
	switch {
	case s.Type != model.Switch:
		leave(s.Exit, "", transition)
	case s.EventTimeout > 0:
		leave(s.Exit, "after "+span(s.EventTimeout), transition)
	default:
		leave(s.Exit, "otherwise", transition)
	}
	for _, h := range s.OnErrors {
		leave(h.Exit, "error "+errorNames(h.Errors), failure)
	}
	if s.CompensatedBy != "" {
		b.arrows = append(b.arrows, arrow{byName[s.CompensatedBy], "compensated by", compensation})
	}
}

func effects(e *model.Exit) (all []string) {
	if e.Compensate {
		all = append(all, "compensate")
	}
	for _, p := range e.Produce {
		all = append(all, "produce "+clip(p.Event))
	}
	if e.ContinueAs != nil {
		all = append(all, "continue as "+clip(e.ContinueAs.Workflow))
	}
	return all
}
