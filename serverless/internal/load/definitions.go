package load

import (
	"cmp"
	"strings"
	"time"

	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

func (l *loader) readFunction(o *object) {
	f := &model.Function{Name: o.Get("name").Scalar(), Type: cmp.Or(strings.ToLower(o.text("type")), "rest"), At: o.at("operation")}
	if f.Type != "sysout" {
		o.require("operation")
	}
	f.Operation = strings.TrimSpace(o.text("operation"))
	l.resolveDocument(f)
	if n := o.get("metadata"); l.is(n, source.Object, "metadata") {
		f.Metadata.V = n.Value(l.report)
	}
	if strings.HasPrefix(f.Name, model.Reserved) {
		l.problem(o.at("name"), "names that begin with %q are reserved", model.Reserved)
	}
	l.functionAuth(o, f)
	l.checkFunction(o, f)
	l.wf.Functions[f.Name] = f
}

// checkFunction lets pass a scheme that some other program may register, so that any program can check the rest.
func (l *loader) checkFunction(o *object, f *model.Function) {
	switch {
	case f.Operation == "" || l.registered(f.Scheme()):
	case f.Type == "expression":
		defer l.enter(scope{inFunction: true})()
		f.Expr = l.compile(o.get("operation"), "operation", true)
	case f.Sysout(), !f.NamesDocument() && (f.Type == "rest" || f.Type == "custom"):
	case f.Type == "rest":
		if document, id, _ := strings.Cut(f.Operation, "#"); document == "" || id == "" {
			l.problem(f.At, "%s needs an operation of the form OPENAPI-DOCUMENT#OPERATION-ID, not %q", o.what, f.Operation)
		}
	case f.Foreign() != "":
		l.problem(f.At, "%s is %s, which is not supported: write it as a script, named like shop://FOLDER#NAME", o.what, f.Foreign())
	default:
		l.problem(o.at("type"), "%s has the unsupported type %q: use rest, expression, sysout, or a URI scheme that is registered", o.what, f.Type)
	}
}

func (l *loader) readEvent(o *object) {
	e := &model.Event{
		Name: o.Get("name").Scalar(), At: o.Position, Type: o.requiredText("type"), Source: o.text("source"),
		Produced: o.choice("kind", "consumed", "produced") == "produced", Whole: !o.flag("dataOnly", true),
	}
	l.each(o.list("correlation"), "a correlation", func(o *object) {
		c := model.Correlation{Attribute: strings.ToLower(o.requiredText("contextAttributeName"))}
		if n := o.get("contextAttributeValue"); n != nil && l.isExpression(n) {
			c.Expr = l.compile(n, "contextAttributeValue", false)
		} else {
			c.Value = o.text("contextAttributeValue")
		}
		e.Correlation = append(e.Correlation, c)
	})
	l.wf.Events[e.Name], l.kindless[e.Name] = e, o.Get("kind") == nil
}

// event returns the name of an event that must be produced, or must be consumed. One with no kind can be both. It counts
// as produced if nothing consumes it, so that an instance is not sent what it will never take.
func (l *loader) event(n *source.Node, produced bool) string {
	name := l.reference(n, "event")
	switch {
	case name == "":
	case l.kindless[name]:
		l.consumed[name] = l.consumed[name] || !produced
		l.wf.Events[name].Produced = !l.consumed[name]
	case l.wf.Events[name].Produced != produced:
		l.problem(n.Position, "the event %q must have the kind %s here", name, map[bool]string{true: "produced", false: "consumed"}[produced])
	}
	return name
}

// defaultRetry is what the specification recommends for autoRetries, with a cap.
var defaultRetry = model.Retry{Delay: time.Second, Multiplier: 2, MaxDelay: time.Hour}

func (l *loader) readRetry(o *object) {
	r := model.Retry{
		Name: o.Get("name").Scalar(), Delay: o.duration("delay"), Increment: o.duration("increment"), MaxDelay: o.timeout("maxDelay", 0),
		Multiplier: o.number("multiplier", "a number above 0", func(f float64) bool { return f > 0 }),
	}
	if o.get("delay") == nil {
		r.Delay = defaultRetry.Delay
	}
	if o.get("maxAttempts").Scalar() == "0" { // which version 0.8 gives for no retries
		r.Attempts = 1
	} else {
		r.Attempts = o.count("maxAttempts")
	}
	if strings.HasPrefix(o.get("jitter").Scalar(), "P") {
		r.Spread = o.duration("jitter")
	} else {
		r.Jitter = o.number("jitter", "a duration or a number from 0 to 1", func(f float64) bool { return f >= 0 && f <= 1 })
	}
	l.retries[r.Name] = r
}
