package serverless_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/serverless"
)

// In each case the input's box must have a number for its kg. The files are gone before an instance runs.
func TestASchemaBringsTheFilesThatItRefersTo(t *testing.T) {
	t.Parallel()
	const box = `"properties": {"kg": {"type": "number"}}`
	root := func(id, ref string) string { return `{` + id + `"properties": {"box": {"$ref": "` + ref + `"}}}` }
	for name, files := range map[string][]string{
		"beside":         {"s/in.json", root("", "box.json"), "s/box.json", "{" + box + "}", "box.json", "{}"},
		"YAML":           {"s/in.json", root("", "a%20b/box.yaml#/$defs/box"), "s/a b/box.yaml", "$defs: {box: {properties: {kg: {$ref: ../../kg.yml}}}}", "kg.yml", "type: number"},
		"a cycle":        {"s/in.json", `{"properties": {"box": {"$ref": "box.json"}}, "$defs": {"kg": {"type": "number"}}}`, "s/box.json", `{"properties": {"kg": {"$ref": "in.json#/$defs/kg"}, "box": {"$ref": "box.json"}}}`},
		"class path":     {"s/in.json", root(`"$id": "classpath:s/in.json", `, "classpath:/s/box.json"), "s/box.json", "{" + box + "}"},
		"file URI":       {"s/in.json", root("", "file://s/box.json"), "s/box.json", "{" + box + "}"},
		"a URN for $id":  {"s/in.json", root(`"$id": "urn:shop:in", `, "box.json"), "s/box.json", "{" + box + "}"},
		"a URL for $id":  {"s/in.json", root(`"$id": "https://shop.invalid/in.json", `, "box.json"), "s/box.json", `{"$id": "https://shop.invalid/b", "$ref": "#/$defs/b", "$defs": {"b": {` + box + "}}}"},
		"by its $id":     {"s/in.json", root("", "https://shop.invalid/box.json"), "s/box.json", `{"$id": "https://shop.invalid/box.json", ` + box + "}"},
		"embedded":       {"s/in.json", root(`"$defs": {"b": {"$id": "box.json", `+box+`}, "unused": {"$ref": "absent.json"}}, `, "box.json"), "s/box.json", "{}"},
		"an older draft": {"s/in.json", root(`"$schema": "http://json-schema.org/draft-07/schema#", `, "box.json"), "s/box.json", `{"items": [{}], ` + box + "}"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := folder(t, append(files, "w.yaml", "id: w\ndataInputSchema: s/in.json\n"+oneState)...)
			defs := load(t, filepath.Join(dir, "w.yaml"))
			must(t, os.RemoveAll(dir))
			sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
				must(t, defs.Register(env.Worker()))
				run := func(input string) error {
					id, err := env.Client().Start(t.Context(), "w", json.RawMessage(input))
					must(t, err)
					return env.Client().Result(t.Context(), id, new(json.RawMessage))
				}
				must(t, run(`{"box": {"kg": 2}}`))
				wantError(t, run(`{"box": {"kg": "two"}}`), "at '/box/kg': got string, want number")
			})
		})
	}
}

func TestAReferenceThatCannotBeFollowedIsRefused(t *testing.T) {
	t.Parallel()
	for ref, want := range map[string]string{
		"absent.json":                   "w.yaml:3: the schema cannot refer to absent.json",
		"broken.json":                   "broken.json:2: invalid JSON",
		"box.json#/$defs/absent":        "w.yaml:3: invalid JSON Schema",
		"https://shop.invalid/box.json": "loading never uses the network",
	} {
		dir := folder(t, "w.yaml", "id: w\n"+oneState+"dataInputSchema: {schema: {$ref: '"+ref+"'}}", "broken.json", "{\n]", "box.json", "{}")
		_, err := serverless.Load(filepath.Join(dir, "w.yaml"))
		wantError(t, err, want)
	}
}
