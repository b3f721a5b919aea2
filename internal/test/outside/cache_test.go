//go:build unix

package outside

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// moduleCache is the user's own. The build cache goes by a package's directory, so with a private module cache every
// run would compile SQLite and x/tools again. The price is that the tests must take out what they put in.
type moduleCache string

// lockModuleCache keeps other runs of these tests out until t ends.
func lockModuleCache(t *testing.T) moduleCache {
	t.Helper()
	dir := checkout(t).run(t, "go", "env", "GOMODCACHE")
	lock, err := os.Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, lock.Close()) })
	must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	return moduleCache(dir)
}

// proxy returns the URL at which the cache serves what it has.
func (c moduleCache) proxy() string { return "file://" + string(c) + "/cache/download" }

// purge removes this module's versions that have the tests' date, those of a run that was killed included, and the
// go command's clone of its repository.
func (c moduleCache) purge(t *testing.T) {
	t.Helper()
	downloads := "cache/download/" + sagaModule + "/@v/"
	clone := fmt.Sprintf("cache/vcs/%x", sha256.Sum256([]byte("git3:https://"+sagaModule)))
	for _, pattern := range []string{sagaModule + "@" + versionPrefix, downloads + versionPrefix, clone} {
		names, err := fs.Glob(os.DirFS(string(c)), pattern+"*")
		must(t, err)
		for _, name := range names {
			removeReadOnly(t, filepath.Join(string(c), name))
		}
	}

	list := filepath.Join(string(c), downloads, "list")
	versions, err := os.ReadFile(list)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	must(t, err)
	var others []byte
	for line := range strings.Lines(string(versions)) {
		if !strings.HasPrefix(line, versionPrefix) {
			others = append(others, line...)
		}
	}
	if others == nil {
		must(t, os.Remove(list))
	} else {
		write(t, list, others)
	}
}

// wantClean looks for what purge has missed, as it would if the go command changed its layout.
func (c moduleCache) wantClean(t *testing.T, version string) {
	t.Helper()
	files := os.DirFS(string(c))
	copies, err := fs.Glob(files, sagaModule+"@"+version)
	must(t, err)
	notes, err := fs.Glob(files, "cache/vcs/*.info")
	must(t, err)
	for _, name := range notes {
		if strings.HasSuffix(strings.TrimSpace(string(read(t, string(c), name))), sagaModule) {
			copies = append(copies, name)
		}
	}
	if copies != nil {
		t.Errorf("left in the module cache: %v", copies)
	}
}

func removeReadOnly(t *testing.T, name string) {
	t.Helper()
	must(t, filepath.WalkDir(name, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(name, 0o777)
		}
		return err
	}))
	must(t, os.RemoveAll(name))
}
