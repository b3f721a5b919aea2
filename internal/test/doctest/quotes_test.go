package doctest

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

// compiledFixtures are the places under testdata whose Go files a test compiles.
var compiledFixtures = []string{
	"codegen/testdata/good",
	"codegen/testdata/protobuf",
	"codegen/testdata/run",
	"codegen/sagavet/testdata",
	"internal/test/outside/testdata",
}

// selfCompiling lists the pages whose blocks are whole files, each under its name. The tests of package codegen build the
// first, and those of package outside the second.
var selfCompiling = []string{"docs/directives.md", "docs/tutorial.md"}

// unindent returns text's lines without their indentation, each between two line ends.
func unindent(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString("\n" + strings.TrimSpace(line))
	}
	return b.String() + "\n"
}

func quoted(block string, sources []string) bool {
	lines := unindent(block)
	return strings.TrimSpace(block) != "" && slices.ContainsFunc(sources, func(s string) bool { return strings.Contains(s, lines) })
}

// compiledSources returns the unindented text of every Go file that the tests compile.
func compiledSources(t *testing.T) (sources []string) {
	t.Helper()
	var format string
	for _, files := range []string{"GoFiles", "TestGoFiles", "XTestGoFiles"} {
		format += "{{range ." + files + "}}{{$.Dir}}/{{.}}\n{{end}}"
	}
	list := exec.CommandContext(t.Context(), "go", "list", "-e", "-find", "-f", format, "./...")
	list.Dir, list.Stderr = root, t.Output()
	names, err := list.Output()
	must(t, err)
	for name := range strings.FieldsFuncSeq(string(names), func(r rune) bool { return r == '\n' }) {
		text, err := os.ReadFile(name)
		must(t, err)
		sources = append(sources, unindent(string(text)))
	}

	must(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() || !slices.ContainsFunc(compiledFixtures, func(dir string) bool { return strings.HasPrefix(name, dir+"/") }) {
			return err
		}
		text, err := fs.ReadFile(repository, name)
		files := []txtar.File{{Name: name, Data: text}}
		if path.Ext(name) == ".txtar" {
			files = txtar.Parse(text).Files
		}
		for _, f := range files {
			if path.Ext(f.Name) == ".go" {
				sources = append(sources, unindent(string(f.Data)))
			}
		}
		return err
	}))
	return sources
}

func TestGoBlocksQuoteCompiledCode(t *testing.T) {
	sources := compiledSources(t)
	for _, p := range manual(t) {
		for _, block := range p.code {
			first, _, _ := strings.Cut(block.text, "\n")
			if slices.Contains(selfCompiling, p.name) && strings.HasPrefix(first, "// ") && path.Ext(first) == ".go" {
				continue
			}
			if !quoted(block.text, sources) {
				t.Errorf("%s:%d: no compiled Go file has these lines:\n%s", p.name, block.line, block.text)
			}
		}
	}
}

func TestOnlyWholeConsecutiveLinesAreAQuote(t *testing.T) {
	sources := []string{unindent("func f() {\n\tx := one()\n\ttwo(x)\n}\n")}
	for block, want := range map[string]bool{
		"x := one()\ntwo(x)\n": true,
		"    two(x)\n}\n":      true,
		"one()\n":              false,
		"x :=  one()\n":        false,
		"x := one()\n}\n":      false,
		"":                     false,
	} {
		code := parse("a.md", "```sh\nls\n```\n```go\n"+block+"```\nprose\n").code
		if len(code) != 1 || quoted(code[0].text, sources) != want {
			t.Errorf("the block %q was read as %v; want one block, and quoted = %v", block, code, want)
		}
	}
}

func TestReadmeOpensWithAWholeSagaInUnder40Lines(t *testing.T) {
	code := manual(t)[0].code
	if len(code) == 0 {
		t.Fatal("the README has no Go block")
	}
	if n := strings.Count(code[0].text, "\n"); n >= 40 {
		t.Errorf("the README's first block has %d lines", n)
	}
	for _, part := range []string{"//go:generate", "//saga:rollback=", "//saga:workflow", "func main()"} {
		if !strings.Contains(code[0].text, part) {
			t.Errorf("the README's first block lacks %s", part)
		}
	}
}
