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
			counts, err := admin.Counts(ctx, f, countLimit)
			if err != nil {
				return err
			}
			workers, err := admin.Workers(ctx)
			if err != nil {
				return err
			}
			troubles, err := findTroubles(ctx, admin, f, counts)
			if err != nil {
				return err
			}
			workflows, err := admin.Workflows(ctx)
			if err != nil {
				return err
			}
			shortages, err := findShortages(ctx, admin)
			if err != nil {
				return err
			}
			result := wire.Overview{
				Counts: lists.Map(counts, wire.NewCount), Workers: lists.Map(workers, wire.NewWorkerInfo), Troubles: lists.Map(troubles, troubleJSON),
				Clashes: wire.NewClashes(workflows), Unserved: lists.Map(shortages, wire.NewShortage),
			}
			allClear := "No rollback is failing, and no instance is stuck."
			if filterWords(f) != nil {
				if len(counts) == 0 {
					return cmp.Or(a.show(result, func(p *printer) { p.line("No instance matches.") }), a.checkNames(ctx, admin, f))
				}
				allClear = "Among the instances that match, no rollback is failing and none is stuck."
			}
			return a.show(result, func(p *printer) {
				p.counts(counts, workers)
				if len(troubles)+len(shortages) == 0 {
					p.heading(allClear)
				}
				for _, t := range troubles {
					a.printTrouble(p, t)
				}
				for _, s := range shortages {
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

// findTroubles picks the troubles out of the counts for a filter, largest first, and reads their errors.
func findTroubles(ctx context.Context, admin *runtime.Admin, within runtime.Filter, counts []runtime.Count) ([]*triage.Trouble, error) {
	troubles := triage.Group(within, counts)
	for _, t := range troubles {
		page, err := listUpTo(ctx, admin, t.Filter, "", countLimit)
		if err != nil {
			return nil, err
		}
		t.Explain(page.Instances)
	}
	return slices.DeleteFunc(troubles, (*triage.Trouble).Harmless), nil
}

// findShortages looks at the whole store, since a queue belongs to no workflow.
func findShortages(ctx context.Context, admin *runtime.Admin) ([]triage.Shortage, error) {
	queues, err := admin.Queues(ctx, countLimit)
	if err != nil {
		return nil, err
	}
	versions, err := admin.Versions(ctx, countLimit, 0)
	return triage.Shortages(queues, versions), err
}

func troubleJSON(t *triage.Trouble) wire.Trouble {
	return wire.Trouble{
		Kind: string(t.Kind), Workflow: t.Filter.Workflow, Step: t.Filter.Step, Count: t.Amount.N, More: t.Amount.More,
		Causes: lists.Map(t.Causes, func(c *triage.Cause) wire.Cause {
			return wire.Cause{Message: c.Message, Count: c.N, Example: wire.NewRef(c.Example)}
		}),
	}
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
}

func (a *app) printTrouble(p *printer, t *triage.Trouble) {
	title := troubleTitles[t.Kind] + " in " + t.Filter.Workflow
	if t.Filter.Step != "" {
		title += ", at " + t.Filter.Step
	}
	p.heading(title + ": " + t.Amount.String())
	causes, others := t.Commonest(shownCauses)
	rows := lists.Map(causes, func(c *triage.Cause) []cell {
		return []cell{{}, txt(format.Number(c.N)), {clip(c.Message, 2*errorWidth), bad}}
	})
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
	suggest("Once it is fixed:", t.Kind.Remedy().Name, filterWords(t.Filter))
	p.table(nil, rows)
}
