package rest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/credential"
)

// Operation is an operation of a document. It is not changed once it has been read.
type Operation struct {
	http         *http.Client
	id           string
	format1      bool
	method, path string
	server       string
	parameters   []*parameter
	body         *body // nil if there is none
	// answers has the type of each response's schema, by its status as the document writes that.
	answers  map[string]string
	security *credential.Security
}

// entry is where a document describes an operation.
type entry struct {
	method, path string
	item, op     object
}

func (c *Client) operation(doc *document, p purpose) (*Operation, error) {
	e, err := doc.entry(p.id, p.format1)
	if err != nil {
		return nil, err
	}
	o := &Operation{http: c.http, id: p.id, format1: p.format1, method: e.method, path: e.path}
	if err := o.read(doc, e); err != nil {
		return nil, fmt.Errorf("the operation %s: %w", p.id, err)
	}
	security, err := doc.security(e)
	if err != nil {
		return nil, fmt.Errorf("the operation %s: %w", p.id, err)
	}
	p.credentials = p.credentials || len(security.Security) > 0
	if o.server, err = c.serverOf(doc, e, p); err != nil {
		return nil, err
	}
	o.security = credential.SecurityOf(security, &openapi3.Operation{OperationID: p.id}, doc.location, o.server)
	return o, nil
}

func (o *Operation) read(doc *document, e entry) error {
	declared, err := doc.parameters(e)
	if err != nil {
		return err
	}
	o.parameters = slices.DeleteFunc(slices.Clone(declared), (*parameter).inBody)
	if o.body, err = doc.body(e, declared, o.format1); err != nil {
		return err
	}
	o.answers, err = doc.answers(e)
	return err
}

var methods = []string{"get", "put", "post", "delete", "options", "head", "patch", "trace", "connect"}

// entry finds the one operation that has an id. If several paths have it, only a run of format 1 takes one of them.
func (d *document) entry(id string, format1 bool) (entry, error) {
	var (
		found      []entry
		unreadable error
	)
	paths, _ := d.root["paths"].(object)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if path == repeatedKey {
			unreadable = fmt.Errorf("the paths: %s", paths[path])
			continue
		}
		entries, err := d.entriesAt(path, paths[path], id)
		if unlessFetch(err) != nil {
			return entry{}, err
		}
		found, unreadable = append(found, entries...), cmp.Or(unreadable, err)
	}
	switch {
	case len(found) == 0 && unreadable != nil:
		return entry{}, fmt.Errorf("it has no operationId %q that can be read: %w", id, unreadable)
	case len(found) == 0:
		return entry{}, fmt.Errorf("it has no operationId %q", id)
	}
	if format1 {
		found = format1Entries(found)
	}
	if len(found) > 1 {
		places := lists.Map(found, func(e entry) string { return e.method + " " + e.path })
		return entry{}, fmt.Errorf("%s have the operationId %q: give each its own", strings.Join(places, " and "), id)
	}
	return found[0], nil
}

// entriesAt returns the operations of a path that have the id, and the first mistake that may have hidden another.
func (d *document) entriesAt(path string, value any, id string) (entries []entry, err error) {
	item, err := d.object(value, "the path "+path)
	if err != nil {
		return nil, err
	}
	var unreadable error
	for _, method := range methods {
		op, err := d.object(item[method], method+" "+path)
		if unlessFetch(err) != nil {
			return nil, err
		}
		if unreadable = cmp.Or(unreadable, err); op != nil && text(op["operationId"]) == id {
			entries = append(entries, entry{strings.ToUpper(method), path, item, op})
		}
	}
	return entries, unreadable
}

// answers returns the types of the responses that are successes. A mistake in one does not stand in the way of the call.
func (d *document) answers(e entry) (map[string]string, error) {
	kinds := map[string]string{}
	responses, _ := e.op["responses"].(object)
	for status, value := range responses {
		if !strings.HasPrefix(status, "2") && status != "default" {
			continue
		}
		response, err := d.object(value, "the response "+status)
		if unlessFetch(err) != nil {
			return nil, err
		}
		schema, isText := response["schema"], false
		content, _ := response["content"].(object)
		for _, name := range slices.Sorted(maps.Keys(content)) {
			if schema == nil || strings.HasPrefix(name, "text/plain") {
				schema, isText = field(content[name], "schema"), strings.HasPrefix(name, "text/")
			}
		}
		if isText && schema == nil {
			schema = object{"type": "string"}
		}
		if kinds[strings.ToUpper(status)], err = d.kind(schema); err != nil {
			return nil, err
		}
	}
	return kinds, nil
}

// firstOf returns the first of the values that is there.
func firstOf(values ...any) any {
	for _, v := range values {
		if v != nil {
			return v
		}
	}
	return nil
}
