// Package checkout copies a repository's Go source, as it was at a git ref, to a temporary directory in which the go
// command can list it. It only reads the work tree and the repository.
//
// It knows git and Go modules, and nothing of workflows.
package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A Copy is the source at a ref. Close removes it.
type Copy struct {
	// Dir stands for the directory that [At] was given. It is empty if that directory's module did not exist at the ref.
	Dir string
	// Env is the go command's environment in Dir.
	Env []string
	// WorkTreeEnv is its environment in the work tree, in which it does not update go.mod.
	WorkTreeEnv []string

	repo    repository
	temp    string
	root    string   // stands for the repository's root
	modules []string // the directories in the copy that have a go.mod
}

// At copies the source at ref of the repository that dir is in. dir must be absolute and free of symbolic links. env is
// the environment of git and of the go command, or nil for this process's.
func At(ctx context.Context, dir, ref string, env []string) (_ *Copy, err error) {
	if env == nil {
		env = os.Environ()
	}
	repo, err := findRepository(ctx, dir, env)
	if err != nil {
		return nil, err
	}
	commit, err := repo.resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	c := &Copy{repo: repo}
	if c.temp, err = os.MkdirTemp("", "sagagen-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	temp, err := filepath.EvalSymlinks(c.temp)
	if err != nil {
		return nil, err
	}
	c.root = filepath.Join(temp, "source")
	if err := c.extract(ctx, repo, commit); err != nil {
		return nil, fmt.Errorf("reading the source at %s: %w", ref, err)
	}
	if err := c.configure(ctx, dir); err != nil {
		return nil, fmt.Errorf("reading the modules at %s: %w", ref, err)
	}
	return c, nil
}

// Close removes the copy.
func (c *Copy) Close() error { return os.RemoveAll(c.temp) }

// Copied returns the path in the copy that stands for an absolute path. A path outside the repository stands for itself.
func (c *Copy) Copied(path string) string { return rebase(path, c.repo.root, c.root) }

// Original returns text with each path in the copy replaced by the one that it stands for.
func (c *Copy) Original(text string) string { return strings.ReplaceAll(text, c.root, c.repo.root) }

func rebase(path, from, to string) string {
	if rel, err := filepath.Rel(from, path); err == nil && filepath.IsLocal(rel) {
		return filepath.Join(to, rel)
	}
	return path
}

// extract writes the files of a commit that the go command reads, from the repository or from one of its submodules.
func (c *Copy) extract(ctx context.Context, repo repository, commit string) error {
	entries, err := repo.entries(ctx, commit)
	if err != nil {
		return err
	}
	dir := c.Copied(repo.root)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close() //nolint:errcheck // every write has had its answer

	var files []entry
	for _, e := range entries {
		switch {
		case !filepath.IsLocal(e.path):
		case e.mode == modeSubmodule:
			// A submodule that is not checked out may well hold no Go. If it does, its packages are missed when they are imported.
			sub := repository{root: filepath.Join(repo.root, e.path), env: repo.env, submodule: true}
			if _, unknown := sub.resolve(ctx, e.object); unknown == nil {
				err = errors.Join(err, c.extract(ctx, sub, e.object))
			}
		case e.mode == modeSymlink || isSource(e.path):
			files = append(files, e)
		}
	}
	if err != nil {
		return err
	}
	return repo.read(ctx, files, func(e entry, content []byte) error {
		if err := root.MkdirAll(path.Dir(e.path), 0o777); err != nil {
			return err
		}
		if e.mode == modeSymlink {
			target := absolute(filepath.Join(repo.root, path.Dir(e.path)), string(content))
			return root.Symlink(c.Copied(target), e.path)
		}
		if path.Base(e.path) == "go.mod" {
			c.modules = append(c.modules, filepath.Join(dir, path.Dir(e.path)))
		}
		return root.WriteFile(e.path, content, 0o666)
	})
}

func isSource(file string) bool {
	name := path.Base(file)
	if strings.HasSuffix(name, ".go") {
		return !strings.HasSuffix(name, "_test.go")
	}
	return slices.Contains([]string{"go.mod", "go.sum", "go.work", "go.work.sum", "modules.txt"}, name)
}

// absolute resolves a path that is written in a file in dir.
func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func exists(elem ...string) bool {
	_, err := os.Stat(filepath.Join(elem...))
	return err == nil
}
