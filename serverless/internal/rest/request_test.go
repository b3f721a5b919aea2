package rest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folder writes pairs of a name and a text into a new folder.
func folder(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(files[i+1]), 0o644))
	}
	return dir
}

// mirror answers with the request that it has received, on one line.
func mirror(w http.ResponseWriter, r *http.Request) {
	parts := []string{r.RequestURI}
	for _, name := range []string{"V", "Cookie", "Content-Type"} {
		for _, value := range r.Header[name] {
			parts = append(parts, "["+name+": "+value+"]")
		}
	}
	body, _ := io.ReadAll(r.Body)
	fmt.Fprint(w, strings.TrimSpace(strings.Join(parts, " ")+" "+string(body)))
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func newRequest(t *testing.T, dir, operation, arguments string, rules model.Rules) *call.Request {
	t.Helper()
	data, err := jq.Decode([]byte(arguments))
	must(t, err)
	job := &call.Job{Function: &model.Function{Operation: operation}, Dir: dir, Explicit: true, Rules: rules}
	return &call.Request{Job: job, Data: data, Redact: func(s string) string { return s }}
}

// outcome returns the result of a call as text, or its error after "error: ".
func outcome(t *testing.T, c *Client, r *call.Request) string {
	t.Helper()
	var (
		op     *Operation
		result any
		err    error
	)
	if Remote(r.Function.Operation) {
		op, err = c.Fetch(t.Context(), r)
	} else {
		op, err = c.Local(r.Job)
	}
	if err == nil {
		result, err = op.Call(t.Context(), r)
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return jq.Text(result)
}

// wantOutcome compares all of a result, or a part of an error.
func wantOutcome(t *testing.T, what, got, want string) {
	t.Helper()
	part, isError := strings.CutPrefix(want, "error: ")
	if isError && strings.HasPrefix(got, "error: ") && strings.Contains(got, part) || got == want {
		return
	}
	t.Errorf("%s\n got %s\nwant %s", what, got, want)
}

// exchangeCase is an operation, its arguments, and the request that they make. format1 is that of a run which format 1
// began, if the case is about that too.
type exchangeCase struct{ path, operation, arguments, want, format1 string }

const (
	version3 = `{openapi: 3.0.3, servers: [url: "http://%s"], paths: {%q: {post: {operationId: op, %s}}}, components: {schemas: ` + schemas + `}}`
	version2 = `{swagger: 2.0, schemes: [http], host: "%s", paths: {%q: {post: {operationId: op, %s}}}}`
	schemas  = `{
		Id: {properties: {id: {}}}, Fixed: {properties: {id: {readOnly: true}}}, List: {type: array},
		Card: {properties: {id: {}, pan: {}}}, Bank: {properties: {iban: {}}},
		Pet: {oneOf: [$ref: "#/components/schemas/Cat"]}, Cat: {allOf: [$ref: "#/components/schemas/Pet", $ref: "#/components/schemas/Id"]}}`
)

func checkRequests(t *testing.T, document string, cases []exchangeCase) {
	t.Helper()
	server := serve(t, mirror)
	for _, c := range cases {
		dir := folder(t, "api.yaml", fmt.Sprintf(document, server.Listener.Addr(), cmp.Or(c.path, "/"), c.operation))
		client, what := NewClient(server.Client()), c.operation+" with "+c.arguments
		wantOutcome(t, what, outcome(t, client, newRequest(t, dir, "api.yaml#op", c.arguments, model.Format2Rules)), c.want)
		if c.format1 != "" {
			wantOutcome(t, what+" in format 1", outcome(t, client, newRequest(t, dir, "api.yaml#op", c.arguments, model.Format1Rules)), c.format1)
		}
	}
}

// one is the case of a single parameter v.
func one(declaration, value, want, format1 string) exchangeCase {
	c := exchangeCase{"/", "parameters: [{name: v, " + declaration + "}]", `{"v": ` + value + `}`, want, format1}
	if strings.Contains(declaration, "in: path") {
		c.path = "/{v}"
	}
	return c
}

func TestEachStyleInEachPlace(t *testing.T) {
	t.Parallel()
	var cases []exchangeCase
	for declaration, want := range map[string][3]string{
		"in: path":                                {"/5", "/3,4", "/G,2,R,1"},
		"in: path, explode: true":                 {"/5", "/3,4", "/G=2,R=1"},
		"in: path, style: label":                  {"/.5", "/.3,4", "/.G,2,R,1"},
		"in: path, style: label, explode: true":   {"/.5", "/.3.4", "/.G=2.R=1"},
		"in: path, style: matrix":                 {"/;v=5", "/;v=3,4", "/;v=G,2,R,1"},
		"in: path, style: matrix, explode: true":  {"/;v=5", "/;v=3;v=4", "/;G=2;R=1"},
		"in: query":                               {"/?v=5", "/?v=3&v=4", "/?G=2&R=1"},
		"in: query, explode: false":               {"/?v=5", "/?v=3,4", "/?v=G,2,R,1"},
		"in: query, style: spaceDelimited":        {"/?v=5", "/?v=3%204", "/?v=G%202%20R%201"},
		"in: query, style: pipeDelimited":         {"/?v=5", "/?v=3%7C4", "/?v=G%7C2%7CR%7C1"},
		"in: query, style: deepObject":            {"/?v=5", "/?v%5B0%5D=3&v%5B1%5D=4", "/?v%5BG%5D=2&v%5BR%5D=1"},
		"in: query, style: simple":                {"/?v=5", "/?v=3,4", "/?v=G,2,R,1"},
		"in: header":                              {"/ [V: 5]", "/ [V: 3,4]", "/ [V: G,2,R,1]"},
		"in: header, explode: true":               {"/ [V: 5]", "/ [V: 3,4]", "/ [V: G=2,R=1]"},
		"in: cookie":                              {"/ [Cookie: v=5]", "/ [Cookie: v=3; v=4]", "/ [Cookie: G=2; R=1]"},
		"in: cookie, explode: false":              {"/ [Cookie: v=5]", "/ [Cookie: v=3,4]", "/ [Cookie: v=G,2,R,1]"},
		"in: header, content: {application/json}": {"/ [V: 5]", "/ [V: [3,4]]", `/ [V: {"G":2,"R":1}]`},

		"in: query, style: spaceDelimited, explode: true": {"/?v=5", "/?v=3&v=4", "/?G=2&R=1"},
		"in: query, style: pipeDelimited, explode: true":  {"/?v=5", "/?v=3&v=4", "/?G=2&R=1"},
	} {
		for i, value := range []string{`5`, `[3, 4]`, `{"R": 1, "G": 2, "B": null}`} {
			if strings.Contains(declaration, "content") {
				value = strings.Replace(value, `, "B": null`, "", 1)
			}
			cases = append(cases, one(declaration, value, want[i], ""))
		}
	}
	checkRequests(t, version3, cases)
}

func TestTextInAParameterStaysText(t *testing.T) {
	t.Parallel()
	checkRequests(t, version3, []exchangeCase{
		one("in: path", `"a/b?c#d e%"`, "/a%2Fb%3Fc%23d%20e%25", "/a%2Fb%3Fc%23d%20e%25"),
		one("in: path", `["a,b", "c"]`, "/a%2Cb,c", ""),
		one("in: path, explode: true", `{"a/b=": "c"}`, "/a%2Fb%3D=c", ""),
		one("in: path", `".."`, "error: would name another path", "error: would name another path"),
		one("in: path", `"a/../b"`, "error: would name another path", ""),
		one("in: path", `"[secret]-24"`, "error: stands for a secret", "/%5Bsecret%5D-24"),
		one("in: path, style: matrix", `["a", "[secret]"]`, "error: stands for a secret", ""),
		one("in: query", `"[secret]"`, "/?v=%5Bsecret%5D", ""),
		one("in: path", `"a..b"`, "/a..b", ""),
		one("in: path", `""`, "error: would name another path", ""),
		one("in: path", `[]`, "error: would name another path", ""),
		one("in: path, style: label", `"."`, "error: would name another path", ""),
		one("in: path, style: label, explode: true", `[1.5, 2]`, "error: taken for a separator", ""),
		one("in: query", `{"a&admin": "b&c=d"}`, "/?a%26admin=b%26c%3Dd", ""),
		one("in: query, explode: false", `{"a&b": "c,d"}`, "/?v=a%26b,c%2Cd", ""),
		one("in: query, style: deepObject", `{"a]&": {"b": "c&"}}`, "/?v%5Ba%5D%26%5D%5Bb%5D=c%26", ""),
		one("in: query, style: pipeDelimited", `["a|b"]`, "error: taken for a separator", ""),
		one("in: query, style: pipeDelimited", `["a,b", "c"]`, "/?v=a%2Cb%7Cc", ""),
		one("in: query, allowReserved: true", `"a/b:c,d&e=f#g+"`, "/?v=a/b:c,d%26e%3Df%23g%2B", ""),
		one("in: header", `"a, b"`, "/ [V: a, b]", ""),
		one("in: header", `["a,b"]`, "error: taken for a separator", ""),
		one("in: header", `"a\r\nAdmin: yes"`, "error: control character", "error: control character"),
		one("in: cookie", `"a; admin=b&c"`, "/ [Cookie: v=a%3B%20admin%3Db%26c]", "/ [Cookie: v=a%3B+admin%3Db%26c]"),
		{"/café au lait/{v}", "parameters: [{name: v, in: path}]", `{"v": "a/b"}`, "/caf%C3%A9%20au%20lait/a%2Fb", ""},
		{"/{v}/{w}", "parameters: [{name: v, in: path}, {name: w, in: path}]", `{"v": "{w}", "w": 1}`, "/%7Bw%7D/1", ""},
	})
}

func TestValuesOfParameters(t *testing.T) {
	t.Parallel()
	const inJSON = "in: query, content: {application/json: {schema: {type: %s}}}"
	checkRequests(t, version3, []exchangeCase{
		one("in: path", `123456789012345678901234567890`, "/123456789012345678901234567890", ""),
		one("in: query", `[9007199254740993, 19.90, 0.1000000000000000000001]`, "/?v=9007199254740993&v=19.90&v=0.1000000000000000000001", ""),
		one("in: query", `[1e21, 1.5e-7, "1e3"]`, "/?v=1000000000000000000000&v=0.00000015&v=1e3", "/?v=1e21&v=1.5e-7&v=1e3"),
		one("in: query, style: deepObject", `{"a": 9007199254740993, "b": 1e3}`, "/?v%5Ba%5D=9007199254740993&v%5Bb%5D=1000", ""),
		one("in: query", `false`, "/?v=false", ""),
		one("in: query", `""`, "/?v=", ""),
		one("in: query", `null`, "/", ""),
		one("in: query", `[]`, "/", ""),
		one("in: query, explode: false", `[]`, "/?v=", "/?v="),
		one("in: query", `[1, null]`, "error: has a null in its list", ""),
		one("in: query", `{"sort": ["a", "b"], "page": 1}`, "/?page=1&sort=a&sort=b", "/?page=1&sort=a&sort=b"),
		one("in: query, schema: {type: string}", `{"a": 1}`, "/?v=%7B%22a%22%3A1%7D", "/?a=1"),
		one(fmt.Sprintf(inJSON, "string"), `"7"`, "/?v=%227%22", "/?v=7"),
		one(fmt.Sprintf(inJSON, "array"), `"[7]"`, "/?v=%5B7%5D", ""),
		one("in: query, required: true", `[]`, "error: is required, and cannot be empty", ""),
		one("in: query, required: yes", `null`, `error: needs the argument "v"`, `error: needs the argument "v"`),
		one("in: header, required: true", `null`, `error: needs the argument "v"`, ""),
		one("in: cookie, required: true", `null`, `error: needs the argument "v"`, ""),
		one("in: path", `null`, `error: needs the argument "v"`, ""),
		one("in: body", `1`, `error: is in "body"`, ""),
		{"/{w}", "", `{}`, "error: does not declare all the parameters", ""},
		{"/", "", `{"typo": 1}`, `error: no parameter "typo"`, ""},
		{"/pay?mode=test#x", "parameters: [{name: v, in: query}]", `{"v": 1}`, "/pay?mode=test&v=1", ""},
	})
}

func TestARunOfFormat1RepeatsItsRequestUnlessNoServerCouldTakeIt(t *testing.T) {
	t.Parallel()
	checkRequests(t, version3, []exchangeCase{
		one("in: path", `[3, 4, 5]`, "/3,4,5", "/3%2C4%2C5"),
		one("in: query, explode: false", `{"R": 1}`, "/?v=R,1", "/?v=%7B%22R%22%3A1%7D"),
		one("in: query, style: spaceDelimited", `[3, 4]`, "/?v=3%204", "/?v=3+4"),
		one("in: query, style: deepObject", `{"a": [3, 4]}`, "/?v%5Ba%5D%5B0%5D=3&v%5Ba%5D%5B1%5D=4", "/?v%5Ba%5D=3&v%5Ba%5D=4"),
		{"/", "parameters: [{name: b, in: query}, {name: a, in: query}]", `{"a": 1, "b": 2}`, "/?b=2&a=1", "/?a=1&b=2"},
		{"/{l}/{m}", "parameters: [{name: l, in: path, style: label}, {name: m, in: path, style: matrix}]", `{"l": 5, "m": 6}`, "/.5/;m=6", "/.5/;m=6"},
		{"/", "parameters: [{name: a, in: cookie}, {name: b, in: cookie}]", `{"a": 1, "b": 2}`, "/ [Cookie: a=1; b=2]", "/ [Cookie: a=1; b=2]"},
	})
}

const (
	asJSON = " [Content-Type: application/json] "
	asForm = " [Content-Type: application/x-www-form-urlencoded] "
)

func TestVersion2(t *testing.T) {
	t.Parallel()
	array := func(place, format, want, format1 string) exchangeCase {
		return one("in: "+place+", type: array, collectionFormat: "+format, "[1, 2]", want, format1)
	}
	const pet = "parameters: [{name: pet, in: body, schema: {properties: {age: {}}}}]"
	checkRequests(t, version2, []exchangeCase{
		array("query", "null", "/?v=1,2", "/?v=1&v=2"),
		array("query", "csv", "/?v=1,2", "/?v=1%2C2"),
		array("query", "ssv", "/?v=1%202", "/?v=1+2"),
		array("query", "tsv", "/?v=1%092", "/?v=1&v=2"),
		array("query", "pipes", "/?v=1%7C2", "/?v=1%7C2"),
		array("query", "multi", "/?v=1&v=2", "/?v=1&v=2"),
		array("path", "null", "/1,2", "/1%2C2"),
		array("path", "ssv", "/1%202", "/1%2C2"),
		array("path", "pipes", "/1%7C2", ""),
		array("header", "null", "/ [V: 1,2]", ""),
		array("header", "tsv", "/ [V: 1\t2]", "/ [V: 1,2]"),
		array("header", "pipes", "/ [V: 1|2]", ""),
		array("formData", "null", "/"+asForm+"v=1,2", "/"+asJSON+`{"v":[1,2]}`),
		array("formData", "multi", "/"+asForm+"v=1&v=2", ""),
		array("formData", "pipes", "/"+asForm+"v=1%7C2", ""),
		one("in: formData, required: true", "null", `error: needs the argument "v"`, ""),
		{"/", "consumes: [application/json], parameters: [{name: v, in: formData}]", `{"v": 1}`, "/" + asJSON + `{"v":1}`, ""},
		{"/", "consumes: [multipart/form-data], parameters: [{name: v, in: formData}]", `{}`, "error: it takes multipart/form-data", ""},
		{"/", pet, `{"age": 1}`, "/" + asJSON + `{"age":1}`, "/" + asJSON + `{"age":1}`},
		{"/", pet, `{"pet": {"age": 1}}`, "/" + asJSON + `{"age":1}`, "/" + asJSON + `{"pet":{"age":1}}`},
	})
}

// withID is the case of an operation that has the parameter id in its path, and a JSON body.
func withID(schema, arguments, want, format1 string) exchangeCase {
	prefix := func(body string) string {
		if body == "" || strings.HasPrefix(body, "error: ") {
			return body
		}
		return "/7" + asJSON + body
	}
	schema = strings.NewReplacer("<", `{$ref: "#/components/schemas/`, ">", `"}`).Replace(schema)
	operation := "parameters: [{name: id, in: path}], requestBody: {required: true, content: {application/json: {schema: " + schema + "}}}"
	return exchangeCase{"/{id}", operation, arguments, prefix(want), prefix(format1)}
}

func TestAParameterIsInTheBodyTooIfTheSchemaHasIt(t *testing.T) {
	t.Parallel()
	const arguments, with, without = `{"id": 7, "pan": 1}`, `{"id":7,"pan":1}`, `{"pan":1}`
	checkRequests(t, version3, []exchangeCase{
		withID("<Card>", arguments, with, with),
		withID("<Bank>", arguments, without, without),
		withID("{allOf: [<Bank>, {allOf: [<Id>]}]}", arguments, with, without),
		withID("{allOf: [<Fixed>, {required: [id]}]}", arguments, without, without),
		withID("{required: [id]}", arguments, with, without),
		withID("{oneOf: [<Bank>, <Card>]}", arguments, with, without),
		withID("{oneOf: [<Bank>, <Card>]}", `{"id": 7, "iban": 1}`, `{"iban":1}`, ""),
		withID("{anyOf: [<Bank>, <Card>]}", arguments, with, without),
		withID("<Pet>", arguments, with, without),
		withID("<Missing>", arguments, `error: there is no "Missing"`, ""),
		withID("{properties: {pan: <Missing>}}", arguments, without, ""),
	})
}

func TestABodyThatIsNoObject(t *testing.T) {
	t.Parallel()
	checkRequests(t, version3, []exchangeCase{
		withID("<List>", `{"id": 7, "items": [1, 2]}`, "[1,2]", `{"items":[1,2]}`),
		withID("<List>", `{"id": 7, "a": [1], "b": [2]}`, "error: its body is of the type array", ""),
		withID("<List>", `{"id": 7}`, "error: its body is of the type array", ""),
		withID("{type: [integer, 'null']}", `{"id": 7, "cents": 9007199254740993}`, "9007199254740993", ""),
		withID("{type: string}", `{"id": 7, "body": "hi"}`, `"hi"`, ""),
		withID("{type: string}", `{"id": 7, "text": "hi"}`, `{"text":"hi"}`, ""),
		{"/", "requestBody: {content: {application/json: {schema: {type: array}}}}", `[1, 2]`, "/" + asJSON + "[1,2]", "/" + asJSON + "[1,2]"},
		{"/", "requestBody: {content: {application/json: {schema: {type: array}}}}", `{}`, "/", ""},
		{"/", "requestBody: {content: {application/json}}", `"hi"`, "/" + asJSON + `"hi"`, ""},
		{"/", "requestBody: {content: {text/plain}}", `{"text": "hé"}`, "/ [Content-Type: text/plain; charset=utf-8] hé", ""},
	})
}

func TestTheMediaTypeFitsTheBody(t *testing.T) {
	t.Parallel()
	offering := func(types, arguments, want, format1 string) exchangeCase {
		sent := func(media string) string { return "/ [Content-Type: application/" + media + "] " + arguments }
		return exchangeCase{"/", "requestBody: {content: {" + types + "}}", arguments, sent(want), sent(format1)}
	}
	const patches = jsonPatch + ", " + mergePatch
	checkRequests(t, version3, []exchangeCase{
		offering(patches, `{"a":null}`, "merge-patch+json", "merge-patch+json"),
		offering(patches, `[{"op":"remove"}]`, "json-patch+json", "json-patch+json"),
		offering(jsonPatch+", application/json", `{}`, "json", "json"),
		offering(jsonPatch+", application/vnd.a+json", `{}`, "vnd.a+json", "json-patch+json"),
		offering(jsonPatch, `{}`, "json-patch+json", "json-patch+json"),
		offering("application/*+json", `{}`, "json", "*+json"),
		offering("'*/*', application/xml", `{}`, "json", "json"),
		offering(formType+", application/json; v=2", `{}`, "json; v=2", "json; v=2"),
		{"/", "requestBody: {content: {application/xml}}", `{}`, "error: it takes application/xml", ""},
		{"/", "parameters: [{name: Content-Type, in: header, required: true}], requestBody: {content: {application/json}}", `{}`, "/" + asJSON + "{}", ""},
	})
}

func TestTheFieldsOfAForm(t *testing.T) {
	t.Parallel()
	encoded := func(encoding, value, want, format1 string) exchangeCase {
		operation := "requestBody: {content: {" + formType + ": {encoding: {v: {" + encoding + "}}}}}"
		return exchangeCase{"/", operation, `{"v": ` + value + `, "w": "a b", "x": null}`, "/" + asForm + want + "&w=a+b", "/" + asForm + format1 + "&w=a+b"}
	}
	checkRequests(t, version3, []exchangeCase{
		encoded("style: deepObject, explode: true", `[{"price": "p&1"}]`, "v%5B0%5D%5Bprice%5D=p%261", "v=%7B%22price%22%3A%22p%261%22%7D"),
		encoded("explode: false", `[1, 2]`, "v=1,2", "v=1&v=2"),
		encoded("style: pipeDelimited", `[1, 2]`, "v=1%7C2", "v=1&v=2"),
		encoded("style: form", `{"a": 1}`, "a=1", "v%5Ba%5D=1"),
		encoded("contentType: application/json", `{"a": 1}`, "v=%7B%22a%22%3A1%7D", "v%5Ba%5D=1"),
		encoded("", `[1, 2]`, "v=1&v=2", "v=1&v=2"),
		encoded("", `{"a": 1}`, "v%5Ba%5D=1", "v%5Ba%5D=1"),
		{"/", "requestBody: {content: {" + formType + "}}", `[1]`, "error: must be an object", "error: must be an object"},
	})
}
