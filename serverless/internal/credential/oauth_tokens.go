package credential

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/sagagen/saga/serverless/internal/call"
)

const (
	// tokenTimeout is how long a token endpoint has to answer, since an attempt may have no timeout of its own.
	tokenTimeout = 30 * time.Second
	// assumedLife is how long a token is used that does not say when it expires.
	assumedLife = time.Hour
	// forgetAfter is how long a client is remembered after its last use. Expressions can make any number of clients.
	forgetAfter = 24 * time.Hour
)

// tokenCache has a token for each client and what it asks for. It is only in memory.
type tokenCache struct {
	http *http.Client

	mu    sync.Mutex
	slots map[string]*slot
}

// slot is the place of one client's token. Its fields are guarded by the cache's mutex.
type slot struct {
	token   *oauth2.Token
	used    time.Time
	pending *tokenRequest
}

// tokenRequest is a request to a token endpoint, which all attempts that need its token wait for.
type tokenRequest struct {
	done  chan struct{}
	token *oauth2.Token
	err   error
}

// grant is a token as one request has it.
type grant struct {
	token  string
	cached bool // it is older than the attempt
	drop   func()
}

// newTokenCache follows no redirects, since they would take a client's secret along.
func newTokenCache(c *http.Client) *tokenCache {
	client := *c
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &tokenCache{http: &client, slots: map[string]*slot{}}
}

// get returns a token that is not about to expire, and hides it and the client's secret from what the attempt returns.
func (c *tokenCache) get(ctx context.Context, client *oauthClient, r *call.Request) (*grant, error) {
	if client.secret != "" {
		r.Hide(client.secret)
		r.Hide(url.QueryEscape(client.id) + ":" + url.QueryEscape(client.secret)) // as the Authorization header has it
	}
	s, token, pending := c.find(ctx, client)
	if pending != nil {
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("no OAuth2 token came from %s in time", shown(client.endpoint))
		case <-pending.done:
		}
		if token = pending.token; pending.err != nil {
			return nil, fmt.Errorf("no OAuth2 token came from %s: %s", shown(client.endpoint), explain(pending.err, r.Redact))
		}
	}
	r.Hide(token.AccessToken)
	return &grant{token: token.AccessToken, cached: pending == nil, drop: func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if s.token == token { // another attempt may have renewed it already
			s.token = nil
		}
	}}, nil
}

// find returns a client's slot, with either its token or the request to wait for. That request outlives the attempt that
// begins it, since others may be waiting too.
func (c *tokenCache) find(ctx context.Context, client *oauthClient) (*slot, *oauth2.Token, *tokenRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := fmt.Sprintf("%#v", *client)
	s := c.slots[key]
	if s == nil {
		maps.DeleteFunc(c.slots, func(_ string, old *slot) bool { return time.Since(old.used) > forgetAfter })
		s = &slot{}
		c.slots[key] = s
	}
	if s.used = time.Now(); s.token.Valid() {
		return s, s.token, nil
	}
	if s.pending == nil {
		p := &tokenRequest{done: make(chan struct{})}
		s.pending = p
		go func() {
			defer close(p.done)
			p.token, p.err = c.request(context.WithoutCancel(ctx), client)
			c.mu.Lock()
			defer c.mu.Unlock()
			s.token, s.pending = p.token, nil
		}()
	}
	return s, nil, s.pending
}

func (c *tokenCache) request(ctx context.Context, client *oauthClient) (token *oauth2.Token, err error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, c.http), tokenTimeout)
	defer cancel()
	config := clientcredentials.Config{
		ClientID: client.id, ClientSecret: client.secret, TokenURL: client.endpoint, Scopes: client.scopes,
		EndpointParams: url.Values{"audience": client.audiences},
	}
	if client.secret == "" {
		config.AuthStyle = oauth2.AuthStyleInParams
	}
	if client.isAuthority {
		if config.TokenURL, err = discover(ctx, c.http, client.endpoint); err != nil {
			return nil, err
		}
	}
	if token, err = config.Token(ctx); err == nil && token.Expiry.IsZero() {
		token.Expiry = time.Now().Add(assumedLife)
	}
	return token, err
}

// explain says why no token came. It leaves out the URL and the body of the answer, which may have secrets in them.
func explain(err error, redact func(string) string) string {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		text := "it answered " + refusal.Response.Status
		for _, detail := range []string{refusal.ErrorCode, refusal.ErrorDescription} {
			if detail != "" {
				text += fmt.Sprintf(": %.200s", redact(detail))
			}
		}
		return text
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err.Error()
	}
	return err.Error()
}
