package credential

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sagagen/saga/serverless/internal/call"
)

// Secrets is where credentials come from.
type Secrets struct {
	Lookup func(ctx context.Context, name string) (string, error)
	// Prefix comes before a secret's name in advice to set it.
	Prefix string
}

// Keeper finds the credentials for attempts, and keeps OAuth2 tokens from one to the next.
type Keeper struct {
	secrets Secrets
	tokens  *tokenCache

	found  sync.Map // the names of the secrets that have been read
	logged sync.Map // the warnings that have been given
}

// NewKeeper returns a keeper that asks for tokens with c.
func NewKeeper(c *http.Client, secrets Secrets) *Keeper {
	return &Keeper{secrets: secrets, tokens: newTokenCache(c)}
}

// Attempt is a call of an operation that is about to be made.
type Attempt struct {
	*call.Request
	Security *Security
	// Parameters are those that the call has arguments for.
	Parameters []*openapi3.Parameter
	Log        *slog.Logger
}

// Call has send make the attempt's request, with the credentials that it is handed.
//
// A request that lacks a credential is sent all the same, after a warning: many services do not enforce what their
// documents declare, and a program's HTTP client may add credentials of its own. If the answer is 401, the instance is
// stuck until the secret is set.
//
// A token from the cache may have been revoked. After a 401, which says that the request had no effect, the request is
// sent once more with a new one.
func (k *Keeper) Call(ctx context.Context, a Attempt, send func(*Set) (any, error)) (any, error) {
	var c choice
	if a.Function.Security != nil {
		var err error
		if c, err = k.choose(ctx, a.Security, Given{a.Function, a.Parameters}); err != nil {
			return nil, call.Unavailable(err)
		}
	}
	k.warnOnce(a, c.missing)
	for renewed := false; ; renewed = true {
		set, err := k.gather(ctx, a, c)
		if err != nil {
			return nil, call.Unavailable(err)
		}
		result, err := send(set)
		if !set.refused {
			return result, err
		}
		if set.grant != nil {
			set.grant.drop()
		}
		switch {
		case set.redirected: // the first request may have had its effect, so it is not sent again
		case set.grant != nil && set.grant.cached && !renewed:
			continue
		case c.missing != "" && !a.Function.Security.Raises401:
			return nil, call.Unavailable(fmt.Errorf("the service answered 401, and %s", c.missing))
		}
		return result, err
	}
}

func (k *Keeper) warnOnce(a Attempt, missing string) {
	if missing == "" {
		return
	}
	if _, before := k.logged.LoadOrStore(missing, true); !before {
		a.Log.Warn("saga: a function is called without the credentials that its OpenAPI document asks for", "function", a.Function.Name, "warning", missing)
	}
}

// gather turns secrets into what goes in the request.
func (k *Keeper) gather(ctx context.Context, a Attempt, c choice) (set *Set, err error) {
	set = &Set{server: a.Security.server}
	var client *oauthClient
	if a.CallOAuth2 != nil {
		client, err = k.definitionClient(ctx, a)
	}
	for _, s := range c.schemes {
		if err != nil {
			break
		}
		if s.kind == clientCredentials {
			client = &oauthClient{id: c.values[s.secret+clientIDEnding], secret: c.values[s.secret+clientSecretEnding], scopes: s.scopes}
			client.endpoint, err = k.tokenEndpoint(ctx, a.Security, s)
		} else {
			err = k.addSecret(set, s, c.values[s.secret], a.Hide)
		}
	}
	if err != nil || client == nil {
		return set, err
	}
	if set.grant, err = k.tokens.get(ctx, client, a.Request); err != nil {
		return nil, err
	}
	set.add(authorization, bearer+set.grant.token)
	return set, nil
}

func (k *Keeper) addSecret(set *Set, s *scheme, value string, hide func(string)) error {
	hide(value)
	_, password, isPair := strings.Cut(value, ":")
	switch name := k.secrets.Prefix + s.secret; {
	case strings.ContainsFunc(value, unicode.IsControl):
		return fmt.Errorf("%s has a control character, which a request cannot hold", name)
	case s.place.in == openapi3.ParameterInCookie && strings.Contains(value, ";"):
		return fmt.Errorf("%s has a semicolon, which a cookie cannot hold", name)
	case s.kind == basic && !isPair:
		return fmt.Errorf("%s is not USER:PASSWORD", name)
	case s.kind == basic:
		hide(cmp.Or(password, strings.TrimSuffix(value, ":"))) // with no password, the user's name is the key
		set.add(s.place, "Basic "+base64.StdEncoding.EncodeToString([]byte(value)))
	default:
		words := strings.Fields(value) // a key may be written with a prefix, as in "Token abc", and be echoed without
		hide(words[len(words)-1])
		set.add(s.place, s.prefix+strings.TrimPrefix(value, s.prefix))
	}
	return nil
}

// definitionClient returns the client of the function's auth. With no authority, it uses the document's token endpoint,
// and unless it has scopes of its own, those that the operation asks for.
func (k *Keeper) definitionClient(ctx context.Context, a Attempt) (*oauthClient, error) {
	client, err := clientOf(a.CallOAuth2)
	if err != nil {
		return nil, err
	}
	if client.endpoint != "" {
		client.endpoint, err = resolve(a.Security.server, client.endpoint)
		return client, err
	}
	for _, s := range slices.Concat(a.Security.alternatives...) {
		if s.kind == clientCredentials {
			if client.scopes == nil {
				client.scopes = s.scopes
			}
			client.endpoint, err = k.tokenEndpoint(ctx, a.Security, s)
			return client, err
		}
	}
	return nil, fmt.Errorf("its auth has no authority, and the operation %s has no flow for client credentials", a.Security.operation)
}

// Fetch has fetch read a function's OpenAPI document from the web, with a token if its auth has an OAuth2 authority. An
// authority that is relative or left out depends on the document, which is then read without a token.
func (k *Keeper) Fetch(ctx context.Context, r *call.Request, fetch func(*call.Request) error) error {
	if r.DocumentOAuth2 == nil {
		return fetch(r)
	}
	client, err := clientOf(r.DocumentOAuth2)
	if err != nil {
		return call.Unavailable(err)
	}
	if !isWebAddress(client.endpoint) {
		return fetch(r)
	}
	g, err := k.tokens.get(ctx, client, r)
	if err != nil {
		return call.Unavailable(err)
	}
	withToken := *r
	withToken.DocumentAuth = bearer + g.token
	if err = fetch(&withToken); err != nil {
		g.drop() // it may be the reason
	}
	return err
}
