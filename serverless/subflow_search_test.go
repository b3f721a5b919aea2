package serverless_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func caller(id, subflow string) string {
	return "id: " + id + "\nstates: [{name: S, type: operation, actions: [subFlowRef: " + subflow + "], end: true}]"
}

func TestAFileBringsTheSubflowsBelowIt(t *testing.T) {
	t.Parallel()
	const sub = "id: sub\n" + oneState
	for name, c := range map[string]struct {
		files     []string
		ids, lack string
	}{
		"in a subfolder":      {[]string{"a/b/c/d/s.yaml", sub, "a/other.sw.yaml", "mentions sub: [", "a/data.json", `{"id": "sub"}`}, "w sub", ""},
		"and theirs":          {[]string{"a/s.yaml", caller("sub", "next"), "b/n.yaml", caller("next", "last"), "l.yaml", "id: last\n" + oneState}, "w sub next last", ""},
		"beside it first":     {[]string{"s.yaml", sub, "backup/s.yaml", sub}, "w sub", ""},
		"two of one id":       {[]string{"a/s.yaml", sub, "b/c/s.yaml", sub}, "w", `the id "sub" is also that of`},
		"one that is broken":  {[]string{"a/s.yaml", "id: sub\nstates: ["}, "w", "invalid YAML"},
		"too deep, or hidden": {[]string{"a/b/c/d/e/s.yaml", sub, ".old/s.yaml", sub, "node_modules/s.yaml", sub}, "w", `no valid definition here has the id "sub"`},
	} {
		t.Run(name, func(t *testing.T) {
			defs := load(t, filepath.Join(folder(t, append(c.files, "w.yaml", caller("w", "sub"))...), "w.yaml"))
			if ids := strings.Join(defs.IDs(), " "); ids != c.ids {
				t.Errorf("it loaded %s, want %s", ids, c.ids)
			}
			if c.lack == "" {
				must(t, defs.Check())
			} else {
				wantError(t, defs.Check(), c.lack)
			}
		})
	}
}

func TestTheSearchForSubflowsLeavesOutALevelThatIsTooLarge(t *testing.T) {
	t.Parallel()
	dir := folder(t, "w.yaml", caller("w", "near"), "a/near.yaml", caller("near", "far"), "a/b/far.yaml", "id: far\n"+oneState, "z/z/0.json", "")
	for i := range 17 {
		path := filepath.Join(dir, "z", "z", fmt.Sprint(i, ".json"))
		must(t, os.WriteFile(path, nil, 0o644))
		must(t, os.Truncate(path, 1<<20))
	}
	defs := load(t, filepath.Join(dir, "w.yaml"))
	if !slices.Equal(defs.IDs(), []string{"w", "near"}) {
		t.Errorf("it loaded %q", defs.IDs())
	}
	if w := defs.Warnings(); len(w) != 1 || !strings.Contains(w[0].Message, `too much to search them all for "far"`) {
		t.Errorf("the warnings are %q", w)
	}
}
