package diagram

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/printer"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// A future is a coroutine that has been drawn.
type future struct {
	fork    *node
	ends    []exit
	joined  bool // its ends lead somewhere
	awaited bool // it is known to have ended
}

// operation draws a call of generated code.
func (b *builder) operation(op typed.Operation, call *ast.CallExpr) {
	switch {
	case op.Step != nil:
		count := retries(op.Step.Policy.Retries)
		if option := b.option(call, "Retries"); option != nil {
			count = "retries " + b.text(option.Args[0])
			if n, ok := b.integer(option.Args[0]); ok {
				count = retries(int(n))
			}
		}
		queue := op.Service.Queue
		if option := b.option(call, "OnQueue"); option != nil {
			queue = b.stringOrText(option.Args[0])
		}
		b.beside(b.add(step, onQueue(queue, op.Step.Name, count)...), op.Step.Rollback, queue)
	case op.Wait != nil:
		lines := []string{"wait for " + op.Wait.Name}
		if op.Wait.Directive.Key != "" && len(call.Args) > 1 {
			lines = append(lines, "key "+b.text(call.Args[1]))
		}
		if option := b.option(call, "Timeout"); option != nil {
			lines = append(lines, "timeout "+b.duration(option.Args[0]))
		} else if d := op.Wait.Directive.Timeout; d > 0 {
			lines = append(lines, "timeout "+spellDuration(d))
		}
		b.besideEvent(b.add(wait, lines...), op.Wait)
	case op.Send != nil && len(call.Args) > 1:
		b.add(message, "send "+op.Send.Name, "to "+b.text(call.Args[1]))
	case op.Send != nil:
		b.add(message, "send "+op.Send.Name)
	case op.Child != nil && b.option(call, "Detached") != nil:
		b.add(child, "child "+op.Child.Name, "detached")
	case op.Child != nil:
		b.add(child, "child "+op.Child.Name)
	case op.Continue != nil:
		b.add(terminal, "continue as new")
		b.open = nil
	}
}

func retries(n int) string {
	if n < 0 {
		return "retries unlimited"
	}
	return "retries " + strconv.Itoa(n)
}

// onQueue adds a line to a label, unless queue is empty.
func onQueue(queue string, lines ...string) []string {
	if queue == "" {
		return lines
	}
	return append(lines, "queue "+queue)
}

func (b *builder) besideEvent(n *node, event *scan.Event) {
	if event.Rollback != nil {
		b.beside(n, event.Rollback, event.Service.Queue)
	}
}

func (b *builder) beside(n *node, undo *scan.Handler, queue string) {
	if undo != nil {
		r := &node{kind: rollback, lines: onQueue(queue, undo.Name, retries(undo.Policy.Retries)), group: b.group}
		b.graph.nodes = append(b.graph.nodes, r)
		n.out = append(n.out, edge{to: r, label: "rollback", dotted: true})
	}
}

// option returns the last of a call's arguments that is made by the runtime's function of that name, or nil.
func (b *builder) option(call *ast.CallExpr, name string) *ast.CallExpr {
	for _, arg := range slices.Backward(call.Args) {
		if option, ok := ast.Unparen(arg).(*ast.CallExpr); ok && typed.Runtime(typed.Named(b.info(), option.Fun)) == name {
			return option
		}
	}
	return nil
}

var drawnCalls = []string{
	"Sleep", "SleepUntil", "Commit", "Scope", "Pivot", "Regardless", "Map", "Batch", "Go", "All", "First", "Future.Get",
	"Select", "After", "Done", "Race", "Await",
}

// runtimeCall draws a call of the runtime. args is what all of its arguments hold.
func (b *builder) runtimeCall(name string, call *ast.CallExpr, self, args value) value {
	last := len(call.Args) - 1 // in f(g()), g supplies them all
	switch name {
	case "Sleep":
		b.add(wait, "sleep "+b.duration(call.Args[last]))
	case "SleepUntil":
		b.add(wait, "sleep until "+b.text(call.Args[last]))
	case "Commit":
		b.add(commit, "commit")
	case "Scope":
		b.inGroup("scope", func() { b.run(b.callbackOf(call.Args[last])) })
	case "Pivot":
		b.inGroup("pivot", func() { b.run(b.callbackOf(call.Args[last])) })
		b.add(commit, "commit")
	case "Regardless":
		b.inGroup("regardless", func() { b.committed(b.callbackOf(call.Args[last])) })
	case "Map", "Batch":
		title := "in parallel, each of " + b.text(call.Args[min(1, last)])
		limit := call.Args[min(2, last)]
		if n, ok := b.integer(limit); !ok || n > 0 {
			title += ", " + b.text(limit) + " at a time"
		}
		b.add(parallel, title)
		draw := b.run
		if name == "Batch" {
			draw = b.committed
		}
		b.inGroup("each", func() { draw(b.callbackOf(call.Args[last])) })
	case "Go":
		return value{futures: []*future{b.fork(call.Args[last])}}
	case "All":
		b.join("wait for all", args.futures, true)
	case "First":
		b.join("wait for the first", args.futures, false)
	case "Select":
		b.choose(call.Args[min(1, last):])
	case "After":
		return b.newCase(call, &selectCase{lines: []string{"after " + b.duration(call.Args[0])}})
	case "Done":
		return b.newCase(call, &selectCase{lines: []string{"when " + b.text(call.Args[0]) + " ends"}, futures: b.arguments[call.Args[0]].futures})
	case "Race":
		b.race(call)
	case "Await":
		b.add(wait, "wait until "+b.condition(call.Args[last]))
	case "Future.Get":
		title := "wait for the result"
		if sel, ok := call.Fun.(*ast.SelectorExpr); ok && typed.Root(b.info(), sel.X) != nil {
			title = "wait for " + b.text(sel.X)
		}
		if self.futures == nil || slices.ContainsFunc(self.futures, func(f *future) bool { return !f.awaited }) {
			b.join(title, self.futures, len(self.futures) == 1)
		}
	}
	return value{}
}

// A callback is a function that has been passed to the runtime, with the argument's source.
type callback struct {
	value
	text string
}

func (b *builder) callbackOf(arg ast.Expr) callback { return callback{b.arguments[arg], b.text(arg)} }

// run draws a callback.
func (b *builder) run(f callback) {
	switch {
	case len(f.functions) > 0:
		b.oneOf(f.functions, f.text, nil)
	case f.operation != nil:
		b.operation(b.operations[f.operation], &ast.CallExpr{})
	default:
		b.add(unknown, "call "+f.text)
	}
}

// committed draws a function whose steps are committed when it succeeds.
func (b *builder) committed(f callback) {
	b.run(f)
	b.add(commit, "commit")
}

// fork starts a coroutine. Those that are started one after another share a node.
func (b *builder) fork(arg ast.Expr) *future {
	f := new(future)
	if n := len(b.futures); n > 0 && slices.Equal(b.open, []exit{{from: b.futures[n-1].fork}}) {
		f.fork = b.futures[n-1].fork
	} else {
		f.fork = b.add(parallel, "in parallel")
	}
	b.run(b.callbackOf(arg))
	f.ends = marked(b.take(), false)
	b.open = []exit{{from: f.fork}}
	b.futures = append(b.futures, f)
	return f
}

func (b *builder) join(title string, futures []*future, awaits bool) {
	for _, f := range futures {
		// If the caller did nothing since the fork, the coroutines' own paths say it all.
		b.open = slices.DeleteFunc(b.open, func(e exit) bool { return e.from == f.fork && !f.joined })
	}
	b.gather(futures, awaits)
	b.add(parallel, title)
}

// gather adds the ends of coroutines to the open paths, unless they lead somewhere already.
func (b *builder) gather(futures []*future, awaits bool) {
	for _, f := range futures {
		if !f.joined {
			b.open = slices.Concat(b.open, f.ends)
		}
		f.joined, f.awaited = true, f.awaited || awaits
	}
}

func (b *builder) integer(expr ast.Expr) (int64, bool) {
	if v := b.info().Types[expr].Value; v != nil {
		return constant.Int64Val(constant.ToInt(v))
	}
	return 0, false
}

// stringOrText returns the value of a constant string, and otherwise the expression's source.
func (b *builder) stringOrText(expr ast.Expr) string {
	if v := b.info().Types[expr].Value; v != nil && v.Kind() == constant.String {
		return constant.StringVal(v)
	}
	return b.text(expr)
}

func (b *builder) duration(expr ast.Expr) string {
	if n, ok := b.integer(expr); ok && n > 0 {
		return spellDuration(time.Duration(n))
	}
	return b.text(expr)
}

// maxText is the most characters of source that a label quotes.
const maxText = 60

// text returns source on one line. For nil it returns "".
func (b *builder) text(n ast.Node) string {
	if n == nil {
		return ""
	}
	var out strings.Builder
	if err := printer.Fprint(&out, b.frame.pkg.Fset, n); err != nil {
		return fmt.Sprintf("%T", n)
	}
	text := []rune(strings.Join(strings.Fields(out.String()), " "))
	if len(text) > maxText {
		return string(text[:maxText-1]) + "…"
	}
	return string(text)
}

// spellDuration writes a duration as a directive would: 7d, 1h30m.
func spellDuration(d time.Duration) string {
	const day = 24 * time.Hour
	if d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
