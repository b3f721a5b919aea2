package sagavet

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/model"
	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// A sentinel is the target of an errors.Is, as far as the source tells.
type sentinel struct {
	Name     string // for messages
	Variable string // its qualified name, unless it is a literal
	// Origin tells it from any other. It is the qualified name of the variable that the value was made for.
	Origin string
	Type   string // its Go type, if it is a literal
	// Likeness is equal for two sentinels that are the same once they are stored. It is empty if it is not known.
	Likeness string
	Varies   string // the expression that keeps its message from being constant
}

// declaredErrors is the fact of a package's sentinels and Is methods.
type declaredErrors struct {
	Sentinels []sentinel
	Methods   []errorMethods
	Listed    []string // the origins of the sentinels that its generated file lists
	IsLibrary bool
}

func (*declaredErrors) AFact() {}

// plainLikeness is the Likeness of errors.New(text).
func plainLikeness(quotedText string) string { return "text " + quotedText }

// standardSentinels has the messages of those sentinels that a program is likely to repeat, in packages whose source is not read.
var standardSentinels = map[string]string{
	"io.EOF": "EOF", "io.ErrUnexpectedEOF": "unexpected EOF", "context.Canceled": "context canceled",
	"io/fs.ErrNotExist": "file does not exist", "io/fs.ErrExist": "file already exists", "io/fs.ErrPermission": "permission denied",
	"errors.ErrUnsupported":            "unsupported operation",
	model.RuntimePath + ".ErrNotFound": "instance not found", model.RuntimePath + ".ErrFinished": "instance has ended",
}

// An errorCatalog has the sentinels and the error types that a package can see.
type errorCatalog struct {
	*checker
	own       *declaredErrors
	sentinels map[string]sentinel // by qualified name
	rivals    []sentinel          // those that the package's steps may well return
	methods   map[string]errorMethods
	listed    map[string]bool
}

// catalogErrors gathers what the package and its imports declare, and exports the package's share.
func (c *checker) catalogErrors() *errorCatalog {
	k := &errorCatalog{
		checker:   c,
		own:       &declaredErrors{Methods: c.findErrorMethods(), IsLibrary: c.isDependency()},
		sentinels: map[string]sentinel{},
		methods:   map[string]errorMethods{},
		listed:    map[string]bool{},
	}
	for name, text := range standardSentinels {
		s := sentinel{Name: name[strings.LastIndex(name, "/")+1:], Origin: name, Likeness: plainLikeness(fmt.Sprintf("%q", text))}
		k.sentinels[name], k.rivals, k.listed[name] = s, append(k.rivals, s), true
	}
	for _, fact := range c.pass.AllPackageFacts() {
		if declared, ok := fact.Fact.(*declaredErrors); ok {
			k.add(declared, !declared.IsLibrary || slices.Contains(c.pass.Pkg.Imports(), fact.Package))
		}
	}
	k.add(k.own, true) // its Methods, which describing its variables needs
	for _, obj := range c.defined {
		if _, isVar := obj.(*types.Var); isVar && types.AssignableTo(obj.Type(), gotype.Error) {
			k.own.Sentinels = append(k.own.Sentinels, k.variable(obj))
		}
	}
	k.own.Listed = k.listedByGenerator()
	k.add(k.own, true)
	slices.SortFunc(k.rivals, func(a, b sentinel) int { return strings.Compare(a.Name, b.Name) })
	if len(k.own.Sentinels)+len(k.own.Methods)+len(k.own.Listed) > 0 {
		c.pass.ExportPackageFact(k.own)
	}
	return k
}

// add takes in a package's declarations. A library that is not imported directly is too far away for its sentinels to be rivals.
func (k *errorCatalog) add(declared *declaredErrors, isNear bool) {
	for _, s := range declared.Sentinels {
		k.sentinels[s.Variable] = s
		_, name, _ := strings.Cut(s.Name, ".")
		if isNear && (!declared.IsLibrary || token.IsExported(name)) {
			k.rivals = append(k.rivals, s)
		}
	}
	for _, m := range declared.Methods {
		k.methods[m.Key] = m
	}
	for _, origin := range declared.Listed {
		k.listed[origin] = true
	}
}

func (k *errorCatalog) listedByGenerator() (origins []string) {
	if k.decls.Empty() {
		return nil
	}
	for _, file := range k.files {
		for _, s := range scan.Sentinels(file, func(spec *ast.ImportSpec) string { return k.info.PkgNameOf(spec).Name() }) {
			pkg := k.pass.Pkg
			if s.Import != nil {
				pkg = k.info.PkgNameOf(s.Import).Imported()
			}
			if obj := pkg.Scope().Lookup(s.Name); obj != nil {
				origins = append(origins, k.variable(obj).Origin)
			}
		}
	}
	return origins
}

// sentinelOf describes a package-level variable or constant, or a literal.
func (k *errorCatalog) sentinelOf(expr ast.Expr) (sentinel, bool) {
	if obj := typed.Named(k.info, expr); isPackageLevelValue(obj) {
		return k.variable(obj), true
	}
	if literal := literalIn(expr); literal != nil {
		return sentinel{Name: types.ExprString(expr), Type: errorTypeName(k.info.TypeOf(literal))}, true
	}
	return sentinel{}, false
}

func isPackageLevelValue(obj types.Object) bool {
	switch obj.(type) {
	case *types.Var, *types.Const:
		return obj.Pkg() != nil && obj.Parent() == obj.Pkg().Scope()
	}
	return false
}

func qualifiedValue(obj types.Object) string { return obj.Pkg().Path() + "." + obj.Name() }

// literalIn returns the literal of T{…} or &T{…}, or nil.
func literalIn(expr ast.Expr) *ast.CompositeLit {
	literal, _ := cmp.Or(addressed(expr), ast.Unparen(expr)).(*ast.CompositeLit)
	return literal
}

func (k *errorCatalog) variable(obj types.Object) sentinel {
	name := qualifiedValue(obj)
	s, known := k.sentinels[name]
	if known {
		return s
	}
	s.Origin = name
	k.sentinels[name] = s // for variables that are defined by each other
	if code, ok := k.code[obj]; ok {
		s = k.madeBy(ast.Unparen(code.Node().(ast.Expr)), name)
	}
	s.Name, s.Variable = obj.Pkg().Name()+"."+obj.Name(), name
	k.sentinels[name] = s
	return s
}

// madeBy describes the variable called origin from its initial value.
func (k *errorCatalog) madeBy(value ast.Expr, origin string) sentinel {
	if obj := typed.Named(k.info, value); isPackageLevelValue(obj) {
		return k.variable(obj)
	}
	if literal := literalIn(value); literal != nil {
		return k.madeByLiteral(literal, addressed(value) != nil, origin)
	}
	s := sentinel{Origin: origin}
	call, ok := value.(*ast.CallExpr)
	if _, hasSeveralResults := k.info.TypeOf(value).(*types.Tuple); !ok || hasSeveralResults {
		return s
	}
	callee := typed.Qualified(k.callee(call))
	isStandard := callee == "errors.New" || callee == "fmt.Errorf"
	var args []string
	for _, arg := range call.Args {
		text, isKnown := k.fixedValue(arg)
		if !isKnown && isStandard {
			s.Varies = types.ExprString(arg)
		}
		if !isKnown {
			return s
		}
		args = append(args, text)
	}
	if isStandard && len(args) == 1 {
		s.Likeness = plainLikeness(args[0])
	} else if callee != "" && len(args) > 0 {
		s.Likeness = fmt.Sprint(callee, args)
	}
	return s
}

// fixedValue spells a constant, or another sentinel whose message is not known to vary.
func (k *errorCatalog) fixedValue(expr ast.Expr) (text string, isKnown bool) {
	if value := k.info.Types[expr].Value; value != nil {
		return value.ExactString(), true
	}
	if obj := typed.Named(k.info, expr); isPackageLevelValue(obj) && types.AssignableTo(obj.Type(), gotype.Error) {
		s := k.variable(obj)
		return cmp.Or(s.Likeness, s.Origin), s.Varies == ""
	}
	return "", false
}

// madeByLiteral tells two literals of a struct apart only by the fields that are stored or that show in the message.
func (k *errorCatalog) madeByLiteral(literal *ast.CompositeLit, isPointer bool, origin string) sentinel {
	t := k.info.TypeOf(literal)
	s := sentinel{Origin: origin, Type: errorTypeName(t)}
	fields, isStruct := t.Underlying().(*types.Struct)
	methods, isKnown := k.methods[s.Type]
	if !isStruct || !isKnown {
		return s
	}
	var all, telling []string
	for i, element := range literal.Elts {
		name, value := fields.Field(i).Name(), element
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			name, value = types.ExprString(pair.Key), pair.Value
		}
		text, isKnown := k.fixedValue(value)
		if !isKnown {
			return s
		}
		if all = append(all, name+":"+text); token.IsExported(name) || slices.Contains(methods.Telling, name) {
			telling = append(telling, name+":"+text)
		}
	}
	slices.Sort(all)
	slices.Sort(telling)
	if s.Likeness = fmt.Sprint(isPointer, s.Type, telling); !isPointer {
		s.Origin = fmt.Sprint(s.Type, all) // equal values are one sentinel, stored or not
	}
	return s
}

// problemWith says why errors.Is on a stored error may be wrong about a sentinel, or returns "".
func (k *errorCatalog) problemWith(s sentinel) string {
	if s.Varies != "" {
		return fmt.Sprintf("goes by a message that depends on %s, and may differ in another process; make the message constant", s.Varies)
	}
	for _, rival := range k.rivals {
		if s.Likeness != "" && rival.Likeness == s.Likeness && rival.Origin != s.Origin {
			return fmt.Sprintf("also matches %s, since the two have one type and one message; give each a message of its own", rival.Name)
		}
	}
	if k.listed[s.Origin] || strings.HasPrefix(s.Origin, model.RuntimePath+".") {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(k.methods)) {
		m := k.methods[name]
		const remedy = "declare the sentinel as a variable in a package with directives"
		if name == s.Type && m.LostAndRead != "" {
			return fmt.Sprintf("needs %s.Is, and that reads %s; export the field, or %s", m.Type, m.LostAndRead, remedy)
		}
		if name != s.Type && m.Lost != "" && slices.ContainsFunc(m.Matches, func(match string) bool { return k.originOf(match) == s.Origin }) {
			return fmt.Sprintf("needs %s.Is, and that is not asked once the error has lost %s; %s", m.Type, m.Lost, remedy)
		}
	}
	return ""
}

func (k *errorCatalog) originOf(qualified string) string {
	return cmp.Or(k.sentinels[qualified].Origin, qualified)
}
