package codegen

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

// A mockMode is one way to run a mockgen.
type mockMode struct {
	name    string
	uber    bool
	reflect bool // it builds the package rather than parsing the file, which takes seconds
}

var (
	golangSource  = mockMode{name: "golang"}
	golangReflect = mockMode{name: "golangreflect", reflect: true}
	uberSource    = mockMode{name: "uber", uber: true}
	uberPackage   = mockMode{name: "uberpackage", uber: true, reflect: true}
)

// mockModes gives the meaning of a case's "mock:" line.
var mockModes = map[string][]mockMode{
	"":           {golangSource, uberSource},
	"in-package": {golangSource, uberSource}, // for names that no other package can import
	"reflect":    {golangSource, uberSource, golangReflect},
	"generic":    {uberSource, uberPackage}, // mockgen 1.6.0 is older than generics
}

var (
	packageClause = regexp.MustCompile(`(?m)^package (\S+)$`)
	interfaceDecl = regexp.MustCompile(`(?m)^type (\S+) interface \{$`)
)

// TestGoodCasesWork puts every good case, with the output that TestGolden holds it to, into one module. It mocks them,
// vets the lot, and runs testdata/run against them on the real engine.
func TestGoodCasesWork(t *testing.T) {
	if testing.Short() {
		t.Skip("builds two mockgens and a hundred packages")
	}
	m := newModule(t)
	m.requireUberMock(t)
	cases := goldenCases(t, "good")
	var tags []string
	for _, c := range cases {
		c.extract(t, m, c.archive.Files)
		tags = append(tags, strings.Fields(c.setting("tags"))...)
	}
	m.run(t, "go", "build", "-o", m.path("bin/golang/")+"/", "github.com/golang/mock/mockgen")
	m.run(t, "go", "build", "-o", m.path("bin/uber/")+"/", uberMock+"/mockgen")

	t.Run("mock", func(t *testing.T) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				modes, ok := mockModes[c.setting("mock")]
				if !ok {
					t.Fatalf("unknown setting mock: %s", c.setting("mock"))
				}
				for _, generated := range c.expectations() {
					for _, mode := range modes {
						mode.mock(t, m, c, generated)
					}
				}
			})
		}
	})

	t.Run("vet", func(t *testing.T) {
		m.run(t, "go", "vet", "-tags="+strings.Join(tags, ","), "./...")
	})

	t.Run("run", func(t *testing.T) {
		must(t, os.CopyFS(m.path("run"), os.DirFS("testdata/run")))
		if out := m.run(t, "go", "test", "-vet=off", "-timeout=1m", "-v", "./run"); !strings.Contains(out, "--- PASS") {
			t.Errorf("no test ran:\n%s", out)
		}
	})
}

// mock writes the mocks of one generated file, and assertions that they implement its interfaces. They go in a
// subdirectory named after the mode, unless the case wants them in its own package.
func (mode mockMode) mock(t *testing.T, m module, c goldenCase, generated txtar.File) {
	t.Helper()
	var interfaces []string
	for _, match := range interfaceDecl.FindAllSubmatch(generated.Data, -1) {
		interfaces = append(interfaces, string(match[1]))
	}
	if interfaces == nil {
		return
	}
	dir := path.Join(c.name, path.Dir(generated.Name))
	importPath := path.Join(scratchModule, dir)

	mockDir, mockPackage, mockPrefix := path.Join(dir, mode.name), mode.name, "Mock"
	imports, qualifier := fmt.Sprintf("import source %q\n", importPath), "source."
	var args []string
	if c.setting("mock") == "in-package" {
		mockDir, mockPackage, mockPrefix = dir, string(packageClause.FindSubmatch(generated.Data)[1]), mode.name+"Mock"
		imports, qualifier = "", ""
		var names []string
		for _, name := range interfaces {
			names = append(names, name+"="+mockPrefix+name)
		}
		args = append(args, "-self_package", importPath, "-mock_names", strings.Join(names, ","))
	}
	args = append(args, "-package", mockPackage, "-destination", path.Join(mockDir, mode.name+"_mock.go"))
	if mode.reflect {
		args = slices.Concat(args, []string{importPath, strings.Join(interfaces, ",")})
	} else {
		args = append(args, "-source", path.Join(c.name, generated.Name))
	}
	program := "bin/golang/mockgen"
	if mode.uber {
		program = "bin/uber/mockgen"
	}
	m.run(t, m.path(program), args...)

	assertions := fmt.Sprintf("package %s\n%s", mockPackage, imports)
	for _, name := range interfaces {
		assertions += fmt.Sprintf("var _ %s%s = (*%s%[2]s)(nil)\n", qualifier, name, mockPrefix)
	}
	m.write(t, path.Join(mockDir, mode.name+"_assertions.go"), assertions)
}
