package load

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

// maxExpression bounds an expression with its functions written out, and maxStored all of them together.
const maxExpression = 64 << 10

// macro is an expression function, which other expressions can name as fn:NAME.
type macro struct {
	text    string
	state   int // 0 at first, 1 while it is written out, 2 afterwards
	problem error
}

func (l *loader) collectMacros(functions []*object) {
	l.macros = map[string]*macro{}
	for _, o := range functions {
		if strings.EqualFold(o.Get("type").Scalar(), "expression") {
			text, _ := unwrap(o.Get("operation").Scalar())
			l.macros[o.Get("name").Scalar()] = &macro{text: text}
		}
	}
}

// unwrap takes an expression out of its ${ }, if it has that.
func unwrap(text string) (inner string, wrapped bool) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "${") && strings.HasSuffix(text, "}") {
		return strings.TrimSpace(text[2 : len(text)-1]), true
	}
	return text, false
}

// jqStringPattern matches a string in an expression.
const jqStringPattern = `"(?:\\.|[^"\\])*"`

// The first alternative passes over strings.
var macroCall = regexp.MustCompile(jqStringPattern + `|\bfn:[\p{L}\d_-]+`)

// expand writes out the functions that an expression names. The whole of one can be a name with spaces in it.
func (l *loader) expand(text string) (_ string, err error) {
	if name, ok := strings.CutPrefix(text, "fn:"); ok && l.macros[strings.TrimSpace(name)] != nil {
		return l.macro(strings.TrimSpace(name))
	}
	text = withPlainNow(text)
	size := len(text)
	text = macroCall.ReplaceAllStringFunc(text, func(match string) string {
		name, ok := strings.CutPrefix(match, "fn:")
		if !ok || err != nil || size > maxExpression {
			return match
		}
		var body string
		body, err = l.macro(name)
		size += len(body)
		return "(" + body + "\n)" // the body may end in a comment
	})
	if err == nil && size > maxExpression {
		err = fmt.Errorf("it is longer than the limit of %d KiB, with its functions written out", maxExpression>>10)
	}
	return text, err
}

func (l *loader) macro(name string) (string, error) {
	m := l.macros[name]
	switch {
	case m == nil && l.unread["function"]:
		return ".", nil
	case m == nil:
		return "", fmt.Errorf("undefined expression function %q%s", name, suggest(name, slices.Sorted(maps.Keys(l.macros))))
	case m.state == 1:
		return "", fmt.Errorf("the expression function %q calls itself", name)
	case m.state == 0:
		m.state = 1
		m.text, m.problem = l.expand(m.text)
		m.state = 2
	}
	return m.text, m.problem
}

// compile reads an expression, with or without ${ }. It returns nil if there is none, or no valid one.
func (l *loader) compile(n *source.Node, what string, secrets bool) *model.Expr {
	if n != nil && n.Kind == source.String && strings.TrimSpace(n.Text) == "" {
		l.problem(n.Position, "%s is empty", what)
		return nil
	}
	written, _ := unwrap(l.text(n, what))
	if n == nil || n.Text == "" || l.expanded > maxStored {
		return nil
	}
	text, err := l.expand(written)
	if l.expanded += len(text); l.expanded > maxStored {
		l.problem(n.Position, "the expressions, with their functions written out, are past the limit of 3 MiB")
		return nil
	}
	e := &model.Expr{Text: text, Written: written, At: n.Position}
	var (
		syntax *jq.Syntax
		p      *jq.Program
	)
	if err == nil {
		syntax, err = jq.Inspect(text)
	}
	if err == nil {
		e.Features = l.features(syntax)
		p, err = e.Program()
	}
	if err != nil {
		l.problem(n.Position, "invalid jq in %s %.100q: %v", what, written, explainSyntax(written, err))
		return nil
	}
	for variable, section := range map[string]string{"$CONST": "constant", "$SECRETS": "secret"} {
		for _, name := range p.Uses[variable] {
			if _, ok := l.declared[section][name]; !ok {
				l.undefined(n.Position, section, name)
			}
		}
	}
	l.checkReads(e, syntax)
	l.implySecrets(n.Position, p.Secrets)
	_, readsDeclared := p.Uses["$SECRETS"]
	if e.Secret = readsDeclared || len(p.Secrets) > 0; e.Secret && !secrets {
		l.secretProblem(n.Position)
	}
	return e
}

func (l *loader) secretProblem(at source.Position) {
	l.problem(at, "$SECRETS and $SECRET can be read only in auth and in the arguments of a service or a script: here it would reach the history")
}

func (o *object) expr(key string) *model.Expr { return o.l.compile(o.get(key), key, false) }

// path reads an expression that selects a place in the data, and returns one that gives the path to it.
func (o *object) path(key string) *model.Expr {
	e := o.expr(key)
	if e == nil {
		return nil
	}
	if strings.Contains(e.Text, "#") {
		e.Text += "\n"
	}
	return &model.Expr{Text: "path(" + e.Text + ")", Written: e.Written, At: e.At, Features: e.Features}
}

// data reads a value that is an expression if it is a string, and otherwise may have expressions in it.
func (l *loader) data(n *source.Node, what string, secrets bool) *model.Template {
	switch {
	case n == nil:
		return nil
	case n.Kind == source.String:
		return &model.Template{Expr: l.compile(n, what, secrets)}
	}
	return l.template(n, what, secrets)
}

func (l *loader) template(n *source.Node, what string, secrets bool) *model.Template {
	t := &model.Template{}
	switch {
	case n.Kind == source.String && l.isExpression(n):
		t.Expr = l.compile(n, what, secrets)
	case len(n.Fields) > 0:
		t.Fields = map[string]*model.Template{}
		for _, f := range n.Fields {
			if _, wrapped := unwrap(f.Key); wrapped {
				l.warn(f.Position, "the key %.60q is used as text: to compute a key, make the whole object one expression", f.Key)
			}
			t.Fields[f.Key] = l.template(f.Value, what, secrets)
		}
	case len(n.Items) > 0:
		t.Items = lists.Map(n.Items, func(item *source.Node) *model.Template { return l.template(item, what, secrets) })
	default:
		t.Literal.V = n.Value(l.report)
	}
	return t
}
