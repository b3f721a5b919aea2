package serverless

import (
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/credential"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/rest"
	"github.com/sagagen/saga/serverless/internal/source"
)

func (d *Definitions) newKeeper() *credential.Keeper {
	secrets := credential.Secrets{Lookup: d.lookUpSecret, Prefix: secretVariablePrefix}
	if d.secret != nil {
		secrets.Prefix = "the secret "
	}
	return credential.NewKeeper(d.http, secrets)
}

// missingCredentials warns of the variables that local OpenAPI documents ask for and the environment lacks. They are not
// among the unmet needs, since a call may well succeed without them.
func (d *Definitions) missingCredentials(wf *model.Workflow) (warnings []*source.Problem) {
	if d.secret != nil { // a lookup may use the network
		return nil
	}
	for _, a := range wf.Actions() {
		f := wf.Functions[a.Function]
		if f == nil || f.Security == nil || f.Sysout() || rest.Remote(f.Operation) {
			continue
		}
		if _, registered := d.schemes[f.Scheme()]; registered {
			continue
		}
		op, err := d.rest.Local(&call.Job{Function: f, Dir: wf.Dir, Rules: wf.Rules})
		if err != nil {
			continue // Check reports it
		}
		if missing := op.MissingCredentials(d.keeper, f, a.Arguments); missing != "" {
			warnings = append(warnings, f.At.Problemf("%s", missing))
		}
	}
	return warnings
}
