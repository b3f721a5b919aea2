package load

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/source"
)

// Limits on the search of subfolders, which keep loading quick in a large project.
const (
	maxSearchDepth   = 4
	maxSearchEntries = 5000
	maxSearchBytes   = 16 << 20
)

// AddTargets loads the workflows that those in the set name. It looks beside the file that was added, and only if that
// finds none, in the subfolders there. If one is wrong, or two have the same id, it adds none and returns the problems,
// which are not the set's own.
func (s *Set) AddTargets() (problems []*source.Problem) {
	if s.home == "" { // a folder was added, with all that is below it
		return nil
	}
	known, own, search := len(s.Workflows), len(s.Problems), &search{home: s.home}
	for i := 0; i < len(s.Workflows); i++ {
		wf := s.Workflows[i]
		for _, t := range wf.Targets() {
			if s.Find(t.Workflow) != nil {
				continue
			}
			found := search.find(t.Workflow)
			for _, f := range found {
				s.add(f)
			}
			if len(found) == 0 && search.cutShort {
				wf.Warnings = append(wf.Warnings, t.At.Problemf(
					"the subfolders of %s hold too much to search them all for %q: keep it beside this file, or load a folder", s.home, t.Workflow))
			}
		}
	}
	if s.Problems, problems = s.Problems[:own:own], s.Problems[own:]; len(problems) > 0 {
		s.Workflows = s.Workflows[:known]
	}
	return problems
}

// search finds definitions by id. It reads each file at most once, and only when it has to.
type search struct {
	home string

	beside, below         []file
	readBeside, readBelow bool
	cutShort              bool // a level of subfolders was left out, since it is past the limits
}

// find returns the files that have the id, and those that cannot be parsed and seem to have it.
func (s *search) find(id string) []file {
	if !s.readBeside {
		s.beside, s.readBeside = candidates(s.home, false), true
	}
	found := lists.Filter(s.beside, func(f file) bool {
		return f.root != nil && idOf(f.root) == id || f.root == nil && strings.Contains(f.text, id)
	})
	if len(found) > 0 {
		return found
	}
	if !s.readBelow {
		s.readSubfolders()
	}
	// A broken file in a subfolder may have nothing to do with this workflow, so a mere mention of the id is not enough.
	declares := regexp.MustCompile(`\b(id|key)["']?\s*:\s*["']?` + regexp.QuoteMeta(id) + `["'\s,}]`)
	for i := range s.below {
		f := &s.below[i]
		if !mayMention(f.text, id) {
			continue
		}
		if f.root == nil && f.problem == nil {
			f.root, f.problem = source.Parse(f.path, []byte(f.text))
		}
		if f.isDefinition() && (f.root != nil && idOf(f.root) == id || f.root == nil && declares.MatchString(f.text)) {
			found = append(found, *f)
		}
	}
	return found
}

var plainID = regexp.MustCompile(`^[\w.-]+$`)

// mayMention saves parsing most files. It cannot tell for a file in UTF-16, or for an id that could be written with escapes.
func mayMention(text, id string) bool {
	return strings.Contains(text, id) || strings.Contains(text, "\x00") || !plainID.MatchString(id)
}

// readSubfolders goes down one level at a time. It takes all of a level or none of it, so that the order of the files
// never decides which of two with the same id is found.
func (s *search) readSubfolders() {
	s.readBelow = true
	left := budget{maxSearchEntries, maxSearchBytes}
	entries, _ := os.ReadDir(s.home) // a folder that cannot be read has no subflows to offer
	dirs, _ := sortOut(s.home, entries)
	for range maxSearchDepth {
		var paths []string
		if dirs, paths = left.list(dirs); left.spent() {
			s.cutShort = true
			return
		}
		for _, path := range paths {
			if data, problem := source.ReadFile(path); problem == nil {
				s.below = append(s.below, file{path: path, text: string(data)})
			}
		}
	}
}

// budget is how much more a search may look at.
type budget struct {
	entries int
	bytes   int64
}

func (b *budget) spent() bool { return b.entries < 0 || b.bytes < 0 }

// list returns the folders and the files that are in dirs. It stops when the budget is spent.
func (b *budget) list(dirs []string) (subfolders, paths []string) {
	for _, dir := range dirs {
		entries := firstEntries(dir, b.entries+1)
		if b.entries -= len(entries) + 1; b.spent() {
			break
		}
		inner, files := sortOut(dir, entries)
		subfolders = append(subfolders, inner...)
		for _, path := range files {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= source.MaxSize {
				paths, b.bytes = append(paths, path), b.bytes-info.Size()
			}
		}
	}
	slices.Sort(paths)
	return subfolders, paths
}

// firstEntries returns up to n entries of a folder, and none if it cannot be read.
func firstEntries(dir string, n int) []os.DirEntry {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close() //nolint:errcheck // it was only read
	entries, _ := f.ReadDir(n)
	return entries
}

// sortOut returns the paths of the entries that are folders, and of those that are named as definitions are.
func sortOut(dir string, entries []os.DirEntry) (folders, files []string) {
	for _, entry := range entries {
		switch name := entry.Name(); {
		case isSkipped(name):
		case entry.IsDir():
			folders = append(folders, filepath.Join(dir, name))
		case isJSONOrYAML(name):
			files = append(files, filepath.Join(dir, name))
		}
	}
	return folders, files
}
