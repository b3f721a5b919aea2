package serverless_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sagagen/saga/serverless"
)

func ExampleParseInput() {
	input, _, _ := serverless.ParseInput("order.yaml", []byte("order: 7\ntotal: 19.90\n"))
	fmt.Println(string(input))
	_, _, err := serverless.ParseInput("order.json", []byte("{\n  \"order\": 7,\n}"))
	fmt.Println(err)
	// Output:
	// {"order":7,"total":19.90}
	// order.json:3: invalid JSON: the trailing comma on line 2 is not allowed before }: remove it
}

func TestALookalikeInAnExpressionIsRefusedByName(t *testing.T) {
	t.Parallel()
	const definition = `id: w
functions: [{name: f, operation: sysout}]
states: [{name: S, type: operation, end: true, actions: [functionRef: {refName: f, arguments: {
  message: '%s'}}]}]`
	for text, want := range map[string]string{
		".a\u00a0+ 1":        "a no-break space",
		"${ .a +\u00a01 }":   "a no-break space",
		".order\u200b.total": "a zero-width space",
		"\u200b${ .a }":      "a zero-width space",
		".a == “paid”":       "a curly quote",
	} {
		wantError(t, loadText(t, "w.yaml", fmt.Sprintf(definition, text)), fmt.Sprintf("w.yaml:4: the expression %q has %s", text, want))
	}
	for _, text := range []string{"5\u00a0$ off", "“Hello .com”", "${ \"5\u00a0€ “off”\" + .a }", "${\u00a0.a\u00a0}"} {
		must(t, loadText(t, "w.yaml", fmt.Sprintf(definition, text)))
	}
}

func TestAnInvisibleCharacterAtTheEndOfATextIsNamed(t *testing.T) {
	t.Parallel()
	warnings := load(t, folder(t, "w.yaml", "id: w\nconstants: c.yaml\n"+oneState, "c.yaml", "\ncurrency: EUR\u00a0")).Warnings()
	if len(warnings) != 1 || !strings.Contains(warnings[0].String(), "c.yaml:2: YAML reads a no-break space") {
		t.Errorf("the warnings are %v", warnings)
	}
	wantProblems(t, loadText(t, "w.yaml", "id: w\nstart: S\u00a0\n"+oneState), "2: a no-break space", "2: undefined state")
}
