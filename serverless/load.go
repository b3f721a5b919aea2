package serverless

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/credential"
	"github.com/sagagen/saga/serverless/internal/load"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/rest"
	"github.com/sagagen/saga/serverless/internal/script"
	"github.com/sagagen/saga/serverless/internal/source"
)

// Definitions are checked definitions, with what runs their functions. They are safe for concurrent use.
type Definitions struct {
	config
	set    load.Set
	broken []*source.Problem // those of subflows that were found beside the file, and of base URLs
	rest   *rest.Client
	keeper *credential.Keeper
	sysout call.Handler
}

// Load reads a file in JSON or YAML, with the subflows that are in files beside it or in subfolders there, or else all
// the definitions in a folder and below it. It never uses the network. If files are wrong, the error is a Problems.
func Load(path string, opts ...Option) (*Definitions, error) {
	d := &Definitions{config: config{schemes: map[string]scheme{}}}
	for _, o := range opts {
		if err := o.apply(&d.config); err != nil {
			return nil, fmt.Errorf("%w: %w", runtime.ErrInvalid, err)
		}
	}
	d.http = cmp.Or(d.http, http.DefaultClient)
	d.keeper = d.newKeeper()
	d.rest, d.sysout = rest.NewClient(d.http), call.Sysout(cmp.Or[io.Writer](d.stdout, os.Stdout))
	d.set.Registered = func(name string) bool {
		_, ok := d.schemes[name]
		return ok
	}
	d.set.Add(path)
	problems := d.set.Problems
	for _, wf := range d.set.Workflows {
		for _, f := range wf.Called() {
			if dir := d.schemes[f.Scheme()].dir; dir != "" {
				if _, err := script.Find(dir, f.Operation); err != nil {
					problems = append(problems, f.At.Problemf("%v", err))
				}
			}
		}
	}
	if len(problems) == 0 {
		d.broken = d.set.AddTargets()
	}
	if err := asError(append(problems, d.set.CheckTargets()...)); err != nil {
		return nil, err
	}
	d.broken = append(d.broken, d.setBaseURLs()...)
	return d, nil
}

// IDs returns the ids of the definitions. If Load was given a file, the first is that file's.
func (d *Definitions) IDs() []string {
	return lists.Map(d.set.Workflows, func(wf *model.Workflow) string { return wf.ID })
}

// Warnings returns what is valid in the definitions, but may not do what their authors meant. Register logs them.
func (d *Definitions) Warnings() []Problem {
	return sorted(lists.FlatMap(d.set.Workflows, func(wf *model.Workflow) []*source.Problem {
		return slices.Concat(wf.Warnings, d.missingCredentials(wf))
	}))
}

// Check returns, as Problems, what the definitions need in order to run and have not been given: a URI scheme, an
// OpenAPI file or its operation, a secret in the environment, a sink, or a valid subflow. It never uses the network.
func (d *Definitions) Check() error {
	problems := d.unmet()
	for _, t := range d.foreignTargets() {
		problems = append(problems, t.At.Problemf("no valid definition here has the id %q", t.Workflow))
	}
	return asError(problems)
}

// unmet returns what no other worker could make up for.
func (d *Definitions) unmet() []*source.Problem {
	problems := slices.Clone(d.broken)
	for _, wf := range d.set.Workflows {
		for _, f := range wf.Called() {
			if f.Expr != nil {
				continue
			}
			if _, err := d.resolve(&call.Job{Function: f, Dir: wf.Dir, Rules: wf.Rules}, nil, nil); err != nil {
				problems = append(problems, f.At.Problemf("the function %q cannot run: %v", f.Name, err))
			}
		}
		for _, s := range wf.Secrets {
			if _, err := environmentSecret(s.Name); d.secret == nil && err != nil {
				problems = append(problems, s.At.Problemf("the secret %s cannot be read: %v", s.Name, err))
			}
		}
		if produced := wf.Productions(); len(produced) > 0 && d.sink == nil {
			e := wf.Events[produced[0].Event]
			problems = append(problems, e.At.Problemf("the event %q cannot be produced: %v", e.Name, errNoSink))
		}
	}
	return problems
}

// foreignTargets returns the subflows and continuations that are not among the definitions.
func (d *Definitions) foreignTargets() []*model.Target {
	return lists.Filter(d.set.Targets(), func(t *model.Target) bool { return d.set.Find(t.Workflow) == nil })
}
