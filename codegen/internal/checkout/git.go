package checkout

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A repository is a git work tree. It is given only commands that read.
type repository struct {
	root      string
	env       []string
	submodule bool
}

// An entry is a file, a symbolic link or a submodule in a commit.
type entry struct {
	mode, object string
	path         string // from the root, with slashes
}

const (
	modeSymlink   = "120000"
	modeSubmodule = "160000"
)

// findRepository returns the repository that dir is in.
func findRepository(ctx context.Context, dir string, env []string) (repository, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return repository{}, errors.New("the old source is read with git, which is not on the PATH; install it")
	}
	root, err := repository{root: dir, env: env}.output(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return repository{}, fmt.Errorf("%s is not in a git repository that can be read, so there is no old source to compare with: %w", dir, err)
	}
	root, err = filepath.EvalSymlinks(root)
	return repository{root: root, env: env}, err
}

func (r repository) command(ctx context.Context, args ...string) *exec.Cmd {
	if r.submodule {
		// Left to search, git would take an empty submodule for a folder of the repository around it.
		args = append([]string{"--git-dir=.git"}, args...)
	}
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = r.root
	// A partial clone would otherwise fetch the objects that it lacks, and store them.
	cmd.Env = append(slices.Clone(r.env), "GIT_NO_LAZY_FETCH=1")
	return cmd
}

// output returns what a command prints, without the final newline. Its error is in git's own words.
func (r repository) output(ctx context.Context, args ...string) (string, error) {
	out, err := r.command(ctx, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = errors.New(string(bytes.TrimSpace(exit.Stderr)))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// resolve returns the id of the commit that ref names.
func (r repository) resolve(ctx context.Context, ref string) (string, error) {
	if ref == "" || strings.HasPrefix(ref, "-") {
		return "", fmt.Errorf("%q is not a git ref; name a branch, a tag or a commit", ref)
	}
	commit, err := r.output(ctx, "rev-parse", "--verify", "--quiet", ref+"^{commit}")
	switch {
	case err == nil && !strings.HasPrefix(commit, "^"): // git accepts ^REF, which excludes a commit
		return commit, nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	}
	if shallow, _ := r.output(ctx, "rev-parse", "--is-shallow-repository"); shallow == "true" {
		return "", fmt.Errorf("git knows no commit %q, and this clone is shallow; fetch that ref, or all history with git fetch --unshallow --tags", ref)
	}
	return "", fmt.Errorf("git knows no commit %q; check its spelling, or fetch it", ref)
}

// tracks reports whether a file is in the index.
func (r repository) tracks(ctx context.Context, path string) bool {
	_, err := r.output(ctx, "--literal-pathspecs", "ls-files", "--error-unmatch", "--", path)
	return err == nil
}

// entries lists a commit. Unlike git archive and git checkout, it pays no heed to attributes, filters and sparse
// checkouts, which leave files out or change them.
func (r repository) entries(ctx context.Context, commit string) ([]entry, error) {
	out, err := r.output(ctx, "ls-tree", "-r", "-z", "--full-tree", commit)
	if err != nil {
		return nil, err
	}
	var entries []entry
	for record := range strings.SplitSeq(out, "\x00") {
		header, path, _ := strings.Cut(record, "\t")
		if words := strings.Fields(header); len(words) == 3 {
			entries = append(entries, entry{mode: words[0], object: words[2], path: path})
		}
	}
	return entries, nil
}

// read calls use with the content of each entry in turn.
func (r repository) read(ctx context.Context, entries []entry, use func(entry, []byte) error) error {
	var request strings.Builder
	for _, e := range entries {
		request.WriteString(e.object + "\n")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := r.command(ctx, "cat-file", "--batch", "--buffer")
	cmd.Stdin = strings.NewReader(request.String())
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := readObjects(bufio.NewReader(stdout), entries, use); err != nil {
		cancel()
		_ = cmd.Wait() // it has been killed
		return err
	}
	return cmd.Wait()
}

// readObjects reads the answers of git cat-file. Each is a line "ID blob SIZE", the content, and a newline.
func readObjects(answers *bufio.Reader, entries []entry, use func(entry, []byte) error) error {
	for _, e := range entries {
		header, _ := answers.ReadString('\n')
		size, err := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(header, e.object+" blob ")))
		if err != nil {
			return fmt.Errorf("git does not have the content of %s; if this is a partial clone, clone without --filter", e.path)
		}
		content := make([]byte, size+1)
		if _, err := io.ReadFull(answers, content); err != nil {
			return fmt.Errorf("reading %s from git: %w", e.path, err)
		}
		if err := use(e, content[:size]); err != nil {
			return err
		}
	}
	return nil
}
