package checkout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// settings are the go command's, in the work tree.
type settings struct{ GOMOD, GOWORK, GOFLAGS string }

func readSettings(ctx context.Context, dir string, env []string) (settings, error) {
	cmd := exec.CommandContext(ctx, "go", "env", "-json", "GOMOD", "GOWORK", "GOFLAGS")
	cmd.Dir, cmd.Env = dir, append(slices.Clone(env), "PWD="+dir)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(strings.TrimSpace(string(exit.Stderr)))
	}
	var s settings
	if err != nil {
		return s, err
	}
	err = json.Unmarshal(out, &s)
	if s.GOMOD == os.DevNull {
		s.GOMOD = ""
	}
	return s, err
}

// configure finds what stands for dir in the copy, and makes the go command work there as it did at the ref.
func (c *Copy) configure(ctx context.Context, dir string) error {
	today, err := readSettings(ctx, dir, c.repo.env)
	if err != nil {
		return err
	}
	c.WorkTreeEnv = append(slices.Clone(c.repo.env), "GOFLAGS="+strings.ReplaceAll(today.GOFLAGS, "-mod=mod", "-mod=readonly"))

	oldDir, module := c.locate(dir, today.GOMOD)
	work, err := c.workspace(ctx, oldDir, today.GOWORK)
	if err != nil {
		return err
	}
	if module == "" && (work == "" || today.GOMOD != "") {
		return nil
	}
	top, modules, gowork := module, []string{module}, "off"
	if work != "" {
		top, modules, gowork = filepath.Dir(work), c.modules, work
	}

	// With vendoring no replaced directory is read, and the go command insists on the paths that modules.txt has.
	mode := "vendor"
	if !exists(top, "vendor", "modules.txt") {
		mode = "readonly"
		for _, module := range modules {
			if err := c.redirectModule(module); err != nil {
				return err
			}
		}
	}
	c.Dir = oldDir
	c.Env = append(slices.Clone(c.repo.env), "GOWORK="+gowork, "GOFLAGS="+today.GOFLAGS+" -mod="+mode)
	return os.MkdirAll(c.Dir, 0o777)
}

// locate returns what stands for dir in the copy, and the directory of its module there, or "" if it had none. gomod is
// its go.mod today, if it has one.
func (c *Copy) locate(dir, gomod string) (oldDir, module string) {
	oldDir = c.Copied(dir)
	if home := filepath.Dir(gomod); gomod != "" && !exists(c.Copied(gomod)) {
		if former := c.formerHome(home); former != "" {
			return rebase(dir, home, former), former
		}
	}
	return oldDir, c.above(oldDir, "go.mod")
}

// formerHome returns the directory in the copy from which a module was moved, or "". That has a module of the same path, or
// else is the only one whose module is gone today.
func (c *Copy) formerHome(home string) string {
	var gone []string
	for _, module := range c.modules {
		if exists(c.Original(module), "go.mod") {
			continue
		}
		if modulePath(module) == modulePath(home) {
			return module
		}
		gone = append(gone, module)
	}
	if len(gone) == 1 {
		return gone[0]
	}
	return ""
}

func modulePath(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, "go.mod")) // a file that cannot be read names no module
	return modfile.ModulePath(text)
}

// above returns the nearest directory of the copy, from dir upwards, that has a file of this name, or "".
func (c *Copy) above(dir, name string) string {
	for ; strings.HasPrefix(dir, c.root); dir = filepath.Dir(dir) {
		if exists(dir, name) {
			return dir
		}
	}
	return ""
}

// workspace returns the go.work for dir in the copy, or "" for none. today is GOWORK in the work tree.
func (c *Copy) workspace(ctx context.Context, dir, today string) (string, error) {
	committed := ""
	if home := c.above(dir, "go.work"); home != "" {
		committed = filepath.Join(home, "go.work")
	}
	switch {
	case today == "off":
		return "", nil
	case today != "" && c.Copied(today) != today && exists(c.Copied(today)):
		return c.Copied(today), c.redirectWorkspace(c.Copied(today), c.Copied(today))
	case committed != "":
		return committed, c.redirectWorkspace(committed, committed)
	case today == "" || c.repo.tracks(ctx, today):
		return "", nil
	}
	// A workspace that git does not track has no past, so today's serves for the ref too.
	borrowed := filepath.Join(filepath.Dir(c.root), "go.work")
	sums, err := os.ReadFile(today + ".sum")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return borrowed, errors.Join(os.WriteFile(borrowed+".sum", sums, 0o666), c.redirectWorkspace(today, borrowed))
}

// redirect returns where the copy finds a module's directory that is written in a file, of the copy or not. A module that
// is outside the repository is read where it is. One that is inside is never read from the work tree, since comparing it
// with itself would hide its changes.
func (c *Copy) redirect(file, written string) string {
	target := absolute(filepath.Dir(c.Original(file)), written)
	if real, err := filepath.EvalSymlinks(target); err == nil && c.Copied(target) == target {
		target = real // it may lead back into the repository
	}
	return c.Copied(target)
}

// redirectModule rewrites the directories that a module in the copy names in replace directives.
func (c *Copy) redirectModule(dir string) error {
	path := filepath.Join(dir, "go.mod")
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, err := modfile.Parse(path, text, nil)
	if err != nil {
		return nil //nolint:nilerr // the go command reports it, if it needs this module
	}
	c.redirectReplacements(path, file.Replace)
	return os.WriteFile(path, modfile.Format(file.Syntax), 0o666)
}

func (c *Copy) redirectReplacements(file string, replacements []*modfile.Replace) {
	for _, r := range replacements {
		if r.New.Version == "" {
			r.Syntax.Token[len(r.Syntax.Token)-1] = modfile.AutoQuote(c.redirect(file, r.New.Path))
		}
	}
}

// redirectWorkspace writes the go.work at from to the path to, with the directories that the copy needs. It leaves out
// modules that did not exist at the ref.
func (c *Copy) redirectWorkspace(from, to string) error {
	if from == to && exists(filepath.Dir(to), "vendor", "modules.txt") {
		return nil
	}
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	file, err := modfile.ParseWork(c.Original(from), text, nil)
	if err != nil {
		return fmt.Errorf("the workspace does not parse: %w", err)
	}
	var uses []*modfile.Use
	for _, use := range file.Use {
		if dir := c.redirect(from, use.Path); exists(dir, "go.mod") {
			uses = append(uses, &modfile.Use{Path: dir})
		}
	}
	file.SetUse(uses)
	c.redirectReplacements(from, file.Replace)
	file.Cleanup()
	return os.WriteFile(to, modfile.Format(file.Syntax), 0o666)
}
