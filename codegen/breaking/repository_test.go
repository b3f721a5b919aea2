package breaking

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/internal/lists"
)

// A repository is a git work tree that a test has made, in a directory that has nothing else.
type repository struct {
	*testing.T
	dir string
}

// files are contents by path. The empty content stands for a file or a directory that is deleted.
type files map[string]string

func newRepository(t *testing.T) repository {
	t.Parallel()
	r := repository{t, filepath.Join(t.TempDir(), "repo")}
	r.must(os.Mkdir(r.dir, 0o777))
	r.git("init", "-q")
	return r
}

// in returns a directory beside or below the repository's.
func (r repository) in(dir string) repository { return repository{r.T, filepath.Join(r.dir, dir)} }

func (r repository) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r repository) read(path string) string {
	r.Helper()
	text, err := os.ReadFile(path)
	r.must(err)
	return string(text)
}

func (r repository) write(contents files) {
	r.Helper()
	for name, text := range contents {
		path := filepath.Join(r.dir, name)
		if text == "" {
			r.must(os.RemoveAll(path))
			continue
		}
		r.must(os.MkdirAll(filepath.Dir(path), 0o777))
		r.must(os.WriteFile(path, []byte(text), 0o666))
	}
}

func (r repository) run(program string, args ...string) {
	r.Helper()
	cmd := exec.CommandContext(r.Context(), program, args...)
	cmd.Dir = r.dir
	cmd.Env = append(cmd.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	if out, err := cmd.CombinedOutput(); err != nil {
		r.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
}

func (r repository) git(args ...string) {
	r.Helper()
	r.run("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}, args...)...)
}

func (r repository) commit(contents files) {
	r.Helper()
	r.write(contents)
	r.git("add", "-A")
	r.git("commit", "-q", "--allow-empty", "-m", "Change something")
}

// newShop returns a repository with a module that depends on this checkout, with the same versions of everything else.
func newShop(t *testing.T) repository {
	r := newRepository(t)
	root, err := filepath.Abs("../..")
	r.must(err)
	mod := strings.Replace(r.read(filepath.Join(root, "go.mod")), "module github.com/sagagen/saga", "module example.com/shop", 1)
	mod += "\nrequire github.com/sagagen/saga v0.0.0\n\nreplace github.com/sagagen/saga => " + root + "\n"
	r.write(files{"go.mod": mod, "go.sum": r.read(filepath.Join(root, "go.sum"))})
	return r
}

// snapshot returns every file below the directory, those of git included, with its time.
func (r repository) snapshot() files {
	r.Helper()
	all := files{}
	r.must(filepath.WalkDir(r.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			all[path] = info.ModTime().String() + r.read(path)
		}
		return err
	}))
	return all
}

// check returns the findings against a ref, and fails the test if finding them changes a file.
func (r repository) check(cfg codegen.Config, ref string, patterns ...string) ([]string, error) {
	r.Helper()
	before := r.snapshot()
	cfg.Dir = filepath.Join(r.dir, cfg.Dir)
	diagnostics, err := Check(r.Context(), cfg, ref, patterns...)
	if !maps.Equal(before, r.snapshot()) {
		r.Error("the work tree or the repository has changed")
	}
	var found []string
	for _, d := range diagnostics {
		found = append(found, d.String())
	}
	return found, err
}

// findings is check against HEAD from a directory of the repository, where that must succeed.
func (r repository) findings(dir string, patterns ...string) []string {
	r.Helper()
	found, err := r.check(codegen.Config{Dir: dir}, "HEAD", patterns...)
	r.must(err)
	return found
}

// expect checks that there is a finding for each wanted text, which it contains, and no other.
func expect(t *testing.T, found []string, want ...string) {
	t.Helper()
	ok := len(found) == len(want)
	for i := 0; ok && i < len(want); i++ {
		ok = strings.Contains(found[i], want[i])
	}
	if !ok {
		t.Errorf("found:\n\t%s\nwant findings that contain:\n\t%s", strings.Join(found, "\n\t"), strings.Join(want, "\n\t"))
	}
}

// A change is two versions of a package's declarations, and the findings between them.
type change struct {
	name, before, after string
	want                []string
}

// checkChanges gives each change a package of its own, and compares them all in one run. The declarations follow the
// common ones, and have ~ for a backquote.
func (r repository) checkChanges(common string, changes []change) {
	before, after := files{}, files{}
	dirOf := func(c change) string { return strings.Join(strings.FieldsFunc(c.name, isSeparator), "_") }
	for _, c := range changes {
		path := dirOf(c) + "/p.go"
		before[path] = strings.ReplaceAll(common+c.before, "~", "`")
		after[path] = strings.ReplaceAll(common+c.after, "~", "`")
	}
	r.commit(before)
	r.write(after)
	found := r.findings(".", "./...")
	for _, c := range changes {
		r.Run(c.name, func(t *testing.T) {
			expect(t, lists.Filter(found, func(line string) bool { return strings.HasPrefix(line, dirOf(c)+string(filepath.Separator)) }), c.want...)
		})
	}
}

func isSeparator(r rune) bool { return strings.ContainsRune(" ,'=", r) }

func want(texts ...string) []string { return texts }
