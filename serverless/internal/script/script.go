// Package script runs functions that are JavaScript or Python files, each attempt in a process of its own. It owns how
// an operation names a file and what a script is given and returns, and must not know what calls it.
package script

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	_ "embed"
)

var (
	//go:embed runner.js
	nodeRunner string
	//go:embed runner.py
	pythonRunner string
)

var languages = []struct {
	extension string
	command   []string
}{
	{".js", []string{"node", "-e", nodeRunner}},
	{".mjs", []string{"node", "-e", nodeRunner}},
	{".cjs", []string{"node", "-e", nodeRunner}},
	{".py", []string{"python3", "-u", "-B", "-c", pythonRunner}},
}

// Script is a file, and the command that runs it.
type Script struct {
	path    string
	command []string
}

var operation = regexp.MustCompile(strings.ReplaceAll(`^[^:]+://(@(?:/@)*)#(@)$`, "@", `[\pL\pN_][\pL\pN_.-]*`))

// IsName reports whether an operation has the form that names a script.
func IsName(uri string) bool { return operation.MatchString(uri) }

// Find returns the script that SCHEME://FOLDER#NAME names: NAME.js or NAME.py in dir/FOLDER/scripts. Neither the names
// nor a link can lead out of dir.
func Find(dir, uri string) (*Script, error) {
	parts := operation.FindStringSubmatch(uri)
	if parts == nil {
		return nil, fmt.Errorf("%q does not name a script: write SCHEME://FOLDER#NAME, with only letters, digits, dots, hyphens and underscores", uri)
	}
	root, err := realPath(dir)
	if err != nil {
		return nil, fmt.Errorf("the folder of scripts: %w", err)
	}
	name := filepath.Join(filepath.FromSlash(parts[1]), "scripts", parts[2])
	var found *Script
	for _, language := range languages {
		shown := filepath.Join(dir, name+language.extension)
		path, err := realPath(shown)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if inside, err := filepath.Rel(root, path); err != nil || !filepath.IsLocal(inside) {
			return nil, fmt.Errorf("%s is a link that leads out of %s", shown, dir)
		}
		if found != nil {
			return nil, fmt.Errorf("both %s and %s exist: keep one", filepath.Base(found.path), shown)
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a regular file", shown)
		}
		found = &Script{path, language.command}
	}
	if found == nil {
		return nil, fmt.Errorf("there is no script %s.js or .py", filepath.Join(dir, name))
	}
	if _, err := exec.LookPath(found.command[0]); err != nil {
		return nil, fmt.Errorf("%s needs %s, which is not on the PATH", filepath.Base(found.path), found.command[0])
	}
	return found, nil
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
