package source

import (
	"bytes"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var (
	yamlMessage   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	blockMistake  = regexp.MustCompile(`^did not find expected (key|'-' indicator)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	// An unquoted expression with ": " in it reads as a key and a value.
	unquotedJQ  = regexp.MustCompile(`^[^"']*: +\$\{.*: `)
	tabIndented = regexp.MustCompile(`^[ -]*\t`)
)

// yamlError is a syntax error, with the line that the library gives, if it gives one.
type yamlError struct {
	line    int
	message string
}

// yamlSyntax returns the first syntax error in some lines. If there is none, the line is past any other.
func yamlSyntax(lines ...[]byte) yamlError {
	for dec := yaml.NewDecoder(bytes.NewReader(bytes.Join(lines, nil))); ; {
		if err := dec.Decode(new(yaml.Node)); errors.Is(err, io.EOF) {
			return yamlError{line: math.MaxInt}
		} else if err != nil {
			return newYAMLError(err)
		}
	}
}

func newYAMLError(err error) yamlError {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	return yamlError{line, parts[2]}
}

// yamlProblem finds the line and the cause of a syntax error.
func (p *parser) yamlProblem(text []byte, failure yamlError) *Problem {
	lines := slices.Collect(bytes.Lines(text))
	line, message := min(max(failure.line, 1), len(lines)), failure.message
	if strings.Contains(message, "max depth") {
		return p.tooDeep(p.at(line))
	}
	if problem := p.blameLookalike(lines, failure); problem != nil {
		return problem
	}
	if anchor := unknownAnchor.FindStringSubmatch(message); anchor != nil {
		line = lineAt(text, max(0, bytes.Index(text, []byte("*"+anchor[1]))))
	}
	// For these, the library gives the line where the block or the value began.
	if blockMistake.MatchString(message) || strings.Contains(message, "tab character") {
		line += sort.Search(len(lines)-line, func(i int) bool { return yamlSyntax(lines[:line+i]...) == failure })
	}
	switch at := lines[line-1]; {
	case isFence(at):
		message = fenceMistake
	case tabIndented.Match(at):
		message += "; indent with spaces, not tabs"
	case unquotedJQ.Match(at):
		message += `; an expression that has ": " in it needs quotes`
	default:
		if r, found := firstOf(string(at), IsInvisible); found {
			message += "; the line has " + CharacterName(r)
		}
	}
	return p.at(line).Problemf("invalid YAML: %s", message)
}

// blameLookalike returns a problem if the parser gets further once the lookalikes are retyped. The library's own error is
// often on a later line, and names something else.
func (p *parser) blameLookalike(lines [][]byte, failure yamlError) *Problem {
	for _, retype := range []func(rune) rune{retypeInvisible, Retype} {
		changes := func(r rune) bool { return retype(r) != r }
		var suspects []int
		for i, line := range lines {
			if bytes.ContainsFunc(line, changes) {
				suspects = append(suspects, i)
			}
		}
		helpsUpTo := func(last int) bool {
			retyped := slices.Clone(lines)
			for _, i := range suspects[:last+1] {
				retyped[i] = bytes.Map(retype, lines[i])
			}
			return yamlSyntax(retyped...).line > failure.line
		}
		if len(suspects) > 0 && helpsUpTo(len(suspects)-1) {
			i := suspects[sort.Search(len(suspects)-1, helpsUpTo)]
			r, _ := firstOf(string(lines[i]), changes)
			return p.at(i+1).Problemf("invalid YAML: the line has %s: %s", CharacterName(r), Remedy(r))
		}
	}
	return nil
}

// invisible is IsInvisible as a class of a regular expression, but for the higher planes.
const invisible = `(?:[^\P{Z} ]|[\p{Cf}\x{85}])`

var (
	// swallowedEntry matches an item or a field that was read as text, for want of an ordinary space after its - or :.
	swallowedEntry = regexp.MustCompile(`^(-|[\w$.-]+:)` + invisible)
	// swallowedSyntax matches quotes, brackets, a block or a comment that were read as text for the same reason.
	swallowedSyntax = regexp.MustCompile(`^` + invisible + `+ *["'\[{|>&*#]|` + invisible + `# `)
)

func isUnquoted(y *yaml.Node) bool { return y.Kind == yaml.ScalarNode && y.Style == 0 }

// invisibleAtEdge returns the invisible character that a text begins or ends with.
func invisibleAtEdge(text string) (r rune, found bool) {
	if r, _ = utf8.DecodeRuneInString(text); !IsInvisible(r) {
		r, _ = utf8.DecodeLastRuneInString(text)
	}
	return r, IsInvisible(r)
}

// checkYAMLKey refuses a key that has taken in what was meant as indentation or as a space.
func (p *parser) checkYAMLKey(y *yaml.Node) *Problem {
	r, found := firstOf(y.Value, IsInvisible)
	_, atEdge := invisibleAtEdge(y.Value)
	if found && isUnquoted(y) && (atEdge || swallowedEntry.MatchString(y.Value)) {
		return p.at(y.Line).Problemf("YAML reads %s here as part of a key: %s", CharacterName(r), Remedy(r))
	}
	p.checkKey(Field{Position: p.at(y.Line), Key: y.Value})
	return p.checkCurlyQuotes(y)
}

// checkYAMLValue refuses text that would be something else but for an invisible character. One in the middle of a text is
// left alone, since prose has them. followsKey says that the value begins on the line of its key.
func (p *parser) checkYAMLValue(y *yaml.Node, followsKey bool) *Problem {
	r, found := firstOf(y.Value, IsInvisible)
	if !found || !isUnquoted(y) {
		return p.checkCurlyQuotes(y)
	}
	edge, atEdge := invisibleAtEdge(y.Value)
	if atEdge {
		r = edge
	}
	problem := p.at(y.Line).Problemf("YAML reads %s here as part of a text: %s, or quote the text", CharacterName(r), Remedy(r))
	meant := yaml.Node{Kind: yaml.ScalarNode, Value: strings.TrimSpace(strings.Map(retypeInvisible, y.Value))}
	switch {
	case yamlKinds[meant.ShortTag()] != String, swallowedSyntax.MatchString(y.Value):
		return problem
	case !followsKey && swallowedEntry.MatchString(strings.TrimLeftFunc(y.Value, IsInvisible)):
		return problem
	case atEdge:
		return p.doubt(problem)
	}
	return p.checkCurlyQuotes(y)
}

func (p *parser) checkCurlyQuotes(y *yaml.Node) *Problem {
	first, size := utf8.DecodeRuneInString(y.Value)
	last, _ := utf8.DecodeLastRuneInString(y.Value[size:])
	if !isUnquoted(y) || !isCurlyQuote(first) || !isCurlyQuote(last) {
		return nil
	}
	return p.doubt(p.at(y.Line).Problemf("YAML reads %s here as part of the text: %s", CharacterName(first), Remedy(first)))
}
