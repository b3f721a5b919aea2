package load

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/sagagen/saga/serverless/internal/source"
)

// resourceName translates the name of a file, as SonataFlow reads it, into one that source.Locate finds from dir. A
// classpath: URI counts from the root of the project's resources. So does a plain path that names no file otherwise.
func resourceName(dir, name string) string {
	path, onClasspath := strings.CutPrefix(name, "classpath:")
	if !onClasspath && (strings.Contains(name, ":") || exists(dir, name)) {
		return name
	}
	path = strings.TrimLeft(path, "/")
	if fromRoot := resourceRoot(dir) + path; exists(dir, fromRoot) {
		return fromRoot
	}
	if onClasspath {
		return path
	}
	return name
}

func exists(dir, name string) bool {
	_, err := source.Locate(dir, name)
	return !errors.Is(err, fs.ErrNotExist)
}

// resourceRoot returns the way up from dir to the root of the project's resources, such as "../../". The root is
// src/main/resources or src/test/resources in a Maven project, and the folder that holds "subflows" in a plain one.
// Otherwise it is dir itself.
func resourceRoot(dir string) string {
	dir, _ = filepath.Abs(dir) // without a working folder, no file is found anyway
	path := filepath.ToSlash(dir) + "/"
	for _, root := range []string{"/src/main/resources/", "/src/test/resources/"} {
		if i := strings.LastIndex(path, root); i >= 0 {
			return strings.Repeat("../", strings.Count(path[i+len(root):], "/"))
		}
	}
	if filepath.Base(dir) == "subflows" {
		return "../"
	}
	return ""
}
