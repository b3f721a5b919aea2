package annotations

import (
	"fmt"
	"strings"
)

// Closest returns the candidate that word is most likely a misspelling of, or "" if none is near. Of equally near
// candidates it returns the first.
func Closest(word string, candidates []string) string {
	word = strings.ToLower(word)
	best, limit := "", min(max(len(word)/3, 1), 3)
	for _, c := range candidates {
		if len(c) > len(word)+limit || len(word) > len(c)+limit {
			continue
		}
		if d := distance(word, strings.ToLower(c)); d <= limit {
			best, limit = c, d-1
		}
	}
	return best
}

// hint offers the one choice that word resembles, or else all of them.
func hint(word string, choices []string) string {
	if word == "retry" { // too far from "retries" by spelling, and the commonest slip
		word = "retries"
	}
	if c := Closest(word, choices); c != "" {
		return fmt.Sprintf("did you mean %s?", c)
	}
	return "want " + oneOf(choices)
}

func oneOf(choices []string) string {
	last := len(choices) - 1
	if last == 0 {
		return choices[0]
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

// distance counts the insertions, deletions, substitutions and swaps of neighbouring bytes that turn a into b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			substitution := old[j]
			if a[i] != b[j] {
				substitution++
			}
			row[j+1] = min(substitution, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
