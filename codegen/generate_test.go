package codegen

import (
	"bytes"
	"os"
	"path"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

func TestOldOutputChangesNothing(t *testing.T) {
	c := readCase(t, "good", "packages")
	conflict := func(marker string) func(string) string {
		return func(fresh string) string {
			return strings.Replace(fresh, marker, marker+"<<<<<<< ours\n\t\"fmt\"\n=======\n\t\"os\"\n>>>>>>> theirs\n", 1)
		}
	}
	withClause := func(rest string) func(string) string {
		return func(fresh string) string { return packageClause.FindString(fresh) + "\n" + rest }
	}
	for name, spoil := range map[string]func(fresh string) string{
		"fresh":                 func(fresh string) string { return fresh },
		"empty":                 func(string) string { return "" },
		"binary":                func(string) string { return "\x00\xff\x00" },
		"cut short":             func(fresh string) string { return fresh[:len(fresh)/2] },
		"conflict in imports":   conflict("import (\n"),
		"conflict in a type":    conflict("interface {\n"),
		"another package name":  func(string) string { return "package aardvark\n" },
		"a missing import":      withClause(`import _ "example.com/cases/gone"`),
		"an import cycle":       withClause(`import _ "example.com/cases/packages/a"`),
		"other declarations":    withClause("type Amount chan int\ntype BankSteps func()\nvar gen, bankDebitDef int\n"),
		"a directive":           withClause("//saga:workflow\nfunc Old() {}\n"),
		"a different build tag": func(fresh string) string { return "//go:build never\n\n" + fresh },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newModule(t)
			c.extract(t, m, c.sources())
			for _, f := range c.expectations() {
				m.write(t, path.Join(c.name, f.Name), spoil(string(f.Data)))
			}
			c.compare(t, c.outcome(t, m))

			// The workflow's package alone, as when go generate reaches it first.
			files := generateFiles(t, Config{Dir: m.path("packages/a")})
			if len(files) != 1 || !bytes.Equal(files[0].Content, c.expectations()[0].Data) {
				t.Errorf("the workflow's package alone gives\n%s", files)
			}
		})
	}
}

func TestLineEndingsAndByteOrderMarksChangeNothing(t *testing.T) {
	for _, c := range []goldenCase{readCase(t, "good", "transfer"), readCase(t, "good", "build_tag"), readCase(t, "bad", "durations")} {
		var files []txtar.File
		for _, f := range c.sources() {
			files = append(files, txtar.File{Name: f.Name, Data: []byte("\ufeff" + strings.ReplaceAll(string(f.Data), "\n", "\r\n"))})
		}
		m := newModule(t)
		c.extract(t, m, files)
		c.compare(t, c.outcome(t, m))
	}
}

func TestOutputIsTheSameForEveryPlatform(t *testing.T) {
	m := newModule(t)
	for _, name := range []string{"platform_twins", "platform_files", "payloads"} {
		c := readCase(t, "good", name)
		c.extract(t, m, c.sources())
		c.compare(t, c.outcome(t, m, "GOOS=windows", "GOARCH=386"))
		c.compare(t, c.outcome(t, m, "GOOS=darwin", "GOARCH=arm64"))
	}
}

const oneStep = `package bank

import "context"

type Bank struct{}

//saga:step
func (*Bank) Debit(ctx context.Context, cents int) error { return nil }
`

const oneWorkflow = `package pay

import (
	"example.com/bank"
	"github.com/sagagen/saga/runtime"
)

//saga:workflow
func Pay(ctx runtime.Context, b bank.BankSteps) error { return b.Debit(ctx, 1) }
`

// splitModules returns a module with a workflow, whose steps are in the module in its subdirectory bank.
func splitModules(t *testing.T) module {
	m := newModule(t)
	m.write(t, "pay/pay.go", oneWorkflow)
	m.write(t, "bank/go.mod", "module example.com/bank\n\ngo 1.26.0\n")
	m.write(t, "bank/bank.go", oneStep)
	return m
}

func TestWorkspace(t *testing.T) {
	t.Parallel()
	m := splitModules(t)
	m.run(t, "go", "work", "init", ".", "./bank")
	for _, pattern := range []string{"./pay", "./bank"} {
		must(t, generateFiles(t, Config{Dir: string(m)}, pattern)[0].Write())
	}
	m.run(t, "go", "build", "./pay")
}

func TestVendoring(t *testing.T) {
	t.Parallel()
	m := splitModules(t)
	must(t, generateFiles(t, Config{Dir: m.path("bank")})[0].Write())
	m.run(t, "go", "mod", "edit", "-require=example.com/bank@v0.0.0", "-replace=example.com/bank=./bank")
	m.run(t, "go", "mod", "vendor")
	must(t, os.RemoveAll(m.path("bank"))) // only the vendored copy is left

	m.regenerate(t)
	m.run(t, "go", "build", "./pay")
}

func TestGoGenerate(t *testing.T) {
	t.Parallel()
	c := readCase(t, "good", "packages")
	m := newModule(t)
	c.extract(t, m, c.sources())
	for i, f := range c.expectations() {
		command := []string{"go tool sagagen", "go run github.com/sagagen/saga/cmd/sagagen"}[i%2]
		m.write(t, path.Join(c.name, path.Dir(f.Name), "generate.go"), packageClause.FindString(string(f.Data))+"\n\n//go:generate "+command+"\n")
	}
	m.run(t, "go", "generate", "./...")

	var got []txtar.File
	for _, f := range c.expectations() {
		got = append(got, txtar.File{Name: f.Name, Data: []byte(m.read(t, path.Join(c.name, f.Name)))})
	}
	c.compare(t, got)
}

func TestChangedSourceBreaksTheBuild(t *testing.T) {
	t.Parallel()
	c := readCase(t, "good", "transfer")
	m := newModule(t)
	for dir, change := range map[string][2]string{
		"rollback": {"Reclaim(ctx context.Context, p Payment)", "Reclaim(ctx context.Context, p Payment, r *Receipt)"},
		"workflow": {"req Request)", "req Request, more ...int)"}, // the generated call would still compile
	} {
		m.write(t, dir+"/transfer.go", strings.Replace(string(c.sources()[0].Data), change[0], change[1], 1))
		m.write(t, dir+"/saga_gen.go", string(c.expectations()[0].Data))
		if out, err := m.try(t, "go", "build", "./"+dir); err == nil || !strings.Contains(out, "saga_gen.go") {
			t.Errorf("after a change to the %s, the build says: %v\n%s", dir, err, out)
		}
	}
}

func TestPatternsThatNameNoPackageAreErrors(t *testing.T) {
	m := newModule(t)
	m.write(t, "bank/bank.go", oneStep)
	m.write(t, "empty/README", "")
	for pattern, want := range map[string]string{
		"./missing":                    "missing",
		"./empty":                      "no Go files",
		"./empty/...":                  "no packages match ./empty/...",
		"bank/bank.go":                 "not files",
		"github.com/dave/jennifer/jen": "in another module",
	} {
		if _, err := Generate(t.Context(), Config{Dir: string(m)}, pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error that says %q", pattern, err, want)
		}
	}
}
