package breaking

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"

	"golang.org/x/tools/go/packages"

	"github.com/sagagen/saga/codegen/internal/model"
	"github.com/sagagen/saga/codegen/internal/typed"
	"github.com/sagagen/saga/internal/lists"
)

const mysqlPath = "github.com/sagagen/saga/store/mysql"

// A valueKind is a sort of value that is stored by a call in a function's body, and not because of a signature.
type valueKind struct{ what, subject string }

var (
	checkpoint   = valueKind{"the checkpoint", "checkpoint"}
	sideEffect   = valueKind{"a side effect", "SideEffect"}
	onceResult   = valueKind{"the result of Once", "Once"}
	undoneResult = valueKind{"the result that Undo is given", "Undo"}
)

// A use is a call that stores a value, or reads a stored one, or both.
type use struct {
	kind          valueKind
	writes, reads bool
	typ           types.Type
	pos           token.Pos
	in            *types.Func
}

// bodies holds what the functions of a program store and read.
type bodies struct {
	uses       map[*types.Func][]use
	mentions   map[*types.Func][]*types.Func // the functions that a body calls or refers to
	undeclared map[*types.Func][]string      // the names in a body that lead nowhere, as those of generated functions do
	owners     []*types.Named                // the types whose methods may be handlers
	// hasQueueInVariable says that a package-level variable is made with runtime.OnQueue. Variables are not followed.
	hasQueueInVariable bool
}

var storingCall = regexp.MustCompile(`(Checkpoint|SideEffect|Once|Undo)[(\[]|\b(Select|Case|OnQueue)\b`)

// mayStoreValues reports whether a package's bodies can lead to a call that stores a value, to a Select, which stores
// the case that it takes, or to OnQueue. It must have been asked about the package's imports first.
func (p *program) mayStoreValues(listed *packages.Package, text []byte) bool {
	for _, imported := range listed.Imports {
		if s := p.parsed[imported]; s != nil && s.info != nil {
			return true
		}
	}
	return (listed.Imports[model.RuntimePath] != nil || listed.Imports[mysqlPath] != nil) && storingCall.Match(text)
}

func newBodyInfo() *types.Info {
	return &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{},
		Defs:  map[*ast.Ident]types.Object{},
		Uses:  map[*ast.Ident]types.Object{},
	}
}

func (p *program) readBodies(sources []*source) *bodies {
	b := &bodies{uses: map[*types.Func][]use{}, mentions: map[*types.Func][]*types.Func{}, undeclared: map[*types.Func][]string{}}
	for _, s := range sources {
		scope := p.check(s).Scope()
		for _, name := range scope.Names() {
			if named, ok := scope.Lookup(name).Type().(*types.Named); ok && named.Obj().Name() == name && !types.IsInterface(named) {
				b.owners = append(b.owners, named)
			}
		}
		for _, file := range s.files {
			for _, decl := range file.Decls {
				if fn, ok := decl.(*ast.FuncDecl); !ok {
					b.readVariables(s.info, decl)
				} else if fn.Body != nil {
					b.readBody(s.info, fn)
				}
			}
		}
	}
	return b
}

func (b *bodies) readVariables(info *types.Info, decl ast.Decl) {
	for n := range ast.Preorder(decl) {
		if name, ok := n.(*ast.Ident); ok && isOnQueue(info.Uses[name]) {
			b.hasQueueInVariable = true
		}
	}
}

func (b *bodies) readBody(info *types.Info, decl *ast.FuncDecl) {
	fn, ok := info.Defs[decl.Name].(*types.Func)
	if !ok {
		return
	}
	ast.Inspect(decl.Body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Ident:
			if mentioned, ok := info.Uses[n].(*types.Func); ok {
				b.mentions[fn] = append(b.mentions[fn], mentioned.Origin())
			} else if info.ObjectOf(n) == nil {
				b.undeclared[fn] = append(b.undeclared[fn], n.Name)
			}
		case *ast.CallExpr:
			if u := useIn(info, n); u.typ != nil && showsItsForm(u.typ) {
				u.pos, u.in = n.Pos(), fn
				b.uses[fn] = append(b.uses[fn], u)
			}
		}
		return true
	})
}

// useIn returns a use with no type unless the call stores or reads a value.
func useIn(info *types.Info, call *ast.CallExpr) use {
	if len(call.Args) < 2 {
		return use{}
	}
	last := info.TypeOf(call.Args[len(call.Args)-1])
	if last == nil {
		return use{}
	}
	// The type is taken from the function that is passed. Inference would fail if another argument came from generated code.
	f, _ := last.Underlying().(*types.Signature)
	switch name := typed.Qualified(typed.Named(info, call.Fun)); {
	case name == model.RuntimePath+".Checkpoint":
		return use{kind: checkpoint, writes: true, typ: types.Default(last)}
	case name == model.RuntimePath+".LastCheckpoint":
		if pointer, ok := last.Underlying().(*types.Pointer); ok {
			return use{kind: checkpoint, reads: true, typ: pointer.Elem()}
		}
	case f == nil:
	case name == model.RuntimePath+".SideEffect" && f.Results().Len() == 1:
		return use{kind: sideEffect, writes: true, reads: true, typ: f.Results().At(0).Type()}
	case name == mysqlPath+".Once" && f.Results().Len() == 2:
		return use{kind: onceResult, writes: true, reads: true, typ: f.Results().At(0).Type()}
	case name == mysqlPath+".Undo" && f.Params().Len() == 2:
		return use{kind: undoneResult, reads: true, typ: f.Params().At(1).Type()}
	}
	return use{}
}

// showsItsForm reports whether an expression's type says what is stored. An interface and a type parameter do not.
func showsItsForm(t types.Type) bool {
	return !isInvalid(t) && !types.IsInterface(t) && t != types.Typ[types.UntypedNil]
}

// of returns the uses in a function, and in all that it leads to by name.
func (b *bodies) of(start *types.Func) []use {
	return lists.FlatMap(b.reached(start), func(fn *types.Func) []use { return b.uses[fn] })
}

// reached returns a function, and all that it leads to by name.
func (b *bodies) reached(start *types.Func) []*types.Func {
	var found []*types.Func
	seen := map[*types.Func]bool{}
	for queue := []*types.Func{start}; len(queue) > 0; queue = queue[1:] {
		if fn := queue[0]; !seen[fn] {
			seen[fn] = true
			found = append(found, fn)
			queue = append(queue, b.mentions[fn]...)
		}
	}
	return found
}

// implementers returns the types that can be registered for a service, by their full names.
func (b *bodies) implementers(s *service) map[string]*types.Named {
	found := map[string]*types.Named{}
	for _, owner := range b.owners {
		isExcluded := !types.IsInterface(s.typ) && owner != s.typ // the service is its own implementation
		lacksMethod := func(h *handler) bool { return implementation(owner, h) == nil }
		if !isExcluded && !slices.ContainsFunc(s.handlers, lacksMethod) {
			found[owner.String()] = owner
		}
	}
	return found
}

// ofHandler returns the uses in a type's implementation of a handler.
func (b *bodies) ofHandler(owner *types.Named, h *handler) []use {
	return b.of(implementation(owner, h))
}

// implementation returns a type's method with a handler's name and signature, or nil.
func implementation(owner *types.Named, h *handler) *types.Func {
	obj, _, _ := types.LookupFieldOrMethod(owner, true, h.fn.Pkg(), h.Method)
	if method, ok := obj.(*types.Func); ok && types.Identical(method.Signature(), h.fn.Signature()) {
		return method.Origin()
	}
	return nil
}

// fitBodies fits the values of one kind that old bodies stored to the types as which today's read them.
func (c *comparison) fitBodies(owner, name string, kind valueKind, before, after []use) {
	reads := func(u use) bool { return u.kind == kind && u.reads }
	c.fitUses(owner, name, kind, before, lists.Filter(before, reads), lists.Filter(after, reads))
}

// fitUses pairs each old write with today's reads. Only a history says which call reads which value, so a write is paired with a
// read of a type that has the same name, if there is one, and otherwise with whichever of the remaining reads fits it.
func (c *comparison) fitUses(owner, name string, kind valueKind, before, oldReads, reads []use) {
	fit := func(c *comparison, write, read use) {
		at := site{what: kind.what + " of " + owner, subject: name + "." + kind.subject, pos: read.pos, oldPos: write.pos}
		c.fitWhole(at, write.typ, read.typ)
	}
	// A write that the old code could not read either was never meant for these reads.
	writes := lists.Filter(before, func(write use) bool {
		fitsOld := func(read use) bool { return c.fitsAtRef(func(trial *comparison) { fit(trial, write, read) }) }
		return write.kind == kind && write.writes && (len(oldReads) == 0 || slices.ContainsFunc(oldReads, fitsOld))
	})
	var unpaired []use
	for _, write := range writes {
		namesakes := lists.Filter(reads, func(read use) bool { return spell(read.typ) == spell(write.typ) })
		if len(namesakes) == 0 {
			unpaired = append(unpaired, write)
			continue
		}
		read := prefer(namesakes, func(read use) bool { return read.in.FullName() == write.in.FullName() })[0]
		fit(c, write, read)
		reads = lists.Filter(reads, func(other use) bool { return other.pos != read.pos })
	}
	for _, write := range unpaired {
		fitsToday := func(read use) bool { return c.fits(func(trial *comparison) { fit(trial, write, read) }) }
		if len(reads) > 0 && !slices.ContainsFunc(reads, fitsToday) {
			fit(c, write, reads[0])
		}
	}
}

// fits reports whether a comparison would find nothing, and leaves no trace of it.
func (c *comparison) fits(compare func(*comparison)) bool {
	trial := &comparison{old: c.old, today: c.today, ref: c.ref, fitted: map[typePair]bool{}}
	compare(trial)
	c.unknown = append(c.unknown, trial.unknown...)
	return len(trial.findings) == 0
}

// fitsAtRef is fits for two types of the old program.
func (c *comparison) fitsAtRef(compare func(*comparison)) bool {
	return (&comparison{old: c.old, today: c.old, ref: c.ref}).fits(compare)
}
