package sagavet

import (
	"slices"

	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/internal/lists"
)

// checkEvents reports waits and cases for events that the workflow does not list, and so has no method to send.
func (c *checker) checkEvents() {
	for _, w := range c.decls.Workflows {
		code, ok := c.code[c.info.Defs[w.Decl.Name]]
		if !ok {
			continue
		}
		for pos, obj := range c.mentions(code) {
			s := c.summaryOf(obj)
			for _, e := range lists.Unique(slices.Concat(s.Waits, s.Cases)) {
				names := c.spellings(w, e)
				if !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(w.Directive.Events, name) }) {
					c.report(pos, checkEvent, "%s waits for the event %s, which workflow %s does not list; add %[2]s to events= in its //saga:workflow directive",
						spell(obj), names[0], w.Decl.Name)
				}
			}
		}
	}
}

// spellings returns the names by which a workflow's directive could list an event. There is at least one.
func (c *checker) spellings(w *scan.Workflow, e event) []string {
	if e.Path == c.pass.Pkg.Path() {
		return []string{e.Name}
	}
	var names []string
	for _, spec := range w.File.Imports {
		switch imported := c.info.PkgNameOf(spec); {
		case imported == nil || imported.Imported().Path() != e.Path:
		case imported.Name() == ".":
			names = append(names, e.Name)
		case imported.Name() == "_":
			names = append(names, e.Package+"."+e.Name)
		default:
			names = append(names, imported.Name()+"."+e.Name)
		}
	}
	if names == nil {
		return []string{e.Package + "." + e.Name}
	}
	return names
}
