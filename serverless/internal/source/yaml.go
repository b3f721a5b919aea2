package source

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

func (p *parser) yaml(text []byte) (*Node, *Problem) {
	var root *yaml.Node
	for dec := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		switch err := dec.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, p.at(1).Problemf("the file is empty")
		case errors.Is(err, io.EOF):
			if problem := p.checkYAMLValue(root, false); problem != nil {
				return nil, problem
			}
			return p.yamlValue(root, 1)
		case err != nil:
			return nil, p.yamlProblem(text, newYAMLError(err))
		case len(doc.Content) == 0 || doc.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, p.at(doc.Line).Problemf("a second YAML document begins here: give each its own file")
		default:
			root = doc.Content[0]
		}
	}
}

var yamlKinds = map[string]Kind{
	"!!null": Null, "!!bool": Bool, "!!int": Number, "!!float": Number, "!!str": String, "!!timestamp": String, "!!merge": String,
}

func (p *parser) yamlValue(y *yaml.Node, depth int) (*Node, *Problem) {
	n := &Node{Position: p.at(y.Line), Text: y.Value}
	if problem := p.admit(n, depth); problem != nil {
		return nil, problem
	}
	switch y.Kind {
	case yaml.AliasNode:
		return p.yamlValue(y.Alias, depth+1)
	case yaml.MappingNode:
		n.Kind = Object
		return n, p.yamlFields(n, y.Content, depth+1)
	case yaml.SequenceNode:
		n.Kind = List
		for _, item := range y.Content {
			if problem := p.checkYAMLValue(item, false); problem != nil {
				return nil, problem
			}
			value, problem := p.yamlValue(item, depth+1)
			if problem != nil {
				return nil, problem
			}
			n.Items = append(n.Items, value)
		}
	default:
		if n.Kind = yamlKinds[y.ShortTag()]; n.Kind == "" {
			return nil, n.Problemf("the YAML tag %s is not supported", y.ShortTag())
		}
		if n.Kind == Bool && !strings.EqualFold(n.Text, "true") && !strings.EqualFold(n.Text, "false") {
			return nil, n.Problemf("the YAML tag !!bool needs true or false")
		}
	}
	return n, nil
}

func (p *parser) yamlFields(n *Node, pairs []*yaml.Node, depth int) *Problem {
	var (
		seen   = keys{}
		merged []*Node
	)
	for i := 0; i+1 < len(pairs); i += 2 {
		followsKey := pairs[i].Line == pairs[i+1].Line
		if problem := cmp.Or(p.checkYAMLKey(pairs[i]), p.checkYAMLValue(pairs[i+1], followsKey)); problem != nil {
			return problem
		}
		key, problem := p.yamlValue(pairs[i], depth)
		if problem != nil {
			return problem
		}
		f := Field{Position: key.Position, Key: key.Text}
		switch f.Value, problem = p.yamlValue(pairs[i+1], depth); {
		case problem != nil:
			return problem
		case key.Kind == List || key.Kind == Object:
			return key.Problemf("a key must be text, not %s", key.Kind)
		case pairs[i].ShortTag() == "!!merge" && f.Value.Kind == List:
			merged = append(merged, f.Value.Items...)
		case pairs[i].ShortTag() == "!!merge":
			merged = append(merged, f.Value)
		default:
			if problem := seen.add(f); problem != nil {
				return problem
			}
			n.Fields = append(n.Fields, f)
		}
	}
	for _, from := range merged {
		if from.Kind != Object {
			return from.Problemf("<< merges objects, not %s", from.Kind)
		}
		for _, f := range from.Fields {
			if seen.add(f) == nil {
				n.Fields = append(n.Fields, f)
			}
		}
	}
	return nil
}
