package main

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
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

type verdict struct {
	label string
	value float64
	goal  goal
}

func printVerdicts(verdicts ...verdict) {
	if len(verdicts) == 0 {
		return
	}
	rows := [][]string{{"Case", "Measured", "Target", "Met"}}
	for _, v := range verdicts {
		met := "NO"
		if v.goal.met(v.value) {
			met = "yes"
		}
		rows = append(rows, []string{v.label, fmt.Sprintf("%.2f", v.value), v.goal.text, met})
	}
	fmt.Println()
	printTable(rows)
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
