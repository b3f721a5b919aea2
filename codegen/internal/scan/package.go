// Package scan finds the directives in a package's syntax and says what they declare: steps, rollbacks, workflows and
// events, with their durable names, their policies and the Go names that are generated for them.
//
// It reads no file and knows no type, so it works on any parsed files, an analysis pass's included, whether or not the
// package compiles.
package scan

import (
	"go/ast"
	"go/token"

	"github.com/sagagen/saga/annotations"
	"github.com/sagagen/saga/internal/lists"
)

// A Package is what the directives of one package declare. Each list is sorted by Go name.
type Package struct {
	Services  []*Service
	Workflows []*Workflow
	Events    []*Event
}

// Empty reports whether the package declares nothing.
func (p *Package) Empty() bool {
	return len(p.Services)+len(p.Workflows)+len(p.Events) == 0
}

// Event returns the event whose type has the given name, or nil.
func (p *Package) Event(typeName string) *Event {
	found, _ := lists.Find(p.Events, func(e *Event) bool { return e.Spec.Name.Name == typeName })
	return found
}

// A Service is a type whose methods are steps, or undo events.
type Service struct {
	Spec   *ast.TypeSpec
	Prefix Prefix
	Queue  string   // where its steps and rollbacks run, or "" for the workflow's own worker
	Steps  []*Step  // in source order
	Undoes []*Event // the events whose rollbacks are its methods
}

// Rollbacks returns the rollback of each of the service's steps and events that has one.
func (s *Service) Rollbacks() []*Handler {
	var all []*Handler
	for _, step := range s.Steps {
		if step.Rollback != nil {
			all = append(all, step.Rollback)
		}
	}
	for _, event := range s.Undoes {
		all = append(all, event.Rollback)
	}
	return all
}

// A Handler is a method in its role as a step or as a rollback.
type Handler struct {
	Pos     token.Pos // of the directive
	Method  string
	Name    string // the durable name
	Aliases []string
	Policy  annotations.Policy
}

// A Step is a method that workflows call.
type Step struct {
	Handler
	Ident    *ast.Ident    // the method's name where it is declared
	Type     *ast.FuncType // its signature
	Rollback *Handler      // a method of the same service, or nil

	// Dropped and Moved are the parameters that its directive lists under those options.
	Dropped, Moved []string
}

// ParamNames returns the names of the parameters after the context, with "" for one that has none.
func (s *Step) ParamNames() (names []string) {
	for _, field := range s.Type.Params.List {
		if len(field.Names) == 0 {
			names = append(names, "")
		}
		for _, name := range field.Names {
			if name.Name == "_" {
				names = append(names, "")
			} else {
				names = append(names, name.Name)
			}
		}
	}
	return names[min(1, len(names)):]
}

// A Workflow is a function with a workflow directive.
type Workflow struct {
	Pos       token.Pos // of the directive
	File      *ast.File
	Decl      *ast.FuncDecl
	Name      string // the durable name
	Prefix    Prefix
	Directive *annotations.Workflow
}

// State returns the stem of the Go names that are generated for the workflow's state, or "" if it has none.
func (w *Workflow) State() Prefix { return Prefix(w.Directive.State.Name()) }

// An Event is a type with an event directive.
type Event struct {
	Pos       token.Pos // of the directive
	File      *ast.File
	Spec      *ast.TypeSpec
	Name      string // the durable name
	Prefix    Prefix
	Directive *annotations.Event
	Rollback  *Handler // a method of Service, or nil
	Service   *Service
}

// IsCall reports whether the event has a reply.
func (e *Event) IsCall() bool { return e.Directive.Reply != "" }

// Method names the method of a workflow's instance that sends the event. It is always exported, so that a mock in any
// package can have it.
func (e *Event) Method() string {
	if e.IsCall() {
		return "Call" + e.Prefix.Upper()
	}
	return "Send" + e.Prefix.Upper()
}
