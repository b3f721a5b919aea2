package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/sagagen/saga/internal/test/testdb"
)

func TestBaseURLGivesADocumentItsServer(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, `{"at": %q}`, r.URL.Path) }))
	defer server.Close()
	c := emptyConsole(t, testdb.SQLitePath(t))
	dir := c.definitions("door.yaml", "{openapi: 3.0.3, servers: [url: /v1], paths: {/open: {post: {operationId: open}}}}", "w.yaml", `id: w
functions: [{name: open, operation: "door.yaml#open"}]
states: [{name: S, type: operation, actions: [functionRef: open], end: true}]`)
	file := filepath.Join(dir, "w.yaml")
	c.fails("give --base-url door.yaml=URL", "run", file)
	c.ok("run", file, "--base-url", "door.yaml="+server.URL).shows(`{"at":"/v1/open"}`)
	c.ok("validate", file, "--base-url", "door.yaml="+server.URL).lacks("note:")
	c.ok("validate", file, "--base-url", "door="+server.URL).says(`"door", which is none of the OpenAPI documents here: door.yaml`)
	c.fails("none of the OpenAPI documents", "serve", dir, "--listen", "127.0.0.1:0", "--base-url", "door="+server.URL)
	c.fails("takes DOCUMENT=URL", "run", file, "--base-url", server.URL)
}
