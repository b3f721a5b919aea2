package annotations

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// lookalike takes a comment's line apart: decoration, a namespace, a separator, a verb and the rest.
var lookalike = regexp.MustCompile(`^([\s\pZ\p{Cf}*@+#!]*(?:go:)?)(\pL+)([\s\pZ\p{Cf}:：;._/-]+)(\pL+)(.*)$`)

// nearMisses finds the lines of a comment that were probably meant as directives.
//
// A line with a second pair of slashes is never one: that is how a doc comment quotes a directive, and how an editor
// comments one out.
func nearMisses(comment string) []Problem {
	if text, ok := strings.CutPrefix(comment, "//"); ok {
		return nearMiss(strings.TrimPrefix(text, "/"), 0)
	}
	var problems []Problem
	offset := 0
	for line := range strings.Lines(comment) {
		text := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(line), "/*"), "*/")
		problems = append(problems, nearMiss(text, offset)...)
		offset += len(line)
	}
	return problems
}

func nearMiss(text string, offset int) []Problem {
	m := lookalike.FindStringSubmatch(strings.TrimRight(text, "\r\n"))
	if m == nil {
		return nil
	}
	decoration, namespace, separator, word, rest := m[1], strings.ToLower(m[2]), m[3], strings.ToLower(m[4]), m[5]
	if namespace != "sagagen" && distance(namespace, "saga") > 1 {
		return nil
	}
	verb := Closest(word, verbs)
	if verb == "" {
		return nil
	}

	// "Saga: steps run in order" and "saga workflow" are prose. Only a directive has a colon tight against the verb, or
	// goes on with nothing but options.
	fields := splitFields(verb+rest, 0)
	onlyOptions := fields[0].key == verb && !slices.ContainsFunc(fields[1:], func(f field) bool { return !f.assigned })
	tightColon := strings.HasSuffix(separator, ":")
	marked := strings.ContainsAny(separator, ":：") || decoration == "" || strings.Contains(rest, "=")
	meant := tightColon || onlyOptions && marked
	if !meant {
		return nil
	}
	if verb == "rollback" {
		verb += "=" + cmp.Or(fields[0].value, "Method")
	}
	return []Problem{{offset, fmt.Sprintf("this comment looks like a directive but is not one; write %s%s, exactly so, or reword it", marker, printable(verb))}}
}
