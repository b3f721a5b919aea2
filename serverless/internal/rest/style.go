package rest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strings"

	oapi "github.com/oapi-codegen/runtime"

	"github.com/sagagen/saga/serverless/internal/jq"
)

// write returns a value in the style of its parameter, and escaped for its place. For a query, a form or a cookie, that is
// pairs of a name and a value, with & between them. There may be none.
func (p *parameter) write(value any) (string, error) {
	_, isObject := value.(object)
	switch {
	case p.media != "":
		return p.layOut(styles[p.in][0], false, p.name, p.inMedia(value))
	case isObject && p.kind == "string": // JSON in a string, which the definition has not made text of
		return p.layOut(p.style, false, p.name, jq.Text(value))
	case p.style == deepObject:
		return writeDeep(p.name, value)
	case isObject && p.explode && p.in != inPath && p.in != inHeader:
		return p.writeFields(value.(object))
	}
	return p.layOut(p.style, p.explode, p.name, value)
}

// inMedia leaves alone a string that is JSON already, unless the parameter itself is a string.
func (p *parameter) inMedia(value any) string {
	s, isString := value.(string)
	if !isString || !strings.Contains(p.media, "json") || p.kind != "string" && json.Valid([]byte(s)) {
		return jq.Text(value)
	}
	quoted := jq.Text([]any{s})
	return quoted[1 : len(quoted)-1]
}

// writeFields writes each field as a parameter of its own, so that one which is a list has its name repeated.
func (p *parameter) writeFields(fields object) (string, error) {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name] == nil {
			continue
		}
		value := fields[name]
		if _, nested := value.(object); nested {
			value = jq.Text(value)
		}
		pair, err := p.layOut(form, true, name, value)
		if err != nil {
			return "", err
		}
		pairs = append(pairs, pair)
	}
	return joinPairs(pairs), nil
}

func joinPairs(pairs []string) string {
	return strings.Join(slices.DeleteFunc(pairs, func(pair string) bool { return pair == "" }), "&")
}

var delimiters = map[string]string{spaceDelimited: " ", pipeDelimited: "|", tabDelimited: "\t"}

// layOut has the library put the parts of a value together. They are escaped here first, and the library is told that they
// are for a header, where it escapes nothing: it would leave the keys of an object as they are.
func (p *parameter) layOut(style string, explode bool, name string, value any) (string, error) {
	delimiter := delimiters[style]
	if delimiter != "" { // the library writes a space as it is, and has these styles only for lists
		style = styles[p.in][0]
	}
	if items, isList := value.([]any); isList && len(items) == 0 && explode && style == form {
		return "", nil
	}
	parts, err := p.escapeParts(value, p.separator(style, explode, delimiter), explode)
	if err != nil {
		return "", err
	}
	written, err := oapi.StyleParamWithOptions(style, explode, p.escape(name), parts, oapi.StyleParamOptions{ParamLocation: oapi.ParamLocationHeader})
	if _, single := parts.(string); delimiter == "" || single {
		return written, err
	}
	if p.in != inHeader {
		delimiter = url.PathEscape(delimiter)
	}
	return strings.ReplaceAll(written, ",", delimiter), err
}

// separator returns the characters that no part of a list or an object can have, because escaping does not set them apart
// from those between the parts.
func (p *parameter) separator(style string, explode bool, delimiter string) string {
	switch {
	case p.in == inHeader:
		return "," + delimiter
	case explode && style == label:
		return "."
	case explode:
		return ""
	}
	return delimiter
}

// escapeParts returns a string, or a list or an object of strings.
func (p *parameter) escapeParts(value any, separator string, explode bool) (parts any, err error) {
	part := func(value any, forbidden string) string {
		s := plain(value)
		if i := strings.IndexAny(s, forbidden); i >= 0 {
			err = fmt.Errorf("has a part with %q in it, which would be taken for a separator", s[i:i+1])
		}
		return p.escape(s)
	}
	switch value := value.(type) {
	case []any:
		if slices.Contains(value, nil) {
			return nil, errors.New("has a null in its list")
		}
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = part(item, separator)
		}
		return items, err
	case object:
		notInKey := separator
		if explode && p.in == inHeader {
			notInKey += "="
		}
		fields := map[string]string{}
		for key, field := range value {
			if field == nil {
				continue
			}
			fields[strings.ReplaceAll(part(key, notInKey), "=", "%3D")] = part(field, separator)
		}
		return fields, err
	}
	if p.allowReserved {
		return strings.ReplaceAll(p.escape(plain(value)), "%2C", ","), nil
	}
	return p.escape(plain(value)), nil
}

// harmless has the reserved characters that mean nothing in a query. allowReserved lets no other through, so that a value
// cannot add a parameter.
var harmless = strings.NewReplacer("%3A", ":", "%2F", "/", "%3F", "?", "%40", "@", "%21", "!", "%24", "$", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")

func (p *parameter) escape(s string) string {
	switch {
	case p.in == inHeader:
		return s
	case p.in == inPath:
		return url.PathEscape(s)
	case p.in == inCookie: // few servers read a plus there as a space
		return strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
	case p.allowReserved:
		return harmless.Replace(url.QueryEscape(s))
	}
	return url.QueryEscape(s)
}

var brackets = strings.NewReplacer("[", "%5B", "]", "%5D")

// writeDeep writes name[key]=value for each value in an object, and gives the items of a list their indexes for keys.
func writeDeep(name string, value any) (string, error) {
	value = plainTree(value)
	if s, single := value.(string); single {
		return url.QueryEscape(name) + "=" + url.QueryEscape(s), nil
	}
	written, err := oapi.MarshalDeepObject(value, name)
	return brackets.Replace(written), err
}

// plainTree turns the scalars in a value into text. A null becomes an empty object, of which nothing is written.
func plainTree(value any) any {
	switch value := value.(type) {
	case nil:
		return object{}
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = plainTree(item)
		}
		return items
	case object:
		fields := make(object, len(value))
		for key, field := range value {
			fields[key] = plainTree(field)
		}
		return fields
	}
	return plain(value)
}

var withExponent = regexp.MustCompile(`^-?[0-9.]+[eE][-+]?[0-9]{1,3}$`)

// plain returns a string as it is, a number with all its digits and no exponent, and any other value as JSON.
func plain(value any) string {
	written := jq.Text(value)
	if _, isString := value.(string); isString || !withExponent.MatchString(written) {
		return written
	}
	exact, _ := new(big.Rat).SetString(written) // it is a JSON number
	digits, _ := exact.FloatPrec()
	return exact.FloatString(digits)
}
