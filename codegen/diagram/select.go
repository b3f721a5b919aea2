package diagram

import (
	"go/ast"

	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/internal/lists"
)

// A selectCase is a case that has been made. It is drawn by each Select that it reaches.
type selectCase struct {
	lines    []string
	event    *scan.Event // or nil
	futures  []*future   // those that a Done case may wait for
	function callback
}

// newCase returns the case that a call makes, whose last argument is its function.
func (b *builder) newCase(call *ast.CallExpr, c *selectCase) value {
	c.function = b.callbackOf(call.Args[len(call.Args)-1])
	return value{cases: []*selectCase{c}}
}

func (b *builder) eventCase(event *scan.Event, call *ast.CallExpr) value {
	title := "on " + event.Name
	if event.IsCall() {
		title = "on the call " + event.Name
	}
	lines := []string{title}
	if event.Directive.Key != "" {
		lines = append(lines, "key "+b.text(call.Args[0]))
	}
	return b.newCase(call, &selectCase{lines: lines, event: event})
}

// choose draws a Select. args are its arguments after the context.
func (b *builder) choose(args []ast.Expr) {
	head := []exit{{from: b.add(parallel, "select")}}
	var after []exit
	for _, arg := range args {
		cases := b.arguments[arg].cases
		if len(cases) == 0 {
			b.open = head
			b.add(unknown, "case "+b.text(arg))
			after = append(after, b.take()...)
		}
		for _, c := range cases {
			b.open = head
			b.runCase(c)
			after = append(after, b.take()...)
		}
	}
	b.open = after
}

func (b *builder) runCase(c *selectCase) {
	b.gather(c.futures, false)
	n := b.add(wait, c.lines...)
	if c.event == nil || !c.event.IsCall() {
		if c.event != nil {
			b.besideEvent(n, c.event)
		}
		b.runToItsReturns(c.function)
		return
	}

	// A call's error goes to its caller, and the workflow goes on.
	b.inGroup("call "+c.event.Name, func() {
		b.runToItsReturns(c.function)
		failing := b.takeFailing()
		if len(b.open) > 0 {
			b.add(message, "reply")
		}
		replied := b.take()
		if b.open = failing; len(failing) > 0 {
			b.add(message, "undo the call, and reply with its error")
		}
		b.open = append(replied, b.open...)
	})
}

// runToItsReturns draws a function even if it never reaches the engine, since it matters whether it fails.
func (b *builder) runToItsReturns(f callback) {
	for _, fn := range f.functions {
		b.active[fn.body] = true
	}
	b.run(f)
}

// race draws a Race. Its arguments after the context are functions, or a slice of them.
func (b *builder) race(call *ast.CallExpr) {
	branches := lists.Map(call.Args[min(1, len(call.Args)-1):], b.callbackOf)
	if all := branches[0]; call.Ellipsis.IsValid() && len(all.functions) > 0 {
		branches = lists.Map(all.functions, func(fn *function) callback { return callback{value{functions: []*function{fn}}, all.text} })
	}
	head := []exit{{from: b.add(parallel, "race")}}
	var ends []exit
	for _, branch := range branches {
		b.open = head
		b.inGroup("branch", func() { b.run(branch) })
		ends = append(ends, b.take()...)
	}
	if b.open = ends; len(ends) > 0 {
		b.add(parallel, "keep the first success", "undo the others")
	}
}

// condition returns the text of the condition that Await is given: what a literal returns, if it does nothing else.
func (b *builder) condition(arg ast.Expr) string {
	if literal, ok := ast.Unparen(arg).(*ast.FuncLit); ok && len(literal.Body.List) == 1 {
		if ret, ok := literal.Body.List[0].(*ast.ReturnStmt); ok && len(ret.Results) == 1 {
			return b.text(ret.Results[0])
		}
	}
	return b.text(arg)
}
