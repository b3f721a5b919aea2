package jq

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/itchyny/gojq"
)

func value(t *testing.T, text string) any {
	t.Helper()
	v, err := Decode([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func run(text string, input any) (any, error) {
	p, err := Compile(text)
	if err != nil {
		return nil, err
	}
	return p.Run(input, Variables{Now: time.Unix(86400, 0)})
}

func TestMeteringChangesNoResult(t *testing.T) {
	input := value(t, `{"a":1,"s":"x","l":[3,1,2],"o":{"k":{"n":2}}}`)
	for _, text := range []string{
		`.a += 1`, `.l[] *= .a + 1`, `[.a += (1,2)]`, `def f: 2; .a += f | .a *= f`, `.o *= {k:{m:1}}`, `.missing += [1]`,
		`del(.l[] | select(. > 1))`, `path(.o | first(.k) | getpath(["n"]))`, `(.l[] | select(. == 1)) += 5`, `.l |= map(. * 2)`,
		`"\(.a + 1) \(.o)"`, `@base64 "x\(.s)"`, `.o | tojson`, `reduce .l[] as $x (0; . + $x)`, `.l[(.a + 0):]`, `{(.s + "y"): .a}`,
		`try error("x") catch .`, `[limit(2; repeat(1))]`, `.l | sort | .[0]`, `[paths]`, `label $l | (1, break $l)`, `keys[0]`,
		`.l as [$a, $b] | $a * $b`, `with_entries(.key += "!")`, `.o | walk(if type == "number" then . + 1 end)`, `-length`, `nan | tostring`,
		`.l[5] = 1`, `.l[-1] -= 1`, `.l[1:] = [9]`, `.l[1:][0] |= 7`, `.l[] |= empty`, `.l[9] //= 4`, `(.a, .x.y) = .s`, `.. |= .`, `.a[]? = 1`,
		`[.x = (1, 2)]`, `(.x // .a) /= 2`, `(.o | .k.n) %= 2`, `[setpath(["l", 4], ["b"]; 1, 2)]`, `pick(.l[1], .o.k)`, `del(.l[99999999])`,
		`.l[99999999]`, `.l[:99999999] = []`, `.o |= (.k |= (.n += 1))`, `try (.s.x = 1) catch "no"`, `.l | [add, min, max, unique, index(1)]`,
	} {
		want, _ := mustParse(text).Run(input).Next()
		if got, err := run(text, input); err != nil || gojq.Compare(got, want) != 0 {
			t.Errorf("%s = %v, %v; plain jq gives %v", text, got, err, want)
		}
	}
}

func TestExpressionThatNeverEndsIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		`def f: f; try f catch 1`:                    "may never end",
		`"a" | until(false; . + .)`:                  "4 MiB",
		`{s: "a"} | until(false; .s *= 2)`:           "4 MiB",
		`"a" | until(false; "\(.)\(.)")`:             "4 MiB",
		`"a" | until(false; [., .] | add)`:           "4 MiB",
		`3 | until(false; . * .)`:                    "limit",
		`reduce range(2000) as $i (0; [.])`:          "deeper",
		`reduce range(99) as $i ("a" * 999; [., .])`: "4 MiB",
		`infinite`: "JSON cannot hold",
	} {
		if _, err := run(text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
}

// A number from the data, where a key was meant, must not make the worker allocate gigabytes.
func TestAnIndexFarPastAnArraysEndIsAnError(t *testing.T) {
	input := value(t, `{"id":20000000}`)
	for _, text := range []string{
		`.orders[.id] = 1`, `.orders[20000000] = 1`, `.orders[2e7] |= 1`, `.orders[.id] += 1`, `.orders[.id] //= 1`, `.orders[.id].paid = true`,
		`setpath(["orders", .id]; 1)`, `pick(.orders[20000000])`, `.orders[3000000][3000000] = 1`,
	} {
		if _, err := run(text, input); err == nil || !strings.Contains(err.Error(), "the index") {
			t.Errorf("%s: %v, want an error about the index", text, err)
		}
	}
	_, err := Update(input, []any{"orders", 20000000}, func(any) (any, error) { return 1, nil })
	if err == nil || !strings.Contains(err.Error(), "the index 20000000") {
		t.Errorf("Update: %v, want an error about the index", err)
	}
}

// Otherwise a loop around one takes minutes to reach the limit.
func TestABuiltinPaysForTheArrayThatItGoesThrough(t *testing.T) {
	items := make([]any, 100_000)
	for i := range items {
		items[i] = i
	}
	for _, builtin := range []string{"max", "sort"} {
		if _, err := run(builtin, items); err != nil {
			t.Errorf("%s: %v", builtin, err)
		}
		if _, err := run(`. as $l | reduce range(300) as $i (0; $l | `+builtin+`) | 0`, items); !errors.Is(err, errBudget) {
			t.Errorf("%s in a loop: %v", builtin, err)
		}
	}
	if _, err := run(`. as $l | reduce range(300) as $i (0; $l | length)`, items); err != nil {
		t.Errorf("length in a loop: %v", err)
	}
}

func TestNothingOutsideTheWorkflowCanBeRead(t *testing.T) {
	for _, text := range []string{`env.HOME`, `$ENV.HOME`, `{$ENV}`, `input`, `[inputs]`, `input_filename`, `import "a" as a; .`} {
		if _, err := Compile(text); err == nil {
			t.Errorf("%s compiles", text)
		}
	}
	got, err := run(`[now, (now | strflocaltime("%F %T %z")), (now | localtime | mktime)]`, nil)
	if want := `[86400,"1970-01-02 00:00:00 +0000",86400]`; err != nil || Text(got) != want {
		t.Errorf("got %s, %v, want %s", Text(got), err, want)
	}
}

func TestNumbersKeepTheirDigits(t *testing.T) {
	got, err := run(`[.id, .id + 1, .price]`, value(t, `{"id":9007199254740993,"price":10.10}`))
	if want := `[9007199254740993,9007199254740994,10.10]`; err != nil || Text(got) != want {
		t.Errorf("got %s, %v, want %s", Text(got), err, want)
	}
}

func TestMergeKeepsEqualItemsAndLeavesItsArgumentsAlone(t *testing.T) {
	const before = `{"items":[5,5],"o":{"a":1}}`
	base := value(t, before)
	got := Merge(base, value(t, `{"items":[5,5.0,7,7],"o":{"b":2}}`))
	if want := `{"items":[5,5,7,7],"o":{"a":1,"b":2}}`; Text(got) != want || Text(base) != before {
		t.Errorf("got %s and left %s, want %s", Text(got), Text(base), want)
	}
}
