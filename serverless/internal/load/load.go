// Package load turns files into checked definitions. It finds every problem in one pass, each with its file and line,
// and never uses the network. It must not know how a definition is run.
package load

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

// maxStored leaves room in a payload for the definition that each run stores.
const maxStored = 3 << 20

// loader reads one definition.
type loader struct {
	registered func(scheme string) bool
	wf         *model.Workflow
	dir        string
	problems   []*source.Problem
	lookalikes []*source.Problem

	// declared has the names of each section, such as "function". A section that could not be read is in unread, and any
	// name in it is let pass, so that one mistake is one problem.
	declared map[string]map[string]source.Position
	unread   map[string]bool

	errors      map[string]model.Error
	retries     map[string]model.Retry
	auths       map[string]*model.Auth
	aliases     map[string]*source.Node // the URIs of OpenAPI documents
	kindless    map[string]bool         // the events that have no kind
	consumed    map[string]bool         // those of them that a state waits for
	macros      map[string]*macro
	scope       scope
	items       map[string]bool // the variables of all foreach states
	implied     map[string]bool // the secrets that only $SECRET names
	expanded    int             // bytes of expressions so far
	autoRetries bool
	version07   bool
	runBeforeAt source.Position
}

// Definition reads a parsed file. The workflow is nil if the file is none; with problems, it is only fit to be
// checked further.
func Definition(root *source.Node, registered func(scheme string) bool) (*model.Workflow, []*source.Problem) {
	l := &loader{
		registered: registered, dir: filepath.Dir(root.File),
		wf:       &model.Workflow{Rules: model.Format2Rules, At: root.Position, Functions: map[string]*model.Function{}, Events: map[string]*model.Event{}},
		declared: map[string]map[string]source.Position{}, unread: map[string]bool{}, implied: map[string]bool{}, aliases: map[string]*source.Node{},
		kindless: map[string]bool{}, consumed: map[string]bool{},
		errors: map[string]model.Error{}, retries: map[string]model.Retry{}, auths: map[string]*model.Auth{},
	}
	l.noteLookalikes(root)
	if !l.supported(root) {
		l.reportLookalikes()
		return nil, l.problems
	}
	l.wf.Dir, _ = filepath.Abs(l.dir) // without a working folder, documents are reported as missing
	l.workflow(l.object(root, "a definition"))
	l.reportLookalikes()
	if len(l.problems) == 0 {
		if stored, err := json.Marshal(l.wf); err != nil || len(stored) > maxStored {
			l.problem(root.Position, "the definition, with its includes, is larger than the limit of 3 MiB")
		}
	}
	return l.wf, l.problems
}

func (l *loader) report(p *source.Problem) { l.problems = append(l.problems, p) }

func (l *loader) problem(at source.Position, format string, args ...any) {
	l.report(at.Problemf(format, args...))
}

func (l *loader) warn(at source.Position, format string, args ...any) {
	l.wf.Warnings = append(l.wf.Warnings, at.Problemf(format, args...))
}

var knownVersion = regexp.MustCompile(`^v?0\.[789](\.\d+)?$`)

// mistakenVersion is found in published definitions that are written in the language of 0.8.
var mistakenVersion = regexp.MustCompile(`^1\.0(\.0)?$`)

func (l *loader) supported(root *source.Node) bool {
	version := root.Get("specVersion")
	switch dsl := root.Get("document").Get("dsl"); {
	case root.Kind != source.Object:
		l.problem(root.Position, "a definition must be an object with an id and states, not %s", root.Kind)
	case dsl != nil || root.Get("do") != nil && root.Get("states") == nil:
		l.problem(root.Position, "this is a Serverless Workflow 1.0 document, which is another language: only 0.7 to 0.9 are supported")
	case mistakenVersion.MatchString(version.Scalar()) && root.Get("states") != nil:
		l.warn(version.Position, "Serverless Workflow %s has no states, so this is read as 0.8", version.Text)
		return true
	case version != nil && !knownVersion.MatchString(version.Text):
		l.problem(version.Position, "specVersion %q is not supported: only Serverless Workflow 0.7 to 0.9 are", version.Text)
	default:
		l.version07 = strings.HasPrefix(strings.TrimPrefix(version.Scalar(), "v"), "0.7")
		return true
	}
	return false
}

func (l *loader) workflow(o *object) {
	wf := l.wf
	wf.Name, wf.Version = o.text("name"), o.text("version")
	l.text(o.get("id", "key"), "the id")
	if wf.ID = idOf(o.Node); wf.ID == "" {
		l.problem(o.Position, "the definition needs an id")
	}
	l.checkName(o.at("id"), "the id", wf.ID)
	if lang := o.text("expressionLang"); lang != "" && !strings.EqualFold(lang, "jq") {
		l.problem(o.at("expressionLang"), "the expression language %q is not supported: only jq is", lang)
	}
	l.extensions(o)
	wf.KeepActive, l.autoRetries = o.flag("keepActive", false), o.flag("autoRetries", false)

	l.constants(o)
	l.secrets(o)
	functions := l.declare(o, "functions", "function")
	l.collectMacros(functions)
	l.collectItems(o.Get("states"))
	readAll(l.declare(o, "auth", "auth"), l.readAuth)
	readAll(functions, l.readFunction)
	readAll(l.declare(o, "events", "event"), l.readEvent)
	readAll(l.declare(o, "errors", "error"), l.readError)
	l.secureFunctions()
	readAll(l.declare(o, "retries", "retry"), l.readRetry)
	wf.InputSchema = l.schema(o.get("dataInputSchema"), "dataInputSchema")

	o.require("states")
	states := l.named(o.list("states"), "state")
	if n := o.get("states"); n != nil && n.Kind == source.List && len(n.Items) == 0 {
		l.problem(n.Position, "states is empty")
	}
	l.unread["state"] = len(states) == 0
	defaults := l.workflowTimeouts(o)
	wf.States = lists.Map(states, func(o *object) *model.State { return l.state(o, defaults) })
	l.start(o)
	l.checkFlow(o.at("start"))
	l.routeEventTimeouts()
	o.closeLeniently()
}

// idOf goes by the name last, which is all that a definition of version 0.9 has.
func idOf(root *source.Node) string {
	return cmp.Or(root.Get("id").Scalar(), root.Get("key").Scalar(), root.Get("name").Scalar())
}

func (l *loader) checkName(at source.Position, what, name string) {
	if len(name) > history.MaxName {
		l.problem(at, "%s is longer than the limit of %d bytes", what, history.MaxName)
	}
}
