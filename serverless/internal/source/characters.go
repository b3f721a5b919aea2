package source

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
)

// This file knows the characters that come with text that is pasted from a web page, a chat or a word processor. They
// look like a space, a quote or nothing at all, and mean something else to JSON, YAML and jq.

// IsInvisible reports whether r looks like a space or like nothing, and is none of ASCII's spaces.
func IsInvisible(r rune) bool {
	return r > unicode.MaxASCII && unicode.IsSpace(r) || isZeroWidth(r)
}

// isZeroWidth leaves out the formatting characters of the higher planes, which are parts of emoji.
func isZeroWidth(r rune) bool { return r <= 0xFFFF && unicode.Is(unicode.Cf, r) }

const (
	curlyDoubleQuotes = "“”„«»"
	curlySingleQuotes = "‘’‚"
)

func isCurlyQuote(r rune) bool { return strings.ContainsRune(curlyDoubleQuotes+curlySingleQuotes, r) }

// IsLookalike reports whether r is invisible, or is a curly quote.
func IsLookalike(r rune) bool { return IsInvisible(r) || isCurlyQuote(r) }

// Retype returns what a lookalike was meant to be, for strings.Map. It returns any other character as it is.
func Retype(r rune) rune {
	switch {
	case strings.ContainsRune(curlyDoubleQuotes, r):
		return '"'
	case strings.ContainsRune(curlySingleQuotes, r):
		return '\''
	}
	return retypeInvisible(r)
}

func retypeInvisible(r rune) rune {
	switch {
	case isZeroWidth(r):
		return -1
	case IsInvisible(r):
		return ' '
	}
	return r
}

// CharacterName names a lookalike for a message.
func CharacterName(r rune) string {
	name := "an unusual space"
	switch {
	case isCurlyQuote(r):
		return fmt.Sprintf("a curly quote (%c)", r)
	case r == '\u00A0' || r == '\u2007' || r == '\u202F':
		name = "a no-break space"
	case r == '\u200B' || r == '\u2060':
		name = "a zero-width space"
	case r == '\uFEFF':
		name = "a byte-order mark"
	case r == '\u0085' || r == '\u2028' || r == '\u2029':
		name = "an unusual line break"
	case isZeroWidth(r):
		name = "an invisible character"
	}
	return fmt.Sprintf("%s (%U)", name, r)
}

// Remedy says what to do about a lookalike.
func Remedy(r rune) string {
	switch {
	case isCurlyQuote(r):
		return "type straight quotes"
	case isZeroWidth(r):
		return "delete it"
	}
	return "type an ordinary space"
}

const fenceMistake = "the line with ``` is Markdown's, and no part of the document: remove it"

func isFence(text []byte) bool { return bytes.HasPrefix(text, []byte("```")) }

// firstOf returns the first character of a text that is of a kind.
func firstOf(text string, is func(rune) bool) (r rune, found bool) {
	for _, r := range text {
		if is(r) {
			return r, true
		}
	}
	return 0, false
}
