package model

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Error is an error that the definition names.
type Error struct {
	Name string `json:"name"`
	Code string `json:"code,omitempty"`
	// Pattern is Code as a regular expression. The runs of format 1 have none, and so match a code only against a code.
	Pattern string `json:"pattern,omitempty"`
	// Timeout is set if the error is a name for CodeTimeout, such as TimedOut.
	Timeout bool `json:"timeout,omitempty"`
}

// Errors is a list of them.
type Errors []Error

// Match reports whether a failure is one of the errors. One with no code is known by its name.
func (list Errors) Match(code, message string) bool {
	return slices.ContainsFunc(list, func(e Error) bool {
		switch {
		case e.Timeout && code == CodeTimeout:
			return true
		case e.Code == "":
			return e.Name == "*" || e.Name == code || e.Name == message
		case e.Code == "*" || e.Code == code:
			return true
		case httpStatus.MatchString(code) && httpStatus.MatchString(message):
			// A body such as 402 may be an amount or an id, and must not outweigh the status.
			return e.Pattern != "" && e.patternMatches(code, code)
		}
		return e.Pattern != "" && (e.Code == message || e.patternMatches(code, message))
	})
}

var httpStatus = regexp.MustCompile(`^[1-5]\d\d$`)

// patternMatches is stricter than SonataFlow, which finds the pattern anywhere in the message, and so takes a failure of
// the order 14045 for the error 404. Here the pattern must be all of the code, all of the message, or a phrase in it.
func (e Error) patternMatches(code, message string) bool {
	if code == "" {
		return e.isAllOf(message) || e.isPhraseIn(message)
	}
	// SonataFlow's messages word a status like this, and the patterns that are written for it expect that.
	if httpStatus.MatchString(code) && e.isAllOf("status code "+code) {
		return true
	}
	// The message of a failure that has a code may quote a response or an expression, so no phrase is looked for in it.
	return e.isAllOf(code) || e.isAllOf(message)
}

func (e Error) isAllOf(text string) bool {
	whole, err := regexp.Compile(`(?s)^(?:` + e.Pattern + `)$`)
	return err == nil && whole.MatchString(text)
}

// isPhraseIn reports whether the pattern matches two or more whole words of the text, which are not all numbers.
func (e Error) isPhraseIn(text string) bool {
	words, err := regexp.Compile(`(?:^|[^\pL\pN])(` + e.Pattern + `)(?:$|[^\pL\pN])`)
	return err == nil && slices.ContainsFunc(words.FindAllStringSubmatch(text, -1), func(match []string) bool {
		return len(strings.Fields(match[1])) > 1 && strings.ContainsFunc(match[1], unicode.IsLetter)
	})
}
