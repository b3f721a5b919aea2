package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const jsonSpace = " \t\n"

// jsonSyntax returns what keeps a text from being JSON, or nil.
func (p *parser) jsonSyntax(text []byte) *Problem {
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if !ok {
		return nil
	}
	offset := max(0, int(syntax.Offset)-1)
	at := p.at(lineAt(text, offset))
	if strings.Contains(syntax.Error(), "max depth") {
		return p.tooDeep(at)
	}
	return at.Problemf("invalid JSON: %s", jsonMistake(text[:offset], text[offset:], syntax.Error()))
}

var (
	foreignConstant = regexp.MustCompile(`^(True|False|None|TRUE|FALSE|NULL|NaN|Infinity|undefined)\b`)
	yamlStart       = regexp.MustCompile(`^(--|- |[\w-]+:\s)`)
	zeroAtEnd       = regexp.MustCompile(`(^|[^\d.])0$`)
)

// jsonMistake names the cause of a syntax error, given the text on each side of it and the message of encoding/json. It
// quotes no value, since an input may hold secrets.
func jsonMistake(before, after []byte, message string) string {
	says := func(part string) bool { return strings.Contains(message, part) }
	r, _ := utf8.DecodeRune(after)
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	trimmed := bytes.TrimRight(before, jsonSpace)
	afterComma := bytes.HasSuffix(trimmed, []byte(","))
	curly, lineHasCurly := firstOf(string(line), func(r rune) bool { return strings.ContainsRune(curlyDoubleQuotes, r) })

	switch {
	case says("unexpected end"):
		return "the text ends before the value does: a closing bracket or quote is missing"
	case says("in string escape code"), says("hexadecimal character escape"):
		return `a backslash in a string must be written \\`
	case says("in string literal") && r == '\t':
		return `a tab in a string must be written \t`
	case says("in string literal") && lineHasCurly:
		return "a string is not closed, since its line has " + CharacterName(curly) + ": " + Remedy(curly)
	case says("in string literal"):
		return `a string is not closed on its line; a line break in a string must be written \n`
	case IsLookalike(r):
		return CharacterName(r) + " is outside a string: " + Remedy(r)
	case r == '#', bytes.HasPrefix(after, []byte("//")), bytes.HasPrefix(after, []byte("/*")):
		return "a comment is not allowed: remove it"
	case isFence(after):
		return fenceMistake
	case r == '\'':
		return "a string needs double quotes, not single quotes"
	case afterComma && (r == '}' || r == ']'):
		return fmt.Sprintf("the trailing comma on line %d is not allowed before %c: remove it", lineAt(before, len(trimmed)), r)
	case yamlStart.Match(bytes.TrimLeft(append(bytes.Clone(before), after...), jsonSpace)):
		return "this looks like YAML, which is read only from a file named .yaml or .yml"
	case foreignConstant.Match(after):
		return fmt.Sprintf("%s is not a value: JSON has only true, false and null", foreignConstant.Find(after))
	case unicode.IsDigit(r) && zeroAtEnd.Match(line):
		return "a number cannot have a leading zero: quote it, or drop the zero"
	case says("after top-level value") && r == ',':
		return "a trailing comma follows the value: remove it"
	case says("after top-level value"):
		return "more text follows the value: there can be only one"
	case says("object key string") && unicode.IsDigit(r) && bytes.HasSuffix(before, []byte(",")):
		return "a number cannot have a comma in it, and a key needs double quotes"
	case says("object key string") && (unicode.IsLetter(r) || r == '_'):
		return "a key needs double quotes"
	case (says("after object key:value pair") || says("after array element")) && strings.ContainsRune(`"{[`, r):
		return fmt.Sprintf("a comma is missing after the value on line %d", lineAt(before, len(trimmed)))
	case lineHasCurly && says("after object key"):
		return "a string is not closed, since its line has " + CharacterName(curly) + ": " + Remedy(curly)
	case r > unicode.MaxASCII: // the message would name only its first byte
		return fmt.Sprintf("the character %q is outside a string", r)
	}
	return message
}
