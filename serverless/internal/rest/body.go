package rest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
	// jsonPatch is a list of changes, and mergePatch an object.
	jsonPatch  = "application/json-patch+json"
	mergePatch = "application/merge-patch+json"
)

// body is the body that an operation takes.
type body struct {
	// name is that of the parameter in version 2.
	name     string
	required bool
	offers   []*offer // those that are supported, in the order of their media types
}

// offer is a body in one media type.
type offer struct {
	media  string
	schema *schema
	// fields has those of a form for which the document says how they are written.
	fields map[string]*parameter
}

func (d *document) body(e entry, parameters []*parameter, format1 bool) (*body, error) {
	if d.version2() {
		return d.version2Body(e, lists.Filter(parameters, (*parameter).inBody), format1)
	}
	declared, err := d.object(e.op["requestBody"], "its body")
	if declared == nil {
		return nil, err
	}
	content, err := d.object(declared["content"], "the content of its body")
	if err != nil {
		return nil, err
	}
	b := &body{name: inBody, required: flag(declared["required"])}
	return b, b.addOffers(slices.Collect(maps.Keys(content)), func(o *offer) (err error) {
		encoding, _ := field(content[o.media], "encoding").(object)
		for name, value := range encoding {
			if p := formField(name, value); p != nil {
				o.fields[name] = p
			}
		}
		o.schema, err = (&schemaReader{doc: d}).read(field(content[o.media], "schema"))
		return err
	})
}

// formField returns nil if the encoding of a field does not say how it is written.
func formField(name string, value any) *parameter {
	encoding, _ := value.(object)
	p := &parameter{name: name, in: inFormData}
	p.setStyle(encoding)
	if firstOf(encoding["style"], encoding["explode"], encoding["allowReserved"]) != nil {
		return p
	}
	if p.media = text(encoding["contentType"]); strings.Contains(p.media, "json") {
		return p
	}
	return nil
}

func (d *document) version2Body(e entry, parameters []*parameter, format1 bool) (*body, error) {
	if len(parameters) == 0 {
		return nil, nil
	}
	listed, _ := e.op["consumes"].([]any)
	if len(listed) == 0 {
		listed, _ = d.root["consumes"].([]any)
	}
	consumes, whole := lists.Map(listed, text), parameters[0]
	isForm := lists.Count(parameters, func(p *parameter) bool { return p.in == inFormData }) == len(parameters)
	switch {
	case !isForm && len(parameters) > 1:
		return nil, errors.New("it has a body parameter, and another for the body or for a form")
	case isForm && !format1 && (len(consumes) == 0 || slices.Contains(consumes, formType)):
		consumes = []string{formType}
	case len(consumes) == 0:
		consumes = []string{jsonType}
	}
	b := &body{}
	if !isForm {
		b.name, b.required = whole.name, whole.required
	}
	return b, b.addOffers(consumes, func(o *offer) (err error) {
		if !isForm {
			o.schema, err = (&schemaReader{doc: d}).read(whole.declared["schema"])
			return err
		}
		o.schema = &schema{properties: map[string]bool{}}
		for _, p := range parameters {
			o.schema.properties[p.name], o.fields[p.name] = false, p
		}
		return nil
	})
}

func (b *body) addOffers(types []string, read func(*offer) error) error {
	slices.Sort(types)
	for _, media := range types {
		o := &offer{media: media, fields: map[string]*parameter{}}
		if o.rank(nil) == unsupported {
			continue
		}
		if err := read(o); err != nil {
			return err
		}
		b.offers = append(b.offers, o)
	}
	if len(b.offers) == 0 {
		return fmt.Errorf("it takes %s, and only JSON, forms and text are supported", cmp.Or(strings.Join(types, ", "), "a body of no media type"))
	}
	return nil
}

// essence returns a media type without its parameters.
func essence(media string) string {
	media, _, _ = strings.Cut(media, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

// The ranks of an offer for a value, from the best.
const (
	plainJSON = iota
	fittingPatch
	otherJSON
	urlEncoded
	anyType
	unfittingPatch
	plainText
	unsupported
)

func (o *offer) rank(value any) int {
	_, isList := value.([]any)
	switch media := essence(o.media); {
	case media == jsonType:
		return plainJSON
	case media == jsonPatch && isList, media == mergePatch && !isList:
		return fittingPatch
	case media == jsonPatch:
		return unfittingPatch
	case strings.Contains(media, "json"):
		return otherJSON
	case media == formType:
		return urlEncoded
	case media == "*/*" || media == "application/*":
		return anyType
	case strings.HasPrefix(media, "text/"):
		return plainText
	}
	return unsupported
}

// offerFor chooses the media type. Where the one argument that is left is a list, that is what it chooses for.
func (b *body) offerFor(data any, others object) *offer {
	for _, o := range b.offers {
		if whole, ok := b.whole(o, others); ok && o.schema.kind == "array" {
			data = whole
		}
	}
	return slices.MinFunc(b.offers, func(x, y *offer) int { return cmp.Compare(x.rank(data), y.rank(data)) })
}

// whole returns the argument that is all of the body, if one is. Arguments that fill parameters are an object, so there is no
// other way to give a body that is none.
func (b *body) whole(o *offer, arguments object) (value any, ok bool) {
	if len(arguments) != 1 {
		return nil, false
	}
	name := slices.Collect(maps.Keys(arguments))[0]
	value = arguments[name]
	_, isList := value.([]any)
	_, isObject := value.(object)
	switch kind := o.schema.kind; {
	case kind == "array":
		return value, isList
	case kind == "integer" || kind == "number" || kind == "boolean" || o.rank(nil) == plainText:
		return value, !isList && !isObject
	case kind == "string": // many a service says so of a body that is any JSON
		return value, name == b.name
	}
	properties := o.schema.names()
	return value, name == b.name && isObject && len(properties) > 0 && !properties[name]
}

// write returns the body and its media type. Both are empty if no body is to be sent.
func (b *body) write(o *offer, data any) (content []byte, media string, err error) {
	if arguments, isObject := data.(object); isObject {
		whole, isWhole := b.whole(o, arguments)
		notObject := slices.Contains([]string{"array", "integer", "number", "boolean"}, o.schema.kind) || o.rank(nil) == plainText
		switch {
		case isWhole:
			data = whole
		case notObject && len(arguments) == 0 && !b.required:
			return nil, "", nil
		case notObject:
			return nil, "", fmt.Errorf("its body is of the type %s, so it takes one such argument besides its parameters", cmp.Or(o.schema.kind, "string"))
		}
	}
	if err := o.checkRequired(data); err != nil {
		return nil, "", err
	}
	_, isList := data.([]any)
	switch rank := o.rank(data); {
	case rank == urlEncoded:
		written, err := o.writeForm(data)
		return []byte(written), o.media, err
	case rank == plainText && isList:
		return nil, "", fmt.Errorf("its body is %s, and cannot be a list", o.media)
	case rank == plainText:
		return []byte(plain(data)), strings.Replace(essence(o.media), "*", "plain", 1) + "; charset=utf-8", nil
	case strings.Contains(o.media, "*"):
		media = jsonType
	}
	content, err = json.Marshal(data)
	return content, cmp.Or(media, o.media), err
}

// checkRequired looks for the parameters of version 2 that are fields of a form.
func (o *offer) checkRequired(data any) error {
	for _, name := range slices.Sorted(maps.Keys(o.fields)) {
		if o.fields[name].required && field(data, name) == nil {
			return fmt.Errorf("it needs the argument %q", name)
		}
	}
	return nil
}

func (o *offer) writeForm(data any) (string, error) {
	fields, isObject := data.(object)
	if !isObject {
		return "", errors.New("its body is a form, so its arguments must be an object")
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		p, value := o.fields[name], fields[name]
		if _, nested := value.(object); p == nil || value == nil || nested && p.version2 {
			values := url.Values{}
			addNested(values, name, value, plain)
			pairs = append(pairs, values.Encode())
			continue
		}
		written, err := p.write(value)
		if err != nil {
			return "", fmt.Errorf("the argument %q %w", name, err)
		}
		pairs = append(pairs, written)
	}
	return joinPairs(pairs), nil
}

// addNested writes the fields of an object as name[field], and repeats the name for the items of a list.
func addNested(values url.Values, name string, value any, write func(any) string) {
	switch value := value.(type) {
	case nil:
	case object:
		for key, field := range value {
			addNested(values, name+"["+key+"]", field, write)
		}
	case []any:
		values[name] = lists.Map(value, write)
	default:
		values.Set(name, write(value))
	}
}
