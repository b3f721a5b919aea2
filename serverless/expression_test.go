package serverless_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/serverless"
	"github.com/sagagen/saga/serverless/internal/interp"
	"github.com/sagagen/saga/serverless/internal/jq"
	loader "github.com/sagagen/saga/serverless/internal/load"
)

// giveBack is a function that returns its data.
var giveBack = serverless.WithFunc("test", func(_ context.Context, c serverless.Call) (any, error) { return c.Data, nil })

// withArgument returns a definition that has the text deep in its arguments, on line 9, and gives what was sent for it.
func withArgument(text string) string {
	quoted, _ := json.Marshal(text)
	return fmt.Sprintf(`id: w
constants: {limits: {daily: 5}}
functions: [{name: f, operation: "test://f"}, {name: twice, type: expression, operation: .days * 2}]
states:
  - name: S
    type: operation
    actions:
      - functionRef: {refName: f, arguments: {deep: [{in:
          %s}]}}
    stateDataFilter: {output: "[.deep[0].in]"}
    end: true`, quoted)
}

// wantSent checks the value that a function gets for an argument, and a part of the only warning if there is to be one.
func wantSent(t *testing.T, text string, want any, warning string) {
	t.Helper()
	defs, err := serverless.Load(folder(t, "w.yaml", withArgument(text)), giveBack)
	if err != nil {
		t.Errorf("%s: %v", text, err)
		return
	}
	got := defs.Warnings()
	isExpected := len(got) == 1 && got[0].Line == 9 && strings.Contains(got[0].Message, warning)
	if warning == "" && len(got) > 0 || warning != "" && !isExpected {
		t.Errorf("%s has the warnings %q, want %q", text, got, warning)
	}
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		must(t, defs.Register(env.Worker()))
		sent, err := gen.Execute[jq.Value](t.Context(), env.Client(), &gen.Workflow{Name: "w"}, map[string]any{"city": "Oslo", "days": 2}, nil)
		if err != nil || jq.Text(sent.V) != jq.Text([]any{want}) {
			t.Errorf("%s is sent as %s, %v, want %v", text, jq.Text(sent.V), err, want)
		}
	})
}

func TestAnArgumentWithAPathOrAVariableIsAnExpression(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]any{
		`.city`: "Oslo", ` .["city"] `: "Oslo", `"trips/" + .city`: "trips/Oslo", `"to \(.city)"`: "to Oslo", `(.days + 1)`: 3, `1 + .days`: 3, `-.days`: -2,
		`[.days]`: []any{2}, `{n: .days}`: map[string]any{"n": 2}, `if .days > 1 then "long" else "short" end`: "long", `@uri "q=\(.city)"`: "q=Oslo",
		`. | length`: 2, `[.[]] | length`: 2, `"at most \($CONST.limits.daily)"`: "at most 5", `"id-" + $WORKFLOW.id`: "id-w", `7 as $n | $n`: 7,
		`1 + fn:twice`: 5, `.days | {days: .} | fn:twice`: 4, `${ length }`: 2, `${ ".env" }`: ".env", `${ "a | .b" }`: "a | .b", `${ "$HOME" }`: "$HOME",
	} {
		wantSent(t, text, want, "")
	}
}

func TestOtherTextIsSentAsItIs(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"example.com", "$5 off", "$5", "length", "error", "now", "null", "true", "12", ".5", "1.2.3", "v1.0", "", "..", "...", "a@b.org", "#general",
		"https://example.com/a.b?c=d|e", "./a.txt", "./values.yaml", "../.env", "/etc/.hidden", "values.yaml", "error.log", "env.prod", "*.txt",
		".*error", ".*[0-9]", `^.+\.pdf$`,
		"Thank you. It costs $20 (with tax).", "We use .NET here", "first, last", "yes | no", "1 + 2", "[1, 2]", `{"a": "b.c"}`, "{name}",
		`"Hi," she said`, `"a" or "b"`, "now()",
		"Dear ${name}!", "query($id: ID) { user(id: $id) { name } }",
	} {
		wantSent(t, text, text, "")
	}
}

func TestTextThatLooksLikeAnExpressionGetsAWarning(t *testing.T) {
	t.Parallel()
	for text, warning := range map[string]string{
		"$room": "variable not defined: $room", `"no. " + $room`: "variable not defined", ".city | upcase": "function not defined: upcase/0",
		"a | .b": "function not defined", ".first-name": "function not defined", "$ENV.HOME": "the environment cannot be read",
		".items[0": "is not jq", "(.days + 1": "is not jq", `"to \(.city)`: "is not jq", `to \(.city)`: "is not jq", "{a: .city": "is not jq",
		"'trips/' + .city": "is not jq", "if .days then 1": "is not jq", "$.city": "is JSONPath", "{{ .city }}": "is not jq",
		"Bearer $SECRET.token": "is not jq", ".city | fn:thrice": "is not jq", "now | todate": "neither a path nor a variable",
		`"quoted"`: "keeps its quotes", `"https://example.com/a"`: "keeps its quotes", `""`: "keeps its quotes", `"a" + "b"`: "keeps its quotes",
		`"on \(now)"`: "keeps its quotes", `"on \(now())"`: "is not jq",
	} {
		wantSent(t, text, text, warning)
	}
	for _, suffix := range []string{".pdf", ".CSV", ".tar.gz", ".com", ".env"} {
		wantSent(t, suffix, nil, "is read as a path in the data")
	}
	wantSent(t, "${ .pdf }", nil, "")
	wantSent(t, `${ "\"quoted\"" }`, `"quoted"`, "")
	wantSent(t, ".zip", nil, "")
	wantSent(t, "$CONST.limits.weekly", nil, "$CONST.limits.weekly is not among the constants")
	wantSent(t, `$CONST["limit"]`, nil, "$CONST.limit is not among the constants")
}

func TestAVariableThatCannotBeReadIsRefused(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"$WORKFLOW.instanceID":            `$WORKFLOW has no field "instanceID"; did you mean "instanceId"?`,
		`"by " + $WORKFLOW["user"]`:       `no field "user": it has compensates, error, id`,
		"$WORKFLOW as {$user} | $user":    `no field "user"`,
		"$WORKFLOW | .error | .reason":    `$WORKFLOW.error has no field "reason"`,
		"$WORKFLOW.headers.authorization": "$WORKFLOW.headers is not supported",
		"$WORKFLOW.identity":              "$WORKFLOW.identity is not supported",
		"$WORKFLOW.prevActionResult":      "only in an action that follows another",
		"$SECRET.api-key":                 "invalid jq",
		"$SECRET[.city]":                  "must be followed by the name of a secret",
		"$CONST.limits.daily +":           "invalid jq",
		"${ $room }":                      "variable not defined: $room",
	} {
		wantProblems(t, loadText(t, "w.yaml", withArgument(text)), "9: "+want)
	}
}

func TestAWarningNeverQuotesAPassword(t *testing.T) {
	t.Parallel()
	defs := load(t, folder(t, "w.yaml", "id: w\nauth: [{name: a, scheme: basic, properties: {username: me, password: $esame}}]\n"+oneState))
	if got := defs.Warnings(); len(got) != 1 || got[0].Line != 2 || strings.Contains(got[0].Message, "esame") {
		t.Errorf("the warnings are %q", got)
	}
}

const readsDepot = `id: w
functions: [{name: f, operation: "test://f"}, {name: unused, type: expression, operation: $SECRET.unused}]
states: [{name: S, type: operation, actions: [functionRef: {refName: f, arguments: {length: $SECRET.shop.depot | length}}], end: true}]`

func TestASecretThatIsNotDeclaredMustStillBeSet(t *testing.T) {
	defs := load(t, folder(t, "w.yaml", readsDepot), giveBack)
	wantProblems(t, defs.Check(), "3: SAGA_SECRET_shop_depot is not set, nor is SAGA_SECRET_SHOP_DEPOT")
	t.Setenv("SAGA_SECRET_SHOP_DEPOT", "north")
	l := work(t, defs)
	l.wantOutput(l.start("w", "{}"), `{"length": 5}`)

	t.Setenv("SAGA_SECRET_SHOP_DEPOT", "")
	wantError(t, l.await(l.start("w", "{}"), runtime.WorkflowStuck, "").Err, "the secret shop.depot cannot be read")
}

func TestAStepStoresOnlyTheVariablesThatItsArgumentsRead(t *testing.T) {
	t.Parallel()
	defs := load(t, folder(t, "w.yaml", `id: w
functions: [{name: make, type: expression, operation: '"made-" + $item'}, {name: neither, operation: "test://f"}, {name: both, operation: "test://f"}]
states:
  - name: S
    type: foreach
    inputCollection: '["first"]'
    actions:
      - functionRef: make
      - {functionRef: {refName: neither, arguments: {key: $SECRET.key}}, actionDataFilter: {fromStateData: "{}"}}
      - {functionRef: make}
      - {functionRef: {refName: both, arguments: [$SECRET.key, $item, $WORKFLOW.prevActionResult]}, actionDataFilter: {fromStateData: "{}"}}
    end: true`), giveBack, serverless.WithSecrets(func(context.Context, string) (string, error) { return "sesame", nil }))
	l := work(t, defs)
	id := l.start("w", "{}")
	l.wantOutput(id, "{}")
	if stored := string(l.await(id, runtime.StepStarted, "neither").Payload); strings.Contains(stored, "first") {
		t.Errorf("a step that reads no variable has stored %s", stored)
	}
	if stored := string(l.await(id, runtime.StepStarted, "both").Payload); !strings.Contains(stored, `{"item":"first","previous":"made-first"}`) {
		t.Errorf("a step that reads both variables has stored %s", stored)
	}
	exported, err := l.admin.Export(t.Context(), id)
	if must(t, err); strings.Contains(string(exported), "sesame") {
		t.Error("the history has the secret")
	}
}

// withoutFields returns a JSON value without the fields that drop picks, at any depth.
func withoutFields(value any, drop func(key string, value any) bool) any {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if withoutFields(field, drop); drop(key, field) {
				delete(value, key)
			}
		}
	case []any:
		for _, item := range value {
			withoutFields(item, drop)
		}
	}
	return value
}

func TestARunOfFormat1KeepsItsExpressionsTimeoutsAndSubflowInput(t *testing.T) {
	t.Parallel()
	dir := folder(t, "child.yaml", `id: child
states: [{name: S, type: inject, data: {}, stateDataFilter: {output: "{saw: keys}"}, end: true}]`, "w.yaml", `id: w
events: [{name: E, type: e}]
errors: [{name: Late, code: TimedOut}]
functions:
  - {name: first, type: expression, operation: "{n: 7}"}
  - {name: second, type: expression, operation: "{previous: $WORKFLOW.prevActionResult}"}
states:
  - {name: Both, type: operation, actions: [functionRef: first, functionRef: second], transition: Each}
  - {name: Each, type: foreach, inputCollection: "[1]", outputCollection: .out, actions: [subFlowRef: child], transition: Await}
  - {name: Await, type: callback, action: {functionRef: first}, eventRef: E, timeouts: {eventTimeout: PT1M},
     onErrors: [{errorRef: Late, transition: Chase}], end: true}
  - {name: Chase, type: inject, data: {chased: true}, end: true}`)
	set := loader.Set{Registered: func(string) bool { return false }}
	set.Add(dir)
	today, err := json.Marshal(interp.Pinned{Workflow: set.Find("w")})
	must(t, err)
	tree, err := jq.Decode(today)
	must(t, err)
	old := jq.Text(withoutFields(tree, func(key string, value any) bool {
		return key == "rules" || value == true && (key == "previous" || key == "timeout" || key == "event_timeout")
	}))

	for stored, want := range map[string]string{
		old:           `{"n": 7, "previous": null, "out": [{"saw": ["item"]}]}`,
		string(today): `{"n": 7, "previous": {"n": 7}, "out": [{"saw": ["item", "n", "previous"]}], "chased": true}`,
	} {
		defs, pinned := load(t, dir), &interp.Pinned{}
		must(t, json.Unmarshal([]byte(stored), pinned))
		sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
			must(t, defs.Register(env.Worker()))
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

func TestTheActionOfACallbackThatTimedOutIsAnEffect(t *testing.T) {
	t.Parallel()
	for compensate, want := range map[bool]string{true: "undone", false: "left"} {
		defs := load(t, folder(t, "w.yaml", fmt.Sprintf(`id: w
events: [{name: E, type: e}]
errors: [name: timeout]
functions: [{name: f, operation: "test://f"}]
states:
  - {name: Ask, type: callback, action: {functionRef: f}, eventRef: E, timeouts: {eventTimeout: PT1M}, compensatedBy: Withdraw,
     onErrors: [{errorRef: timeout, end: {compensate: %t}}], end: true}
  - {name: Withdraw, type: operation, usedForCompensation: true, actions: [functionRef: f]}`, compensate)), giveBack)
		sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
			must(t, defs.Register(env.Worker()))
			id, err := env.Client().Start(t.Context(), "w", nil)
			must(t, err)
			time.Sleep(time.Hour)
			i, err := env.Client().Describe(t.Context(), id)
			if must(t, err); len(i.Effects) != 1 || string(i.Effects[0].State) != want {
				t.Errorf("the effects are %+v, want one that is %s", i.Effects, want)
			}
		})
	}
}
