package jq

import (
	"slices"
	"strings"
	"testing"
)

func reads(t *testing.T, text string) []string {
	t.Helper()
	s, err := Inspect(text)
	if err != nil {
		t.Fatal(text, err)
	}
	var all []string
	for _, read := range s.Reads {
		all = append(all, strings.Join(read, " "))
	}
	return all
}

func TestAFieldIsSeenHoweverItIsNamed(t *testing.T) {
	for _, text := range []string{
		`$V.x`, `$V."x"`, `$V["x"]`, `$V.["x"]`, `$V["a", "x"]`, `$V?.x?`, `($V).x`, `$V | .x`, `$V | . | .["x"]`, `$V | {x}`, `$V | {"x"}`,
		`$V | {a: .x}`, `$V | [.a, .x]`, `$V | "\(.x)"`, `$V | @uri "\(.x)"`, `$V | -.x`, `$V | .a + .x`, `$V | select(.x)`, `$V | select(true) | .x`,
		`$V | pick(.x)`, `$V | getpath(["x", "y"])`, `$V | if .a then 1 elif .b then .x end`, `$V | try .x catch 1`, `$V | .a = .x`,
		`$V as $w | $w.x`, `$V as {$x} | 1`, `$V as {x: $y} | 1`, `$V as {"x": [$y]} | 1`, `$V as {("x"): $y} | 1`, `.a[$V.x]`, `.a[1:$V.x]`,
		`reduce $V as $w (0; $w.x)`, `foreach .[] as $i (0; 1; $V.x)`, `def f: $V.x; f`, `map($V.x)`, `label $out | $V.x`, `{($V.x): 1}`,
		`(1 as $V | $V), $V.x`, `def f($V): 1; $V.x`, `reduce 1 as $V ($V.x; 1)`, `.a |= $V.x`,
	} {
		if got := reads(t, text); !slices.Contains(got, "$V x") {
			t.Errorf("%s reads %q", text, got)
		}
	}
}

func TestAFieldOfAnotherValueIsNotTakenForTheVariables(t *testing.T) {
	for _, text := range []string{
		`$V.a.x`, `$V[].x`, `$V[.k].x`, `$V | has("x")`, `$V | map(.x)`, `$V | {x: 1} | .x`, `$V | .x = 1 | .x`, `$V + {x: 1} | .x`, `$V, .x`,
		`. as $V | $V.x`, `$V as $w | .x`, `$V as $w | . as $w | $w.x`, `def f($V): $V.x; f(1)`, `reduce .[] as $V (0; $V.x)`, `"$V.x"`,
		`$V | try 1 catch .x`, `$V | .a |= .x`, `$V as [$w] | $w.x`,
	} {
		if got := reads(t, text); slices.Contains(got, "$V x") {
			t.Errorf("%s reads %q", text, got)
		}
	}
}

func TestTheKeysAfterSecretAreOneName(t *testing.T) {
	secrets := map[string]any{"a": "one", "a.b": "two", "api-key": "three"}
	for text, want := range map[string]string{
		`$SECRET.a`: "one", `$SECRET.a.b`: "two", `$SECRET."a.b"`: "two", `$SECRET["a"].b`: "two", `$SECRET."api-key"`: "three",
		`$SECRET.a[:2] + $SECRET.a.b`: "ontwo", `"\($SECRET.a?)"`: "one", `{a: "own"} as $SECRET | $SECRET.a`: "own",
	} {
		p, err := Compile(text)
		if err != nil {
			t.Fatal(text, err)
		}
		if got, err := p.Run(nil, Variables{Secrets: secrets}); got != want || err != nil {
			t.Errorf("%s = %v, %v, want %s", text, got, err, want)
		}
	}
	for _, text := range []string{`$SECRET`, `$SECRET[.name]`, `$SECRET | .a`, `{$SECRET}`, `$SECRET.""`} {
		if _, err := Compile(text); err == nil {
			t.Errorf("%s compiles, though it names no secret", text)
		}
	}
}
