package rest

// This file has how a request is written for a run that format 1 began. Its first attempt may have reached the service, and
// a retry must not send another request under the same idempotency key. Much here is not what OpenAPI prescribes, but some
// servers take it. What no server could have taken is written as for any run: a path without its label or matrix, and an
// object that is called a JSON Patch where a merge patch is offered.

import (
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/jq"
)

// format1Entries returns those of the entries whose path comes first in the order in which requests are matched.
func format1Entries(entries []entry) []entry {
	paths := openapi3.NewPaths()
	for _, e := range entries {
		paths.Set(e.path, &openapi3.PathItem{})
	}
	first := paths.InMatchingOrder()[0]
	return lists.Filter(entries, func(e entry) bool { return e.path == first })
}

func (d *draft) addAsFormat1(p *parameter, value any) error {
	switch written := strings.Join(format1Texts(value), ","); {
	case p.in == inPath && strings.Trim(written, ".") == "":
		return errOtherPath(written)
	case p.in == inPath:
		d.path[p.name] = url.PathEscape(written)
	case p.in == inQuery:
		addFormat1Query(d.format1Query, p, value)
	case p.in == inCookie:
		d.cookies = append(d.cookies, p.name+"="+url.QueryEscape(written))
	default:
		return d.setHeader(p.name, written)
	}
	return nil
}

// format1Texts returns the items of a list, or else the value itself.
func format1Texts(value any) []string {
	if items, ok := value.([]any); ok {
		return lists.Map(items, jq.Text)
	}
	return []string{jq.Text(value)}
}

func addFormat1Query(query url.Values, p *parameter, value any) {
	fields, isObject := value.(object)
	explode := p.explode
	if p.version2 {
		explode = p.kind != "array" || !slices.Contains([]string{"csv", "ssv", "pipes"}, text(p.declared["collectionFormat"]))
	}
	switch {
	case p.media != "":
		query.Set(p.name, jq.Text(value))
	case p.style == deepObject:
		addNested(query, p.name, value, jq.Text)
	case isObject && explode:
		for name, field := range fields {
			query[name] = format1Texts(field)
		}
	case explode:
		query[p.name] = format1Texts(value)
	case p.style == form:
		query.Set(p.name, strings.Join(format1Texts(value), ","))
	default:
		query.Set(p.name, strings.Join(format1Texts(value), delimiters[p.style]))
	}
}

// format1Offer returns nil where format 1 had no choice, or one that was sure to be wrong.
func (b *body) format1Offer(data any) *offer {
	_, isObject := data.(object)
	_, canMerge := lists.Find(b.offers, func(o *offer) bool { return essence(o.media) == mergePatch })
	for _, wanted := range []string{jsonType, "json", formType, "*"} {
		o, found := lists.Find(b.offers, func(o *offer) bool { return strings.Contains(o.media, wanted) })
		if found && essence(o.media) == jsonPatch && isObject && canMerge {
			return nil
		}
		if found {
			return o
		}
	}
	return nil
}

func format1Takes(s *schema, name string, _ object) bool {
	_, own := s.properties[name]
	return own
}

func format1Body(o *offer, data any) (content []byte, media string, err error) {
	if !strings.Contains(o.media, formType) {
		if media = o.media; !strings.Contains(media, "json") {
			media = jsonType
		}
		content, err = json.Marshal(data)
		return content, media, err
	}
	fields, isObject := data.(object)
	if !isObject {
		return nil, "", errors.New("its body is a form, so its arguments must be an object")
	}
	values := url.Values{}
	for name, value := range fields {
		addNested(values, name, value, jq.Text)
	}
	return []byte(values.Encode()), o.media, nil
}

// format1Result takes any answer for JSON that can be read so, whatever its media type.
func format1Result(body []byte) any {
	if value, err := jq.Decode(body); err == nil {
		return value
	}
	return string(body)
}
