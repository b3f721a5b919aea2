package serverless

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/sagagen/saga/serverless/internal/rest"
)

// Option is an option for Load.
type Option interface{ apply(*config) error }

type option func(*config) error

func (o option) apply(c *config) error { return o(c) }

type config struct {
	schemes  map[string]scheme
	secret   func(context.Context, string) (string, error) // nil for the environment
	settings []string
	sink     Sink
	http     *http.Client
	stdout   io.Writer
	warm     *WarmScripts // nil for a process for each attempt

	baseURLs []rest.BaseURL

	compensateOnError, noSchedules bool
	emptyReplies                   bool
}

// scheme has a function, or else a folder of scripts.
type scheme struct {
	function Func
	dir      string
}

func setting(set func(*config)) Option {
	return option(func(c *config) error {
		set(c)
		return nil
	})
}

var schemeName = regexp.MustCompile(`^[a-z][a-z0-9+.-]+$`)

func (c *config) addScheme(name string, s scheme) error {
	name = strings.ToLower(name)
	if !schemeName.MatchString(name) {
		return fmt.Errorf("%q is not a URI scheme: write it like shop, with two or more characters and without ://", name)
	}
	if _, taken := c.schemes[name]; taken {
		return fmt.Errorf("the scheme %s is given twice", name)
	}
	c.schemes[name] = s
	return nil
}

// WithFunc has f run every function whose operation has the URI scheme, whatever its type says.
func WithFunc(uriScheme string, f Func) Option {
	return option(func(c *config) error {
		if f == nil {
			return fmt.Errorf("the function for the scheme %s is nil", uriScheme)
		}
		return c.addScheme(uriScheme, scheme{function: f})
	})
}

// WithScripts has the operation SCHEME://FOLDER#NAME run dir/FOLDER/scripts/NAME.js under node, or NAME.py under python3.
func WithScripts(uriScheme, dir string) Option {
	return option(func(c *config) error {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return fmt.Errorf("the scripts of the scheme %s: %q is not a folder", uriScheme, dir)
		}
		return c.addScheme(uriScheme, scheme{dir: dir})
	})
}

// WithSecrets sets where $SECRETS come from. lookup is called for each attempt at a function, and its error makes the
// instance stuck until it succeeds. By default, the secret NAME is the environment variable SAGA_SECRET_NAME.
//
// lookup is also asked for the credentials that OpenAPI documents declare, by names like api_bank_example_443_v1_apiKey.
// For a name that it does not know, it must return an error or an empty value: any other is sent to that service.
func WithSecrets(lookup func(ctx context.Context, name string) (string, error)) Option {
	return setting(func(c *config) { c.secret = lookup })
}

// WithSettings names secrets that are only settings, such as a project's key, which SonataFlow's definitions read from $SECRET
// too. They are looked up as other secrets are, but are not masked in results, errors or logs, and so can reach the history.
func WithSettings(names ...string) Option {
	return setting(func(c *config) { c.settings = append(c.settings, names...) })
}

// WithSink sets what takes the events that definitions produce.
func WithSink(sink Sink) Option { return setting(func(c *config) { c.sink = sink }) }

// WithSinkURL posts the events that definitions produce to a URL, as application/cloudevents+json. It honours
// Retry-After, and does not send an event again after 410 Gone.
func WithSinkURL(url string) Option {
	return option(func(c *config) error {
		if _, err := http.NewRequest(http.MethodPost, url, nil); err != nil || !rest.Remote(url) {
			return errors.New("the sink is not an http or https URL")
		}
		hook := &webhook{address: url}
		c.sink = func(ctx context.Context, e Event) error { return hook.post(ctx, c.http, e) }
		return nil
	})
}

// WithHTTPClient sets the client for rest functions, their OpenAPI documents and WithSinkURL.
func WithHTTPClient(client *http.Client) Option { return setting(func(c *config) { c.http = client }) }

// WithStdout sets where sysout functions print. The default is os.Stdout.
func WithStdout(w io.Writer) Option { return setting(func(c *config) { c.stdout = w }) }

// CompensateOnError compensates the completed states also when an error that no state handles ends an instance. The
// specification does that only where a definition asks for it. An instance keeps the choice that it started with.
func CompensateOnError() Option { return setting(func(c *config) { c.compensateOnError = true }) }

// WithoutSchedules keeps Register from declaring the schedules of definitions that have a start.schedule.
func WithoutSchedules() Option { return setting(func(c *config) { c.noSchedules = true }) }
