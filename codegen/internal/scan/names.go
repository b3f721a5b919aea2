package scan

import (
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

// BindQueue names the function that takes the place of BindHandlers for a workflow, if the service has a queue.
func (p Prefix) BindQueue() string { return p.after("Bind") + "Queue" }

// Serve names the function with which a worker runs a service's handlers for queues.
func (p Prefix) Serve() string { return p.after("Serve") }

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

// On names the function that makes an event a case of a Select.
func (p Prefix) On() string { return p.after("On") }

// Send names the function with which a workflow sends an event.
func (p Prefix) Send() string { return p.after("Send") }

// OrStart names the function that returns the option to start a workflow with a send.
func (p Prefix) OrStart() string { return p.after("OrStart") }

// Publish names the function that publishes a state.
func (p Prefix) Publish() string { return p.after("Publish") }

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
