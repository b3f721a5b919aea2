package rest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/jq"
)

// keyHeader carries the idempotency key.
const keyHeader = "Idempotency-Key"

// draft is a request that is being put together. All that it has is escaped already.
type draft struct {
	path    map[string]string // by the name of the parameter
	query   []string
	header  http.Header
	cookies []string
	body    []byte

	format1Query url.Values
}

// request gives each parameter the argument of its name. The other arguments are the body.
func (o *Operation) request(ctx context.Context, r *call.Request, key string) (*http.Request, error) {
	d := &draft{path: map[string]string{}, header: http.Header{keyHeader: {key}, "Accept": {jsonType + ", */*;q=0.5"}}, format1Query: url.Values{}}
	if r.AfterMask && r.Explicit && call.HasMask(r.Data) {
		return nil, fmt.Errorf("the operation %s: an argument %w", o.id, errMasked)
	}
	if r.CallAuth != "" {
		d.header.Set("Authorization", r.CallAuth)
	}
	if err := o.addBody(d, r); err != nil {
		return nil, fmt.Errorf("the operation %s: %w", o.id, err)
	}
	for _, p := range o.parameters {
		if err := o.addParameter(d, p, field(r.Data, p.name)); err != nil {
			return nil, err
		}
	}
	target, err := o.target(d)
	if err != nil {
		return nil, err
	}
	if len(d.cookies) > 0 { // RFC 6265 allows one such header
		d.header.Set("Cookie", strings.Join(append(d.header.Values("Cookie"), d.cookies...), "; "))
	}
	request, err := http.NewRequestWithContext(ctx, o.method, target, bytes.NewReader(d.body))
	if err != nil {
		return nil, err
	}
	request.Header = d.header
	return request, nil
}

func (o *Operation) addBody(d *draft, r *call.Request) (err error) {
	arguments, isObject := r.Data.(object)
	others := maps.Clone(arguments)
	for _, p := range o.parameters {
		delete(others, p.name)
	}
	switch {
	case o.body == nil && r.Explicit && len(others) > 0:
		return fmt.Errorf("it has no body, and no parameter %q", slices.Min(slices.Collect(maps.Keys(others))))
	case o.body == nil && r.Explicit && !isObject:
		return errors.New("it has no body, so its arguments must be an object")
	case o.body == nil:
		return nil
	}
	chosen, takes, write := o.body.offerFor(r.Data, others), (*schema).takes, o.body.write
	if old := o.body.format1Offer(r.Data); o.format1 && old != nil {
		chosen, takes, write = old, format1Takes, format1Body
	}
	data := r.Data
	if isObject {
		fields := maps.Clone(arguments)
		maps.DeleteFunc(fields, func(name string, _ any) bool {
			_, onlyForBody := others[name]
			return !onlyForBody && !takes(chosen.schema, name, others)
		})
		data = fields
	}
	var media string
	if d.body, media, err = write(chosen, data); media != "" {
		d.header.Set("Content-Type", media)
	}
	return err
}

func (o *Operation) addParameter(d *draft, p *parameter, value any) error {
	if value == nil {
		if p.required && !d.has(p) {
			return fmt.Errorf("the operation %s needs the argument %q", o.id, p.name)
		}
		return nil
	}
	if styles[p.in] == nil {
		return fmt.Errorf("the parameter %q of the operation %s is in %q, and not in the path, the query, a header or a cookie", p.name, o.id, text(p.declared["in"]))
	}
	add := d.add
	if o.format1 && p.style != label && p.style != matrix {
		add = d.addAsFormat1
	}
	if err := add(p, value); err != nil {
		return fmt.Errorf("the argument %q %w", p.name, err)
	}
	return nil
}

// has reports whether a parameter is a header that the request has without any argument.
func (d *draft) has(p *parameter) bool { return p.in == inHeader && d.header.Get(p.name) != "" }

func (d *draft) add(p *parameter, value any) error {
	written, err := p.write(value)
	switch {
	case err != nil:
		return err
	case p.in == inPath && leavesItsPlace(value, written):
		return errOtherPath(jq.Text(value))
	case p.in == inPath && call.HasMask(value):
		return errMasked
	case p.in == inPath:
		d.path[p.name] = written
	case p.in == inHeader:
		return d.setHeader(p.name, written)
	case written == "" && p.required && p.kind != "object":
		return errors.New("is required, and cannot be empty")
	case written == "":
	case p.in == inQuery:
		d.query = append(d.query, written)
	default:
		d.cookies = append(d.cookies, strings.Split(written, "&")...)
	}
	return nil
}

var errMasked = errors.New("has [secret], which stands for a secret in an earlier result; " + call.SettingAdvice)

var parentFolder = regexp.MustCompile(`(^|[/\\])\.\.([/\\]|$)`)

// leavesItsPlace reports whether a value in a path could make it another path. A slash is sent escaped, but some proxies
// undo that before they resolve the dots.
func leavesItsPlace(value any, written string) bool {
	unescaped, _ := url.PathUnescape(written) // it has just been escaped
	return value == "" || strings.Trim(written, ".") == "" || parentFolder.MatchString(unescaped)
}

func errOtherPath(value string) error {
	return fmt.Errorf("cannot be %q, which would name another path", value)
}

func hasControl(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}

func (d *draft) setHeader(name, value string) error {
	if hasControl(value) {
		return errors.New("has a control character, which a header cannot hold")
	}
	d.header.Set(name, value)
	return nil
}

// pathPart matches a parameter in the template of a path, or a character there that a URL cannot have as it is.
var pathPart = regexp.MustCompile(`\{[^{}]*\}|%[0-9A-Fa-f]{2}|[^-\w.~!$&'()*+,;=:@/\[\]]`)

// target returns the URL. Some documents tell operations apart by a query or a fragment in their paths.
//
// The rest of the path is escaped too. Otherwise net/http would escape it all anew, and a slash in a value would not be.
func (o *Operation) target(d *draft) (string, error) {
	template, _, _ := strings.Cut(o.path, "#")
	template, fixedQuery, _ := strings.Cut(template, "?")
	undeclared := strings.Contains(fixedQuery, "{")
	path := pathPart.ReplaceAllStringFunc(template, func(part string) string {
		switch {
		case part[0] == '{':
			value, ok := d.path[strings.Trim(part, "{}")]
			undeclared = undeclared || !ok
			return value
		case part[0] == '%' && len(part) > 1:
			return part
		}
		return url.PathEscape(part)
	})
	if undeclared {
		return "", fmt.Errorf("the operation %s does not declare all the parameters of its path %s", o.id, o.path)
	}
	target := o.server + "/" + strings.TrimPrefix(path, "/")
	if query := joinPairs(slices.Concat([]string{strings.ReplaceAll(fixedQuery, " ", "+"), d.format1Query.Encode()}, d.query)); query != "" {
		target += "?" + query
	}
	return target, nil
}
