package serverless_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/sagagen/saga/serverless"
)

// savedProject has a file of each kind that is read. EXT stands for the files' extension, and URL for the service's.
var savedProject = map[string]string{
	"w.sw": `id: w
dataInputSchema: schema.EXT
functions: functions.EXT
states:
  - name: S
    type: operation
    actions:
      - functionRef: {refName: find, arguments: {città: '${ .city + " é" }'}}
    end: true`,
	"functions": "functions:\n  - name: find\n    operation: api.EXT#trouvé",
	"schema":    "required: [city]\nproperties:\n  city:\n    $ref: city.EXT",
	"city":      "enum:\n  - Zürich 😀",
	"api": `openapi: 3.0.3
servers:
  - url: URL
paths:
  /find:
    get:
      operationId: trouvé
      parameters:
        - $ref: parameter.EXT`,
	"parameter": "name: città\nin: query\nschema:\n  type: string",
	"input":     "city: Zürich 😀",
}

// saveProject passes the text of each file through save, and returns the folder.
func saveProject(t *testing.T, ext, url string, save func(name, text string) string) string {
	t.Helper()
	var files []string
	for name, text := range savedProject {
		if text = strings.NewReplacer("EXT", ext, "URL", url).Replace(text); ext == "json" {
			var value any
			must(t, yaml.Unmarshal([]byte(text), &value))
			asJSON, err := json.MarshalIndent(value, "", "\t")
			must(t, err)
			text = string(asJSON)
		}
		files = append(files, name+"."+ext, save(name, text))
	}
	return folder(t, files...)
}

func TestEveryKindOfFileCanBeSavedInEveryWay(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		must(t, json.NewEncoder(w).Encode(r.URL.Query()))
	}))
	defer service.Close()
	wide := func(order unicode.Endianness, mark unicode.BOMPolicy) func(_, text string) string {
		return func(_, text string) string {
			text, err := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(text+"\n", "\n", "\r\n"))
			must(t, err)
			return text
		}
	}
	for way, save := range map[string]func(_, text string) string{
		"plain":               func(_, s string) string { return s },
		"CR":                  func(_, s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"a mark, and padding": func(_, s string) string { return "\uFEFF\n" + strings.ReplaceAll(s+"\n", "\n", "  \r\n\r\n") },
		"UTF-16LE":            wide(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":            wide(unicode.BigEndian, unicode.UseBOM),
		"UTF-16 with no mark": wide(unicode.LittleEndian, unicode.IgnoreBOM),
	} {
		for _, ext := range []string{"json", "yaml"} {
			t.Run(way+" "+ext, func(t *testing.T) {
				dir := saveProject(t, ext, service.URL, save)
				input, _, err := serverless.ParseInput("input."+ext, []byte(read(t, dir, "input."+ext)))
				must(t, err)
				l := work(t, load(t, filepath.Join(dir, "w.sw."+ext)))
				l.wantOutput(l.start("w", string(input)), `{"city": "Zürich 😀", "città": ["Zürich 😀 é"]}`)
			})
		}
	}
}

func TestAMistypedKeyInAnOpenAPIDocumentIsNotPassedOver(t *testing.T) {
	t.Parallel()
	for key, want := range map[string]string{`/* a */ "required"`: "a comment", "“required”": "a curly quote", "required\u00a0": "a no-break space"} {
		dir := saveProject(t, "json", "http://127.0.0.1:1", func(_, text string) string {
			return strings.Replace(text, `"in":`, key+`: true, "in":`, 1)
		})
		err := load(t, filepath.Join(dir, "w.sw.json")).Check()
		wantError(t, err, "line 2: ")
		wantError(t, err, want)
	}
}

func TestAMistakeInAnyFileOfADefinitionIsNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ ext, old, mistake, want string }{
		{"json", "\n}", ",\n}", "trailing comma"},
		{"json", "{\n", "{ // note\n", "a comment"},
		{"yaml", "\n  ", "\n\t", "not tabs"},
		{"yaml", "\n  ", "\n\u00a0\u00a0", "a no-break space"},
	} {
		for broken := range savedProject {
			// An OpenAPI document in JSON is also read as YAML, which allows such a comma.
			isAPI := broken == "api" || broken == "parameter"
			if broken == "input" || isAPI && c.want == "trailing comma" {
				continue
			}
			t.Run(fmt.Sprint(broken, " ", c.want), func(t *testing.T) {
				dir := saveProject(t, c.ext, "http://127.0.0.1:1", func(name, text string) string {
					if name == broken {
						return strings.Replace(text, c.old, c.mistake, 1)
					}
					return text
				})
				defs, err := serverless.Load(filepath.Join(dir, "w.sw."+c.ext))
				if err == nil {
					err = defs.Check()
				}
				wantError(t, err, broken+"."+c.ext)
				wantError(t, err, c.want)
			})
		}
	}
}
