package codegen

import (
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/sagagen/saga/codegen/internal/load"
)

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)\n(.*?)```")

// TestManualsCodeCompiles builds the Go blocks of the manual, each of which opens with its file's name. A block that
// names a generated file is a quotation from it.
func TestManualsCodeCompiles(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.run(t, "go", "mod", "edit", "-module=example.com/shop")
	quotations := map[string]string{}
	for _, block := range goBlock.FindAllStringSubmatch(module("..").read(t, "docs/directives.md"), -1) {
		name, ok := strings.CutPrefix(block[1], "// ")
		switch {
		case !ok || path.Ext(name) != ".go":
			t.Fatalf("a block opens with %q, not with a file's name", block[1])
		case path.Base(name) == load.GeneratedFile:
			quotations[name] = block[2]
		default:
			m.write(t, name, block[2])
		}
	}

	m.regenerate(t)
	m.run(t, "go", "vet", "./...")
	for name, quotation := range quotations {
		if !strings.Contains(m.read(t, name), quotation) {
			t.Errorf("%s does not have the text that the manual quotes:\n%s", name, quotation)
		}
	}
	deps := m.run(t, "go", "list", "-deps", "./api")
	if !strings.Contains(deps, "example.com/shop/transfer") || strings.Contains(deps, "example.com/shop/ledger") {
		t.Errorf("the package that only starts workflows imports:\n%s", deps)
	}
}
