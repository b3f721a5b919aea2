package load

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

// Set is the definitions of some files, and all that is wrong with them.
type Set struct {
	// Registered reports whether the program runs the functions of a URI scheme itself.
	Registered func(scheme string) bool

	Workflows []*model.Workflow
	Problems  []*source.Problem

	seen map[string]bool
	home string // the folder of the file that was added; empty if a folder was
}

// Find returns the workflow with an id, or nil.
func (s *Set) Find(id string) *model.Workflow {
	found, _ := lists.Find(s.Workflows, func(w *model.Workflow) bool { return w.ID == id })
	return found
}

// Targets returns the subflows and continuations that the workflows name.
func (s *Set) Targets() []*model.Target { return lists.FlatMap(s.Workflows, (*model.Workflow).Targets) }

// Add loads a file, or the definitions in a folder and below it.
func (s *Set) Add(path string) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		s.home = filepath.Dir(path)
		s.add(parse(path))
		return
	}
	found := candidates(path, true)
	if len(found) == 0 {
		s.add(file{problem: source.Position{File: path}.Problemf("the folder has no definitions in .json, .yaml or .yml files")})
	}
	for _, f := range found {
		s.add(f)
	}
}

// CheckTargets refuses to run one version of a workflow where a definition asks for another.
func (s *Set) CheckTargets() (problems []*source.Problem) {
	for _, t := range s.Targets() {
		if other := s.Find(t.Workflow); other != nil && t.Version != "" && t.Version != other.Version {
			problems = append(problems, t.At.Problemf("this asks for version %q of %q, and %s has %q", t.Version, t.Workflow, other.At.File, other.Version))
		}
	}
	return problems
}

// file has a root or a problem.
type file struct {
	path, text string
	root       *source.Node
	problem    *source.Problem
}

func parse(path string) file {
	data, problem := source.ReadFile(path)
	f := file{path: path, text: string(data), problem: problem}
	if problem == nil {
		f.root, f.problem = source.Parse(path, data)
	}
	return f
}

func (s *Set) add(f file) {
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	if path, _ := filepath.Abs(f.path); f.path != "" {
		if s.seen[path] {
			return
		}
		s.seen[path] = true
	}
	if f.problem != nil {
		s.Problems = append(s.Problems, f.problem)
		return
	}
	wf, problems := Definition(f.root, s.Registered)
	if s.Problems = append(s.Problems, problems...); wf == nil {
		return
	}
	if other := s.Find(wf.ID); other != nil && wf.ID != "" {
		s.Problems = append(s.Problems, wf.At.Problemf("the id %q is also that of %s", wf.ID, other.At.File))
	}
	s.Workflows = append(s.Workflows, wf)
}

var statesKey = regexp.MustCompile(`\b(states|specVersion)["']?\s*:`)

// isDefinition tells definitions from the includes, OpenAPI documents and other files that are kept with them.
func (f file) isDefinition() bool {
	switch {
	case strings.Contains(strings.ToLower(filepath.Base(f.path)), ".sw."):
		return true
	case f.root == nil:
		return statesKey.MatchString(strings.ReplaceAll(f.text, "\x00", ""))
	}
	return f.root.Get("states") != nil || f.root.Get("specVersion") != nil || f.root.Get("document").Get("dsl") != nil
}

// candidates returns the definitions in a folder, and what cannot be read there.
func candidates(dir string, below bool) (found []file) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return []file{{problem: source.FileProblem(dir, err)}}
	}
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case isSkipped(name):
		case entry.IsDir() && below:
			found = append(found, candidates(path, true)...)
		case isJSONOrYAML(name) && mayBeFile(path):
			if f := parse(path); f.isDefinition() || f.problem != nil && f.problem.Line == 0 {
				found = append(found, f)
			}
		}
	}
	return found
}

func isSkipped(name string) bool { return strings.HasPrefix(name, ".") || name == "node_modules" }

func isJSONOrYAML(name string) bool {
	return slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(name)))
}

// mayBeFile follows links. It is false for a pipe, which would block.
func mayBeFile(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.Mode()&fs.ModeType == 0
}
