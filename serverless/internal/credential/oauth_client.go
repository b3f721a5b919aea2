package credential

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// oauthClient is an OAuth2 client, with what it asks a token for.
type oauthClient struct {
	id, secret        string
	scopes, audiences []string
	endpoint          string
	// isAuthority is set if the endpoint may be that of an issuer, which is then asked for its token endpoint.
	isAuthority bool
}

// clientOf reads the properties of a definition's auth. They may all come from one secret, so loading has not seen them.
func clientOf(properties map[string]any) (*oauthClient, error) {
	text := func(key string) string {
		if properties[key] == nil {
			return ""
		}
		return strings.TrimSpace(jq.Text(properties[key]))
	}
	list := func(key string) []string {
		if items, ok := properties[key].([]any); ok {
			return lists.Map(items, jq.Text)
		}
		return append([]string(nil), strings.Fields(text(key))...)
	}
	c := &oauthClient{id: text("clientId"), secret: text("clientSecret"), scopes: list("scopes"), audiences: list("audiences"), endpoint: text("authority")}
	c.isAuthority = c.endpoint != ""
	_, hasAuthority := properties["authority"]
	switch grant := text("grantType"); {
	case grant == "" || c.id == "":
		return nil, errors.New("the properties of its auth need a grantType and a clientId")
	case grant != model.ClientCredentials:
		return nil, fmt.Errorf("its auth has the unsupported grantType %.40q: only %s is supported", grant, model.ClientCredentials)
	case hasAuthority && c.endpoint == "":
		return nil, errors.New("the authority of its auth is empty")
	}
	return c, nil
}

// tokenEndpoint returns the tokenUrl of a scheme, unless a secret names another.
func (k *Keeper) tokenEndpoint(ctx context.Context, security *Security, s *scheme) (string, error) {
	name := s.secret + tokenURLEnding
	address, err := k.read(ctx, name)
	switch {
	case err != nil:
		return "", err
	case address != "":
		return resolve(security.server, address)
	case s.tokenURL == "":
		return "", fmt.Errorf("its OpenAPI document has no tokenUrl: set %s", k.secrets.Prefix+name)
	}
	if address, err = resolve(security.server, s.tokenURL); err != nil {
		return "", err
	}
	// Secrets are named after the service. A document on another site could name that service, and itself for tokenUrl.
	endpoint, _ := url.Parse(address) // resolve has parsed it
	if isWebAddress(security.document.String()) && !sameServer(security.server, security.document) && !sameServer(security.server, endpoint) {
		return "", fmt.Errorf("its OpenAPI document is not from the service itself, and would send the client's secret to %s: if that is right, set %s to it",
			shown(address), k.secrets.Prefix+name)
	}
	return address, nil
}

// resolve returns the URL of a token endpoint, which may be relative to the base URL of the service.
func resolve(server *url.URL, address string) (string, error) {
	base := *server
	base.User, base.Path, base.RawPath = nil, strings.TrimSuffix(server.Path, "/")+"/", ""
	endpoint, err := base.Parse(address)
	if err != nil || !isWebAddress(endpoint.String()) {
		return "", errors.New("its token endpoint is not an http or https URL")
	}
	return endpoint.String(), nil
}

func isWebAddress(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// shown returns a URL without the parts that may have a secret in them.
func shown(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "an invalid URL"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

const maxDiscovery = 1 << 20

// discover returns the token endpoint that an authority names in its OpenID configuration. The specification does not say
// whether an authority is an issuer or a token endpoint, so one with no configuration is taken for the endpoint.
func discover(ctx context.Context, c *http.Client, authority string) (string, error) {
	u, err := url.Parse(authority)
	if err != nil || strings.HasSuffix(strings.ToLower(path.Base(u.Path)), "token") {
		return authority, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.JoinPath(".well-known/openid-configuration").String(), nil)
	if err != nil {
		return "", err
	}
	response, err := c.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }() // what matters has been read
	var configuration struct {
		Endpoint string `json:"token_endpoint"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxDiscovery)).Decode(&configuration) // what is no JSON names no endpoint
	switch {
	case response.StatusCode != http.StatusOK || configuration.Endpoint == "":
		return authority, nil
	case u.Scheme == "https" && !strings.HasPrefix(strings.ToLower(configuration.Endpoint), "https://"):
		return "", errors.New("its OpenID configuration names a token endpoint that is not https")
	}
	return configuration.Endpoint, nil
}
