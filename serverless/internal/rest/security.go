package rest

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/credential"
	"github.com/sagagen/saga/serverless/internal/model"
)

// CallWith makes one attempt, as Call does, with the credentials that the operation and its function ask for.
func (o *Operation) CallWith(ctx context.Context, keeper *credential.Keeper, r *call.Request, log *slog.Logger) (any, error) {
	arguments, _ := r.Data.(map[string]any)
	given := o.parametersNamed(func(name string) bool { return arguments[name] != nil })
	attempt := credential.Attempt{Request: r, Security: o.security, Parameters: given, Log: log}
	return keeper.Call(ctx, attempt, func(set *credential.Set) (any, error) {
		secured := *o
		secured.http = set.Client(o.http)
		secured.parameters = lists.Map(o.parameters, func(p *parameter) *parameter {
			if !set.Fills(p.identity()) {
				return p
			}
			optional := *p // some documents declare a key as a required parameter too
			optional.required = false
			return &optional
		})
		return secured.Call(ctx, r)
	})
}

// MissingCredentials says which secrets an action's call would lack, if any. Where the action does not list its
// arguments, any parameter may be among them.
func (o *Operation) MissingCredentials(keeper *credential.Keeper, f *model.Function, arguments *model.Template) string {
	given := o.parametersNamed(func(name string) bool {
		return arguments == nil || arguments.Expr != nil || arguments.Fields[name] != nil
	})
	return keeper.Missing(context.Background(), o.security, credential.Given{Function: f, Parameters: given})
}

func (o *Operation) parametersNamed(wanted func(name string) bool) []*openapi3.Parameter {
	return lists.Map(lists.Filter(o.parameters, func(p *parameter) bool { return wanted(p.name) }), (*parameter).identity)
}

func (p *parameter) identity() *openapi3.Parameter {
	return &openapi3.Parameter{Name: p.name, In: p.in}
}

// security returns a document that has only the requirements of an operation, and the schemes that they name.
func (d *document) security(e entry) (*openapi3.T, error) {
	t := &openapi3.T{Components: &openapi3.Components{SecuritySchemes: openapi3.SecuritySchemes{}}}
	if err := recode(firstOf(e.op["security"], d.root["security"]), &t.Security); err != nil {
		return nil, fmt.Errorf("its security is malformed: %w", err)
	}
	declared := firstOf(field(d.root["components"], "securitySchemes"), d.root["securityDefinitions"])
	for _, requirement := range t.Security {
		for name := range requirement {
			fields, err := d.object(field(declared, name), "it")
			if fields != nil {
				t.Components.SecuritySchemes[name], err = d.securityScheme(fields)
			}
			if err != nil {
				return nil, fmt.Errorf("the security scheme %s: %w", name, err)
			}
		}
	}
	return t, nil
}

func (d *document) securityScheme(fields object) (*openapi3.SecuritySchemeRef, error) {
	if !d.version2() {
		scheme := &openapi3.SecurityScheme{}
		return &openapi3.SecuritySchemeRef{Value: scheme}, recode(fields, scheme)
	}
	var old openapi2.SecurityScheme
	if err := recode(fields, &old); err != nil {
		return nil, err
	}
	return openapi2conv.ToV3SecurityScheme(&old)
}

// recode decodes a part of a document into a type of its own.
func recode(value, into any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
