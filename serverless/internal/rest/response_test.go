package rest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

func TestAnAnswerIsJSONOnlyIfItIsMeantToBe(t *testing.T) {
	t.Parallel()
	const declaredText = "the document has the media type, and no schema"
	for _, c := range []struct{ media, body, kind, want, format1 string }{
		{"text/plain", "12e4567", "null", `["12e4567"]`, `[12e4567]`},
		{"text/plain", "42\n", "null", `[42]`, `[42]`},
		{"text/plain", "true", "null", `[true]`, `[true]`},
		{"text/plain", "007", "null", `["007"]`, `["007"]`},
		{"text/plain", "42", "string", `["42"]`, `[42]`},
		{"text/plain", "42", declaredText, `["42"]`, `[42]`},
		{"text/plain", "true", "string", `["true"]`, `[true]`},
		{"text/plain", "null", "null", `["null"]`, `[null]`},
		{"text/csv", `"a"`, "null", `["\"a\""]`, `["a"]`},
		{"text/plain", "42\n", "integer", `[42]`, `[42]`},
		{"text/plain", "true", "boolean", `[true]`, `[true]`},
		{"text/html", `{"a": 1}`, "null", `[{"a":1}]`, `[{"a":1}]`},
		{"application/json", "42", "null", `[42]`, `[42]`},
		{"application/json", "12e4567", "string", `["12e4567"]`, `[12e4567]`},
		{"application/vnd.a+json", `"a"`, "string", `["a"]`, `["a"]`},
		{"application/json", "done", "null", `["done"]`, `["done"]`},
		{"application/json", "\uFEFF[1]", "null", `[[1]]`, "[\"\uFEFF[1]\"]"},
		{"text/plain; charset=ISO-8859-1", "caf\xe9", "null", `["café"]`, `["caf\ufffd"]`},
		{"text/plain; charset=ISO-8859-1", "café", "null", `["café"]`, `["café"]`},
		{"image/png", "\x89PNG", "null", `["iVBORw=="]`, `["\ufffdPNG"]`},
		{"text/plain", " ", "null", `[null]`, `[null]`},
	} {
		server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.media)
			fmt.Fprint(w, c.body)
		})
		responses := "responses: {200: {content: {'*/*': {schema: {type: " + c.kind + "}}}}}"
		if c.kind == declaredText {
			responses = "responses: {200: {content: {text/plain: {}}}}"
		}
		dir := folder(t, "api.yaml", fmt.Sprintf(version3, server.Listener.Addr(), "/", responses))
		for rules, want := range map[model.Rules]string{model.Format2Rules: c.want, model.Format1Rules: c.format1} {
			r := newRequest(t, dir, "api.yaml#op", "{}", rules)
			op, err := NewClient(server.Client()).Local(r.Job)
			must(t, err)
			result, err := op.Call(t.Context(), r)
			must(t, err)
			wantOutcome(t, fmt.Sprintf("%q as %s under the rules %d", c.body, c.media, rules), jq.Text([]any{result}), want)
		}
	}
}
