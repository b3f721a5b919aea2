package scan

import (
	"cmp"
	"go/ast"
	"go/token"
	"maps"
	"slices"

	"github.com/sagagen/saga/annotations"
	"github.com/sagagen/saga/codegen/internal/diag"
	"github.com/sagagen/saga/internal/lists"
)

// Files returns what the directives in a package's files declare, and reports the mistakes that syntax alone reveals.
// The files must have been parsed with their comments.
func Files(files []*ast.File, errs *diag.List) *Package {
	sites := lists.FlatMap(files, func(file *ast.File) []Site { return Sites(file, errs) })
	return Declare(sites, IndexTypes(files), errs)
}

// Declare is [Files] for a caller that already has the sites. Steps keep the order of their sites.
func Declare(sites []Site, types Types, errs *diag.List) *Package {
	s := &scanner{types: types, errs: errs, services: map[*ast.TypeSpec]*Service{}, configured: map[*Service]token.Pos{}}
	for _, site := range sites {
		switch {
		case site.Ident.Name == "_":
			errs.Addf(site.Directives[0].Pos, "a declaration named _ cannot have a directive; give it a name")
		case site.Spec != nil:
			s.typeSite(site)
		case site.Receiver != "":
			s.methodSite(site)
		default:
			s.funcSite(site)
		}
	}

	for _, service := range s.services {
		if len(service.Steps)+len(service.Undoes) > 0 {
			slices.SortFunc(service.Undoes, compareEvents)
			s.pkg.Services = append(s.pkg.Services, service)
		} else if pos, ok := s.configured[service]; ok {
			errs.Addf(pos, "%s has //saga:steps but no steps; put //saga:step above each method that is one", service.Spec.Name)
		}
	}
	slices.SortFunc(s.pkg.Services, func(a, b *Service) int { return cmp.Compare(a.Spec.Name.Name, b.Spec.Name.Name) })
	slices.SortStableFunc(s.pkg.Workflows, func(a, b *Workflow) int { return cmp.Compare(a.Decl.Name.Name, b.Decl.Name.Name) })
	slices.SortStableFunc(s.pkg.Events, compareEvents)
	return &s.pkg
}

func compareEvents(a, b *Event) int { return cmp.Compare(a.Spec.Name.Name, b.Spec.Name.Name) }

type scanner struct {
	pkg        Package
	types      Types
	errs       *diag.List
	services   map[*ast.TypeSpec]*Service
	configured map[*Service]token.Pos // where its steps directive is
}

func (s *scanner) misplaced(d Placed, kind string, site Site) {
	s.errs.Addf(d.Pos, "//saga:%s is on the %s %s; it belongs on %s", d.Verb(), kind, site.Ident, homes[d.Verb()])
}

func (s *scanner) funcSite(site Site) {
	for _, placed := range site.Directives {
		d, ok := placed.Directive.(*annotations.Workflow)
		switch {
		case !ok:
			s.misplaced(placed, "function", site)
		case site.Type.TypeParams != nil:
			s.errs.Addf(site.Ident.Pos(), "workflow %s has type parameters; declare a plain function for each instantiation", site.Ident)
		default:
			s.pkg.Workflows = append(s.pkg.Workflows, &Workflow{
				Pos:       placed.Pos,
				File:      site.File,
				Decl:      site.Func,
				Name:      cmp.Or(d.Name, site.Ident.Name),
				Prefix:    Prefix(cmp.Or(d.Prefix, site.Ident.Name)),
				Directive: d,
			})
		}
	}
}

func (s *scanner) methodSite(site Site) {
	var (
		step        = annotations.DefaultStep()
		rollback    *annotations.Rollback
		stepPos     token.Pos
		rollbackPos token.Pos
	)
	for _, placed := range site.Directives {
		switch d := placed.Directive.(type) {
		case *annotations.Step:
			step, stepPos = d, placed.Pos
		case *annotations.Rollback:
			rollback, rollbackPos = d, placed.Pos
		default:
			s.misplaced(placed, "method", site)
		}
	}
	pos := cmp.Or(stepPos, rollbackPos)
	if !pos.IsValid() {
		return
	}
	service := s.service(site.Receiver, pos)
	if service == nil {
		return
	}

	declared := &Step{Ident: site.Ident, Type: site.Type, Dropped: step.Dropped, Moved: step.Moved, Handler: Handler{
		Pos:     pos,
		Method:  site.Ident.Name,
		Name:    cmp.Or(step.Name, service.Spec.Name.Name+"."+site.Ident.Name),
		Aliases: step.Aliases,
		Policy:  step.Policy,
	}}
	service.Steps = append(service.Steps, declared)
	s.checkChangedParams(declared)
	switch {
	case rollback == nil:
	case rollback.Type != "":
		s.errs.Addf(rollbackPos, "a step's rollback is a method of the step's own type, %s: write //saga:rollback=%s", service.Spec.Name, rollback.Method)
	case rollback.Method == declared.Method:
		s.errs.Addf(rollbackPos, "step %s is its own rollback, which would repeat its effect; name the method that undoes it", site.Ident)
	default:
		declared.Rollback = rollbackHandler(service, rollback, rollbackPos)
	}
}

// checkChangedParams reports names in dropped= and moved= that could not mean what they say.
func (s *scanner) checkChangedParams(step *Step) {
	names := step.ParamNames()
	for _, name := range step.Dropped {
		if slices.Contains(names, name) {
			s.errs.Addf(step.Pos, "dropped=%s: step %s still has a parameter of that name; rename it, or remove it from dropped=", name, step.Method)
		}
	}
	for _, name := range step.Moved {
		if !slices.Contains(names, name) {
			s.errs.Addf(step.Pos, "moved=%s: step %s has no parameter of that name%s", name, step.Method, DidYouMean(name, names))
		}
	}
}

func (s *scanner) typeSite(site Site) {
	var event *Event
	var rollback Placed
	for _, placed := range site.Directives {
		switch d := placed.Directive.(type) {
		case *annotations.Steps:
			if service := s.service(site.Ident.Name, placed.Pos); service != nil {
				service.Prefix = cmp.Or(Prefix(d.Prefix), service.Prefix)
				service.Queue = cmp.Or(d.Queue, service.Queue)
				s.configured[service] = placed.Pos
			}
		case *annotations.Event:
			event = &Event{
				Pos:       placed.Pos,
				File:      site.File,
				Spec:      site.Spec,
				Name:      cmp.Or(d.Name, site.Ident.Name),
				Prefix:    Prefix(cmp.Or(d.Prefix, site.Ident.Name)),
				Directive: d,
			}
		case *annotations.Rollback:
			rollback = placed
		default:
			s.misplaced(placed, "type", site)
		}
	}

	switch {
	case event != nil && site.Spec.TypeParams != nil:
		s.errs.Addf(site.Ident.Pos(), "event %s has type parameters; declare a type or an alias for each instantiation", site.Ident)
	case event != nil:
		s.pkg.Events = append(s.pkg.Events, event)
		if d, ok := rollback.Directive.(*annotations.Rollback); ok {
			s.eventRollback(event, d, rollback.Pos)
		}
	case rollback.Directive != nil:
		s.errs.Addf(rollback.Pos, "//saga:rollback is on the type %s, which is not an event; add //saga:event, or move it to a step's method", site.Ident)
	}
}

func (s *scanner) eventRollback(event *Event, d *annotations.Rollback, pos token.Pos) {
	if event.IsCall() {
		s.errs.Addf(pos, "event %s has reply=, so it cannot have a rollback; do its work in steps that have rollbacks, inside the function given to %s", event.Spec.Name, event.Prefix.On())
		return
	}
	if d.Type == "" {
		s.errs.Addf(pos, "an event's rollback names the method's type too: write //saga:rollback=Type.%s", d.Method)
		return
	}
	if service := s.service(d.Type, pos); service != nil {
		event.Service, event.Rollback = service, rollbackHandler(service, d, pos)
		service.Undoes = append(service.Undoes, event)
	}
}

func rollbackHandler(service *Service, d *annotations.Rollback, pos token.Pos) *Handler {
	return &Handler{
		Pos:     pos,
		Method:  d.Method,
		Name:    cmp.Or(d.Name, service.Spec.Name.Name+"."+d.Method),
		Aliases: d.Aliases,
		Policy:  d.Policy,
	}
}

// service returns the service for the named type. If the type cannot be one, it reports that at pos and returns nil.
func (s *scanner) service(typeName string, pos token.Pos) *Service {
	spec := s.types.Resolve(typeName)
	if spec == nil {
		s.errs.Addf(pos, "this package declares no type %s%s", typeName, DidYouMean(typeName, slices.Sorted(maps.Keys(s.types))))
		return nil
	}
	if spec.TypeParams != nil {
		s.errs.Addf(pos, "%s has type parameters, so its methods cannot be steps or rollbacks; declare them on an interface that an instantiation satisfies", spec.Name)
		return nil
	}
	if s.services[spec] == nil {
		s.services[spec] = &Service{Spec: spec, Prefix: Prefix(spec.Name.Name)}
	}
	return s.services[spec]
}

// DidYouMean returns the end of a message that offers the candidate closest to word, or "" if none is close.
func DidYouMean(word string, candidates []string) string {
	if c := annotations.Closest(word, candidates); c != "" {
		return "; did you mean " + c + "?"
	}
	return ""
}
