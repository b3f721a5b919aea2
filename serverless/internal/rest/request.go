package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/credential"
	"github.com/sagagen/saga/serverless/internal/jq"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
	// keyHeader carries the idempotency key.
	keyHeader = "Idempotency-Key"
)

// Operation is an operation of a document.
type Operation struct {
	http         *http.Client
	id           string
	method, path string
	server       string
	parameters   []*openapi3.Parameter
	security     *credential.Security

	media      string // of the body; empty if there is none
	properties openapi3.Schemas
}

func (c *Client) operation(doc *document, job *call.Job, method, path string, item *openapi3.PathItem, op *openapi3.Operation) (*Operation, error) {
	server, err := c.serverOf(doc, ReferenceOf(job.Dir, job.Function), item, op)
	if err != nil {
		return nil, err
	}
	o := &Operation{http: c.http, id: op.OperationID, method: method, path: path, server: server}
	o.security = credential.SecurityOf(doc.T, op, doc.location, server)

	for _, ref := range slices.Concat(op.Parameters, item.Parameters) { // the operation's own come first, and win
		if p := ref.Value; !slices.ContainsFunc(o.parameters, func(q *openapi3.Parameter) bool { return q.Name == p.Name && q.In == p.In }) {
			o.parameters = append(o.parameters, p)
		}
	}
	if op.RequestBody == nil {
		return o, nil
	}
	content := op.RequestBody.Value.Content
	types := slices.Sorted(maps.Keys(content))
	for _, wanted := range []string{jsonType, "json", formType, "*"} {
		if i := slices.IndexFunc(types, func(t string) bool { return strings.Contains(t, wanted) }); i >= 0 {
			if o.media = types[i]; wanted == "*" {
				o.media = jsonType
			}
			if media := content[types[i]]; media != nil && media.Schema != nil {
				o.properties = media.Schema.Value.Properties
			}
			return o, nil
		}
	}
	return nil, fmt.Errorf("the operation %s takes %s, and only JSON and forms are supported", o.id, strings.Join(types, ", "))
}

// request gives each parameter the argument of its name. The other arguments are the body.
func (o *Operation) request(ctx context.Context, r *call.Request, key string) (*http.Request, error) {
	arguments, isObject := r.Data.(map[string]any)
	left, path, query := maps.Clone(arguments), o.path, url.Values{}
	header := http.Header{keyHeader: {key}, "Accept": {jsonType + ", */*;q=0.5"}}
	if r.CallAuth != "" {
		header.Set("Authorization", r.CallAuth)
	}
	for _, p := range o.parameters {
		value := arguments[p.Name]
		if o.properties[p.Name] == nil {
			delete(left, p.Name)
		}
		switch text := strings.Join(texts(value), ","); {
		case value == nil && (p.In == openapi3.ParameterInHeader && header.Get(p.Name) != "" || !p.Required && p.In != openapi3.ParameterInPath):
		case value == nil:
			return nil, fmt.Errorf("the operation %s needs the argument %q", o.id, p.Name)
		case p.In == openapi3.ParameterInPath && strings.Trim(text, ".") == "":
			return nil, fmt.Errorf("the argument %q cannot be %q, which would name another path", p.Name, text)
		case p.In == openapi3.ParameterInPath:
			path = strings.ReplaceAll(path, "{"+p.Name+"}", url.PathEscape(text))
		case p.In == openapi3.ParameterInQuery:
			addQuery(query, p, value)
		case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f }):
			return nil, fmt.Errorf("the argument %q has a control character, which a header cannot hold", p.Name)
		case p.In == openapi3.ParameterInCookie:
			header.Add("Cookie", p.Name+"="+url.QueryEscape(text))
		default:
			header.Set(p.Name, text)
		}
	}
	if strings.Contains(path, "{") {
		return nil, fmt.Errorf("the operation %s does not declare all the parameters of its path %s", o.id, o.path)
	}

	var body []byte
	switch {
	case o.media == "" && r.Explicit && len(left) > 0:
		return nil, fmt.Errorf("the operation %s has no body, and no parameter %q", o.id, slices.Min(slices.Collect(maps.Keys(left))))
	case o.media == "" && r.Explicit && !isObject, strings.Contains(o.media, formType) && !isObject:
		return nil, fmt.Errorf("the arguments of the operation %s must be an object", o.id)
	case o.media == "":
	case strings.Contains(o.media, formType):
		form := url.Values{}
		for name, value := range left {
			addNested(form, name, value)
		}
		body = []byte(form.Encode())
	case isObject:
		body, _ = json.Marshal(left) // JSON values always encode
	default:
		body, _ = json.Marshal(r.Data)
	}
	if o.media != "" {
		header.Set("Content-Type", o.media)
	}
	request, err := http.NewRequestWithContext(ctx, o.method, o.server+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery, request.Header = query.Encode(), header
	return request, nil
}

// texts returns the elements of an array, or else the value itself.
func texts(value any) []string {
	if items, ok := value.([]any); ok {
		return lists.Map(items, jq.Text)
	}
	return []string{jq.Text(value)}
}

var delimiters = map[string]string{"": ",", "form": ",", "spaceDelimited": " ", "pipeDelimited": "|"}

func addQuery(query url.Values, p *openapi3.Parameter, value any) {
	fields, isObject := value.(map[string]any)
	explode := p.Explode == nil && delimiters[p.Style] == "," || p.Explode != nil && *p.Explode
	switch {
	case p.Content != nil:
		query.Set(p.Name, jq.Text(value))
	case p.Style == "deepObject":
		addNested(query, p.Name, value)
	case isObject && explode:
		for name, field := range fields {
			query[name] = texts(field)
		}
	case explode:
		query[p.Name] = texts(value)
	default:
		query.Set(p.Name, strings.Join(texts(value), delimiters[p.Style]))
	}
}

// addNested writes the fields of an object as name[field].
func addNested(values url.Values, name string, value any) {
	if fields, ok := value.(map[string]any); ok {
		for key, field := range fields {
			addNested(values, name+"["+key+"]", field)
		}
	} else if value != nil {
		values[name] = texts(value)
	}
}
