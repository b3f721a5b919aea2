package codegen

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sagagen/saga/codegen/internal/emit"
)

// A File is what a package's saga_gen.go should be.
type File struct {
	Path    string // absolute
	Content []byte // nil if the package has no directives, and so should have no such file
}

// Stale reports whether the file on disk differs from f. Line endings do not count, since Git may convert them.
//
// In a package without directives, a file of that name that sagagen did not write is none of its business, and so is
// not stale.
func (f File) Stale() (bool, error) {
	old, err := os.ReadFile(f.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f.Content != nil, nil
	case err != nil:
		return false, err
	case f.Content == nil:
		return bytes.Contains(old, []byte(emit.Header)), nil
	}
	return !bytes.Equal(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")), f.Content), nil
}

// Write replaces or removes the file on disk if it is stale, and otherwise leaves it untouched. A reader sees either the
// old file or the new, never a part of one.
func (f File) Write() error {
	if stale, err := f.Stale(); err != nil || !stale {
		return err
	}
	if f.Content == nil {
		return os.Remove(f.Path)
	}
	// The go command ignores a name that starts with a dot. os.CreateTemp would ignore the user's umask.
	temp := filepath.Join(filepath.Dir(f.Path), "."+filepath.Base(f.Path)+"."+rand.Text())
	err := os.WriteFile(temp, f.Content, 0o666)
	if err == nil {
		err = os.Rename(temp, f.Path)
	}
	if err != nil {
		_ = os.Remove(temp) // it may never have been created
	}
	return err
}
