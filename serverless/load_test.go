package serverless_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/serverless"
)

// wantProblems takes a line, a colon and a part of the message for each.
func wantProblems(t *testing.T, err error, want ...string) {
	t.Helper()
	problems, _ := errors.AsType[serverless.Problems](err)
	if !errors.Is(err, runtime.ErrInvalid) || !slices.EqualFunc(problems, want, func(p serverless.Problem, want string) bool {
		line, part, _ := strings.Cut(want, ": ")
		return p.File != "" && fmt.Sprint(p.Line) == line && strings.Contains(p.Message, part)
	}) {
		t.Errorf("got\n%v\nwant\n%s", err, strings.Join(want, "\n"))
	}
}

func loadText(t *testing.T, name, text string) error {
	t.Helper()
	_, err := serverless.Load(filepath.Join(folder(t, name, text), name))
	return err
}

const oneState = "states: [{name: S, type: inject, data: {}, end: true}]\n"

func TestCronIsLoadedByTheRulesOfSchedules(t *testing.T) {
	t.Parallel()
	load := func(cron string) error {
		return loadText(t, "w.yaml", "id: w\nspecVersion: '0.8'\nstart: {stateName: S, schedule: {cron: '"+cron+"'}}\n"+oneState)
	}
	if err := load("0 9 * * 6-7"); err != nil {
		t.Error(err)
	}
	wantProblems(t, load("0 0 30 2 *"), "3: no date matches")
	wantProblems(t, load("@every 1h"), "3: an interval")
}

func TestAllProblemsComeInOneRun(t *testing.T) {
	t.Parallel()
	wantProblems(t, loadText(t, "w.yaml", `id: w
start: {schedule: {cron: "61 * * * *"}}
functions:
  - {name: pay, operation: "a#b", type: rpc}
states:
  - name: S
    type: operation
    actions:
      - functionRef: Pay
        retryRef: often
        condition: ${ .a == }
    compensatedby: T
    transition: Nowhere
  - {name: T, type: sleep, duration: 5s, end: true}
  - {name: T, type: wait}
`), "2: invalid cron", `4: unsupported type "rpc"`, `9: undefined function "Pay"; did you mean "pay"?`, `10: undefined retry "often"`,
		"11: invalid jq", `12: did you mean "compensatedBy"?`, `13: undefined state "Nowhere"`, "14: not a valid ISO 8601 duration",
		`15: unknown type "wait"`, "15: already defined")
}

func TestABadDurationIsAlwaysRefused(t *testing.T) {
	t.Parallel()
	places := []string{
		"states: [{name: S, type: sleep, duration: '%s', end: true}]",
		oneState + "timeouts: {workflowExecTimeout: '%s'}",
		oneState + "timeouts: {stateExecTimeout: {total: '%s'}}",
		oneState + "timeouts: {eventTimeout: '%s'}",
		oneState + "retries: [{name: unused, delay: '%s'}]",
		oneState + "start: {schedule: 'R/%s'}",
	}
	for _, place := range places {
		must(t, loadText(t, "w.yaml", "id: w\n"+fmt.Sprintf(place, "P1DT0.5H")))
		for _, bad := range []string{"P", "PT", "-PT1S", "PT-1S", "PT30D", "P1S", "PT1S1M", "PT1M1M", "P1DT", "30", "P999Y", "PT1e3S"} {
			wantError(t, loadText(t, "w.yaml", "id: w\n"+fmt.Sprintf(place, bad)), "is not a valid ISO 8601 duration")
		}
	}
}

func TestVersions(t *testing.T) {
	t.Parallel()
	for _, head := range []string{"id: w", "key: w", "id: w\nspecVersion: 0.7", "id: w\nspecVersion: '0.8'", "name: w\nspecVersion: '0.9'"} {
		must(t, loadText(t, "w.yaml", head+"\n"+oneState))
	}
	if w := load(t, folder(t, "w.yaml", "id: w\nspecVersion: '1.0'\n"+oneState)).Warnings(); len(w) != 1 || !strings.Contains(w[0].Message, "read as 0.8") {
		t.Errorf("the warnings are %q", w)
	}
	wantProblems(t, loadText(t, "w.yaml", "id: w\nspecVersion: '0.6'\n"+oneState), "2: only Serverless Workflow 0.7 to 0.9")
	wantProblems(t, loadText(t, "w.yaml", "document: {dsl: 1.0.0, name: w}\ndo: []"), "1: this is a Serverless Workflow 1.0 document")
}

func TestIncludes(t *testing.T) {
	t.Parallel()
	const text = `id: w
functions: file://parts/functions.json
events: events.yaml
constants: constants.yaml
states: [{name: S, type: callback, action: {functionRef: f, condition: $CONST.on}, eventRef: E, end: true}]`
	files := []string{
		"w.yaml", text, "parts/functions.json", `{"functions": [{"name": "f", "operation": "sysout"}]}`,
		"resources/events.yaml", "- {name: E, type: e}", "constants.yaml", "on: true", "node_modules/x.sw.yaml", "[",
	}
	if ids := load(t, folder(t, files...)).IDs(); !slices.Equal(ids, []string{"w"}) {
		t.Errorf("the folder has %q", ids)
	}
	_, err := serverless.Load(folder(t, append(files, "resources/events.yaml", "\n- {name: E}")...))
	wantError(t, err, `events.yaml:2: the event "E" needs "type"`)
	wantProblems(t, loadText(t, "w.yaml", "id: w\nfunctions: http://127.0.0.1:1/f.json\n"+oneState), "2: loading never uses the network")
}

func TestAFileBringsTheSubflowsBesideIt(t *testing.T) {
	t.Parallel()
	files := []string{
		"w.yaml", "id: w\nstates: [{name: S, type: operation, actions: [subFlowRef: sub], end: true}]",
		"any-name.yaml", "id: sub\n" + oneState, "unrelated.yaml", "id: other\nstates: 7",
	}
	defs := load(t, filepath.Join(folder(t, files...), "w.yaml"))
	if must(t, defs.Check()); !slices.Equal(defs.IDs(), []string{"w", "sub"}) {
		t.Errorf("it loaded %q", defs.IDs())
	}
	defs = load(t, filepath.Join(folder(t, append(files, "any-name.yaml", "id: sub\nstates: 7")...), "w.yaml"))
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		wantProblems(t, defs.Register(env.Worker()), "2: states must be a list")
	})
}

func TestMalformedFiles(t *testing.T) {
	t.Parallel()
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for _, c := range []struct{ name, text, want string }{
		{"huge.yaml", "id: " + strings.Repeat("x", 2<<20), "1: larger than the limit of 1 MiB"},
		{"deep.json", strings.Repeat("[", 400_000), "1: nested deeper than the limit of 100"},
		{"deep.yaml", "a: " + strings.Repeat("[", 400_000), "1: nested deeper than the limit of 100"},
		{"bomb.yaml", bomb, "1: with any aliases expanded, is past the limit"},
		{"cycle.yaml", "a: &a [*a]", "1: nested deeper than the limit of 100"},
		{"empty.yaml", "# nothing\n", "1: the file is empty"},
		{"comma.json", "{\n\"id\": \"w\",\n}", "3: invalid JSON"},
		{"twice.yaml", "id: a\nid: b", "2: is already on line 1"},
		{"latin1.yaml", "id: w\nname: caf\xe9", "2: save the file as UTF-8"},
		{"indent.yaml", "id: w\nstates:\n  - name: a\n    type: inject\n  - name: b\n   type: inject\nname: w\n", "6: invalid YAML"},
	} {
		t.Run(c.name, func(t *testing.T) { wantProblems(t, loadText(t, c.name, c.text), c.want) })
	}
	_, err := serverless.Load(filepath.Join(t.TempDir(), "absent.yaml"))
	wantError(t, err, "absent.yaml: no such file")
}

func TestWrongOptions(t *testing.T) {
	t.Parallel()
	dir := folder(t, "w.yaml", "id: w\n"+oneState)
	for want, opts := range map[string][]serverless.Option{
		"is not a URI scheme":  {serverless.WithScripts("shop://", dir)},
		"two or more":          {serverless.WithScripts("s", dir)},
		"is not a folder":      {serverless.WithScripts("shop", filepath.Join(dir, "w.yaml"))},
		"is given twice":       {echo, serverless.WithScripts("TEST", dir)},
		"is nil":               {serverless.WithFunc("shop", nil)},
		"not an http or https": {serverless.WithSinkURL("broker/events")},
	} {
		_, err := serverless.Load(dir, opts...)
		wantError(t, err, want)
	}
}

func TestEveryWayOfSavingAFileGivesTheSameResult(t *testing.T) {
	t.Parallel()
	const text = "id: w\nstates:\n  - name: S\n    type: inject\n    data:\n      text: |\n        café 😀\n        two\n    end: true\n"
	var value map[string]any
	must(t, yaml.Unmarshal([]byte(text), &value))
	asJSON, err := json.MarshalIndent(value, "", "\t")
	must(t, err)
	wide := func(order binary.ByteOrder) func(string) string {
		return func(s string) string {
			var b bytes.Buffer
			must(t, binary.Write(&b, order, utf16.Encode([]rune("\uFEFF"+s))))
			return b.String()
		}
	}
	for way, save := range map[string]func(string) string{
		"plain":           func(s string) string { return s },
		"CRLF":            func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":              func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"byte-order mark": func(s string) string { return "\uFEFF" + s },
		"blank lines":     func(s string) string { return "\n\n" + strings.TrimSpace(s) },
		"UTF-16LE":        wide(binary.LittleEndian),
		"UTF-16BE":        wide(binary.BigEndian),
	} {
		for name, plain := range map[string]string{"w.yaml": text, "W.YML": "---\n" + text + "...\n", "w.json": string(asJSON), "json.yaml": string(asJSON)} {
			t.Run(way+" "+name, func(t *testing.T) {
				defs := load(t, folder(t, name, save(plain)))
				sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
					must(t, defs.Register(env.Worker()))
					got, err := gen.Execute[json.RawMessage](t.Context(), env.Client(), &gen.Workflow{Name: "w"}, nil, nil)
					must(t, err)
					wantJSON(t, got, `{"text": "café 😀\ntwo\n"}`)
				})
			})
		}
	}
}

// FuzzLoad wants a definition that can be drawn, or else problems that each have their place.
func FuzzLoad(f *testing.F) {
	for _, s := range scenarios(f) {
		f.Add([]byte(definitionText(f, "main", s.Main)), false)
	}
	f.Add([]byte(`{"id": "w", "states": [{"name": "S", "type": "sleep", "duration": "PT1S", "end": true}]}`), true)
	for _, path := range []string{"testdata/dialect-seed.sw.yaml", "testdata/diagram/claim.sw.yaml"} {
		load(f, path) // a seed that is refused reaches little
		f.Add([]byte(read(f, path)), false)
	}
	f.Add([]byte("id:\u00a0w\nname: “w”\n\u00a0"+oneState), false)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte, isJSON bool) {
		path := filepath.Join(dir, map[bool]string{false: "w.yaml", true: "w.json"}[isJSON])
		must(t, os.WriteFile(path, data, 0o644))
		defer os.Remove(path) //nolint:errcheck // the folder goes with the test
		defs, err := serverless.Load(path)
		if err == nil {
			wantSoundDrawings(t, defs)
			return
		}
		problems, _ := errors.AsType[serverless.Problems](err)
		if len(problems) == 0 || slices.ContainsFunc(problems, func(p serverless.Problem) bool { return p.File == "" || p.Line < 1 || p.Message == "" }) {
			t.Errorf("a problem has no place: %v", err)
		}
	})
}
