package option

import "github.com/sagagen/saga/internal/history"

// OrStart has a send start its instance if there is none.
type OrStart struct {
	Workflow Workflow
	Input    any
}

func (o OrStart) apply(c *Call) { c.OrStart = &o }
func (OrStart) send()           {}

// OrStartMetadata is the metadata of the instance that a send starts, if it starts one.
type OrStartMetadata map[string]string

func (o OrStartMetadata) apply(c *Call) { Metadata(o).apply(c) }
func (OrStartMetadata) send()           {}

// Workflow is what a sender's own code knows of the workflow that it may start.
type Workflow interface {
	// StartName returns the name to give to Client.Start.
	StartName() string
	// CheckEvent says why the workflow would not take an event.
	CheckEvent(e *history.Event) error
}
