package demo

import (
	"fmt"
	"strings"

	"github.com/sagagen/saga/runtime"
)

// PrintHistory prints one line for each history event.
func PrintHistory(events []runtime.HistoryEvent) {
	for _, e := range events {
		detail := e.Step
		switch {
		case e.Steps != nil:
			detail = strings.Join(e.Steps, ", ")
		case e.Step != "" && e.Name != "" && strings.HasPrefix(string(e.Kind), "rollback_"):
			detail += " by " + e.Name
		case e.Step != "" && e.Err != nil:
			detail += ": " + e.Err.Error()
		case e.Err != nil:
			detail = e.Err.Error()
		}
		fmt.Println(strings.TrimRight(fmt.Sprintf("  %-24s %s", e.Kind, detail), " "))
	}
}
