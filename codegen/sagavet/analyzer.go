// Package sagavet finds the mistakes in workflows and rollbacks that the compiler lets through: code that would act
// differently in a replay, an output used without a nil check, an event that the workflow does not list, rollbacks that
// pile up without end, and stale generated code.
//
// It reads source and runs nothing. It knows the standard library and the runtime by their names, and all other
// packages by facts about their functions.
package sagavet

import (
	"context"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ast/inspector"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// Analyzer runs every check, for go vet and other drivers. The comment "//sagavet:ignore check reason" waives a finding
// on its own line or, if it stands alone, on the next.
//
// The check for stale code runs the go command. Its flag "tags" must list the build's tags, if there are any.
var Analyzer = newAnalyzer(true)

func newAnalyzer(checkStale bool) *analysis.Analyzer {
	a := &analysis.Analyzer{
		Name:      "sagavet",
		Doc:       "check saga workflows and rollbacks\n\nIt reports code that replay cannot repeat, unchecked outputs in rollbacks, unlisted events, endless loops with no Commit, and stale generated files.",
		FactTypes: []analysis.Fact{new(summary), new(handler), new(nilUse), new(declaredParams), new(strayWaits), new(errorUse), new(declaredErrors)},
	}
	tags := a.Flags.String("tags", "", "the build's tags, separated by commas")
	a.Run = func(pass *analysis.Pass) (any, error) {
		if typed.Opaque(pass.Pkg.Path(), pass.Module != nil && pass.Module.Path != "" && pass.Module.Path != "std") {
			return nil, nil
		}
		c := newChecker(pass)
		c.check()
		if !checkStale || c.isDependency() {
			return nil, nil
		}
		return nil, c.checkStale(context.Background(), codegen.Config{Tags: strings.Fields(strings.ReplaceAll(*tags, ",", " "))})
	}
	return a
}

// A checker analyzes one package.
type checker struct {
	pass       *analysis.Pass
	info       *types.Info
	files      []*ast.File // without tests and generated code
	root       inspector.Cursor
	decls      *scan.Package
	operations map[types.Object]typed.Operation
	waivers    []*waiver
	reportedAt map[token.Pos][]check // by reportOnce

	defined   []types.Object                    // the functions and package-level variables, in source order
	code      map[types.Object]inspector.Cursor // their declarations and initial values
	summaries map[types.Object]*summary
	handlers  map[types.Object]*handler
	nilUses   map[types.Object]*nilUse
	origins   *origins
	recorded  map[ast.Node]bool // the functions that only runtime.SideEffect calls
}

func newChecker(pass *analysis.Pass) *checker {
	c := &checker{
		pass:       pass,
		info:       pass.TypesInfo,
		code:       map[types.Object]inspector.Cursor{},
		summaries:  map[types.Object]*summary{},
		handlers:   map[types.Object]*handler{},
		nilUses:    map[types.Object]*nilUse{},
		recorded:   map[ast.Node]bool{},
		reportedAt: map[token.Pos][]check{},
	}
	for _, file := range pass.Files {
		if !typed.IsGenerated(pass.Fset, file.Package) && !strings.HasSuffix(pass.Fset.Position(file.Package).Filename, "_test.go") {
			c.files = append(c.files, file)
		}
	}
	c.root = inspector.New(c.files).Root()
	c.decls = typed.Declarations(pass.Fset, c.files)
	c.operations = typed.Operations(pass.Fset, pass.Pkg, c.decls)
	c.origins = newOrigins(c)

	for cur := range c.root.Preorder((*ast.FuncDecl)(nil), (*ast.ValueSpec)(nil)) {
		switch n := cur.Node().(type) {
		case *ast.FuncDecl:
			if n.Body != nil {
				c.define(c.info.Defs[n.Name], cur)
			}
		case *ast.ValueSpec:
			for i, name := range n.Names {
				if obj := c.info.Defs[name]; typed.Qualified(obj) != "" && len(n.Values) > 0 {
					c.define(obj, cur.Child(n.Values[min(i, len(n.Values)-1)]))
				}
			}
		}
	}
	return c
}

func (c *checker) define(obj types.Object, code inspector.Cursor) {
	if obj != nil {
		c.defined = append(c.defined, obj)
		c.code[obj] = code
	}
}

func (c *checker) check() {
	c.readWaivers()
	c.findSideEffects()
	c.findHandlers()
	c.summarize()

	c.checkDeterminism()
	c.checkEvents()
	c.checkStates()
	c.checkDropped()
	c.checkLoops()
	c.checkRollbacks()
	c.checkParams()
	c.checkRaces()
	c.checkLosses()
	c.checkErrors()
	c.checkQueues()
	c.checkWaiversAreUsed()
}

// isDependency reports whether the package is in a module that the user does not edit.
func (c *checker) isDependency() bool { return c.pass.Module != nil && c.pass.Module.Version != "" }

func (c *checker) callee(call *ast.CallExpr) types.Object { return typed.Named(c.info, call.Fun) }

// importFact fills in the fact about another package's object, and reports whether there is one. obj may be nil.
func (c *checker) importFact(obj types.Object, fact analysis.Fact) bool {
	return obj != nil && obj.Pkg() != nil && obj.Pkg() != c.pass.Pkg && c.pass.ImportObjectFact(obj, fact)
}

// where returns a file's name and a line, for a message.
func (c *checker) where(pos token.Pos) string {
	p := c.pass.Fset.Position(pos)
	return fmt.Sprintf("%s:%d", filepath.Base(p.Filename), p.Line)
}

// spell names a function, a method or a variable for a message.
func spell(obj types.Object) string {
	if path, name := typed.Split(obj); path != "" {
		return obj.Pkg().Name() + "." + name
	}
	return obj.Name()
}
