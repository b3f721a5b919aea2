package main

import (
	"strings"
	"testing"
)

func TestDiagramPrintsAChartOrSaysWhyNot(t *testing.T) {
	p := newWorkflowProject(t)
	chart := p.sagagen(exitOK, "", "diagram", "-tags=eu", "-workflow", "Pay", "./pay")
	if !strings.HasPrefix(chart, "flowchart TD\n") || !strings.Contains(chart, `["Bank.Debit<br>retries 1"]`) {
		t.Errorf("the chart is:\n%s", chart)
	}
	p.sagagen(exitFailure, `sagagen: there is no workflow "Bay"; these packages have Pay`, "diagram", "-tags=eu", "-workflow=Bay", "./pay")
	p.sagagen(exitFailure, "sagagen: these packages have no function with //saga:workflow", "diagram", "./ids")
}
