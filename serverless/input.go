package serverless

import (
	"encoding/json"

	"github.com/sagagen/saga/serverless/internal/source"
)

// ParseInput reads the contents of a file as Load reads a definition, and returns them as JSON, for a workflow's input or an
// event's payload. The text is in UTF-8 or UTF-16. It is JSON, or YAML if name ends in .yaml or .yml, and its numbers keep
// every digit.
//
// The warnings are about JSON that is valid but may not say what was meant, such as a key that is given twice. The error
// is a Problems, with name as its file.
func ParseInput(name string, data []byte) (input json.RawMessage, warnings []Problem, err error) {
	input, found, problem := source.ParseInput(name, data)
	if problem != nil {
		return nil, nil, asError([]*source.Problem{problem})
	}
	return input, sorted(found), nil
}
