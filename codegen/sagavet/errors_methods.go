package sagavet

import (
	"cmp"
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// errorMethods says what the methods of an error type make of its fields.
type errorMethods struct {
	Key     string   // see errorTypeName
	Type    string   // for messages
	Telling []string // the unexported fields by which two stored values differ

	// The rest is only for a type with an Is method.
	Matches     []string // the qualified names of the sentinels that the method mentions
	Lost        string   // a part that a copy may lack
	LostAndRead string   // such a part that the method reads
}

// errorTypeName is the key of a type's errorMethods.
func errorTypeName(t types.Type) string {
	if named, ok := pointee(t).(*types.Named); ok && named.Obj().Pkg() != nil {
		return qualifiedValue(named.Obj())
	}
	return ""
}

// findErrorMethods describes the error types that the package declares.
func (c *checker) findErrorMethods() (found []errorMethods) {
	scope := c.pass.Pkg.Scope()
	for _, name := range scope.Names() {
		obj, ok := scope.Lookup(name).(*types.TypeName)
		if ok && !obj.IsAlias() && types.AssignableTo(types.NewPointer(obj.Type()), gotype.Error) {
			found = append(found, c.describeErrorType(obj))
		}
	}
	return found
}

func (c *checker) describeErrorType(obj *types.TypeName) errorMethods {
	method := func(name string) types.Object { return typed.Method(c.pass.Pkg, obj.Name(), name) }
	m := errorMethods{Key: errorTypeName(obj.Type()), Type: obj.Pkg().Name() + "." + obj.Name()}
	message, unwrap, is := c.readsOf(method("Error")), c.readsOf(method("Unwrap")), c.readsOf(method("Is"))
	_, hasIs := method("Is").(*types.Func)
	m.Matches = is.values
	for _, part := range lostParts(obj.Type()) {
		isKept := hasIs && isKeptForIs(part, message, unwrap)
		if part.plain != nil && (isKept || message.mayRead(part.field)) {
			m.Telling = append(m.Telling, part.field)
		}
		if !hasIs || isKept {
			continue
		}
		if m.Lost = cmp.Or(m.Lost, part.String()); is.mayRead(part.field) {
			m.LostAndRead = cmp.Or(m.LostAndRead, part.String())
		}
	}
	return m
}

// isKeptForIs reports whether the runtime stores an unexported field of an error that has an Is method.
func isKeptForIs(part lostPart, message, unwrap methodReads) bool {
	switch {
	case part.plain == nil:
		return false
	case typed.IsError(part.plain):
		return unwrap.mayRead(part.field)
	}
	return isKeptValue(part.plain, message.mayRead(part.field))
}

func isKeptValue(t types.Type, isInMessage bool) bool {
	if types.TypeString(t, nil) == "time.Time" {
		return true
	}
	switch t := t.Underlying().(type) {
	case *types.Basic:
		if t.Info()&types.IsString != 0 {
			return isInMessage
		}
		return t.Info()&(types.IsBoolean|types.IsInteger|types.IsFloat) != 0 && t.Kind() != types.Uintptr
	case *types.Struct:
		return !slices.ContainsFunc(slices.Collect(t.Fields()), func(f *types.Var) bool { return !isKeptValue(f.Type(), isInMessage) })
	}
	return false
}

// methodReads is what a method reads, with the methods that it calls on its receiver.
type methodReads struct {
	fields []string
	whole  bool     // the receiver goes where it cannot be followed
	values []string // package-level variables and constants, by qualified name
}

func (r methodReads) mayRead(field string) bool { return r.whole || slices.Contains(r.fields, field) }

func (c *checker) readsOf(method types.Object) (reads methodReads) {
	queue := []types.Object{method}
	for i := 0; i < len(queue) && method != nil; i++ {
		for _, called := range c.addReads(&reads, queue[i]) {
			if !slices.Contains(queue, called) {
				queue = append(queue, called)
			}
		}
	}
	return reads
}

// addReads returns the methods that this one calls on its receiver.
func (c *checker) addReads(reads *methodReads, method types.Object) (called []types.Object) {
	code, ok := c.code[method]
	if !ok {
		reads.whole = true
		return nil
	}
	self := method.(*types.Func).Signature().Recv()
	for cur := range code.Preorder((*ast.Ident)(nil)) {
		obj := c.info.Uses[cur.Node().(*ast.Ident)]
		switch {
		case isPackageLevelValue(obj):
			reads.values = append(reads.values, qualifiedValue(obj))
		case obj != self:
		case cur.ParentEdgeKind() == edge.SelectorExpr_X:
			selection := c.info.Selections[cur.Parent().Node().(*ast.SelectorExpr)]
			if reads.fields = append(reads.fields, fieldsOnPath(selection)...); selection.Kind() != types.FieldVal {
				called = append(called, typed.Origin(selection.Obj()))
			}
		default:
			_, isComparison := cur.Parent().Node().(*ast.BinaryExpr)
			_, isPointer := self.Type().(*types.Pointer)
			reads.whole = reads.whole || !isComparison || !isPointer
		}
	}
	return called
}
