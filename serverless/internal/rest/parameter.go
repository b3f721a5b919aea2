package rest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// The places of parameters. The last two are those of version 2 for the body.
const (
	inPath     = "path"
	inQuery    = "query"
	inHeader   = "header"
	inCookie   = "cookie"
	inBody     = "body"
	inFormData = "formData"
)

// The styles of version 3, and one for the collectionFormat tsv of version 2.
const (
	simple         = "simple"
	label          = "label"
	matrix         = "matrix"
	form           = "form"
	spaceDelimited = "spaceDelimited"
	pipeDelimited  = "pipeDelimited"
	tabDelimited   = "tabDelimited"
	deepObject     = "deepObject"
)

// styles has those that each place allows. The first is the default.
var styles = map[string][]string{
	inPath:     {simple, label, matrix},
	inQuery:    {form, spaceDelimited, pipeDelimited, deepObject},
	inFormData: {form, spaceDelimited, pipeDelimited, deepObject},
	inHeader:   {simple},
	inCookie:   {form},
	inBody:     {""},
}

var collectionFormats = map[string]string{"ssv": spaceDelimited, "pipes": pipeDelimited, "tsv": tabDelimited}

// parameter is a parameter of an operation, or a field of a form.
type parameter struct {
	name, in string
	required bool
	kind     string // the type of its schema, if that is known

	style                  string
	explode, allowReserved bool
	// media is set if the value is written in a media type, and has no style.
	media string

	declared object
	version2 bool
}

func (p *parameter) inBody() bool { return p.in == inBody || p.in == inFormData }

// parameters returns those of an operation and of its path. The operation's own come first, and win.
func (d *document) parameters(e entry) (all []*parameter, err error) {
	for _, owner := range []object{e.op, e.item} {
		values, err := list(owner["parameters"], `"parameters"`)
		if err != nil {
			return nil, err
		}
		for _, value := range values {
			p, err := d.parameter(value)
			if err != nil {
				return nil, err
			}
			if !slices.ContainsFunc(all, func(q *parameter) bool { return q.name == p.name && q.in == p.in }) {
				all = append(all, p)
			}
		}
	}
	return all, nil
}

func (d *document) parameter(value any) (*parameter, error) {
	fields, err := d.object(value, "a parameter")
	if err != nil {
		return nil, err
	}
	p := &parameter{name: text(fields["name"]), in: text(fields["in"]), declared: fields, version2: d.version2()}
	p.required = flag(fields["required"]) || p.in == inPath
	if p.name == "" {
		return nil, errors.New("a parameter has no name")
	}
	if p.version2 {
		p.kind = text(fields["type"])
		p.setCollectionFormat(text(fields["collectionFormat"]))
		return p, nil
	}
	if p.inBody() { // version 3 has no such place, and an argument for it is refused
		p.in = "requestBody"
	}
	schema := fields["schema"]
	if content, _ := fields["content"].(object); len(content) > 0 {
		p.media = slices.Min(slices.Collect(maps.Keys(content)))
		schema = field(content[p.media], "schema")
	}
	p.setStyle(fields)
	if p.kind, err = d.kind(schema); err != nil {
		return nil, fmt.Errorf("the parameter %s: %w", p.name, err)
	}
	return p, nil
}

// setStyle takes the default of its place for a style that the place does not have. Documents often say simple for a
// query, or form for a header, and for a single value it makes no difference.
func (p *parameter) setStyle(fields object) {
	allowed, written := styles[p.in], text(fields["style"])
	if p.style = written; len(allowed) > 0 && !slices.Contains(allowed, written) {
		p.style = allowed[0]
	}
	p.explode = p.style == form && written != simple
	if fields["explode"] != nil {
		p.explode = flag(fields["explode"])
	}
	p.allowReserved = flag(fields["allowReserved"]) && (p.in == inQuery || p.in == inFormData)
}

func (p *parameter) setCollectionFormat(format string) {
	p.setStyle(nil)
	if style, delimited := collectionFormats[format]; delimited {
		p.style = style
	}
	p.explode = p.style == form && format == "multi"
}
