package sagavet

import (
	"fmt"
	"go/ast"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"

	"github.com/sagagen/saga/codegen/internal/jsonform"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// questionOfAs judges a call of errors.As or errors.AsType in the code. The question has no Problem if it is answered truly.
func (e *errorsChecker) questionOfAs(cur, code inspector.Cursor) question {
	call := cur.Node().(*ast.CallExpr)
	var t types.Type
	var holder ast.Expr // what receives the copy
	isDiscarded := false
	if len(call.Args) == 2 {
		pointer, ok := underlying(e.info.TypeOf(call.Args[1])).(*types.Pointer)
		if !ok {
			return question{}
		}
		t, holder = pointer.Elem(), addressed(call.Args[1])
		if made, ok := ast.Unparen(call.Args[1]).(*ast.CallExpr); ok {
			isDiscarded = typed.Qualified(e.callee(made)) == "new"
		}
	} else {
		t = e.info.TypeOf(call).(*types.Tuple).At(0).Type()
		if assign, ok := cur.Parent().Node().(*ast.AssignStmt); ok {
			holder = assign.Lhs[0]
			isDiscarded = types.ExprString(holder) == "_"
		}
	}

	q := question{What: spell(e.callee(call)) + " to " + types.TypeString(t, (*types.Package).Name)}
	switch {
	case fitsStoredError(t):
	case types.IsInterface(t):
		q.Problem = "never matches, since the error has lost its methods; use a concrete type, or wrap a sentinel in the step"
	case !isDiscarded && !isSagasOwn(t):
		if lost := e.firstLostAndUsed(t, holder, code); lost != "" {
			q.Problem = fmt.Sprintf("gives a copy without %s; read only what is stored, or return an error with the value in an exported field", lost)
		}
	}
	return q
}

// fitsStoredError reports whether t is an interface that a stored error implements, or a type parameter, which cannot be judged.
func fitsStoredError(t types.Type) bool {
	if _, isParameter := types.Unalias(t).(*types.TypeParam); isParameter {
		return true
	}
	iface, ok := t.Underlying().(*types.Interface)
	return ok && !slices.ContainsFunc(slices.Collect(iface.Methods()), func(m *types.Func) bool {
		unwrapsToList := m.Name() == "Unwrap" && m.Signature().Results().String() == "([]error)"
		return !unwrapsToList && !slices.Contains([]string{"Error", "Is", "As"}, m.Name())
	})
}

func isSagasOwn(t types.Type) bool {
	named, ok := pointee(t).(*types.Named)
	return ok && named.Obj().Pkg() != nil && typed.Opaque(named.Obj().Pkg().Path(), true)
}

// pointee returns what t points to, or t.
func pointee(t types.Type) types.Type {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	return types.Unalias(t)
}

// firstLostAndUsed describes a part of an error of type t that errors.As does not bring back, or returns "". If the code
// only selects fields of the copy, just those count.
func (e *errorsChecker) firstLostAndUsed(t types.Type, holder ast.Expr, code inspector.Cursor) string {
	selected, usesWhole := e.fieldsSelected(holder, code)
	for _, part := range lostParts(t) {
		if usesWhole || slices.Contains(selected, part.field) {
			return part.String()
		}
	}
	return ""
}

// fieldsSelected returns the fields that code selects from a local variable, or says that it may use more than those.
func (e *errorsChecker) fieldsSelected(holder ast.Expr, code inspector.Cursor) (names []string, usesWhole bool) {
	v, ok := typed.Named(e.info, holder).(*types.Var)
	if !ok || v.Kind() != types.LocalVar {
		return nil, true
	}
	for cur := range code.Preorder((*ast.Ident)(nil)) {
		if ident := cur.Node().(*ast.Ident); e.info.Uses[ident] != v || ident == holder {
			continue
		}
		if cur.ParentEdgeKind() != edge.SelectorExpr_X {
			return nil, true
		}
		selection := e.info.Selections[cur.Parent().Node().(*ast.SelectorExpr)]
		if selection.Kind() != types.FieldVal {
			return nil, true
		}
		names = append(names, fieldsOnPath(selection)...)
	}
	return names, len(names) == 0
}

// fieldsOnPath returns the names of the fields that a selection goes through, with the selected one unless it is a method.
func fieldsOnPath(selection *types.Selection) (names []string) {
	t, path := selection.Recv(), selection.Index()
	if selection.Kind() != types.FieldVal {
		path = path[:len(path)-1]
	}
	for _, i := range path {
		fields, ok := pointee(t).Underlying().(*types.Struct)
		if !ok {
			break
		}
		names, t = append(names, fields.Field(i).Name()), fields.Field(i).Type()
	}
	return names
}

// A lostPart is state of an error that is not among its stored, exported fields.
type lostPart struct {
	field string     // the error's own or promoted field that it is, or lies in; "" if the error is no struct
	path  string     // "Response.body"
	why   string     // "is unexported"
	plain types.Type // the type of an unexported field of the error itself, which an Is method may still get; otherwise nil
}

func (p lostPart) String() string { return p.path + ", which " + p.why }

// lostParts follows the rules by which the runtime stores an error: each exported field by itself, whatever marshaler the
// error has, and a field of type error as a link of its own.
func lostParts(t types.Type) []lostPart {
	return lossSearch{}.inError(pointee(t))
}

// A lossSearch has the types that it has entered, so that a recursive one ends it.
type lossSearch map[types.Type]bool

func (s lossSearch) inError(t types.Type) (parts []lostPart) {
	fields, ok := t.Underlying().(*types.Struct)
	if !ok {
		if path, why := s.inValue(t); why != "" {
			parts = append(parts, lostPart{path: "its value" + path, why: why})
		}
		return parts
	}
	for i := range fields.NumFields() {
		f := fields.Field(i)
		part := lostPart{field: f.Name(), path: f.Name()}
		_, isStruct := f.Type().Underlying().(*types.Struct)
		switch {
		case holdsNoState(f):
		case reflect.StructTag(fields.Tag(i)).Get("json") == "-":
			part.why = `is tagged json:"-"`
		case f.Embedded() && !f.Exported() && isStruct:
			parts = append(parts, s.inError(f.Type())...)
		case !f.Exported():
			part.why, part.plain = "is unexported", f.Type()
		case !typed.IsError(f.Type()):
			var rest string
			rest, part.why = s.inValue(f.Type())
			part.path += rest
		}
		if part.why != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

// inValue returns the way to the first part of a value that JSON does not bring back, and the reason.
func (s lossSearch) inValue(t types.Type) (path, why string) {
	form := jsonform.FormOfWhole(t)
	if s[form.Type] || form.Decoder != nil {
		return "", ""
	}
	s[form.Type] = true
	defer delete(s, form.Type)
	if strings.Count(types.TypeString(t, nil), "[") > maxNesting {
		return "", "" // a generic type that grows without end
	}
	switch t := form.Type.Underlying().(type) {
	case *types.Signature, *types.Chan:
		return "", "cannot be stored"
	case *types.Interface:
		if !t.Empty() {
			return "", "cannot be stored, being or holding an interface"
		}
	case interface{ Elem() types.Type }:
		return s.inValue(t.Elem())
	case *types.Struct:
		object := jsonform.ObjectOf(form.Type)
		for _, lost := range object.Lost {
			if !holdsNoState(lost.Var) {
				return "." + lost.Selector(), "JSON leaves out"
			}
		}
		for _, f := range object.Stored {
			if rest, why := s.inValue(f.Var.Type()); why != "" {
				return "." + f.Selector() + rest, why
			}
		}
	}
	return "", ""
}

const maxNesting = 8

// holdsNoState reports whether a field is blank, empty or a lock.
func holdsNoState(f *types.Var) bool {
	fields, isStruct := f.Type().Underlying().(*types.Struct)
	name := types.TypeString(f.Type(), nil)
	return f.Name() == "_" || isStruct && fields.NumFields() == 0 || name == "sync.Mutex" || name == "sync.RWMutex"
}
