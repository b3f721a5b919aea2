package load

import (
	"maps"
	"slices"

	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

func (l *loader) functionAuth(o *object, f *model.Function) {
	n := o.get("authRef")
	if n == nil || n.Kind != source.Object {
		f.DocumentAuth = l.auths[l.reference(n, "auth")]
		f.CallAuth = f.DocumentAuth
		return
	}
	refs := o.object("authRef")
	f.DocumentAuth, f.CallAuth = l.auths[l.reference(refs.get("resource"), "auth")], l.auths[l.reference(refs.get("invocation"), "auth")]
	refs.close()
}

func (l *loader) readAuth(o *object) {
	defer l.enter(scope{inAuth: true})()
	scheme, n := o.choice("scheme", "basic", "bearer", "oauth2"), o.require("properties")
	a := &model.Auth{Bearer: scheme == "bearer", OAuth2: scheme == "oauth2", Properties: l.data(n, "properties", true)}
	if n != nil && n.Kind == source.Object {
		properties := l.object(n, "properties")
		switch {
		case a.OAuth2:
			l.checkOAuth2(properties, a)
		case a.Bearer:
			properties.require("token")
		default:
			properties.require("username")
			properties.require("password")
		}
		properties.close()
	}
	if name := o.Get("name").Scalar(); name != "" {
		l.auths[name] = a
	}
}

func (l *loader) checkOAuth2(o *object, a *model.Auth) {
	isLiteral := func(key string) bool { return a.Properties.Fields[key] != nil && a.Properties.Fields[key].Expr == nil }
	o.requiredText("clientId")
	o.text("authority")
	o.get("scopes", "audiences")
	if grant := o.requiredText("grantType"); grant != "" && grant != model.ClientCredentials && isLiteral("grantType") {
		l.problem(o.at("grantType"), "the OAuth2 grantType %q is not supported: only %s is", grant, model.ClientCredentials)
		o.get("username", "password", "subjectToken", "requestedSubject", "requestedIssuer") // they are no further mistakes
	}
	if o.text("clientSecret") != "" && isLiteral("clientSecret") {
		l.warn(o.at("clientSecret"), "clientSecret is sent as it is written, and stored with each instance; write ${ $SECRETS.NAME } to read a secret")
	}
}

// secureFunctions has the functions apply the security schemes of their OpenAPI documents. It needs the errors.
func (l *loader) secureFunctions() {
	raises401 := slices.ContainsFunc(slices.Collect(maps.Values(l.errors)), func(e model.Error) bool {
		return e.Code == "401" || e.Code == "" && e.Name == "401"
	})
	for _, f := range l.wf.Functions {
		if f.Type == "rest" && f.NamesDocument() {
			f.Security = &model.Security{Raises401: raises401}
		}
	}
}
