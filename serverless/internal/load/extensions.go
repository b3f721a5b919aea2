package load

import (
	"cmp"
	"strings"

	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

// extensions reads those that SonataFlow defines. The specification says that an extension does not change the flow, so
// any other is passed over with a warning.
func (l *loader) extensions(top *object) {
	for _, n := range l.extensionList(top) {
		o := l.object(n, "an extension")
		switch id := l.text(o.require("extensionId", "extensionid"), "extensionId"); id {
		case "":
		case "workflow-uri-definitions":
			l.uriDefinitions(o)
		case "workflow-output-schema":
			l.outputSchema(o)
		default:
			hint := suggest(id, []string{"workflow-output-schema", "workflow-uri-definitions"})
			l.warn(o.Position, "the extension %q is not known, and has no effect%s", id, hint)
		}
	}
}

// extensionList also takes an included file that holds a single extension, as the specification's own do.
func (l *loader) extensionList(top *object) []*source.Node {
	n := l.section(top, "extensions", "extension")
	if cmp.Or(n.Get("extensionId"), n.Get("extensionid")) != nil {
		return []*source.Node{n}
	}
	if l.is(n, source.List, "extensions") {
		return n.Items
	}
	return nil
}

// outputSchema only warns of a schema that cannot be used, since the definition does the same work without it.
func (l *loader) outputSchema(o *object) {
	before := len(l.problems)
	schema := l.schema(o.require("outputSchema"), "outputSchema")
	if len(l.problems) == before {
		l.wf.OutputSchema = schema
	}
	for _, p := range l.problems[before:] {
		l.warn(p.Position, "the output will not be checked: %s", p.Message)
	}
	l.problems = l.problems[:before]
}

// uriDefinitions reads the aliases of OpenAPI documents. They are written out, or are in the file that uri names, or in
// the one that the specification's key resource names.
func (l *loader) uriDefinitions(o *object) {
	defer o.close()
	n := o.require("definitions", "uri", "resource")
	if n != nil && n.Kind == source.String {
		n = l.include(n)
		if inner := n.Get("definitions"); inner != nil && inner.Kind == source.Object {
			n = inner
		}
	}
	if !l.is(n, source.Object, "definitions") {
		return
	}
	for _, f := range n.Fields {
		if first := l.aliases[f.Key]; first != nil {
			l.problem(f.Position, "the alias %q is already defined at %s", f.Key, first.Position)
		} else if l.is(f.Value, source.String, "the URI of an alias") {
			l.aliases[f.Key] = f.Value
		}
	}
}

// resolveDocument rewrites an operation that names its OpenAPI document by an alias or on the class path, so that
// nothing but the loader needs to know either.
func (l *loader) resolveDocument(f *model.Function) {
	document, id, found := strings.Cut(f.Operation, "#")
	if !found || f.Type == "expression" || l.registered(f.Scheme()) {
		return
	}
	if uri := l.aliases[document]; uri != nil {
		f.Alias, document = document, strings.TrimSpace(uri.Text)
		f.Operation = document + "#" + id
	}
	if f.Type == "rest" && !l.registered(f.Scheme()) {
		f.Operation = resourceName(l.dir, document) + "#" + id
	}
}
