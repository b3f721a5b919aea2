package serverless

import "github.com/sagagen/saga/serverless/internal/model"

// WithFormat1Rules takes from the definitions their rules and the security of their functions, which format 1 did not
// store. A worker that they are then registered with begins runs as that release did.
func WithFormat1Rules(d *Definitions) *Definitions {
	for _, wf := range d.set.Workflows {
		wf.Rules = model.Format1Rules
		for _, f := range wf.Functions {
			f.Security = nil
		}
	}
	return d
}
