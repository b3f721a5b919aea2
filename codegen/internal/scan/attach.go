package scan

import (
	"go/ast"
	"go/token"
	"slices"

	"github.com/sagagen/saga/annotations"
	"github.com/sagagen/saga/codegen/internal/diag"
)

// A Site is a declaration with the directives of its doc comment. It is a function (Func), a method (Func and
// Receiver), an interface's method (Receiver) or a type (Spec).
type Site struct {
	File       *ast.File
	Ident      *ast.Ident
	Func       *ast.FuncDecl
	Receiver   string        // the name of a method's type
	Type       *ast.FuncType // the signature of a function or a method
	Spec       *ast.TypeSpec
	Directives []Placed
}

// Placed is a directive and where it stands.
type Placed struct {
	annotations.Directive
	Pos token.Pos
}

// homes says where each directive belongs.
var homes = map[string]string{
	"step":     "a method of a named type or of an interface",
	"rollback": "a step's method or an event's type",
	"steps":    "the type whose methods are steps",
	"workflow": "a function",
	"event":    "a type",
}

// Sites returns the declarations of a file that have directives, in source order. It reports malformed directives and
// those that stand anywhere else.
func Sites(file *ast.File, errs *diag.List) []Site {
	unclaimed := map[*ast.CommentGroup][]Placed{}
	for _, group := range file.Comments {
		if placed := parseGroup(group, errs); placed != nil {
			unclaimed[group] = placed
		}
	}
	if len(unclaimed) == 0 {
		return nil
	}

	var sites []Site
	claim := func(site Site, docs ...*ast.CommentGroup) {
		for _, doc := range docs {
			site.Directives = append(site.Directives, unclaimed[doc]...)
			delete(unclaimed, doc)
		}
		if site.Directives != nil {
			site.File = file
			site.Directives = dropRepeats(site.Directives, errs)
			sites = append(sites, site)
		}
	}
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			claim(Site{Ident: decl.Name, Func: decl, Receiver: ReceiverName(decl), Type: decl.Type}, decl.Doc)
		case *ast.GenDecl:
			claimTypes(decl, claim)
		}
	}

	for _, placed := range unclaimed {
		for _, d := range placed {
			errs.Addf(d.Pos, "//saga:%s is not attached to a declaration that can have it; put it directly above %s, with no blank line between",
				d.Verb(), homes[d.Verb()])
		}
	}
	return sites
}

func claimTypes(decl *ast.GenDecl, claim func(Site, ...*ast.CommentGroup)) {
	for _, spec := range decl.Specs {
		spec, ok := spec.(*ast.TypeSpec)
		if !ok {
			return
		}
		if len(decl.Specs) == 1 {
			claim(Site{Ident: spec.Name, Spec: spec}, decl.Doc, spec.Doc)
		} else {
			claim(Site{Ident: spec.Name, Spec: spec}, spec.Doc)
		}
		iface, ok := ast.Unparen(spec.Type).(*ast.InterfaceType)
		if !ok {
			continue
		}
		for _, method := range iface.Methods.List {
			if signature, ok := method.Type.(*ast.FuncType); ok && len(method.Names) == 1 {
				claim(Site{Ident: method.Names[0], Receiver: spec.Name.Name, Type: signature}, method.Doc)
			}
		}
	}
}

func parseGroup(group *ast.CommentGroup, errs *diag.List) []Placed {
	var placed []Placed
	for _, comment := range group.List {
		d, problems := annotations.Parse(comment.Text)
		for _, p := range problems {
			errs.Addf(comment.Pos()+token.Pos(p.Offset), "%s", p.Message)
		}
		if d != nil {
			placed = append(placed, Placed{d, comment.Pos()})
		}
	}
	return placed
}

func dropRepeats(placed []Placed, errs *diag.List) []Placed {
	var kept []Placed
	for _, d := range placed {
		if i := slices.IndexFunc(kept, func(k Placed) bool { return k.Verb() == d.Verb() }); i >= 0 {
			errs.Addf(d.Pos, "//saga:%s is repeated (first at %s); keep one", d.Verb(), kept[i].Pos)
			continue
		}
		kept = append(kept, d)
	}
	return kept
}

// ReceiverName returns the name of a method's type as the receiver spells it, or "" for a function.
func ReceiverName(decl *ast.FuncDecl) string {
	if decl.Recv == nil || len(decl.Recv.List) == 0 {
		return ""
	}
	return baseName(decl.Recv.List[0].Type)
}

// baseName returns T for T, *T and T[…].
func baseName(expr ast.Expr) string {
	for {
		switch e := ast.Unparen(expr).(type) {
		case *ast.Ident:
			return e.Name
		case *ast.StarExpr:
			expr = e.X
		case *ast.IndexExpr:
			expr = e.X
		case *ast.IndexListExpr:
			expr = e.X
		default:
			return ""
		}
	}
}

// Types indexes a package's type declarations by name.
type Types map[string]*ast.TypeSpec

// IndexTypes returns the package-level types that the files declare.
func IndexTypes(files []*ast.File) Types {
	types := Types{}
	for _, file := range files {
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok && decl.Tok == token.TYPE {
				for _, spec := range decl.Specs {
					spec := spec.(*ast.TypeSpec)
					types[spec.Name.Name] = spec
				}
			}
		}
	}
	delete(types, "_")
	return types
}

// Resolve returns the declaration of the named type, following aliases within the package, or nil.
func (t Types) Resolve(name string) *ast.TypeSpec {
	spec := t[name]
	for range len(t) { // bounded, since aliases may form a cycle
		if spec == nil || !spec.Assign.IsValid() || t[baseName(spec.Type)] == nil {
			break
		}
		spec = t[baseName(spec.Type)]
	}
	return spec
}
