package load

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/source"
)

// In arguments and the like, a string without ${ } may be an expression or plain text. Its parsed tree decides which. The
// patterns below never turn text into an expression that runs: they pick the mistakes to report among what does not parse.
var (
	embedded         = regexp.MustCompile(`\$\{ *(\.|\$[A-Z]|fn:)`)
	reservedVariable = regexp.MustCompile(`^\$(CONST|SECRETS?|WORKFLOW)\b`)
	variableName     = regexp.MustCompile(`\$\w+`)
	resemblesJQ      = regexp.MustCompile(strings.Join([]string{
		`^\.[\pL_\["]`, `^\. *\|`, // it begins with a path
		`^\$[\pL_]`, `^\$[.\[][\pL_.'"*\d]*[\pL_]`, // it begins with a variable, or is JSONPath
		`([(\[{|+]|==|^if|":) *\.[\pL_]`, // a path follows an operator
		`^\{.*: *\.[\pL_]`,               // an object has a path
		`\\\([.$]`, `^".*\\\(`,           // it interpolates
	}, "|"))
)

// isExpression decides for a string that could also be plain text, and warns of text that looks like a failed expression.
func (l *loader) isExpression(n *source.Node) bool {
	text, wrapped := unwrap(n.Text)
	if wrapped || strings.HasPrefix(text, "fn:") {
		return true
	}
	if embedded.MatchString(text) {
		l.problem(n.Position, `an expression must be the whole string: for text with a value in it, write ${ "Hello, \(.name)" }`)
	}
	if reservedVariable.MatchString(text) { // it is refused if it does not compile
		return true
	}
	isExpression, miss := l.classify(text)
	switch {
	case isExpression && suffix.MatchString(text):
		l.warn(n.Position, "%q looks like the end of a name, but is read as a path in the data. %s", text, eitherWay)
	case miss == nil:
	case l.scope.inAuth: // the reason may quote a password
		l.warn(n.Position, "this looks like an expression, but is used as text. %s", eitherWay)
	default:
		l.warn(n.Position, "%.60q looks like an expression, but is used as text: %v. %s", text, miss, eitherWay)
	}
	return isExpression
}

const eitherWay = `Write ${ ... } for an expression, or ${ "..." } for text`

var (
	errNoPath = errors.New("it has neither a path nor a variable")
	errQuoted = errors.New("it has neither a path nor a variable, so it keeps its quotes, which SonataFlow would remove")
)

// fileOrPattern matches what jq would take for arithmetic on its input, such as ./values.yaml and .*error.
var fileOrPattern = regexp.MustCompile(`^(\.\.?/|\.\*\S*$)`)

// suffix matches the common endings of files and domains that are unlikely names of fields. They compile, and give null.
var suffix = regexp.MustCompile(`(?i)^\.(pdf|csv|tsv|txt|docx|xlsx?|png|jpe?g|gif|svg|gz|tgz|tar(\.\w+)?|env|com)$`)

// classify reports whether a text compiles, and has a path or a variable. If it only looks so, miss says what is amiss.
func (l *loader) classify(text string) (isExpression bool, miss error) {
	if len(text) > maxExpression || fileOrPattern.MatchString(text) {
		return false, nil
	}
	candidate := l.withStandIns(withPlainNow(text))
	syntax, err := jq.Inspect(candidate)
	if err != nil {
		if resemblesJQ.MatchString(text) || jsonPath.MatchString(text) || l.namesVariable(text) {
			return false, explainSyntax(text, fmt.Errorf("it is not jq (%w)", err))
		}
		return false, nil
	}
	isExplicit := syntax.HasPath || syntax.HasVariable
	if !isExplicit && syntax.IsString {
		return false, errQuoted
	}
	if !isExplicit && !syntax.HasPipeline {
		return false, nil
	}
	_, err = l.features(syntax).Compile(candidate)
	switch {
	case isExplicit:
		return err == nil, err
	case err == nil: // such as now | todate
		return false, errNoPath
	}
	return false, nil
}

// withStandIns puts a path in place of each expression function, which spares writing them out for what may be text.
func (l *loader) withStandIns(text string) string {
	return macroCall.ReplaceAllStringFunc(text, func(match string) string {
		if name, ok := strings.CutPrefix(match, "fn:"); ok && l.macros[name] != nil {
			return "(.)"
		}
		return match
	})
}

// namesVariable reports whether a text has the name of a variable that is defined here, as "Bearer $SECRET.token" has.
func (l *loader) namesVariable(text string) bool {
	for _, name := range variableName.FindAllString(text, -1) {
		if name == l.scope.item || reservedVariable.MatchString(name) {
			return true
		}
	}
	return false
}
