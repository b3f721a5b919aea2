package rest

import (
	"context"
	"log/slog"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/credential"
	"github.com/sagagen/saga/serverless/internal/model"
)

// CallWith makes one attempt, as Call does, with the credentials that the operation and its function ask for.
func (o *Operation) CallWith(ctx context.Context, keeper *credential.Keeper, r *call.Request, log *slog.Logger) (any, error) {
	arguments, _ := r.Data.(map[string]any)
	given := lists.Filter(o.parameters, func(p *openapi3.Parameter) bool { return arguments[p.Name] != nil })
	attempt := credential.Attempt{Request: r, Security: o.security, Parameters: given, Log: log}
	return keeper.Call(ctx, attempt, func(set *credential.Set) (any, error) {
		secured := *o
		secured.http = set.Client(o.http)
		secured.parameters = lists.Map(o.parameters, func(p *openapi3.Parameter) *openapi3.Parameter {
			if !set.Fills(p) {
				return p
			}
			optional := *p // some documents declare a key as a required parameter too
			optional.Required = false
			return &optional
		})
		return secured.Call(ctx, r)
	})
}

// MissingCredentials says which secrets an action's call would lack, if any. Where the action does not list its
// arguments, any parameter may be among them.
func (o *Operation) MissingCredentials(keeper *credential.Keeper, f *model.Function, arguments *model.Template) string {
	given := lists.Filter(o.parameters, func(p *openapi3.Parameter) bool {
		return arguments == nil || arguments.Expr != nil || arguments.Fields[p.Name] != nil
	})
	return keeper.Missing(context.Background(), o.security, credential.Given{Function: f, Parameters: given})
}
