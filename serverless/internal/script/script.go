// Package script runs functions that are JavaScript or Python files: each attempt in a process of its own, or in one
// of a Pool's warm interpreters. It owns how an operation names a file and what a script is given and returns, and must
// not know what calls it.
package script

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Script is a file, and the program that runs it.
type Script struct {
	path     string
	language *language
	program  string
}

func (s *Script) name() string { return filepath.Base(s.path) }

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
	for _, extension := range extensions {
		shown := filepath.Join(dir, name+extension.name)
		if _, err := os.Lstat(shown); errors.Is(err, fs.ErrNotExist) {
			continue // this is asked for each attempt, and following links takes a system call for each part of the path
		}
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
		found = &Script{path: path, language: extension.language}
	}
	if found == nil {
		return nil, fmt.Errorf("there is no script %s.js or .py", filepath.Join(dir, name))
	}
	if found.program, err = found.language.find(); err != nil {
		return nil, fmt.Errorf("%s needs %w", found.name(), err)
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
