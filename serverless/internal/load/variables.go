package load

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

// scope is where the expressions that are being read stand, which decides the variables that they have.
type scope struct {
	// item is the variable of the foreach around them, such as "$item".
	item string
	// followsAction is set in an action that another has ended before.
	followsAction bool
	// inFunction is set in an expression function. What that may read is checked where it is called.
	inFunction bool
	// inAuth is set in the properties of an auth, whose text may be a password.
	inAuth bool
}

// enter sets the scope, and returns what sets it back.
func (l *loader) enter(s scope) (leave func()) {
	outer := l.scope
	l.scope = s
	return func() { l.scope = outer }
}

const defaultIterationParam = "item"

// collectItems notes the variables of all foreach states, since the functions that read them are read first.
func (l *loader) collectItems(states *source.Node) {
	l.items = map[string]bool{}
	if states == nil {
		return
	}
	for _, s := range states.Items {
		if strings.EqualFold(s.Get("type").Scalar(), string(model.ForEach)) {
			l.items["$"+cmp.Or(s.Get("iterationParam").Scalar(), defaultIterationParam)] = true
		}
	}
}

// features returns what an expression needs in this scope.
func (l *loader) features(s *jq.Syntax) jq.Features {
	f := jq.Features{FixedZones: s.ParsesTime}
	for _, read := range s.Reads {
		switch variable := read[0]; {
		case slices.Equal(read, jq.Read{"$WORKFLOW", jq.PreviousField}):
			f.Previous = true
		case jq.IsPredefined(variable):
		case variable == l.scope.item, l.scope.inFunction && l.items[variable]:
			f.Item = variable
		}
	}
	return f
}

// checkReads reports the fields that an expression reads and that cannot be there, since jq would give null for them.
func (l *loader) checkReads(e *model.Expr, s *jq.Syntax) {
	for _, read := range s.Reads {
		switch variable, keys := read[0], read[1:]; {
		case len(keys) == 0:
		case variable == "$WORKFLOW":
			l.checkWorkflowField(e.At, keys)
		case variable == "$CONST" && lacksLast(l.wf.Constants.V, keys):
			l.warn(e.At, "%s is not among the constants, so it is null", strings.Join(read, "."))
		case variable == "$SECRETS" && len(keys) == 1:
			if _, ok := l.declared["secret"][keys[0]]; !ok {
				l.warn(e.At, "the secret %q is not declared, so it is null", keys[0])
			}
		}
	}
	if e.Previous && !l.scope.followsAction && !l.scope.inFunction {
		l.problem(e.At, "%s", noPreviousAction)
	}
}

const noPreviousAction = "$WORKFLOW.prevActionResult has a value only in an action that follows another in a sequential list of actions"

// lacksLast reports whether all keys but the last lead to an object, which does not have the last.
func lacksLast(value any, keys []string) bool {
	for _, key := range keys[:len(keys)-1] {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	fields, isObject := value.(map[string]any)
	_, has := fields[keys[len(keys)-1]]
	return !has && (isObject || len(keys) == 1)
}

// workflowFields are the fields of $WORKFLOW, with their own fields where those are fixed.
var workflowFields = map[string][]string{
	"id": nil, "name": nil, "version": nil, "instanceId": nil, jq.PreviousField: nil,
	"error":       {"state", "code", "message"},
	"compensates": {"state", "idempotencyKeys"},
}

// unsupportedWorkflowFields are those that only SonataFlow has, with what they are there.
var unsupportedWorkflowFields = map[string]string{
	"headers":  "the headers of the request that started it",
	"identity": "the identity of who started it",
}

func (l *loader) checkWorkflowField(at source.Position, keys []string) {
	inner, isKnown := workflowFields[keys[0]]
	switch what := unsupportedWorkflowFields[keys[0]]; {
	case len(keys) == 1 && what != "":
		l.problem(at, "$WORKFLOW.%s is not supported: an instance does not keep %s, so put what it needs in its input", keys[0], what)
	case len(keys) == 1 && !isKnown:
		l.unknownField(at, "$WORKFLOW", keys[0], slices.Sorted(maps.Keys(workflowFields)))
	case len(keys) == 2 && inner != nil && !slices.Contains(inner, keys[1]):
		l.unknownField(at, "$WORKFLOW."+keys[0], keys[1], inner)
	}
}

func (l *loader) unknownField(at source.Position, of, key string, known []string) {
	l.problem(at, "%s has no field %q%s", of, key, cmp.Or(suggest(key, known), ": it has "+strings.Join(known, ", ")))
}

// checkCall reports what an expression function reads and the action that calls it does not have.
func (l *loader) checkCall(at source.Position, f *model.Function) {
	if item := f.Expr.Item; item != "" && item != l.scope.item {
		l.problem(at, "the function %q reads %s, so only a foreach with the iterationParam %q can call it", f.Name, item, item[1:])
	}
	if f.Expr.Previous && !l.scope.followsAction {
		l.problem(at, "the function %q cannot be called here: %s", f.Name, noPreviousAction)
	}
}

// implySecrets adds the secrets that $SECRET names to those of the definition. An expression function's are added only
// where it is written out, since it cannot read them if an action calls it.
func (l *loader) implySecrets(at source.Position, names []string) {
	for _, name := range names {
		if _, isDeclared := l.declared["secret"][name]; !isDeclared && !l.implied[name] && !l.scope.inFunction {
			l.implied[name] = true
			l.wf.Secrets = append(l.wf.Secrets, model.Secret{Name: name, At: at})
		}
	}
}
