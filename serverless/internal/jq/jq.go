// Package jq evaluates jq for workflow code, which is replayed: an expression sees nothing but its input and its
// variables, and is limited by the work that it does, never by a clock. It also owns the rules for JSON values. It must
// not know what a state or an action is.
package jq

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/itchyny/gojq"
)

// Variables are what an expression sees besides its input.
type Variables struct {
	Const    any       `json:"const,omitempty"`
	Workflow any       `json:"workflow,omitempty"`
	Now      time.Time `json:"now"`
	Secrets  any       `json:"-"`
	Locals   Locals    `json:"locals,omitzero"`
}

// Locals are the variables that differ from one action to the next. Only an expression whose Features ask for one sees it.
type Locals struct {
	Item     Value `json:"item,omitzero"`
	Previous Value `json:"previous,omitzero"`
}

// PreviousField is the field of $WORKFLOW that has Locals.Previous.
const PreviousField = "prevActionResult"

// Features are stored with an expression. One that was stored without a feature keeps the meaning that it had then.
type Features struct {
	// Item is the name of a variable that has Locals.Item, with its dollar sign.
	Item string `json:"item,omitempty"`
	// Previous adds PreviousField to $WORKFLOW.
	Previous bool `json:"previous,omitempty"`
	// FixedZones keeps strptime from asking the machine what the name of a zone means.
	FixedZones bool `json:"fixed_zones,omitempty"`
}

// variables are those of every expression, in the order in which Run gives their values.
var variables = []string{"$CONST", "$WORKFLOW", "$SECRETS", "$__now", meterVariable}

// IsPredefined reports whether every expression has the variable.
func IsPredefined(name string) bool {
	return name == secretVariable || slices.Contains(variables, name)
}

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	code     *gojq.Code
	features Features
	// Secrets are the names of the secrets that the expression reads through $SECRET.
	Secrets []string
	// Uses holds the variables that the expression names, each with the fields that it reads from it by name.
	Uses map[string][]string
	// Key is the last key of an expression that is a plain path, such as .order.id.
	Key string
}

// prelude replaces the builtins that read the machine's clock or zone, and checks a value before it is turned into text.
var prelude = mustParse(`def now: $__now; def localtime: gmtime; def strflocaltime(f): strftime(f);
	def __tojson: tojson; def tojson: __whole | __tojson; def __tostring: tostring; def tostring: __whole | __tostring; .`)

func mustParse(text string) *gojq.Query { return must(gojq.Parse(text)) }

// must is for this package's own expressions.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Compile compiles an expression that has no Features.
func Compile(text string) (*Program, error) { return Features{}.Compile(text) }

// Compile compiles an expression.
func (f Features) Compile(text string) (*Program, error) {
	q, err := gojq.Parse(text)
	switch {
	case err != nil:
		return nil, err
	case q.Meta != nil || len(q.Imports) > 0:
		return nil, errors.New("modules are not supported")
	case q.Term == nil && q.Left == nil:
		return nil, errors.New("the expression is empty")
	}
	p := &Program{features: f, Uses: map[string][]string{}, Key: lastKey(q)}
	visit(q, p.note)
	if _, ok := p.Uses["$ENV"]; ok {
		return nil, errors.New("the environment cannot be read, since it may differ in replay: use $CONST or $SECRETS")
	}
	if p.Secrets, err = resolveSecrets(inspect(q)); err != nil {
		return nil, err
	}
	visit(q, func(q *gojq.Query) {
		guardWrites(q)
		meterQuery(q)
	})
	names, definitions := variables, prelude.FuncDefs
	if f.Item != "" {
		names = append(slices.Clip(names), f.Item)
	}
	if f.FixedZones {
		definitions = slices.Concat(definitions, strptimePrelude.FuncDefs)
	}
	p.code, err = gojq.Compile(&gojq.Query{FuncDefs: definitions, Term: group(q)},
		gojq.WithVariables(names),
		gojq.WithFunction(strptimeFunction, 1, 1, strptime),
		gojq.WithFunction(meterFunction, 1, 1, func(v any, args []any) any { return args[0].(*meter).weigh(v) }),
		gojq.WithFunction(scanFunction, 2, 2, func(v any, args []any) any { return args[0].(*meter).scan(v, args[1].(int)) }),
		gojq.WithFunction(reachFunction, 0, 0, func(path any, _ []any) any { return reach(path) }),
		gojq.WithFunction("__whole", 0, 0, func(v any, _ []any) any {
			if err := checkSize(v, false); err != nil {
				return err
			}
			return v
		}))
	return p, err
}

func (p *Program) note(q *gojq.Query) {
	if q.Term == nil {
		return
	}
	if q.Term.Object != nil { // {$NAME} is short for {NAME: $NAME}
		for _, pair := range q.Term.Object.KeyVals {
			p.use(pair.Key, nil)
		}
	}
	if f := q.Term.Func; f != nil && f.Name == "env" && len(f.Args) == 0 {
		p.use("$ENV", nil)
	} else if f != nil {
		p.use(f.Name, q.Term.SuffixList)
	}
}

func (p *Program) use(name string, suffixes []*gojq.Suffix) {
	if name == "" || name[0] != '$' {
		return
	}
	fields := p.Uses[name]
	if len(suffixes) > 0 && keyOf(suffixes[0].Index) != "" {
		fields = append(fields, keyOf(suffixes[0].Index))
	}
	p.Uses[name] = fields
}

func keyOf(index *gojq.Index) string {
	switch {
	case index == nil:
		return ""
	case index.Str != nil:
		return index.Str.Str
	}
	return index.Name
}

func lastKey(q *gojq.Query) string {
	if q.Term == nil || q.Term.Type != gojq.TermTypeIndex {
		return ""
	}
	if n := len(q.Term.SuffixList); n > 0 {
		return keyOf(q.Term.SuffixList[n-1].Index)
	}
	return keyOf(q.Term.Index)
}

// values returns the values of the program's variables, in the order of their names.
func (p *Program) values(vars Variables, m *meter) []any {
	if shared, ok := vars.Workflow.(map[string]any); ok && p.features.Previous {
		workflow := maps.Clone(shared)
		workflow[PreviousField] = vars.Locals.Previous.V
		vars.Workflow = workflow
	}
	values := []any{vars.Const, vars.Workflow, vars.Secrets, float64(vars.Now.UnixMicro()) / 1e6, m}
	if p.features.Item != "" {
		values = append(values, vars.Locals.Item.V)
	}
	return values
}

// Run returns the expression's result: nil if it has none, and an array if it has several.
func (p *Program) Run(input any, vars Variables) (result any, err error) {
	defer func() {
		if r := recover(); r != nil {
			result, err = nil, fmt.Errorf("jq failed: %v", r)
		}
	}()
	m := newMeter()
	var results []any
	for iter := p.code.RunWithContext(m, input, p.values(vars, m)...); ; {
		v, ok := iter.Next()
		if m.err != nil {
			return nil, m.err
		}
		if !ok {
			break
		}
		if err, ok := v.(error); ok {
			return nil, err
		}
		results = append(results, v)
	}
	if len(results) == 1 {
		result = results[0]
	} else if len(results) > 1 {
		result = results
	}
	return result, Check(result)
}
