package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Locate returns the path of a file that a definition in dir names, with or without file://. A relative one is looked
// for beside the definition, and then in the folder "resources" there.
func Locate(dir, name string) (string, error) {
	name = filepath.FromSlash(strings.TrimPrefix(strings.TrimPrefix(name, "file:"), "//"))
	paths := []string{filepath.Join(dir, name), filepath.Join(dir, "resources", name)}
	if filepath.IsAbs(name) {
		paths = []string{name}
	}
	for _, path := range paths {
		switch info, err := os.Stat(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", err
		case !info.Mode().IsRegular():
			return "", fmt.Errorf("%s is not a regular file", path)
		default:
			return path, nil
		}
	}
	return "", fmt.Errorf("%s: %w", paths[0], fs.ErrNotExist)
}
