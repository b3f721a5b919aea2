package sagavet

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagagen/saga/codegen"
)

var (
	typeSeed  = flag.Uint64("types.seed", 1, "the seed of the random types")
	typeCount = flag.Int("types.count", 600, "how many random types to try")
)

// TestRandomTypesAreRefusedFlaggedOrComeBackEqual holds the generator and vet to what encoding/json does with values in
// a compiled program. A type that neither objects to must come back equal, and one that is refused must not.
func TestRandomTypesAreRefusedFlaggedOrComeBackEqual(t *testing.T) {
	rng := rand.New(rand.NewPCG(*typeSeed, 0))
	cases := make([]*randomCase, *typeCount)
	for i := range cases {
		cases[i] = newRandomCase(rng, i)
	}
	cfg := codegen.Config{Dir: newProgramModule(t)}

	caseAt := writeCases(t, cfg.Dir, cases)
	result, err := codegen.Generate(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range result.Diagnostics {
		if !strings.Contains(d.Message, "cannot be stored as JSON") || strings.Contains(d.Message, "does not compile") {
			t.Fatalf("the random source has a mistake: %s", d)
		}
		caseAt[d.Pos.Line].refusal = d.Message
	}

	caseAt = writeCases(t, cfg.Dir, cases)
	findings, err := Check(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range findings {
		if strings.HasSuffix(f.Message, "[lossy]") {
			caseAt[f.Pos.Line].finding = f.Message
		} else if f.Message != staleMessage {
			t.Fatalf("unexpected: %s", f)
		}
	}

	run := exec.CommandContext(t.Context(), "go", "run", "-gcflags=-N -l", ".")
	run.Dir = cfg.Dir
	out, err := run.CombinedOutput()
	outcomes := strings.Split(strings.TrimSpace(string(out)), "\n")
	if err != nil || len(outcomes) != len(cases) {
		t.Fatalf("running the program: %v\n%s", err, out)
	}

	classes := map[string]int{}
	for i, c := range cases {
		switch isEqual := outcomes[i] == "equal"; {
		case c.refusal != "" && isEqual:
			t.Errorf("this comes back equal, but is refused: %s\n%s", c.refusal, c.source())
		case c.refusal != "":
			classes["refused"]++
		case c.finding != "":
			classes["flagged"]++
		case isEqual:
			classes["equal"]++
		default:
			t.Errorf("this is neither refused nor flagged, but does not come back: %s\n%s", outcomes[i], c.source())
		}
	}
	t.Log(classes)
	for _, class := range []string{"refused", "flagged", "equal"} {
		if classes[class] < len(cases)/10 {
			t.Errorf("only %d of %d types are %s, which is too few to show anything", classes[class], len(cases), class)
		}
	}
}

// newProgramModule returns the directory of a module that depends on this checkout, and has the fixed part of the
// program.
func newProgramModule(t *testing.T) string {
	const saga = "github.com/sagagen/saga"
	root, err := filepath.Abs(filepath.Join("..", ".."))
	if err != nil {
		t.Fatal(err)
	}
	read := func(path ...string) string {
		text, err := os.ReadFile(filepath.Join(path...))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	dir := t.TempDir()
	mod := strings.Replace(read(root, "go.mod"), saga, "example.com/random", 1)
	writeFile(t, dir, "go.mod", fmt.Sprintf("%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", mod, saga, root))
	writeFile(t, dir, "go.sum", read(root, "go.sum"))
	writeFile(t, dir, "main.go", read("testdata", "round_trip.go.txt"))
	return dir
}

func writeFile(t *testing.T, dir, name, text string) {
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

// writeCases writes the random part of the program, with a step that has a parameter for each case that has not been
// refused. It returns the case that each line belongs to.
func writeCases(t *testing.T, dir string, cases []*randomCase) map[int]*randomCase {
	var lines []string
	caseAt := map[int]*randomCase{}
	add := func(c *randomCase, more ...string) {
		for _, line := range more {
			lines = append(lines, line)
			caseAt[len(lines)] = c
		}
	}
	add(nil, "package main", `import ("context"; "reflect")`, "type Service interface {", "//saga:step", "Take(ctx context.Context,")
	for _, c := range cases {
		if c.refusal == "" {
			add(c, fmt.Sprintf("p%d %s,", c.id, c.payload))
		}
	}
	add(nil, ") error }", "var cases = []reflect.Type{")
	for _, c := range cases {
		add(c, "reflect.TypeFor["+c.payload+"](),")
	}
	add(nil, "}")
	for _, c := range cases {
		add(c, c.declarations...)
	}
	writeFile(t, dir, "cases.go", strings.Join(lines, "\n"))
	return caseAt
}
