package source

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// tokens is a JSON decoder that follows the line.
type tokens struct {
	*json.Decoder
	text         []byte
	offset, line int
}

func newTokens(text []byte) *tokens {
	t := &tokens{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	t.UseNumber()
	return t
}

// next cannot fail, since the text has been validated.
func (t *tokens) next() json.Token {
	token, _ := t.Token()
	end := int(t.InputOffset())
	t.line += bytes.Count(t.text[t.offset:end], []byte("\n"))
	t.offset = end
	return token
}

func (p *parser) json(text []byte) (*Node, *Problem) {
	if problem := p.jsonSyntax(text); problem != nil {
		return nil, problem
	}
	return p.jsonValue(newTokens(text), 1)
}

func (p *parser) jsonValue(t *tokens, depth int) (*Node, *Problem) {
	token := t.next()
	n := &Node{Position: p.at(t.line), Kind: Null}
	switch v := token.(type) {
	case bool:
		n.Kind, n.Text = Bool, strconv.FormatBool(v)
	case json.Number:
		n.Kind, n.Text = Number, v.String()
	case string:
		n.Kind, n.Text = String, v
	case json.Delim:
		if n.Kind = List; v == '{' {
			n.Kind = Object
		}
	}
	if problem := p.admit(n, depth); problem != nil || n.Kind != List && n.Kind != Object {
		return n, problem
	}
	for seen := (keys{}); t.More(); {
		var f Field
		if n.Kind == Object {
			f.Key, _ = t.next().(string)
			f.Position = p.at(t.line)
			p.checkKey(f)
			if problem := seen.add(f); problem != nil && p.input {
				p.warn(f.Problemf("%s, and one of its values will be lost", problem.Message))
			} else if problem != nil {
				return nil, problem
			}
		}
		var problem *Problem
		if f.Value, problem = p.jsonValue(t, depth+1); problem != nil {
			return nil, problem
		}
		switch {
		case p.input: // its text is passed on, so it needs no tree
		case n.Kind == Object:
			n.Fields = append(n.Fields, f)
		default:
			n.Items = append(n.Items, f.Value)
		}
	}
	t.next()
	return n, nil
}
