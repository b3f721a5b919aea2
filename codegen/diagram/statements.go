package diagram

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen/internal/typed"
	"github.com/sagagen/saga/internal/lists"
)

// A builder walks one workflow in the order of its execution, and adds a node for each thing that it does.
type builder struct {
	*source
	graph *graph
	group *group
	open  []exit // the paths that reach the code in hand
	frame *frame

	values    map[types.Object]value
	arguments map[ast.Expr]value // what each held when it was last evaluated
	active    map[*ast.BlockStmt]bool
	futures   []*future
	calls     int
}

// A frame is one call of a function.
type frame struct {
	*function
	caller     *frame
	returns    []exit
	result     value
	deferred   []*ast.CallExpr
	targets    []*target // the enclosing loops and switches
	labels     map[string]*node
	label      string // of the statement in hand
	errorFound bool   // the code in hand stands under a condition that has found an error
}

// A target is a statement that break or continue can name.
type target struct {
	label             string
	isLoop            bool
	breaks, continues []exit
}

func (b *builder) info() *types.Info { return b.frame.pkg.TypesInfo }

// add appends a node to the open paths.
func (b *builder) add(kind kind, lines ...string) *node {
	n := &node{kind: kind, lines: lines, group: b.group}
	b.enter(n)
	return n
}

func (b *builder) enter(n *node) {
	b.graph.nodes = append(b.graph.nodes, n)
	connect(b.open, n)
	b.open = []exit{{from: n}}
}

// take returns the open paths and closes them.
func (b *builder) take() []exit {
	open := b.open
	b.open = nil
	return open
}

// takeFailing does so for those that carry an error.
func (b *builder) takeFailing() []exit {
	failing := lists.Filter(b.open, func(e exit) bool { return e.failing })
	b.open = lists.Filter(b.open, func(e exit) bool { return !e.failing })
	return failing
}

func marked(exits []exit, failing bool) []exit {
	exits = slices.Clone(exits)
	for i := range exits {
		exits[i].failing = failing
	}
	return exits
}

func (b *builder) workflow(w workflow) {
	if w.decl.Directive.Pinned {
		b.add(terminal, w.decl.Name, "pinned to its version")
	} else {
		b.add(terminal, w.decl.Name)
	}
	if fn := b.functions[w.pkg.TypesInfo.Defs[w.decl.Decl.Name]]; fn != nil {
		b.inline(fn)
	}
	failing := b.takeFailing()
	if len(b.open) > 0 {
		done := b.add(terminal, "done")
		for _, f := range b.futures {
			if !f.joined {
				connect(f.ends, done)
			}
		}
	}
	if b.open = failing; len(failing) > 0 {
		b.add(terminal, "fail and roll back")
	}
}

func (b *builder) block(list []ast.Stmt) {
	for _, stmt := range list {
		// Only a jump to a label can reach code that no path falls into.
		if _, labeled := stmt.(*ast.LabeledStmt); len(b.open) > 0 || labeled {
			b.statement(stmt)
		}
	}
}

func (b *builder) statement(stmt ast.Stmt) {
	label := b.frame.label
	b.frame.label = ""
	switch s := stmt.(type) {
	case nil:
	case *ast.BlockStmt:
		b.block(s.List)
	case *ast.LabeledStmt:
		b.enter(b.junction(s.Label.Name))
		b.frame.label = s.Label.Name
		b.statement(s.Stmt)
	case *ast.AssignStmt:
		b.assign(s.Lhs, s.Rhs)
	case *ast.IfStmt:
		b.ifStatement(s)
	case *ast.SwitchStmt:
		b.statement(s.Init)
		b.eval(s.Tag)
		b.cases(label, strings.TrimSpace("switch "+b.text(s.Tag)), s.Body)
	case *ast.TypeSwitchStmt:
		b.statement(s.Init)
		b.statement(s.Assign)
		b.cases(label, "switch "+b.text(s.Assign), s.Body)
	case *ast.SelectStmt:
		b.cases(label, "select", s.Body)
	case *ast.ForStmt:
		b.forStatement(label, s)
	case *ast.RangeStmt:
		b.bind(typed.Root(b.info(), s.Value), b.eval(s.X))
		head := b.add(decision, "range "+b.text(s.X))
		b.loop(label, head, []exit{{from: head, label: "each"}}, []exit{{from: head, label: "done"}}, s.Body, nil)
	case *ast.BranchStmt:
		b.jump(s)
	case *ast.ReturnStmt:
		b.returnStatement(s)
	case *ast.DeferStmt:
		b.frame.deferred = append(b.frame.deferred, s.Call)
	default:
		b.eval(s)
	}
}

func (b *builder) junction(label string) *node {
	if b.frame.labels[label] == nil {
		b.frame.labels[label] = &node{kind: junction, lines: []string{label}, group: b.group}
	}
	return b.frame.labels[label]
}

func (b *builder) ifStatement(s *ast.IfStmt) {
	b.statement(s.Init)
	b.eval(s.Cond)
	var yes, no []exit
	x, op := typed.ComparedWithNil(b.info(), s.Cond)
	if x != nil && typed.IsError(b.info().TypeOf(x)) {
		// A path that is known to carry an error need not be asked.
		if failing := b.takeFailing(); op == token.NEQ {
			yes = marked(failing, false)
		} else {
			no = failing
		}
		if op == token.NEQ && b.onlyPassesErrorOn(s.Body) {
			b.frame.returns = append(b.frame.returns, marked(yes, true)...)
			b.statement(s.Else)
			return
		}
	}
	if len(b.open) > 0 {
		n := b.add(decision, b.text(s.Cond))
		yes, no = append(yes, exit{from: n, label: "yes"}), append(no, exit{from: n, label: "no"})
	}
	b.open = yes
	b.under(s.Cond, s.Body.List)
	after := b.take()
	if b.open = no; s.Else != nil {
		b.block([]ast.Stmt{s.Else})
	}
	b.open = append(after, b.open...)
}

// onlyPassesErrorOn recognizes the body of "if err != nil { return err }". Any call can fail, so drawing that would
// double the chart and say nothing.
func (b *builder) onlyPassesErrorOn(body *ast.BlockStmt) bool {
	if len(body.List) == 0 {
		return false
	}
	ret, ok := body.List[len(body.List)-1].(*ast.ReturnStmt)
	return ok && typed.Fails(b.info(), ret, true) && !b.isActive(b.info(), body)
}

// under walks the statements that a condition guards.
func (b *builder) under(cond ast.Expr, list []ast.Stmt) {
	before := b.frame.errorFound
	b.frame.errorFound = before || cond != nil && typed.FindsError(b.info(), cond)
	b.block(list)
	b.frame.errorFound = before
}

func (b *builder) cases(label, title string, body *ast.BlockStmt) {
	for _, clause := range body.List {
		if c, ok := clause.(*ast.CaseClause); ok {
			for _, e := range c.List {
				b.eval(e)
			}
		}
	}
	head := b.add(decision, title)
	t := b.push(label, false)
	otherwise := []exit{{from: head, label: "otherwise"}}
	b.open = nil
	for _, clause := range body.List {
		var names []string
		var cond ast.Expr
		var list []ast.Stmt
		switch c := clause.(type) {
		case *ast.CaseClause:
			for _, e := range c.List {
				names = append(names, b.text(e))
			}
			if list = c.Body; len(c.List) == 1 {
				cond = c.List[0]
			}
		case *ast.CommClause:
			if list = c.Body; c.Comm != nil {
				names = []string{b.text(c.Comm)}
			}
		}
		if names == nil {
			names, otherwise = []string{"otherwise"}, nil
		}
		b.open = append(b.open, exit{from: head, label: strings.Join(names, ", ")})
		b.under(cond, list)
		if !fallsThrough(list) {
			t.breaks = append(t.breaks, b.take()...)
		}
	}
	b.pop()
	b.open = append(t.breaks, otherwise...)
}

func fallsThrough(list []ast.Stmt) bool {
	if len(list) == 0 {
		return false
	}
	last, ok := list[len(list)-1].(*ast.BranchStmt)
	return ok && last.Tok == token.FALLTHROUGH
}

func (b *builder) push(label string, isLoop bool) *target {
	t := &target{label: label, isLoop: isLoop}
	b.frame.targets = append(b.frame.targets, t)
	return t
}

func (b *builder) pop() { b.frame.targets = b.frame.targets[:len(b.frame.targets)-1] }

func (b *builder) forStatement(label string, s *ast.ForStmt) {
	b.statement(s.Init)
	head := b.add(junction, "loop")
	if s.Cond == nil {
		b.loop(label, head, b.open, nil, s.Body, s.Post)
		return
	}
	b.eval(s.Cond)
	test := b.add(decision, "while "+b.text(s.Cond))
	b.loop(label, head, []exit{{from: test, label: "yes"}}, []exit{{from: test, label: "no"}}, s.Body, s.Post)
}

func (b *builder) loop(label string, head *node, in, out []exit, body *ast.BlockStmt, post ast.Stmt) {
	t := b.push(label, true)
	b.open = in
	b.block(body.List)
	b.open = append(b.open, t.continues...)
	if post != nil {
		b.block([]ast.Stmt{post})
	}
	for _, e := range b.take() {
		e.label = cmp.Or(e.label, "repeat")
		connect([]exit{e}, head)
	}
	b.pop()
	b.open = append(out, t.breaks...)
}

func (b *builder) jump(s *ast.BranchStmt) {
	switch s.Tok {
	case token.FALLTHROUGH:
		return
	case token.GOTO:
		connect(b.take(), b.junction(s.Label.Name))
		return
	}
	for _, t := range slices.Backward(b.frame.targets) {
		switch {
		case s.Label != nil && s.Label.Name != t.label:
		case s.Tok == token.BREAK:
			t.breaks = append(t.breaks, b.take()...)
		case t.isLoop:
			t.continues = append(t.continues, b.take()...)
		}
	}
}

func (b *builder) returnStatement(s *ast.ReturnStmt) {
	for _, result := range s.Results {
		b.frame.result = b.frame.result.with(b.eval(result))
	}
	switch {
	case typed.Fails(b.info(), s, b.frame.errorFound):
		b.open = marked(b.open, true)
	case len(s.Results) > 0 && b.info().Types[s.Results[len(s.Results)-1]].IsNil():
		b.open = marked(b.open, false)
	}
	b.frame.returns = append(b.frame.returns, b.take()...)
}
