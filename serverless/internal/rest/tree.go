package rest

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/source"
)

// A document is kept as plain JSON values, and only those that a call needs are looked at. Real documents are large and
// seldom valid throughout, and a reader that checks all of one would refuse it for a mistake in another operation.
type object = map[string]any

const (
	// repeatedKey is the key under which an object says that its YAML had a repeated or mistyped key. No document can have it.
	repeatedKey = "\x00repeated"
	maxRefChain = 100
)

var byteOrderMark = []byte("\uFEFF")

// decode reads JSON or YAML, and has each $ref remember its file.
func decode(location *url.URL, data []byte) (object, error) {
	value, err := parse(location.Path, data)
	if problem, ok := errors.AsType[*source.Problem](err); ok {
		return nil, errors.New(onLine(problem))
	} else if err != nil {
		return nil, err
	}
	tree, ok := value.(object)
	if !ok {
		return nil, errors.New("it is not an object in JSON or YAML")
	}
	anchorRefs(location, tree)
	return tree, nil
}

func parse(file string, data []byte) (value any, err error) {
	jsonText, root, problem := source.ParseForeign(file, data)
	switch {
	case problem != nil:
		return nil, problem
	case root == nil:
		return jq.Decode(jsonText)
	}
	// A line that is indented with no-break spaces becomes a key of the top level, and is missing from wherever it belongs.
	for _, n := range root.Content[0].Content {
		if problem := source.KeyMistake(n); problem != nil && strings.IndexFunc(n.Value, source.IsInvisible) == 0 {
			return nil, problem
		}
	}
	prepareYAML(root)
	err = root.Decode(&value)
	return value, err
}

func onLine(p *source.Problem) string { return fmt.Sprintf("line %d: %s", p.Line, p.Message) }

// prepareYAML has keys and numbers read as the text that was written, so that the version 1.10 does not become 1.1. A key
// that comes twice, or is mistyped, is noted in its object, and is an error only if that object is needed.
func prepareYAML(n *yaml.Node) {
	for _, child := range n.Content {
		prepareYAML(child)
	}
	if n.Kind == yaml.ScalarNode && !slices.Contains([]string{"!!null", "!!bool", "!!merge"}, n.ShortTag()) {
		n.Tag = "!!str"
	}
	if n.Kind != yaml.MappingNode {
		return
	}
	var (
		pairs    []*yaml.Node
		seen     = map[string]bool{}
		repeated string
	)
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0]
		if key.Kind == yaml.ScalarNode && key.ShortTag() != "!!merge" {
			key.Tag = "!!str"
		}
		switch mistake := source.KeyMistake(key); {
		case mistake != nil:
			repeated = onLine(mistake)
		case key.Kind == yaml.MappingNode || key.Kind == yaml.SequenceNode: // {{name}}, which a template has left behind
		case seen[key.Value]:
			repeated = fmt.Sprintf("line %d repeats the key %q", key.Line, key.Value)
		default:
			seen[key.Value] = true
			pairs = append(pairs, pair...)
		}
	}
	if repeated != "" {
		pairs = append(pairs, &yaml.Node{Kind: yaml.ScalarNode, Value: repeatedKey}, &yaml.Node{Kind: yaml.ScalarNode, Value: repeated})
	}
	n.Content = pairs
}

// link is a $ref that knows its file.
type link struct {
	written string
	from    *url.URL
}

func anchorRefs(location *url.URL, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			anchorRefs(location, item)
		}
	case object:
		if written, ok := value["$ref"].(string); ok {
			value["$ref"] = link{written, location}
		}
		for _, field := range value {
			anchorRefs(location, field)
		}
	}
}

// document is an OpenAPI document while one of its operations is being read.
type document struct {
	location *url.URL
	root     object
	open     func(*url.URL) (object, error)
}

func (d *document) version2() bool { return d.root["openapi"] == nil }

// object returns a value that must be an object, or what it refers to. It returns nil for a value that is absent.
func (d *document) object(value any, what string) (object, error) {
	for range maxRefChain {
		fields, isObject := value.(object)
		ref, isRef := fields["$ref"].(link)
		switch {
		case value != nil && !isObject:
			return nil, fmt.Errorf("%s is not an object", what)
		case fields[repeatedKey] != nil:
			return nil, fmt.Errorf("%s: %s", what, fields[repeatedKey])
		case !isRef:
			return fields, nil
		}
		var err error
		if value, err = d.follow(ref); err != nil {
			return nil, fmt.Errorf("%s refers to %s: %w", what, ref.written, err)
		}
	}
	return nil, fmt.Errorf("%s refers to itself", what)
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func (d *document) follow(ref link) (any, error) {
	name, pointer, _ := strings.Cut(ref.written, "#")
	at, err := locate(ref.from, name)
	if err != nil {
		return nil, err
	}
	var value any
	if value, err = d.open(at); err != nil {
		return nil, err
	}
	if plain, err := url.PathUnescape(pointer); err == nil {
		pointer = plain
	}
	for _, key := range strings.FieldsFunc(pointer, func(r rune) bool { return r == '/' }) {
		items, _ := value.([]any)
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(items) {
			value = items[i]
		} else if value = field(value, pointerEscapes.Replace(key)); value == nil {
			return nil, fmt.Errorf("there is no %q", key)
		}
	}
	return value, nil
}

// locate returns where the file is that another names. A relative name keeps the other's query, which may give access.
func locate(from *url.URL, name string) (*url.URL, error) {
	ref, err := url.Parse(name)
	switch {
	case err != nil:
		return nil, err
	case name == "":
		return from, nil
	case ref.Scheme != "" || ref.Host != "":
		return from.ResolveReference(ref), nil
	}
	at := *from
	if at.Path, at.RawPath = ref.Path, ""; !path.IsAbs(ref.Path) {
		at.Path = path.Join(path.Dir(from.Path), ref.Path)
	}
	if ref.RawQuery != "" {
		at.RawQuery = ref.RawQuery
	}
	return &at, nil
}

// unlessFetch returns an error only if a file could not be fetched. It is for what a call can do without, but must not have
// on one attempt and lack on the next.
func unlessFetch(err error) error {
	if _, ok := errors.AsType[*fetchError](err); ok {
		return err
	}
	return nil
}

// field returns nil if the value is no object, or lacks the key.
func field(value any, key string) any {
	fields, _ := value.(object)
	return fields[key]
}

// list returns a value that must be a list, if it is there.
func list(value any, what string) ([]any, error) {
	items, ok := value.([]any)
	if value != nil && !ok {
		return nil, fmt.Errorf("%s is not a list", what)
	}
	return items, nil
}

// text returns a scalar as text, and nothing for any other value.
func text(value any) string {
	switch value.(type) {
	case nil, object, []any:
		return ""
	}
	return jq.Text(value)
}

// flag takes the ways in which YAML 1.1 writes true.
func flag(value any) bool {
	return slices.Contains([]string{"true", "yes", "on", "y"}, strings.ToLower(text(value)))
}
