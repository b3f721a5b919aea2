package load

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

// maxSchemaFiles bounds the files that one schema refers to.
const maxSchemaFiles = 200

// schema reads a dataInputSchema or an outputSchema, with the files that it refers to. It returns nil if n is nil.
func (l *loader) schema(n *source.Node, key string) *model.Schema {
	o := l.shorthand(n, key, "schema")
	n, advisory := o.require("schema"), !o.flag("failOnValidationErrors", true)
	b := &bundle{l: l, files: map[string]jq.Value{}, urls: map[string]string{}, unread: map[string]*source.Problem{}}
	if o.close(); n != nil && n.Kind == source.String {
		if n = l.include(n); n != nil {
			b.urls[filepath.Clean(n.File)] = model.SchemaURL
		}
	}
	if !l.is(n, source.Object, "a schema") {
		return nil
	}
	b.draft = n.Get("$schema").Scalar()
	s := &model.Schema{Root: b.document(n), Files: b.files, Advisory: advisory}
	err := s.Compile()
	if missing, ok := errors.AsType[*jsonschema.LoadURLError](err); ok && b.unread[missing.URL] != nil {
		l.report(b.unread[missing.URL])
	} else if err != nil {
		l.problem(n.Position, "invalid JSON Schema: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return s
}

// bundle gathers the files that a schema refers to, so that a run never reads one. Each file gets a URL of its own, and
// the references are rewritten to those. So a relative reference finds the file beside it, whatever the $id says.
type bundle struct {
	l     *loader
	draft string              // the $schema of the first file, which the others have by default
	files map[string]jq.Value // by URL
	urls  map[string]string   // by path
	// unread says, by URL, why a file could not be read. That is a problem only if the schema really uses it.
	unread map[string]*source.Problem
}

// document returns the value of one file, with its references rewritten.
func (b *bundle) document(root *source.Node) jq.Value {
	value := root.Value(b.l.report)
	if fields, ok := value.(map[string]any); ok && fields["$schema"] == nil && b.draft != "" {
		fields["$schema"] = b.draft
	}
	var embedded []string
	eachSchema(root, value, func(n *source.Node, _ map[string]any) {
		if id := schemaID(n); id != "" && n != root {
			embedded = append(embedded, path.Base(id))
		}
	})
	eachSchema(root, value, func(n *source.Node, fields map[string]any) {
		ref := n.Get("$ref")
		name, fragment, _ := strings.Cut(ref.Scalar(), "#")
		if name == "" || slices.Contains(embedded, path.Base(name)) {
			return
		}
		if address := b.follow(ref, name, schemaID(root)); address != "" {
			fields["$ref"] = address + "#" + fragment
		}
	})
	return jq.Value{V: value}
}

// follow reads the file that a reference names, and returns its URL. It returns nothing if the reference is to be left
// as it is. ownID is the $id of the file that has the reference.
func (b *bundle) follow(ref *source.Node, name, ownID string) string {
	dir := filepath.Dir(ref.File)
	if name == ownID {
		return ""
	}
	if u, err := url.Parse(name); err == nil && len(u.Scheme) > 1 && u.Scheme != "file" && u.Scheme != "classpath" {
		// An address on the web stands for the file of that name beside this one, if that file says so in its $id.
		if found, err := source.Locate(dir, path.Base(u.Path)); err == nil && schemaID(parse(found).root) == name {
			return b.read(ref, found)
		}
		return ""
	}
	if unescaped, err := url.PathUnescape(name); err == nil {
		name = unescaped
	}
	found, err := b.locate(dir, name)
	switch {
	case err == nil:
		return b.read(ref, found)
	case path.Base(name) == path.Base(ownID):
		return ""
	}
	return b.fail(ref.Problemf("the schema cannot refer to %s: %v", name, err))
}

// locate looks beside the file that has the reference, and then where the definition's own includes are.
func (b *bundle) locate(dir, name string) (string, error) {
	fromDefinition := resourceName(b.l.dir, name)
	if strings.HasPrefix(name, "classpath:") || !exists(dir, name) && exists(b.l.dir, fromDefinition) {
		return source.Locate(b.l.dir, fromDefinition)
	}
	return source.Locate(dir, name)
}

func (b *bundle) read(ref *source.Node, found string) string {
	if address, ok := b.urls[found]; ok {
		return address
	}
	if len(b.urls) > maxSchemaFiles {
		return b.fail(ref.Problemf("the schema refers to more files than the limit of %d", maxSchemaFiles))
	}
	address := fmt.Sprintf("schema:///%d/%s", len(b.urls), notInURL.ReplaceAllString(filepath.Base(found), "_"))
	b.urls[found] = address // first, since the file may refer back to itself
	if f := parse(found); f.problem != nil {
		b.unread[address] = f.problem
	} else {
		b.l.noteLookalikes(f.root)
		b.files[address] = b.document(f.root)
	}
	return address
}

var notInURL = regexp.MustCompile(`[^\w.-]`)

// fail returns a URL that stands for a problem.
func (b *bundle) fail(p *source.Problem) string {
	address := fmt.Sprintf("schema:///unread/%d", len(b.unread))
	b.unread[address] = p
	return address
}

// schemaID also reads the key of draft 4. n may be nil.
func schemaID(n *source.Node) string {
	id, _, _ := strings.Cut(cmp.Or(n.Get("$id").Scalar(), n.Get("id").Scalar()), "#")
	return id
}

// eachSchema visits the objects in n that may be schemas, each with its part of value, which is n's value.
func eachSchema(n *source.Node, value any, visit func(*source.Node, map[string]any)) {
	if items, ok := value.([]any); ok {
		for i, item := range n.Items {
			eachSchema(item, items[i], visit)
		}
	}
	fields, ok := value.(map[string]any)
	if !ok {
		return
	}
	visit(n, fields)
	for _, f := range n.Fields {
		switch f.Key {
		case "const", "enum", "default", "examples": // these hold data
		case "properties", "patternProperties", "$defs", "definitions": // the keys of these are names, not keywords
			named, _ := fields[f.Key].(map[string]any)
			for _, inner := range f.Value.Fields {
				eachSchema(inner.Value, named[inner.Key], visit)
			}
		default:
			eachSchema(f.Value, fields[f.Key], visit)
		}
	}
}
