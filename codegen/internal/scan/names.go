package scan

import (
	"go/ast"
	"go/token"
	"unicode"
	"unicode/utf8"
)

// A Prefix is the stem of the Go names that are generated for a declaration. They are exported if it is.
type Prefix string

// Steps names the interface through which workflows call a service.
func (p Prefix) Steps() string { return string(p) + "Steps" }

// Handlers names the interface through which the worker calls a service.
func (p Prefix) Handlers() string { return string(p) + "Handlers" }

// BindHandlers names the function that connects the two.
func (p Prefix) BindHandlers() string { return p.after("Bind") + "Handlers" }

// Register names the function that registers a workflow.
func (p Prefix) Register() string { return p.after("Register") }

// Client names a workflow's client interface.
func (p Prefix) Client() string { return string(p) + "Client" }

// NewClient names the client's constructor.
func (p Prefix) NewClient() string { return p.after("New") + "Client" }

// Instance names the interface to one instance of a workflow.
func (p Prefix) Instance() string { return string(p) + "Instance" }

// Workflow names the interface that runs a workflow as a child.
func (p Prefix) Workflow() string { return string(p) + "Workflow" }

// BindWorkflow names the function that implements it.
func (p Prefix) BindWorkflow() string { return p.after("Bind") + "Workflow" }

// Continue names the function that continues a workflow as a new run.
func (p Prefix) Continue() string { return p.after("Continue") }

// Schedule names the function that declares a schedule for a workflow.
func (p Prefix) Schedule() string { return p.after("Schedule") }

// WaitFor names the function that waits for an event.
func (p Prefix) WaitFor() string { return p.after("WaitFor") }

// BindEvent names the function that returns an event's definition.
func (p Prefix) BindEvent() string { return p.after("Bind") + "Event" }

// Send names the method that sends an event. It is always exported, so that a mock in any package can have it.
func (p Prefix) Send() string { return "Send" + p.Upper() }

// Upper returns the prefix as a later word of a name.
func (p Prefix) Upper() string {
	r, size := utf8.DecodeRuneInString(string(p))
	return string(unicode.ToUpper(r)) + string(p[size:])
}

// Lower returns the prefix as the first word of an unexported name: HTTPBank becomes httpBank.
func (p Prefix) Lower() string {
	runes := []rune(p)
	for i := 0; i < len(runes) && unicode.IsUpper(runes[i]); i++ {
		if i > 0 && i+1 < len(runes) && unicode.IsLower(runes[i+1]) {
			break
		}
		runes[i] = unicode.ToLower(runes[i])
	}
	return string(runes)
}

func (p Prefix) after(verb string) string {
	if !token.IsExported(string(p)) {
		verb = Prefix(verb).Lower()
	}
	return verb + p.Upper()
}

// A Generated is a package-level name that the generator declares and that other code may use.
type Generated struct {
	Name   string
	IsType bool
	For    *ast.Ident // the declaration that it is generated for
	Verb   string     // the directive whose prefix option renames it
}

// Generated lists the names that are generated for the package.
func (p *Package) Generated() []Generated {
	var all []Generated
	add := func(owner *ast.Ident, verb string, isType bool, names ...string) {
		for _, name := range names {
			all = append(all, Generated{name, isType, owner, verb})
		}
	}
	for _, s := range p.Services {
		if len(s.Steps) > 0 {
			add(s.Spec.Name, "steps", true, s.Prefix.Steps())
		}
		add(s.Spec.Name, "steps", true, s.Prefix.Handlers())
		add(s.Spec.Name, "steps", false, s.Prefix.BindHandlers())
	}
	for _, w := range p.Workflows {
		add(w.Decl.Name, "workflow", true, w.Prefix.Client(), w.Prefix.Instance(), w.Prefix.Workflow())
		add(w.Decl.Name, "workflow", false, w.Prefix.Register(), w.Prefix.NewClient(), w.Prefix.BindWorkflow(), w.Prefix.Continue(), w.Prefix.Schedule())
	}
	for _, e := range p.Events {
		add(e.Spec.Name, "event", false, e.Prefix.WaitFor(), e.Prefix.BindEvent())
	}
	return all
}
