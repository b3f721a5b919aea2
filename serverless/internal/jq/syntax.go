package jq

import (
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// Syntax is what can be told of an expression without running it.
type Syntax struct {
	// HasPath is set if it names its input, as ".", ".a" and ".[0]" do. A key after a word, as in values.yaml, is no path.
	HasPath bool
	// HasVariable is set if it names a variable, also one that it binds itself.
	HasVariable bool
	// HasPipeline is set if it has a pipe, or calls a function with arguments.
	HasPipeline bool
	// IsString is set if all of it is one string in quotes, or a sum of such.
	IsString bool
	// ParsesTime is set if it calls strptime.
	ParsesTime bool
	// Reads are the variables that it does not bind itself, and the fields that it takes from them by a constant name.
	Reads []Read

	secrets []*gojq.Term // where it names $SECRET
}

// Read is a variable, such as {"$CONST"}, or a field within one, such as {"$CONST", "limits", "daily"}.
type Read []string

// maxRead is how deep into a variable its fields are followed.
const maxRead = 16

// Inspect parses an expression, which need not compile.
func Inspect(text string) (*Syntax, error) {
	q, err := gojq.Parse(text)
	if err != nil {
		return nil, err
	}
	return inspect(q), nil
}

func inspect(q *gojq.Query) *Syntax {
	t := &tracer{bound: map[string][]Read{}}
	t.query(q, nil)
	t.IsString = isString(q)
	return &t.Syntax
}

func isString(q *gojq.Query) bool {
	return isBare(q, gojq.TermTypeString) || q.Op == gojq.OpAdd && isString(q.Left) && isString(q.Right)
}

// tracer follows the values of variables through an expression. Its methods take the Read that the input comes from, and
// return the one that the output comes from. Nil stands for any other value.
type tracer struct {
	Syntax
	bound map[string][]Read // the bindings of each variable, the innermost last
	names []string          // all that are bound, in order
}

func (t *tracer) bind(name string, from Read) {
	t.bound[name], t.names = append(t.bound[name], from), append(t.names, name)
}

// unbind ends all the bindings but the first n.
func (t *tracer) unbind(n int) {
	for _, name := range t.names[n:] {
		t.bound[name] = t.bound[name][:len(t.bound[name])-1]
	}
	t.names = t.names[:n]
}

func (t *tracer) variable(name string) Read {
	t.HasVariable = true
	if bindings := t.bound[name]; len(bindings) > 0 {
		return bindings[len(bindings)-1]
	}
	t.Reads = append(t.Reads, Read{name})
	return Read{name}
}

// field notes that each of the keys is taken from a value.
func (t *tracer) field(of Read, keys ...string) (out Read) {
	if of == nil || len(of) > maxRead {
		return nil
	}
	for _, key := range keys {
		out = append(slices.Clip(of), key)
		t.Reads = append(t.Reads, out)
	}
	if len(keys) != 1 {
		return nil
	}
	return out
}

func (t *tracer) query(q *gojq.Query, in Read) Read {
	if q == nil {
		return nil
	}
	defer t.unbind(len(t.names))
	for _, def := range q.FuncDefs {
		t.definition(def)
	}
	switch {
	case q.Term != nil:
		return t.suffixes(q.Term.SuffixList, t.term(q.Term, in), in)
	case len(q.Patterns) > 0:
		t.patterns(q.Patterns, t.query(q.Left, in))
		return t.query(q.Right, in)
	case q.Op == gojq.OpPipe:
		t.HasPipeline = true
		return t.query(q.Right, t.query(q.Left, in))
	case q.Op == gojq.OpModify:
		t.each(nil, q.Left, q.Right)
	case isWrite(q.Op): // it may add a field
		t.each(nil, q.Left)
		t.each(in, q.Right)
	default:
		t.each(in, q.Left, q.Right)
	}
	return nil
}

func (t *tracer) each(in Read, queries ...*gojq.Query) {
	for _, q := range queries {
		t.query(q, in)
	}
}

func (t *tracer) definition(def *gojq.FuncDef) {
	defer t.unbind(len(t.names))
	for _, name := range def.Args {
		t.bind(name, nil)
	}
	t.query(def.Body, nil)
}

// term leaves out the term's suffixes.
func (t *tracer) term(term *gojq.Term, in Read) Read {
	switch term.Type {
	case gojq.TermTypeIdentity:
		t.HasPath = true
		return in
	case gojq.TermTypeIndex:
		t.HasPath = true
		return t.index(term.Index, in, in)
	case gojq.TermTypeFunc:
		return t.call(term, in)
	case gojq.TermTypeQuery:
		return t.query(term.Query, in)
	case gojq.TermTypeObject:
		t.object(term.Object, in)
	case gojq.TermTypeArray:
		t.query(term.Array.Query, in)
	case gojq.TermTypeUnary:
		t.query(&gojq.Query{Term: term.Unary.Term}, in)
	case gojq.TermTypeString, gojq.TermTypeFormat:
		t.text(term.Str, in)
	case gojq.TermTypeIf:
		t.each(in, term.If.Cond, term.If.Then, term.If.Else)
		for _, elif := range term.If.Elif {
			t.each(in, elif.Cond, elif.Then)
		}
	case gojq.TermTypeTry:
		t.query(term.Try.Catch, nil)
		return t.query(term.Try.Body, in)
	case gojq.TermTypeReduce:
		t.loop(in, term.Reduce.Query, term.Reduce.Start, term.Reduce.Patterns, term.Reduce.Update)
	case gojq.TermTypeForeach:
		t.loop(in, term.Foreach.Query, term.Foreach.Start, term.Foreach.Patterns, term.Foreach.Update, term.Foreach.Extract)
	case gojq.TermTypeLabel:
		return t.query(term.Label.Body, in)
	}
	return nil
}

func (t *tracer) suffixes(list []*gojq.Suffix, of, in Read) Read {
	for _, s := range list {
		if s.Index != nil {
			of = t.index(s.Index, of, in)
		} else if s.Iter {
			of = nil
		}
	}
	return of
}

func (t *tracer) index(index *gojq.Index, of, in Read) Read {
	t.text(index.Str, in)
	t.each(in, index.Start, index.End)
	return t.field(of, constantKeys(index)...)
}

func (t *tracer) text(s *gojq.String, in Read) {
	if s != nil {
		t.each(in, s.Queries...)
	}
}

func (t *tracer) call(term *gojq.Term, in Read) Read {
	f := term.Func
	if isVariable(f.Name) {
		if f.Name == secretVariable && len(t.bound[f.Name]) == 0 {
			t.secrets = append(t.secrets, term)
		}
		return t.variable(f.Name)
	}
	t.HasPipeline = t.HasPipeline || len(f.Args) > 0
	t.ParsesTime = t.ParsesTime || f.Name == "strptime"
	switch {
	case f.Name == "select":
		t.each(in, f.Args...)
		return in
	case f.Name == "pick":
		t.each(in, f.Args...)
	case f.Name == "getpath" && len(f.Args) == 1 && isBare(f.Args[0], gojq.TermTypeArray):
		t.each(in, f.Args...)
		if keys := constantStrings(f.Args[0].Term.Array.Query); keys != nil {
			for _, key := range keys {
				in = t.field(in, key)
			}
			return in
		}
	default: // what another function gives its arguments as their input is not known
		t.each(nil, f.Args...)
	}
	return nil
}

func (t *tracer) object(o *gojq.Object, in Read) {
	for _, pair := range o.KeyVals {
		t.text(pair.KeyString, in)
		t.each(in, pair.KeyQuery, pair.Val)
		if isVariable(pair.Key) {
			t.variable(pair.Key)
		} else if pair.Val == nil { // {a} is short for {a: .a}
			t.field(in, constantKeys(&gojq.Index{Name: pair.Key, Str: pair.KeyString})...)
		}
	}
}

func (t *tracer) loop(in Read, items, start *gojq.Query, patterns []*gojq.Pattern, body ...*gojq.Query) {
	defer t.unbind(len(t.names))
	t.query(start, in)
	t.patterns(patterns, t.query(items, in))
	t.each(nil, body...)
}

// patterns binds the variables of patterns that are matched against a value.
func (t *tracer) patterns(patterns []*gojq.Pattern, of Read) {
	for _, p := range patterns {
		if p.Name != "" {
			t.bind(p.Name, of)
		}
		t.patterns(p.Array, nil)
		for _, pair := range p.Object {
			member := t.index(&gojq.Index{Name: strings.TrimPrefix(pair.Key, "$"), Str: pair.KeyString, Start: pair.KeyQuery}, of, nil)
			if isVariable(pair.Key) {
				t.bind(pair.Key, member)
			}
			if pair.Val != nil {
				t.patterns([]*gojq.Pattern{pair.Val}, member)
			}
		}
	}
}

func isVariable(name string) bool { return strings.HasPrefix(name, "$") }

// isBare reports whether q is one term of that type, with no suffix.
func isBare(q *gojq.Query, kind gojq.TermType) bool {
	return q != nil && q.Term != nil && q.Term.Type == kind && len(q.Term.SuffixList) == 0
}

// constantKeys returns the keys of .a, ."a" or .["a", "b"], and nil for any other index.
func constantKeys(index *gojq.Index) []string {
	switch {
	case index == nil || index.IsSlice:
		return nil
	case index.Name != "":
		return []string{index.Name}
	case index.Str != nil && index.Str.Queries == nil:
		return []string{index.Str.Str}
	}
	return constantStrings(index.Start)
}

// constantStrings returns the strings of "a" or "a", "b", and nil for any other query.
func constantStrings(q *gojq.Query) []string {
	if isBare(q, gojq.TermTypeString) && q.Term.Str.Queries == nil {
		return []string{q.Term.Str.Str}
	}
	if q == nil || q.Op != gojq.OpComma {
		return nil
	}
	left, right := constantStrings(q.Left), constantStrings(q.Right)
	if left == nil || right == nil {
		return nil
	}
	return append(left, right...)
}
