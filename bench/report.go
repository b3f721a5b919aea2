package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sagagen/saga/internal/lists"
)

// goal is what a figure should be.
type goal struct {
	text string
	met  func(float64) bool
}

func atLeast(bound float64) goal {
	return goal{fmt.Sprint("at least ", bound), func(v float64) bool { return v >= bound }}
}

func atMost(bound float64) goal {
	return goal{fmt.Sprint("at most ", bound), func(v float64) bool { return v <= bound }}
}

func below(bound float64) goal {
	return goal{fmt.Sprint("below ", bound), func(v float64) bool { return v < bound }}
}

// noGoal is for a figure that only explains the one before it.
var noGoal goal

// verdict is a figure beside its target.
type verdict struct {
	label string
	value float64
	unit  string // of the value and the goal, with the space before it if it takes one
	goal  goal
}

func (v verdict) row() []string {
	result := fmt.Sprintf("%.2f%s", v.value, v.unit)
	switch {
	case v.goal.met == nil:
		return []string{v.label, result, "", ""}
	case v.goal.met(v.value):
		return []string{v.label, result, v.goal.text + v.unit, "yes"}
	}
	return []string{v.label, result, v.goal.text + v.unit, "NO"}
}

func printVerdicts(verdicts []verdict) {
	if len(verdicts) == 0 {
		return
	}
	fmt.Print("\nTargets:\n\n")
	printTable(append([][]string{{"Shape", "Result", "Target", "Met"}}, lists.Map(verdicts, verdict.row)...))
}

// printTable prints Markdown that also lines up in a terminal. The first row is the heading.
func printTable(rows [][]string) {
	widths, rule := make([]int, len(rows[0])), make([]string, len(rows[0]))
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
		rule[i] = strings.Repeat("-", widths[i])
	}
	for _, row := range slices.Insert(rows, 1, rule) {
		for i, text := range row {
			fmt.Printf("| %-*s ", widths[i], text)
		}
		fmt.Println("|")
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func medianOf[R any](results []R, figure func(R) float64) float64 {
	return median(lists.Map(results, figure))
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// millis formats a number of milliseconds, with a decimal only if it is small.
func millis(v float64) string {
	if v < 100 {
		return fmt.Sprintf("%.1f ms", v)
	}
	return whole(v) + " ms"
}

// whole rounds a number that is not negative, and puts commas between its thousands.
func whole(v float64) string {
	digits := fmt.Sprintf("%.0f", v)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
