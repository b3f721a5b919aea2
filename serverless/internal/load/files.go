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

// AddTargets loads the workflows that those in the set name, and that are in files beside theirs. If one is
// wrong it adds none, and returns the problems, which are not the set's own.
func (s *Set) AddTargets() (problems []*source.Problem) {
	known, own := len(s.Workflows), len(s.Problems)
	for i := 0; i < len(s.Workflows); i++ {
		var beside []file
		for _, t := range s.Workflows[i].Targets() {
			if s.Find(t.Workflow) != nil {
				continue
			}
			if beside == nil {
				beside = candidates(filepath.Dir(s.Workflows[i].At.File), false)
			}
			for _, f := range beside {
				if f.root != nil && idOf(f.root) == t.Workflow || f.root == nil && strings.Contains(f.text, t.Workflow) {
					s.add(f)
				}
			}
		}
	}
	if s.Problems, problems = s.Problems[:own:own], s.Problems[own:]; len(problems) > 0 {
		s.Workflows = s.Workflows[:known]
	}
	return problems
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
		case strings.HasPrefix(name, ".") || name == "node_modules":
		case entry.IsDir() && below:
			found = append(found, candidates(path, true)...)
		case slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))) && mayBeFile(path):
			if f := parse(path); f.isDefinition() || f.problem != nil && f.problem.Line == 0 {
				found = append(found, f)
			}
		}
	}
	return found
}

// mayBeFile follows links. It is false for a pipe, which would block.
func mayBeFile(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.Mode()&fs.ModeType == 0
}
