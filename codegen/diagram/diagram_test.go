package diagram

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/internal/typed"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var (
	loadOnce sync.Once
	loaded   *source
)

func testSource(t *testing.T) *source {
	t.Helper()
	loadOnce.Do(func() {
		prog, err := typed.Load(t.Context(), codegen.Config{}, []string{"./testdata/flows", "./testdata/parts"})
		if err != nil || prog.Mistakes != nil {
			t.Fatal(err, prog)
		}
		loaded = index(prog.Roots)
	})
	if loaded == nil {
		t.Fatal("the test data did not load")
	}
	return loaded
}

func TestChartsMatchTheGoldenFiles(t *testing.T) {
	src := testSource(t)
	for _, w := range src.workflows {
		name := w.decl.Decl.Name.Name
		got, err := src.draw(name)
		if err != nil {
			t.Fatal(err)
		}
		path := filepath.Join("testdata", strings.ToLower(name)+".mmd")
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(path); err != nil || got != string(want) {
			t.Errorf("%s differs (%v); if this is right, run with -update:\n%s", path, err, got)
		}
	}
}

func TestSeveralWorkflowsShareOneChart(t *testing.T) {
	src := testSource(t)
	chart, err := src.draw("")
	if err != nil || strings.Count(chart, "flowchart") != 1 || strings.Count(chart, `["flows.`) != len(src.workflows)-1 || !strings.Contains(chart, `["parts.Checkout"]`) {
		t.Errorf("got %v and\n%s", err, chart)
	}
}

func TestAWorkflowIsChosenByAnyOfItsNames(t *testing.T) {
	src := testSource(t)
	for _, name := range []string{"Helpers", "flows.Helpers", "helpers.v2"} {
		if chart, err := src.draw(name); err != nil || !strings.HasPrefix(chart, "flowchart TD\n    n1([\"helpers.v2\"])") {
			t.Errorf("%s gave %v and\n%s", name, err, chart)
		}
	}
	if _, err := src.draw("Helper"); err == nil || !strings.Contains(err.Error(), "Branches, Commits, Helpers") {
		t.Errorf("an unknown name gave %v", err)
	}
}
