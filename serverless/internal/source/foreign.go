package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ParseForeign reads a document that its user may be unable to mend, such as a service's OpenAPI document. It takes the
// encodings that Parse takes, and words a syntax error alike, but it has no limits and refuses nothing that can be parsed. It
// returns the text in UTF-8 if that is JSON, and otherwise the root of the YAML.
func ParseForeign(file string, data []byte) (jsonText []byte, root *yaml.Node, problem *Problem) {
	p := &parser{file: file, limits: inputLimits}
	text, undecoded := p.decode(data)
	if undecoded != nil { // a stray byte in a description does no harm
		text = bytes.TrimPrefix(data, []byte("\uFEFF"))
	}
	if json.Valid(text) {
		return text, nil, nil
	}
	root = new(yaml.Node)
	switch err := yaml.Unmarshal(text, root); {
	case err == nil && !root.IsZero():
		return nil, root, nil
	case err == nil || undecoded != nil:
		return nil, nil, cmp.Or(undecoded, p.at(1).Problemf("the file is empty"))
	case strings.EqualFold(filepath.Ext(file), ".json") || jsonStart.Match(text):
		return nil, nil, p.jsonSyntax(text)
	default:
		return nil, nil, p.yamlProblem(text, newYAMLError(err))
	}
}

// KeyMistake returns a problem if a key of a foreign document has taken in a no-break space, curly quotes or a comment.
func KeyMistake(key *yaml.Node) *Problem {
	p := &parser{input: true}
	if isUnquoted(key) && strings.HasPrefix(key.Value, "/*") && strings.HasSuffix(key.Value, `"`) {
		return p.at(key.Line).Problemf("a comment is not allowed: remove it")
	}
	return p.checkYAMLKey(key)
}
