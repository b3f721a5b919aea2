package rest

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagagen/saga/serverless/internal/model"
)

func baseURL(t *testing.T, name, address string) BaseURL {
	t.Helper()
	base, err := ParseBaseURL(name, address)
	must(t, err)
	return base
}

const ringPaths = "\npaths: {/ring: {get: {operationId: op}}}"

func TestABaseURLKeepsTheServersPathUnlessItHasOne(t *testing.T) {
	t.Parallel()
	server := serve(t, mirror)
	for head, kept := range map[string]string{
		"openapi: 3.0.3":                                         "",
		"openapi: 3.0.3\nservers: [url: /v1/]":                   "/v1",
		"openapi: 3.0.3\nservers: [url: api/v1]":                 "/api/v1",
		"openapi: 3.0.3\nservers: [url: ./v1]":                   "/v1",
		"openapi: 3.0.3\nservers: [url: 'localhost:1/v1']":       "/v1",
		"openapi: 3.0.3\nservers: [url: 'http://127.0.0.1:1/a']": "/a",
		"openapi: 3.0.3\nservers: [url: '{scheme}://{host}/v1']": "/v1",
		"openapi: 3.0.3\nservers: [url: '{base}']":               "",
		"swagger: 2.0\nbasePath: /v2":                            "/v2",
		"swagger: 2.0\nbasePath: /v2\nhost: '127.0.0.1:1'":       "/v2",
	} {
		r := newRequest(t, folder(t, "api.yaml", head+ringPaths), "api.yaml#op", "{}", model.Format2Rules)
		for path, want := range map[string]string{"": kept + "/ring", "/": "/ring", "/mock/": "/mock/ring"} {
			client := NewClient(server.Client())
			must(t, errors.Join(client.SetBaseURLs([]BaseURL{baseURL(t, "api.yaml", server.URL+path)}, []Reference{ReferenceOf(r.Dir, r.Function)})...))
			wantOutcome(t, head+" at "+path, outcome(t, client, r), want)
		}
		if !strings.Contains(head, "127.0.0.1") {
			wantOutcome(t, head, outcome(t, NewClient(server.Client()), r), "error: give --base-url api.yaml=URL")
		}
	}
}

func TestTheNamesOfADocument(t *testing.T) {
	t.Parallel()
	server := serve(t, mirror)
	api := fmt.Sprintf("openapi: 3.0.3\nservers: [url: %s/own]", server.URL) + ringPaths
	dir := folder(t, "a/api.yaml", api, "b/api.yaml", api, "specs/bell.yaml", api, "old/specs/bell.yaml", api, "old/api.yaml", api)
	references := []Reference{
		ReferenceOf(dir, &model.Function{Operation: "specs/bell.yaml#op", Alias: "bell"}),
		ReferenceOf(dir, &model.Function{Operation: "file://specs/bell.yaml#op"}),
		ReferenceOf(dir, &model.Function{Operation: "a/api.yaml#op"}),
		ReferenceOf(dir, &model.Function{Operation: "b/api.yaml#op"}),
	}
	for _, c := range []struct{ names, folder, called, want string }{
		{"bell", "", "file://specs/bell.yaml", "/given/ring"},
		{"bell.yaml", "", "specs/bell.yaml", "/given/ring"},
		{"file://specs/bell.yaml", "", "specs/bell.yaml", "/given/ring"},
		{filepath.Join(dir, "a", "api.yaml"), "", "a/api.yaml", "/given/ring"},
		{"a/api.yaml", "", "b/api.yaml", "/own/ring"},
		{"bell", "old", "specs/bell.yaml", "/given/ring"},
		{"a/api.yaml", "old", "api.yaml", "error: have different base URLs"},
		{"api.yaml", "", "", "error: which could be"},
		{"bel", "", "", "error: none of the OpenAPI documents here: a/api.yaml, b/api.yaml,"},
		{"bell,bell.yaml", "", "", "error: is given two base URLs"},
	} {
		var given []BaseURL
		for name := range strings.SplitSeq(c.names, ",") {
			given = append(given, baseURL(t, name, server.URL+"/given"))
		}
		client := NewClient(server.Client())
		if err := errors.Join(client.SetBaseURLs(given, references)...); err != nil {
			wantOutcome(t, c.names, "error: "+err.Error(), c.want)
			continue
		}
		wantOutcome(t, c.names, outcome(t, client, newRequest(t, filepath.Join(dir, c.folder), c.called+"#op", "{}", model.Format2Rules)), c.want)
	}
}

func TestABaseURLIsAPlainWebAddress(t *testing.T) {
	t.Parallel()
	for _, address := range []string{"", "localhost:1", "ftp://localhost", "http://", "http://localhost/?key=sesame", "http://me:sesame@localhost"} {
		if _, err := ParseBaseURL("api.yaml", address); err == nil || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%q: the error is %v", address, err)
		}
	}
}
