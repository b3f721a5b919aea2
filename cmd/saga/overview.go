package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// shownCauses is how many errors the text shows for one trouble.
const shownCauses = 5

func overviewCommand(a *app) *cobra.Command {
	var f runtime.Filter
	cmd := &cobra.Command{
		Use: "overview", GroupID: groupLook, Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		Short: "Count instances, and show what needs a person",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, _ []string) error {
			f = tidied(ctx, admin, f)
			o, err := inspect.ReadOverview(ctx, admin, f)
			if err != nil {
				return err
			}
			result := o.JSON()
			allClear := "No rollback is failing, no instance is stuck, and no effect is unsettled."
			if filterWords(f) != nil {
				if len(o.Counts) == 0 {
					return cmp.Or(a.show(result, func(p *printer) { p.line("No instance matches.") }), a.checkNames(ctx, admin, f))
				}
				allClear = "Among the instances that match, no rollback is failing, none is stuck, and no effect is unsettled."
			}
			return a.show(result, func(p *printer) {
				p.counts(o.Counts, o.Workers)
				if len(o.Troubles)+len(o.Unsettled)+len(o.Shortages) == 0 {
					p.heading(allClear)
				}
				for _, t := range slices.Concat(o.Troubles, o.Unsettled) {
					a.printTrouble(p, t)
				}
				for _, s := range o.Shortages {
					a.printShortage(p, s)
				}
				for _, clash := range result.Clashes {
					p.clash(clash)
				}
			})
		}),
	}
	a.addFilter(cmd, &f)
	return cmd
}

// counts prints a row for each workflow and a column for each status.
func (p *printer) counts(counts []runtime.Count, workers []runtime.WorkerInfo) {
	if len(counts) == 0 {
		p.line("No instances. Live workers: %d.", len(workers))
		return
	}
	var rows [][]cell
	for _, w := range census.ByWorkflow(nil, counts, workers) {
		row := []cell{txt(w.Name), workersCell(w.Workers)}
		for _, status := range runtime.Statuses() {
			var c cell
			if sum, ok := w.Counts[status]; ok {
				c = cell{sum.String(), statusTones[status]}
			}
			row = append(row, c)
		}
		rows = append(rows, row)
	}
	p.table(append([]string{"WORKFLOW", "WORKERS"}, lists.Map(statusNames(), strings.ToUpper)...), rows)
}

func (p *printer) clash(c wire.Clash) {
	p.heading("Several packages have a workflow named " + c.Workflow)
	p.table(nil, lists.Map(c.Packages, func(path string) []cell { return []cell{{}, txt(path)} }))
	p.line("  Each runs its own instances. Unless a package is being moved, give one of the workflows another name=.")
}

var troubleTitles = map[triage.Kind]string{
	triage.RollbackFailed: "Failed rollbacks", triage.Stuck: "Stuck instances", triage.RollbackRetrying: "Rollbacks that are being retried",
	triage.Unsettled: "Unsettled effects",
}

func (a *app) printTrouble(p *printer, t *triage.Trouble) {
	title := troubleTitles[t.Kind] + " in " + t.Filter.Workflow
	if t.Filter.Step != "" {
		title += ", at " + t.Filter.Step
	}
	p.heading(title + ": " + t.Amount.String())
	causes, others := t.Commonest(shownCauses)
	var rows [][]cell
	for _, c := range causes {
		rows = append(rows, []cell{{}, txt(format.Number(c.N)), {clip(c.Message, 2*errorWidth), bad}})
		if c.N < t.Amount.N || t.Amount.More { // otherwise the command for them all is the one for this cause
			rows = append(rows, []cell{{}, {}, txt(a.commandLine(t.Kind.Remedy().Name, filterWords(c.Filter)...))})
		}
	}
	if others > 0 {
		rows = append(rows, []cell{{}, txt(format.Number(others)), txt("other errors")})
	}
	p.table(nil, rows)
	if t.Partial() {
		p.line("  These are the errors of the newest %s.", format.Number(t.Sampled))
	}
	rows = nil
	suggest := func(purpose, name string, args []string) {
		rows = append(rows, a.suggestion(purpose, name, args...))
	}
	if len(causes) > 0 {
		suggest("Look at one:", "describe", idWords(causes[0].Example))
	}
	suggest("List them:", "list", filterWords(t.Filter))
	if t.Kind == triage.Unsettled {
		suggest("Undo just that step:", t.Kind.Remedy().Name, filterWords(t.Filter))
		suggest("Or let it stand:", "skip-rollback", append(filterWords(t.Filter), "--reason", "WHY"))
	} else {
		suggest("Once it is fixed:", t.Kind.Remedy().Name, filterWords(t.Filter))
	}
	p.table(nil, rows)
}
