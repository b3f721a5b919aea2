package serverless

import (
	"fmt"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/diagram"
	"github.com/sagagen/saga/serverless/internal/model"
)

// Mermaid returns a Mermaid flowchart of the definition with an id: its states, with their functions, retries, errors
// and compensation.
func (d *Definitions) Mermaid(id string) (string, error) { return d.draw(id, diagram.Mermaid) }

// SVG returns an image of what Mermaid draws.
func (d *Definitions) SVG(id string) (string, error) { return d.draw(id, diagram.SVG) }

func (d *Definitions) draw(id string, format func(*model.Workflow) string) (string, error) {
	wf := d.set.Find(id)
	if wf == nil {
		return "", fmt.Errorf("%w: no definition has the id %q", runtime.ErrInvalid, id)
	}
	return format(wf), nil
}
