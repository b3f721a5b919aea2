package source

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"

	utf "golang.org/x/text/encoding/unicode"
)

// wantProblem takes a line, a colon and a part of the message.
func wantProblem(t *testing.T, text string, got *Problem, want string) {
	t.Helper()
	line, part, _ := strings.Cut(want, ": ")
	if got == nil || fmt.Sprint(got.Line) != line || !strings.Contains(got.Message, part) {
		t.Errorf("%.80q: got %v, want %s", text, got, want)
	}
}

func TestBrokenJSONIsRefusedWithItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": 1,\n\"b\": 2,\n}":         "4: the trailing comma on line 3",
		"{\"a\": [1,\n]}":                    "2: the trailing comma on line 1",
		"{\"a\": 1},":                        "1: a trailing comma",
		"{\"a\": 1, // one\n\"b\": 2}":       "1: a comment",
		"{\"a\":\n/* one */ 1}":              "2: a comment",
		"{\"a\": 1}\n# one":                  "2: a comment",
		"{\"a\":\n“x”}":                      "2: a curly quote (“)",
		"{\"a\": \"x”\n}":                    "1: a curly quote (”)",
		"{\"a\": \"x”, \"b\": 1}":            "1: a curly quote (”)",
		"{\"a\": 'x'}":                       "1: not single quotes",
		"{\"a\":\n\u00a01}":                  "2: a no-break space (U+00A0)",
		"{\"a\": 1}\u200b":                   "1: a zero-width space (U+200B)",
		"{\"a\": 1\n\"b\": 2}":               "2: a comma is missing after the value on line 1",
		"{\"a\": 1, b: 2}":                   "1: a key needs double quotes",
		"{\"a\": 1,000}":                     "1: a number cannot have a comma",
		"{\"a\": 007}":                       "1: a leading zero",
		"{\"a\": True}":                      "1: True is not a value",
		"{\"a\": −1}":                        "1: the character '−'",
		`{"a": "C:\Users"}`:                  `1: must be written \\`,
		"{\"a\": \"x\ty\"}":                  `1: must be written \t`,
		"{\"a\": \"x\ny\"}":                  "1: not closed on its line",
		"{\"a\": 1}\n{\"a\": 2}":             "2: there can be only one",
		"{\"a\": [\n1":                       "2: a closing bracket or quote is missing",
		"{\"a\":\r\n\"caf\xe9\"}":            "2: save the file as UTF-8",
		"\xff\xfe\n\x00\"\x00\x3d\xd8\"\x00": "2: half of a character",
		"```json\n{}\n```":                   "1: Markdown",
		" \n":                                "1: empty",
	} {
		for _, name := range []string{"in.json", "in", "in.yaml"} {
			_, _, problem := ParseInput(name, []byte(text))
			wantProblem(t, text, problem, want)
		}
	}
	_, _, problem := ParseInput("in.txt", []byte("a: 1"))
	wantProblem(t, "a: 1", problem, "1: only from a file named .yaml")
}

func TestValidJSONIsPassedOnAtAnySizeAndDepth(t *testing.T) {
	for _, text := range []string{
		"null", `"a: b"`, `{"z": 1.10, "a": 12345678901234567890.123456789, "e": 1e400, "s": "\ud83d\ude00<` + "\u00a0\u2028" + `"}`,
		strings.Repeat("[", 10_000) + strings.Repeat("]", 10_000),
		"[" + strings.Repeat("0,", fileLimits.nodes) + `"` + strings.Repeat("x", fileLimits.text) + `"]`,
	} {
		// Even a name that allows YAML does not bring YAML's rules.
		if got, warnings, problem := ParseInput("in.yaml", []byte(text)); string(got) != text || warnings != nil || problem != nil {
			t.Errorf("%.80q became %.80q, %v, %v", text, got, warnings, problem)
		}
	}
}

func TestADoubtfulKeyInJSONIsPassedOnWithAWarning(t *testing.T) {
	for text, want := range map[string]string{
		"{\"a\": {\"b\": 1,\n\"b\": 2}}": `2: the key "b" is already on line 1`,
		"{\"a\u200b\": 1}":               "1: a zero-width space",
	} {
		got, warnings, _ := ParseInput("in.json", []byte(text))
		if string(got) != text || len(warnings) != 1 {
			t.Fatalf("%q became %q, with %v", text, got, warnings)
		}
		wantProblem(t, text, warnings[0], want)
	}
}

func TestYAMLInputKeepsItsValues(t *testing.T) {
	for text, want := range map[string]string{
		"[1.10, 12345678901234567890123, 0.1234567890123456789012,]":  "[1.10,12345678901234567890123,0.1234567890123456789012]",
		"[+9007199254740993.01, -.50, 1., 1_000.000_000_000_000_001]": "[9007199254740993.01,-0.50,1,1000.000000000000001]",
		"[0x1F, 1_000, +1e3, no, 2024-01-02, ~, True, '007', <a>]":    `[31,1000,1e3,"no","2024-01-02",null,true,"007","<a>"]`,
		"a: &a {b: 1}\nc: {<<: *a, d: []}":                            `{"a":{"b":1},"c":{"b":1,"d":[]}}`,
		"a:\tAttention\u00a0:\u00a0n°\u00a05 “x”":                     "{\"a\":\"Attention\u00a0:\u00a0n°\u00a05 “x”\"}",
		"a: \"\u00a05\"\nb: |\n  \u00a0x":                             "{\"a\":\"\u00a05\",\"b\":\"\u00a0x\"}",
	} {
		if got, warnings, problem := ParseInput("in.YML", []byte(text)); string(got) != want || warnings != nil {
			t.Errorf("%q became %s, %v, %v; want %s", text, got, warnings, problem, want)
		}
	}
}

func TestBrokenYAMLIsRefusedWithItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"a:\u00a0 1\nb: 2":                          "1: a no-break space (U+00A0)",
		"a: x\u00a0y\nb:\u00a02\nc: 3\nd: x\u00a0y": "2: a no-break space",
		"a:\n\u00a0\u00a0b: 1":                      "2: as part of a key",
		"a\u200b: 1":                                "1: a zero-width space",
		"a: 1\n\ufeffb: 2":                          "2: a byte-order mark",
		"a: {b:\u00a01}":                            "1: as part of a key",
		"a:\n  b:\u30001":                           "2: an unusual space (U+3000)",
		"a:\n  -\u00a0b":                            "2: as part of a text",
		"a: 5\u202f":                                "1: as part of a text",
		"a: 1\u200b0":                               "1: as part of a text",
		"a: \u00a0\"x\"":                            "1: as part of a text",
		"a: x\u00a0# note":                          "1: as part of a text",
		"a: \"x\"\u00a0\nb: 1":                      "1: a no-break space",
		"a: 1\nb: “x: y”":                           "2: a curly quote",
		"a:\n  b: 1\n\tc: 2":                        "3: not tabs",
		"a:\n\tb: 1":                                "2: not tabs",
		"a: 1\na: 2":                                "2: already on line 1",
		"a: !!bool yes":                             "1: true or false",
	} {
		_, _, problem := ParseInput("in.yaml", []byte(text))
		wantProblem(t, text, problem, want)
		_, problem = Parse("w.yaml", []byte(text))
		wantProblem(t, text, problem, want)
	}
	for text, want := range map[string]string{"a: 0123": "1: quote it", "a:\n- .inf": "2: not a number that JSON can hold"} {
		_, _, problem := ParseInput("in.yaml", []byte(text))
		wantProblem(t, text, problem, want)
	}
}

func TestDoubtfulTextIsRefusedInAnInputAndIsAWarningInADefinition(t *testing.T) {
	for text, want := range map[string]string{"a: 1\nb: EUR\u00a0": "2: a no-break space", "a: [“EUR”]": "1: a curly quote"} {
		_, _, problem := ParseInput("in.yaml", []byte(text))
		wantProblem(t, text, problem, want)
		root, problem := Parse("w.yaml", []byte(text))
		if problem != nil || len(root.Warnings) != 1 {
			t.Fatalf("%q: got %v, %v", text, root, problem)
		}
		wantProblem(t, text, root.Warnings[0], want)
	}
}

func TestNoInvisibleCharacterPassesForIndentation(t *testing.T) {
	for r := rune(0); r <= 0xFFFF; r++ {
		// YAML has these three as line breaks.
		if IsInvisible(r) && r != '\u0085' && !unicode.In(r, unicode.Zl, unicode.Zp) {
			text := fmt.Sprintf("a:\n%cb: 1", r)
			_, problem := Parse("w.yaml", []byte(text))
			wantProblem(t, text, problem, fmt.Sprintf("2: %U", r))
		}
	}
}

// FuzzParseInput wants JSON or a problem with its line, and the same from the text in UTF-16.
func FuzzParseInput(f *testing.F) {
	for _, seed := range []string{`{"a": [1.0, "é"], "a": null}`, "a: &a [+.5, x\u00a0y]\nb: *a", "a:\u00a01\n\tb: “c”", "[1,]"} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, isYAML bool) {
		name := map[bool]string{false: "in.json", true: "in.yaml"}[isYAML]
		got, _, problem := ParseInput(name, []byte(text))
		if problem != nil {
			if problem.Line < 1 {
				t.Errorf("%v has no line", problem)
			}
			return
		}
		if !json.Valid(got) {
			t.Errorf("%q is not JSON", got)
		}
		if strings.ToValidUTF8(text, "") != text || strings.ContainsAny(text, "\x00\ufeff") {
			return
		}
		wide, _ := utf.UTF16(utf.LittleEndian, utf.UseBOM).NewEncoder().String(text)
		if again, _, problem := ParseInput(name, []byte(wide)); string(again) != string(got) {
			t.Errorf("in UTF-16 it gives %q, %v, and not %q", again, problem, got)
		}
	})
}
