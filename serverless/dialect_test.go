package serverless_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/serverless/internal/interp"
	"github.com/sagagen/saga/serverless/internal/jq"
	loader "github.com/sagagen/saga/serverless/internal/load"
)

const ringsOnce = "states: [{name: S, type: operation, actions: [functionRef: ring], end: true}]\n"

// belfry returns an OpenAPI document whose operation "ring" answers with the name of the bell, and a URL that serves it.
func belfry(t *testing.T, bell string) (document, url string) {
	server := httptest.NewUnstartedServer(nil)
	document = fmt.Sprintf(`{"openapi": "3.0.0", "servers": [{"url": "http://%s"}], "paths": {"/ring": {"post": {"operationId": "ring"}}}}`, server.Listener.Addr())
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodPost {
			fmt.Fprintf(w, `{"rung": %q}`, bell)
		} else {
			fmt.Fprint(w, document)
		}
	})
	server.Start()
	t.Cleanup(server.Close)
	return document, server.URL + "/openapi"
}

func TestAnAliasStandsForItsDocument(t *testing.T) {
	t.Parallel()
	document, url := belfry(t, "tenor")
	const head = "id: w\nfunctions: [{name: ring, operation: 'bell#ring'}]\n" + ringsOnce + "extensions: "
	for name, extensions := range map[string]string{
		"inline":       "[{extensionid: workflow-uri-definitions, definitions: {bell: specs/b.json}}]",
		"on the web":   "[{extensionId: workflow-uri-definitions, definitions: {bell: '" + url + "'}}]",
		"class path":   "[{extensionid: workflow-uri-definitions, definitions: {bell: 'classpath:/specs/b.json'}}]",
		"uri":          "[{extensionid: workflow-uri-definitions, uri: aliases.json}]",
		"resource":     "[{extensionId: workflow-uri-definitions, resource: 'file://one.yaml'}]",
		"included":     "list.yaml",
		"one included": "one.yaml",
	} {
		t.Run(name, func(t *testing.T) {
			const one = "{extensionid: workflow-uri-definitions, definitions: {bell: specs/b.json}}"
			defs := load(t, folder(t, "w.yaml", head+extensions, "specs/b.json", document, "aliases.json", `{"bell": "specs/b.json"}`,
				"one.yaml", one, "list.yaml", "extensions: ["+one+"]"))
			if warnings := defs.Warnings(); len(warnings) > 0 {
				t.Errorf("the warnings are %q", warnings)
			}
			w := work(t, defs)
			w.wantOutput(w.start("w", "{}"), `{"rung": "tenor"}`)
		})
	}
	for extensions, want := range map[string]string{
		"[{extensionid: workflow-uri-definitions}]":                                `4: needs "definitions"`,
		"[{extensionid: workflow-uri-definitions, definitions: {bell: [a]}}]":      "4: must be a string",
		"[{extensionid: workflow-uri-definitions, uri: '" + url + "'}]":            "4: never uses the network",
		"[&a {extensionid: workflow-uri-definitions, definitions: {bell: a}}, *a]": "4: already defined",
		"[{definitions: {bell: a}}]":                                               `4: needs "extensionId"`,
	} {
		wantProblems(t, loadText(t, "w.yaml", head+extensions), want)
	}
}

func TestFilesAreFoundOnTheClasspath(t *testing.T) {
	t.Parallel()
	atRoot, _ := belfry(t, "root")
	beside, _ := belfry(t, "beside")
	for _, c := range []struct{ root, below, name, want string }{
		{"", "", "classpath:specs/b.json", "root"},
		{"", "", "classpath://specs/b.json", "root"},
		{"", "", "/specs/b.json", "root"},
		{"", "subflows", "specs/b.json", "root"},
		{"src/main/resources", "a/b", "specs/b.json", "root"},
		{"src/main/resources", "a/b", "classpath:/both.json", "root"},
		{"src/main/resources", "a/b", "both.json", "beside"},
	} {
		t.Run(c.below+" "+c.name, func(t *testing.T) {
			definition := filepath.Join(c.root, c.below, "w.yaml")
			dir := folder(t, definition, "id: w\nfunctions: classpath:/functions.yaml\n"+ringsOnce,
				filepath.Join(c.root, "functions.yaml"), "[{name: ring, operation: '"+c.name+"#ring'}]",
				filepath.Join(c.root, "specs/b.json"), atRoot, filepath.Join(c.root, "both.json"), atRoot,
				filepath.Join(c.root, c.below, "both.json"), beside)
			w := work(t, load(t, filepath.Join(dir, definition)))
			w.wantOutput(w.start("w", "{}"), `{"rung": "`+c.want+`"}`)
		})
	}
}

func TestScriptsAreAdvisedOnlyForAnOperationThatCanNameOne(t *testing.T) {
	t.Parallel()
	for operation, want := range map[string]string{
		"shop://bell#ring":        "give --scripts shop=DIR",
		"service:shop.Bell::ring": "it is a call of Java code, which is not supported; write it as a script",
		"script:java":             "it is inline Java, which is not supported",
		"script:python":           "it is inline Python, which is not supported",
		"knative:bell":            "nothing runs the scheme knative; write it as a script",
	} {
		err := load(t, folder(t, "w.yaml", "id: w\nfunctions: [{name: ring, type: custom, operation: '"+operation+"'}]\n"+ringsOnce)).Check()
		if wantError(t, err, want); err != nil && strings.Contains(err.Error(), "--scripts") != strings.Contains(operation, "://") {
			t.Errorf("the advice for %s is %v", operation, err)
		}
	}
}

func TestJSONPathInArgumentsIsNamedInAWarning(t *testing.T) {
	t.Parallel()
	for text, isJSONPath := range map[string]bool{
		"$.a.b": true, "$..a": true, "$['a']": true, "$[0]": true, "$.a $.b": true, "{{ $.a }}": true, "Dear {{$.name}},": true,
		"$.50": false, "$5 off": false, "$": false,
	} {
		warnings := load(t, folder(t, "w.yaml", "id: w\nfunctions: [{name: f, operation: sysout}]\n"+
			fmt.Sprintf("states: [{name: S, type: operation, actions: [functionRef: {refName: f, arguments: {a: [%q]}}], end: true}]", text))).Warnings()
		if named := len(warnings) == 1 && strings.Contains(warnings[0].Message, "is JSONPath"); named != isJSONPath {
			t.Errorf("the warnings for %s are %q", text, warnings)
		}
	}
}

func TestARunOfFormat1KeepsItsErrorsAndItsEnds(t *testing.T) {
	t.Parallel()
	set := loader.Set{Registered: func(string) bool { return false }}
	set.Add(folder(t, "w.yaml", `id: w
specVersion: "0.7"
events: [{name: E, type: e}]
errors: [{name: Late, code: timeout}, {name: Any, code: "*"}]
states:
  - {name: Await, type: switch, timeouts: {eventTimeout: PT1M}, eventConditions: [{eventRef: E, end: true}],
     onErrors: [{errorRef: Late, end: true}, {errorRef: Any, transition: Other}]}
  - {name: Other, type: inject, data: {other: true}, metadata: {errorMessage: it failed}, end: true}`))
	today, err := json.Marshal(interp.Pinned{Workflow: set.Find("w")})
	must(t, err)
	tree, err := jq.Decode(today)
	must(t, err)
	old := jq.Text(withoutFields(tree, func(key string, value any) bool {
		return key == "rules" || key == "pattern" || key == "error_message" || key == "event_timeout" && value == true
	}))
	for stored, want := range map[string]string{old: `{"other": true}`, string(today): `{}`} {
		pinned := &interp.Pinned{}
		must(t, json.Unmarshal([]byte(stored), pinned))
		sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
			interpreter.HostOf(env.Worker()).Register(interpreter.Workflow{
				Name: "stored",
				Run: func(ctx runtime.Context, _ json.RawMessage) (any, error) {
					return interp.Run(ctx, pinned, interp.Input{Data: map[string]any{}})
				},
				Fallback: func(context.Context, *interpreter.Args) (any, error) { return nil, nil }, // its subscriptions
			})
			output, err := gen.Execute[json.RawMessage](t.Context(), env.Client(), &gen.Workflow{Name: "stored"}, nil, nil)
			must(t, err)
			wantJSON(t, output, want)
		})
	}
}
