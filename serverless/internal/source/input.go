package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// inputLimits admit all that fits into a payload, and as deep as encoding/json reads.
var inputLimits = limits{depth: 10_000, nodes: 2 << 20, text: 8 << 20, words: "a payload"}

// jsonStart matches a text that begins as JSON does, with a key in double quotes.
var jsonStart = regexp.MustCompile(`^[\[\s]*\{\s*"`)

// ParseInput returns an input or another payload as JSON, with every digit of its numbers. It is read as YAML only if the
// file's name says so and it does not begin as JSON, since YAML finds a meaning in most broken JSON.
func ParseInput(file string, data []byte) (value json.RawMessage, warnings []*Problem, problem *Problem) {
	p := &parser{file: file, limits: inputLimits, input: true}
	text, problem := p.decode(data)
	if problem != nil {
		return nil, nil, problem
	}
	namedYAML := slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(file)))
	if namedYAML && !jsonStart.Match(text) && !json.Valid(text) {
		value, problem = p.yamlInput(text)
		return value, p.warnings, problem
	}
	if problem := p.jsonSyntax(text); problem != nil {
		return nil, nil, problem
	}
	// The text is walked only for its warnings. Whether it is too large is for the runtime to say.
	_, _ = p.jsonValue(newTokens(text), 1)
	return bytes.Trim(text, jsonSpace), p.warnings, nil
}

func (p *parser) yamlInput(text []byte) (json.RawMessage, *Problem) {
	if len(text) > p.limits.text {
		return nil, p.at(1).Problemf("the file is larger than the limit of %d MiB for YAML", p.limits.text>>20)
	}
	root, problem := p.yaml(text)
	if problem != nil {
		return nil, problem
	}
	value := root.Value(func(found *Problem) { problem = cmp.Or(problem, found) })
	if problem != nil {
		return nil, problem
	}
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		return nil, root.Problemf("%v", err)
	}
	return bytes.TrimSpace(out.Bytes()), nil
}
