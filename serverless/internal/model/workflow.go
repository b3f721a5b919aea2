// Package model is a definition once it has been checked, with its includes read and its defaults filled in. Each run
// stores it as JSON, and so keeps the definition that it started with: add fields, and never rename one. It must not
// know how a file is read or a state is run.
package model

import (
	"regexp"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/source"
)

// Rules is a version of the rules by which a definition is run. A run keeps those that it began with.
type Rules int

// The versions of the rules. Format 1 stored none, so its runs have the zero value.
const (
	Format1Rules Rules = 0
	Format2Rules Rules = 2
)

// Workflow is a definition.
type Workflow struct {
	Rules   Rules           `json:"rules,omitempty"`
	ID      string          `json:"id"`
	Name    string          `json:"name,omitempty"`
	Version string          `json:"version,omitempty"`
	At      source.Position `json:"at"`
	// Dir is the absolute path of the file's folder, where its OpenAPI documents are.
	Dir string `json:"dir,omitempty"`

	Start        string    `json:"start"`
	Schedule     *Schedule `json:"-"` // it starts instances, and is no part of one
	Timeout      *Timeout  `json:"timeout,omitempty"`
	KeepActive   bool      `json:"keep_active,omitempty"`
	InputSchema  *Schema   `json:"input_schema,omitempty"`
	OutputSchema *Schema   `json:"output_schema,omitempty"`

	Constants jq.Value             `json:"constants"`
	Secrets   []Secret             `json:"secrets,omitempty"`
	Functions map[string]*Function `json:"functions,omitempty"`
	Events    map[string]*Event    `json:"events,omitempty"`
	States    []*State             `json:"states"`

	// Warnings are about what is valid, but may not do what its author meant.
	Warnings []*source.Problem `json:"-"`
}

// State returns the state of that name, or nil.
func (w *Workflow) State(name string) *State {
	found, _ := lists.Find(w.States, func(s *State) bool { return s.Name == name })
	return found
}

// Identity returns the part of $WORKFLOW that all instances share.
func (w *Workflow) Identity() map[string]any {
	return map[string]any{"id": w.ID, "name": w.Name, "version": w.Version}
}

// Schedule is when instances start by themselves. It has either Cron or Every.
type Schedule struct {
	At source.Position
	// Cron has five fields, or six with the seconds first.
	Cron     string
	Every    time.Duration
	Location *time.Location
	// From and Until are zero if they are not given.
	From, Until time.Time
}

// Timeout is a workflowExecTimeout.
type Timeout struct {
	Duration  time.Duration `json:"duration"`
	Interrupt bool          `json:"interrupt,omitempty"`
	RunBefore string        `json:"run_before,omitempty"`
}

// Secret is a secret that the definition declares.
type Secret struct {
	Name string          `json:"name"`
	At   source.Position `json:"-"`
}

// Reserved begins the names of the interpreter's own steps, and so that of no function.
const Reserved = "serverless."

// Function is a service, a script or an expression.
type Function struct {
	Name      string          `json:"name"`
	Type      string          `json:"type"`
	Operation string          `json:"operation"`
	At        source.Position `json:"at"`
	Metadata  jq.Value        `json:"metadata,omitzero"`
	// Alias is the name by which the definition calls the OpenAPI document, if it has one. Operation has the real one.
	Alias string `json:"alias,omitempty"`
	// Expr is set for the type expression.
	Expr *Expr `json:"expr,omitempty"`
	// DocumentAuth is for fetching an OpenAPI document, and CallAuth for the operation.
	DocumentAuth *Auth `json:"document_auth,omitempty"`
	CallAuth     *Auth `json:"call_auth,omitempty"`
	// Security is nil if the schemes of the OpenAPI document are not applied, as in a run of format 1.
	Security *Security `json:"security,omitempty"`
}

// A single letter is a drive, not a scheme.
var scheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]+):`)

// Scheme returns the URI scheme of the operation in lower case, if it has one.
func (f *Function) Scheme() string {
	if match := scheme.FindStringSubmatch(f.Operation); match != nil {
		return strings.ToLower(match[1])
	}
	return ""
}

// NamesDocument reports whether the operation begins with a file or a web address, not with a scheme of a program's own.
func (f *Function) NamesDocument() bool {
	s := f.Scheme()
	return s == "" || s == "file" || s == "http" || s == "https"
}

// Foreign describes an operation that SonataFlow runs inside its own process. For any other, it returns nothing.
func (f *Function) Foreign() string {
	kind, rest, _ := strings.Cut(f.Operation, ":")
	language := "Java"
	if strings.HasPrefix(rest, "python") {
		language = "Python"
	}
	switch kind {
	case "script":
		return "inline " + language
	case "service", "java":
		return "a call of " + language + " code"
	}
	return ""
}

// Sysout reports whether the function prints.
func (f *Function) Sysout() bool {
	return f.Type == "sysout" || f.Operation == "sysout" || f.Scheme() == "sysout"
}

// Auth is how a request authenticates. Properties has a token, or a username and a password, or an OAuth2 client.
type Auth struct {
	OAuth2     bool      `json:"oauth2,omitempty"`
	Bearer     bool      `json:"bearer,omitempty"`
	Properties *Template `json:"properties"`
}

// ClientCredentials is the one OAuth2 grant that is supported.
const ClientCredentials = "clientCredentials"

// Security is how a function applies the security schemes of its OpenAPI document.
type Security struct {
	// Raises401 is set if the definition has an error with that code. A 401 for lack of a credential is then that error,
	// and does not make the instance stuck.
	Raises401 bool `json:"raises_401,omitempty"`
}

// Event is a kind of CloudEvent. With no Source, a consumed one may come from any.
type Event struct {
	Name        string          `json:"name"`
	Type        string          `json:"type"`
	Source      string          `json:"source,omitempty"`
	At          source.Position `json:"-"`
	Produced    bool            `json:"produced,omitempty"`
	Whole       bool            `json:"whole,omitempty"` // states get its attributes too, not only its data
	Correlation []Correlation   `json:"correlation,omitempty"`
}

// Correlation is an attribute that an event must have. Its value is fixed, or computed, or else the same in all the
// events of an instance.
type Correlation struct {
	Attribute string `json:"attribute"` // in lower case
	Value     string `json:"value,omitempty"`
	Expr      *Expr  `json:"expr,omitempty"`
}

// Shared reports whether the value is the one that an instance's events have in common.
func (c Correlation) Shared() bool { return c.Value == "" && c.Expr == nil }
