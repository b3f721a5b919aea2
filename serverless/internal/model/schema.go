package model

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sagagen/saga/serverless/internal/jq"
)

// SchemaURL is the address of a schema's Root, by which its Files refer back to it.
const SchemaURL = "schema:///dataInputSchema"

// Schema is a JSON Schema for the workflow's input or output. With Advisory, data that fails it is only logged.
type Schema struct {
	Root jq.Value `json:"schema"`
	// Files has the schemas that Root refers to, by their URLs.
	Files    map[string]jq.Value `json:"files,omitempty"`
	Advisory bool                `json:"advisory,omitempty"`

	once     sync.Once
	compiled *jsonschema.Schema
	err      error
}

// storedFiles is the only place where a reference is looked up.
type storedFiles map[string]jq.Value

func (files storedFiles) Load(url string) (any, error) {
	if file, ok := files[url]; ok {
		return file.V, nil
	}
	return nil, errors.New("loading never uses the network, so save it beside the schema and refer to it by its file name")
}

// Compile says why the schema is not valid.
func (s *Schema) Compile() error {
	s.once.Do(func() {
		c := jsonschema.NewCompiler()
		c.UseLoader(storedFiles(s.Files))
		if s.err = c.AddResource(SchemaURL, s.Root.V); s.err == nil {
			s.compiled, s.err = c.Compile(SchemaURL)
		}
	})
	return s.err
}

// Check says why data does not fit.
func (s *Schema) Check(data any) error {
	if err := s.Compile(); err != nil {
		return err
	}
	err := s.compiled.Validate(data)
	if err == nil {
		return nil
	}
	_, list, _ := strings.Cut(err.Error(), "\n")
	var reasons []string
	for line := range strings.Lines(list) {
		reasons = append(reasons, strings.TrimLeft(strings.TrimSpace(line), "- "))
	}
	slices.Sort(reasons)
	return errors.New(strings.Join(reasons, "; "))
}
