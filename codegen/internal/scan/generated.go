package scan

import "go/ast"

// A Generated is a package-level name that the generator declares and that other code may use.
type Generated struct {
	Name   string
	IsType bool
	// IsOptional marks a name that is left out if it is taken. Those are the names that a package gets without asking, and
	// that the first release did not generate, so that a package may well have declared them itself.
	IsOptional bool
	For        *ast.Ident // the declaration that it is generated for
	Rename     string     // what to do for it to get another name
}

// Generated lists the names that are generated for the package.
func (p *Package) Generated() []Generated {
	var all []Generated
	for _, s := range p.Services {
		all = append(all, s.generated()...)
	}
	published := map[Prefix]bool{} // workflows that have the same state share the function that publishes it
	for _, w := range p.Workflows {
		all = append(all, w.generated()...)
		if state := w.State(); state != "" && !published[state] {
			published[state] = true
			all = append(all, Generated{Name: state.Publish(), For: w.Decl.Name, Rename: RenameState})
		}
	}
	for _, e := range p.Events {
		all = append(all, e.generated()...)
	}
	return all
}

// RenameState is the remedy for a clash with a name that is generated for a state.
const RenameState = "declare an alias of the state's type under another name, and give that to state="

func (s *Service) generated() []Generated {
	names := []Generated{{Name: s.Prefix.Handlers(), IsType: true}, {Name: s.Prefix.BindHandlers()}, {Name: s.Prefix.Serve(), IsOptional: true}}
	if s.Queue != "" {
		names = append(names, Generated{Name: s.Prefix.BindQueue()})
	}
	if len(s.Steps) > 0 {
		names = append([]Generated{{Name: s.Prefix.Steps(), IsType: true}}, names...)
	}
	return ownedBy(s.Spec.Name, "steps", names)
}

func (w *Workflow) generated() []Generated {
	p := w.Prefix
	names := []Generated{
		{Name: p.Client(), IsType: true}, {Name: p.Instance(), IsType: true}, {Name: p.Workflow(), IsType: true},
		{Name: p.Register()}, {Name: p.NewClient()}, {Name: p.BindWorkflow()}, {Name: p.Continue()}, {Name: p.Schedule()},
	}
	if len(w.Directive.Events) > 0 {
		names = append(names, Generated{Name: p.OrStart(), IsOptional: true})
	}
	return ownedBy(w.Decl.Name, "workflow", names)
}

func (e *Event) generated() []Generated {
	var names []Generated
	if !e.IsCall() {
		names = append(names, Generated{Name: e.Prefix.WaitFor()})
	}
	return ownedBy(e.Spec.Name, "event", append(names,
		Generated{Name: e.Prefix.BindEvent()},
		Generated{Name: e.Prefix.On(), IsOptional: !e.IsCall()}, // a call cannot be answered without it
		Generated{Name: e.Prefix.Send(), IsOptional: true},
	))
}

// ownedBy marks names as those of a declaration whose directive has the given verb.
func ownedBy(owner *ast.Ident, verb string, names []Generated) []Generated {
	for i := range names {
		names[i].For, names[i].Rename = owner, "set prefix= in //saga:"+verb
	}
	return names
}
