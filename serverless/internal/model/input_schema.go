package model

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sagagen/saga/serverless/internal/jq"
)

// InputSchema is a JSON Schema for the workflow's input. With Advisory, an input that fails it is only logged.
type InputSchema struct {
	Schema   jq.Value `json:"schema"`
	Advisory bool     `json:"advisory,omitempty"`

	once     sync.Once
	compiled *jsonschema.Schema
	err      error
}

type noReferences struct{}

func (noReferences) Load(string) (any, error) {
	return nil, errors.New("a schema cannot refer to another file")
}

// Compile says why the schema is not valid.
func (s *InputSchema) Compile() error {
	s.once.Do(func() {
		const name = "schema:///dataInputSchema"
		c := jsonschema.NewCompiler()
		c.UseLoader(noReferences{})
		if s.err = c.AddResource(name, s.Schema.V); s.err == nil {
			s.compiled, s.err = c.Compile(name)
		}
	})
	return s.err
}

// Check says why an input does not fit.
func (s *InputSchema) Check(input any) error {
	if err := s.Compile(); err != nil {
		return err
	}
	err := s.compiled.Validate(input)
	if err == nil {
		return nil
	}
	_, list, _ := strings.Cut(err.Error(), "\n")
	var reasons []string
	for line := range strings.Lines(list) {
		reasons = append(reasons, strings.TrimLeft(strings.TrimSpace(line), "- "))
	}
	slices.Sort(reasons)
	return errors.New("the input does not fit the dataInputSchema: " + strings.Join(reasons, "; "))
}
