package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/breaking"
)

// A version is one state of every edit's package.
type version int

// The versions, in the order of their deployment. Healed is the edited code with its remedy, or else the old code.
const (
	old version = iota
	edited
	healed
)

// name is that of an edit's package.
func name(index int) string { return fmt.Sprintf("edit%02d", index) }

// A module is a scratch module in a git repository. Each version of the packages is generated and checked in the same
// directories, as a user's would be, and is then copied aside, so that one program can link them all.
type module struct {
	*testing.T
	dir      string
	findings map[version][]codegen.Diagnostic // of sagagen breaking, against the old version
}

func newModule(t *testing.T) *module {
	m := &module{T: t, dir: t.TempDir(), findings: map[version][]codegen.Diagnostic{}}
	root, err := filepath.Abs("../../..")
	m.must(err)
	mod := strings.Replace(m.read(root, "go.mod"), "module github.com/sagagen/saga", "module example.com/deploy", 1)
	m.write("go.mod", mod+"\nrequire github.com/sagagen/saga v0.0.0\n\nreplace github.com/sagagen/saga => "+root+"\n")
	m.write("go.sum", m.read(root, "go.sum"))
	m.write("witness/witness.go", m.read("testdata/witness/witness.go"))

	copies := map[string]string{}
	for _, v := range []version{old, edited, healed} {
		m.writeVersion(v, copies)
		if v == old {
			m.run("git", "init")
			m.run("git", "add", ".")
			m.run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Release")
			continue
		}
		m.findings[v], err = breaking.Check(t.Context(), codegen.Config{Dir: m.dir}, "HEAD", "./...")
		m.must(err)
	}
	for path, text := range copies {
		m.write(path, text)
	}
	m.write("driver/main.go", m.read("testdata/driver/main.go"))
	m.write("driver/edits.go", driverEdits())
	// Optimizing so many packages would take longer than running them.
	m.run("go", "build", "-buildvcs=false", "-gcflags=example.com/deploy/...=-N -l -dwarf=false", "-ldflags=-w", "-o", "bin/", "./driver")
	return m
}

// writeVersion puts a version in the directory shop, generates its code, and adds the files that the driver needs to copies.
func (m *module) writeVersion(v version, copies map[string]string) {
	m.must(os.RemoveAll(filepath.Join(m.dir, "shop")))
	dirOf := func(i int) string {
		if edits[i].moves && v == edited {
			return "shop/moved/" + name(i)
		}
		return "shop/" + name(i)
	}
	for i := range edits {
		m.write(dirOf(i)+"/shop.go", m.source(i, v))
	}
	result, err := codegen.Generate(m.Context(), codegen.Config{Dir: m.dir}, "./shop/...")
	m.must(err)
	if result.Diagnostics != nil {
		m.Fatalf("the generator refuses version %d: %v", v, result.Diagnostics)
	}
	for _, file := range result.Files {
		m.must(file.Write())
	}

	for i := range edits {
		if linked(i, v) != v {
			continue
		}
		dir := fmt.Sprintf("v%d/%s/", v, name(i))
		copies[dir+"shop.go"], copies[dir+"saga_gen.go"] = m.source(i, v), m.read(m.dir, dirOf(i), "saga_gen.go")
		if v == old {
			copies[dir+"client.go"] = withOwnNames(m.read("testdata/shop/client.go"), i)
		}
	}
}

// linked returns the version whose copy serves for v. Only an edit with a remedy in code has a healed version of its own.
func linked(index int, v version) version {
	if v == healed && edits[index].declare == nil {
		return old
	}
	return v
}

func (m *module) source(index int, v version) string {
	e, text := edits[index], m.read("testdata/shop/shop.go")
	for _, pairs := range []replacements{e.before, e.change, e.declare}[:linked(index, v)+1] {
		for i := 0; i < len(pairs); i += 2 {
			if !strings.Contains(text, pairs[i]) {
				m.Fatalf("%s: the source has no %q", e.row, pairs[i])
			}
			text = strings.ReplaceAll(text, pairs[i], pairs[i+1])
		}
	}
	return withOwnNames(text, index)
}

// withOwnNames numbers an edit's workflows and its queue, since all edits share one database.
func withOwnNames(text string, index int) string {
	for _, shared := range []string{"Purchase", "Checkout", "Quote", "vault"} {
		text = strings.ReplaceAll(text, shared, fmt.Sprintf("%s%02d", shared, index))
	}
	return text
}

// driverEdits returns the driver's list of packages.
func driverEdits() string {
	var imports, rows strings.Builder
	for i, e := range edits {
		var paths [3]string
		for _, v := range []version{old, edited, healed} {
			paths[v] = fmt.Sprintf("example.com/deploy/v%d/%s", linked(i, v), name(i))
			fmt.Fprintf(&imports, "import %sv%d %q\n", name(i), v, paths[v])
		}
		fmt.Fprintf(&rows, "{%q, registrations{%[1]sv0.Register, %[1]sv1.Register, %[1]sv2.Register}, %#v, %[1]sv0.Start, %[1]sv0.Approve, %[3]q},\n",
			name(i), paths, e.needs())
	}
	return "package main\n\n" + imports.String() + "\nvar edits = []edit{\n" + rows.String() + "}\n"
}

func (m *module) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *module) read(path ...string) string {
	m.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	m.must(err)
	return string(text)
}

func (m *module) write(name, text string) {
	m.Helper()
	path := filepath.Join(m.dir, name)
	m.must(os.MkdirAll(filepath.Dir(path), 0o777))
	m.must(os.WriteFile(path, []byte(text), 0o666))
}

func (m *module) run(program string, args ...string) {
	m.Helper()
	cmd := exec.CommandContext(m.Context(), program, args...)
	cmd.Dir, cmd.Env = m.dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	if out, err := cmd.CombinedOutput(); err != nil {
		m.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
}
