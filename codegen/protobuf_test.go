package codegen

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	// protobufModule lies under this module's path, so that its tests may import the internal packages.
	protobufModule = sagaModule + "/scratch"

	protobufRequirements = `
require (
	github.com/bufbuild/protocompile v0.14.1
	google.golang.org/protobuf v1.36.12
)
`
	protobufSums = `github.com/bufbuild/protocompile v0.14.1 h1:iA73zAf/fyljNjQKwYzUHD6AD4R8KMasmwa/FBatYVw=
github.com/bufbuild/protocompile v0.14.1/go.mod h1:ppVdAIhbr2H8asPk6k4pY7t9zB1OU5DoEw9xY/FUi1c=
google.golang.org/protobuf v1.36.12 h1:pJOKDDOyeXErUroCihFAd5LQuwXBSpVnKGrj5o/fwxc=
google.golang.org/protobuf v1.36.12/go.mod h1:HTf+CrKn2C3g5S8VImy6tdcUvCska2kB7j23XfzDpco=
`
)

// newProtobufModule returns a copy of testdata/protobuf, with the Go code of its .proto files.
func newProtobufModule(t *testing.T) module {
	t.Helper()
	m := newModule(t)
	m.write(t, "go.mod", strings.Replace(m.read(t, "go.mod"), scratchModule, protobufModule, 1)+protobufRequirements)
	m.write(t, "go.sum", m.read(t, "go.sum")+protobufSums)
	must(t, os.CopyFS(string(m), os.DirFS("testdata/protobuf")))
	m.compileProtoFiles(t)
	return m
}

func (m module) compileProtoFiles(t *testing.T) {
	t.Helper()
	m.run(t, "go", "run", "./protoc", "proto/shop.proto", "vault/vault.proto", "legacy/legacy.proto", "edits/edits.proto")
}

// TestProtobufMessages holds the tests of every package that need the protobuf module, which this module's own go.mod
// does not have. Those of the runtime are in testdata/protobuf/run.
func TestProtobufMessages(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a protobuf compiler")
	}
	m := newProtobufModule(t)
	for _, file := range generateFiles(t, Config{Dir: string(m)}, "./shop", "./plain", "./copied", "./desk", "./edits/...") {
		must(t, file.Write())
	}

	t.Run("a message that would lose data is refused", func(t *testing.T) {
		result, err := Generate(t.Context(), Config{Dir: m.path("refused")}, ".")
		must(t, err)
		var got []byte
		for _, d := range result.Diagnostics {
			got = fmt.Appendln(got, filepath.ToSlash(d.String()))
		}
		if *update {
			must(t, os.WriteFile("testdata/protobuf/refused/diagnostics", got, 0o666))
		} else if want := m.read(t, "refused/diagnostics"); string(got) != want {
			t.Errorf("got:\n%s\nwant (-update rewrites it):\n%s", got, want)
		}
	})

	t.Run("a package with nothing to register does not import protojson", func(t *testing.T) {
		if generated := m.read(t, "plain/saga_gen.go"); strings.Contains(generated, "protojson") {
			t.Errorf("it has:\n%s", generated)
		}
	})

	t.Run("the generated code and its mocks copy no lock", func(t *testing.T) {
		m.run(t, "go", "tool", "mockgen", "-source", "shop/saga_gen.go", "-package", "mocks", "-destination", "shop/mocks/mocks.go")
		m.run(t, "go", "vet", "-copylocks", "./shop/...")
	})

	t.Run("vet objects to a checkpoint or a side effect only if its message is not registered", func(t *testing.T) {
		out, _ := m.try(t, "go", "tool", "sagagen", "vet", "./shop", "./desk", "./effects")
		if findings := strings.Split(strings.TrimSpace(out), "\n"); len(findings) != 1 || !strings.Contains(out, "vault.Stray uses protobuf's opaque API") {
			t.Errorf("it printed:\n%s", out)
		}
	})

	t.Run("run", func(t *testing.T) {
		if out := m.run(t, "go", "test", "-vet=off", "-timeout=1m", "-v", "./run"); !strings.Contains(out, "--- PASS") {
			t.Errorf("no test ran:\n%s", out)
		}
	})

	t.Run("breaking reads what the edited proto files declare", func(t *testing.T) {
		m.run(t, "git", "init", "-q")
		m.run(t, "git", "add", "-A")
		m.run(t, "git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", "commit", "-qm", "Begin")
		for name, edits := range map[string]*strings.Replacer{
			"edits/edits.proto": strings.NewReplacer("string note = 2;", `reserved "note";`, "optional int32 tip = 6;", ""),
			"proto/shop.proto":  strings.NewReplacer("string voucher = 4;", `string coupon = 4 [json_name = "voucher"];`),
			"vault/vault.proto": strings.NewReplacer("repeated Receipt parts = 3;", "reserved parts;", "bytes signature", "bytes seal"),
		} {
			m.write(t, name, edits.Replace(m.read(t, name)))
		}
		m.compileProtoFiles(t)
		out, _ := m.try(t, "go", "tool", "sagagen", "breaking", "-against", "HEAD", "./shop", "./edits")
		var subjects []string
		for _, match := range regexp.MustCompile(`(?m)\[(\S+)\]$`).FindAllStringSubmatch(out, -1) {
			subjects = append(subjects, match[1])
		}
		if !slices.Equal(subjects, []string{"Before.tip", "Receipt.signature"}) {
			t.Errorf("it printed:\n%s", out)
		}
	})
}
