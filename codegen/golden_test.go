package codegen

import (
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/sagagen/saga/codegen/internal/load"
)

var update = flag.Bool("update", false, "rewrite the golden cases' expectations")

// A goldenCase is an archive in testdata/good or testdata/bad. It holds source files, and what is expected of them: the
// generated files, or a file named diagnostics. Its comment may have these lines:
//
//	tags: LIST    build tags to generate with
//	mock: HOW     see mockModes
type goldenCase struct {
	name, file string
	archive    *txtar.Archive
}

func goldenCases(tb testing.TB, kind string) []goldenCase {
	tb.Helper()
	files, err := filepath.Glob(filepath.Join("testdata", kind, "*.txtar"))
	must(tb, err)
	if len(files) == 0 {
		tb.Fatalf("no cases in testdata/%s", kind)
	}
	var cases []goldenCase
	for _, file := range files {
		cases = append(cases, readCase(tb, kind, strings.TrimSuffix(filepath.Base(file), ".txtar")))
	}
	return cases
}

func readCase(tb testing.TB, kind, name string) goldenCase {
	tb.Helper()
	file := filepath.Join("testdata", kind, name+".txtar")
	archive, err := txtar.ParseFile(file)
	must(tb, err)
	return goldenCase{name, file, archive}
}

func (c goldenCase) setting(key string) string {
	for line := range strings.Lines(string(c.archive.Comment)) {
		if value, ok := strings.CutPrefix(line, key+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func isExpectation(f txtar.File) bool {
	return f.Name == "diagnostics" || path.Base(f.Name) == load.GeneratedFile
}

func (c goldenCase) sources() []txtar.File {
	return slices.DeleteFunc(slices.Clone(c.archive.Files), isExpectation)
}

func (c goldenCase) expectations() []txtar.File {
	return slices.DeleteFunc(slices.Clone(c.archive.Files), func(f txtar.File) bool { return !isExpectation(f) })
}

// extract writes files into the case's own directory of the module.
func (c goldenCase) extract(tb testing.TB, m module, files []txtar.File) {
	tb.Helper()
	for _, f := range files {
		m.write(tb, path.Join(c.name, f.Name), string(f.Data))
	}
}

// outcome generates the case, with env added to the environment, and returns the result in the form of its expectations.
func (c goldenCase) outcome(tb testing.TB, m module, env ...string) []txtar.File {
	tb.Helper()
	cfg := Config{Dir: m.path(c.name), Tags: strings.Fields(c.setting("tags")), Env: append(os.Environ(), env...)}
	result, err := Generate(tb.Context(), cfg, "./...")
	must(tb, err)

	var got []txtar.File
	for _, f := range result.Files {
		name, err := filepath.Rel(cfg.Dir, f.Path)
		must(tb, err)
		if f.Content != nil {
			got = append(got, txtar.File{Name: filepath.ToSlash(name), Data: f.Content})
		}
	}
	slices.SortFunc(got, func(a, b txtar.File) int { return strings.Compare(a.Name, b.Name) })
	var text []byte
	for _, d := range result.Diagnostics {
		text = fmt.Appendln(text, strings.ReplaceAll(d.String(), string(filepath.Separator), "/"))
	}
	if text != nil {
		got = append(got, txtar.File{Name: "diagnostics", Data: text})
	}
	return got
}

func (c goldenCase) compare(tb testing.TB, got []txtar.File) {
	tb.Helper()
	lines := func(files []txtar.File) []string {
		return append(strings.Split(string(txtar.Format(&txtar.Archive{Files: files})), "\n"), "(the end)")
	}
	gotLines, wantLines := lines(got), lines(c.expectations())
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			tb.Fatalf("%s differs at line %d of its expectations (-update rewrites them):\n got: %s\nwant: %s\n\n%s",
				c.file, i+1, gotLines[i], wantLines[i], strings.Join(gotLines[i:min(i+10, len(gotLines))], "\n"))
		}
	}
}

func TestGolden(t *testing.T) {
	m := newModule(t)
	for _, kind := range []string{"good", "bad"} {
		for _, c := range goldenCases(t, kind) {
			c.extract(t, m, c.sources())
			t.Run(kind+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				got := c.outcome(t, m)
				if len(got) == 0 || (got[len(got)-1].Name == "diagnostics") != (kind == "bad") {
					t.Fatalf("the outcome is not that of a %s case:\n%s", kind, txtar.Format(&txtar.Archive{Files: got}))
				}
				if *update {
					c.archive.Files = append(c.sources(), got...)
					must(t, os.WriteFile(c.file, txtar.Format(c.archive), 0o666))
				}
				c.compare(t, got)
			})
		}
	}
}
