//go:build unix

package outside

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

const sagagen = sagaModule + "/cmd/sagagen"

// The snapshot's commit has a date that no real one has, so its version depends only on its files.
const (
	commitDate    = "2000-01-01T00:00:00Z"
	versionPrefix = "v0.0.0-20000101000000-"
)

// A route is a way for a module to get this one.
type route struct {
	name    string
	add     []string // the go command's arguments that add the module and its tool
	want    string   // the version that results
	proxies []string // to ask first
	env     []string
	bare    bool // no mocks, which do not depend on the route and take the longest
}

func TestOutsideModuleGeneratesMocksAndRunsASaga(t *testing.T) {
	cache, root := lockModuleCache(t), checkout(t)
	// go get tries each prefix of a package's path as a module. With these downloaded, it need ask no server.
	root.run(t, "go", "mod", "download")
	root.run(t, "go", "mod", "graph")
	upstream := root.run(t, "go", "env", "GOPROXY")

	// Git and the zip lead to one version, and so to one directory: the second finds the first's work in the build cache.
	byGit := publishWithGit(t, root)
	for _, r := range []route{byGit, publishAsZip(t, root, byGit.want), byCheckout(root)} {
		t.Run(r.name, func(t *testing.T) {
			cache.purge(t)
			defer cache.wantClean(t, byGit.want)
			defer cache.purge(t)
			proxies := "GOPROXY=" + strings.Join(append(r.proxies, cache.proxy()), ",")
			app := newApp(t, root).with(r.env...).with(proxies, "GOSUMDB=off")

			app.run(t, "go", r.add...)
			if !r.bare {
				must(t, os.CopyFS(app.dir, os.DirFS("testdata/app")))
				app.run(t, "go", "get", "-tool", "github.com/golang/mock/mockgen@v1.6.0")
			}
			// Tidying also needs what the tests of dependencies import.
			app.with(proxies+","+upstream).run(t, "go", "mod", "tidy")
			if got := app.run(t, "go", "list", "-m", "-f", "{{.Version}}", sagaModule); got != r.want {
				t.Fatalf("the module uses the version %s, want %s", got, r.want)
			}
			app.run(t, "go", "generate", "./...")

			want := "debit alice 2500\nrefund alice 2500\n" + `instance "payment-1" errored: bob's bank is down (rolled back)`
			if got := app.run(t, "go", "run", raceFlag(), "."); got != want {
				t.Errorf("the saga printed:\n%s\nwant:\n%s", got, want)
			}
			if r.bare {
				return
			}
			if out := app.run(t, "go", "test", raceFlag(), "-vet=off", "-v", "./shop"); strings.Count(out, "--- PASS") != 2 {
				t.Errorf("want a test to pass for each of mockgen's modes:\n%s", out)
			}
		})
	}
}

// newApp returns a module with no requirements, whose main package is the README's saga.
func newApp(t *testing.T, root shell) shell {
	t.Helper()
	app := shell{dir: t.TempDir()}
	app.run(t, "go", "mod", "init", "example.com/app")
	write(t, filepath.Join(app.dir, "main.go"), read(t, root.dir, "examples", "hello", "main.go"))
	return app
}

// publishWithGit commits the working tree to a new repository, and points a new git configuration at that.
func publishWithGit(t *testing.T, root shell) route {
	t.Helper()
	dir := t.TempDir()
	repository := filepath.Join(dir, "saga.git")
	env := []string{"GIT_CONFIG_GLOBAL=" + filepath.Join(dir, "config"), "GIT_CONFIG_NOSYSTEM=1"}
	git := shell{dir, env}
	git.run(t, "git", "init", "--bare", "--initial-branch=main", repository)
	git.run(t, "git", "config", "--global", "url.file://"+repository+".insteadOf", "https://"+sagaModule)

	git = root.with(env...).with("GIT_DIR="+repository, "GIT_WORK_TREE="+root.dir, "GIT_AUTHOR_DATE="+commitDate, "GIT_COMMITTER_DATE="+commitDate)
	git.run(t, "git", "add", "--all")
	git.run(t, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message=Snapshot")
	return route{
		name: "git URL", add: []string{"get", "-tool", sagagen + "@main"},
		want: versionPrefix + git.run(t, "git", "rev-parse", "HEAD")[:12],
		env:  append(env, "GOPRIVATE=github.com/sagagen", "GONOPROXY=github.com/sagagen"),
	}
}

// publishAsZip puts the working tree in a new file proxy. It also fails if the tree is not fit for a module zip.
func publishAsZip(t *testing.T, root shell, version string) route {
	t.Helper()
	var archive bytes.Buffer
	must(t, zip.CreateFromDir(&archive, module.Version{Path: sagaModule, Version: version}, root.dir))
	proxy := t.TempDir()
	for extension, data := range map[string][]byte{
		".zip":  archive.Bytes(),
		".mod":  read(t, root.dir, "go.mod"),
		".info": fmt.Appendf(nil, `{"Version": %q, "Time": %q}`, version, commitDate),
	} {
		write(t, filepath.Join(proxy, sagaModule, "@v", version+extension), data)
	}
	return route{
		name: "module zip", add: []string{"get", "-tool", sagagen + "@" + version}, want: version,
		proxies: []string{"file://" + proxy}, env: []string{"GONOPROXY=none"},
	}
}

// byCheckout does without go get, which would ask the proxy for a later version of a module that it does not have.
func byCheckout(root shell) route {
	edit := []string{"mod", "edit", "-require=" + sagaModule + "@v0.0.0", "-replace=" + sagaModule + "=" + root.dir, "-tool=" + sagagen}
	return route{name: "checkout", add: edit, want: "v0.0.0", bare: true}
}

// raceFlag builds as this test was built, since that is what the build cache has.
func raceFlag() string {
	info, ok := debug.ReadBuildInfo()
	return fmt.Sprint("-race=", ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}
