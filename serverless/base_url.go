package serverless

import (
	"github.com/sagagen/saga/serverless/internal/rest"
	"github.com/sagagen/saga/serverless/internal/source"
)

// WithBaseURL has the operations of an OpenAPI document called at url, and not at the server that the document names.
//
// The document is named as a function's operation writes it, by its alias, by the name of its file, or by its path. If
// the name fits no document, or several, Check and Register say so.
//
// A url with no path, such as http://localhost:8080, keeps the path of the document's server, or its basePath. A url with
// a path replaces that too, even if the path is only a slash.
func WithBaseURL(document, url string) Option {
	return option(func(c *config) error {
		base, err := rest.ParseBaseURL(document, url)
		c.baseURLs = append(c.baseURLs, base)
		return err
	})
}

// setBaseURLs returns the problems of those that name no single document. A function that no state calls counts, so that
// a definition can keep a document known which only its old instances use.
func (d *Definitions) setBaseURLs() (problems []*source.Problem) {
	var references []rest.Reference
	for _, wf := range d.set.Workflows {
		for _, f := range wf.Functions {
			if f.Type == "rest" && f.NamesDocument() && !f.Sysout() && !d.set.Registered(f.Scheme()) {
				references = append(references, rest.ReferenceOf(wf.Dir, f))
			}
		}
	}
	for _, err := range d.rest.SetBaseURLs(d.baseURLs, references) {
		problems = append(problems, source.Position{File: d.set.Workflows[0].At.File}.Problemf("%v", err))
	}
	return problems
}
