package sagavet

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sagagen/saga/annotations"
	"github.com/sagagen/saga/codegen"
)

var wantComment = regexp.MustCompile("// want `(.*)`$")

// TestFindingsAreExactlyThoseMarked holds each line of the test data to its comment: one finding that matches, or, with
// no comment, none. The packages have no generated files, so this also shows that the checks do not need them.
func TestFindingsAreExactlyThoseMarked(t *testing.T) {
	files, err := filepath.Glob(filepath.Join("testdata", "*", "*.go"))
	if err != nil {
		t.Fatal(err)
	}
	wanted := map[string]*regexp.Regexp{}
	var patterns []string
	for _, file := range files {
		patterns = append(patterns, "./"+filepath.ToSlash(filepath.Dir(file)))
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(string(text), "\n") {
			if m := wantComment.FindStringSubmatch(line); m != nil {
				wanted[fmt.Sprintf("%s:%d", file, i+1)] = regexp.MustCompile(m[1])
			}
			if strings.HasPrefix(line, "//saga:") {
				wanted[filepath.Join(filepath.Dir(file), "saga_gen.go")+":1"] = regexp.MustCompile("run go generate")
			}
		}
	}

	findings, err := Check(t.Context(), codegen.Config{}, patterns...)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range findings {
		line := fmt.Sprintf("%s:%d", f.Pos.Filename, f.Pos.Line)
		if want := wanted[line]; want == nil || !want.MatchString(f.Message) {
			t.Errorf("unexpected: %s", f)
		}
		delete(wanted, line)
	}
	for line, want := range wanted {
		t.Errorf("%s: no finding matches %s", line, want)
	}
}

func TestAWaiverIsNoNearMissForTheGenerator(t *testing.T) {
	for _, check := range checks {
		for _, reason := range []string{"a reason", "step retries=3", "rollback=Refund"} {
			comment := fmt.Sprint(waiverMarker, " ", check, " ", reason)
			if directive, problems := annotations.Parse(comment); directive != nil || problems != nil {
				t.Errorf("%s parses as %v, %v", comment, directive, problems)
			}
		}
	}
}
