package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

func init() { register(overviewCommand) }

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
			result := wire.Overview{
				Counts: wire.All(counts, wire.NewCount), Workers: wire.All(workers, wire.NewWorkerInfo), Troubles: wire.All(troubles, (*trouble).wire),
				Clashes: wire.NewClashes(workflows),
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
				if len(troubles) == 0 {
					p.heading(allClear)
				}
				for _, t := range troubles {
					a.printTrouble(p, t)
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
	sums := map[string]map[runtime.Status]amount{}
	for _, c := range counts {
		if sums[c.Workflow] == nil {
			sums[c.Workflow] = map[runtime.Status]amount{}
		}
		sum := sums[c.Workflow][c.Status]
		sum.add(c)
		sums[c.Workflow][c.Status] = sum
	}
	var rows [][]cell
	for _, workflow := range slices.Sorted(maps.Keys(sums)) {
		row := []cell{txt(workflow), workerCount(workers, workflow)}
		for _, status := range runtime.Statuses() {
			var c cell
			if sum, ok := sums[workflow][status]; ok {
				c = cell{sum.String(), statusTones[status]}
			}
			row = append(row, c)
		}
		rows = append(rows, row)
	}
	p.table(append([]string{"WORKFLOW", "WORKERS"}, wire.All(statusNames(), strings.ToUpper)...), rows)
}

func (p *printer) clash(c wire.Clash) {
	p.heading("Several packages have a workflow named " + c.Workflow)
	var rows [][]cell
	for _, path := range c.Packages {
		rows = append(rows, []cell{{}, txt(path)})
	}
	p.table(nil, rows)
	p.line("  Each runs its own instances. Unless a package is being moved, give one of the workflows another name=.")
}

func (a *app) printTrouble(p *printer, t *trouble) {
	title := t.kind.title + " in " + t.filter.Workflow
	if t.filter.Step != "" {
		title += ", at " + t.filter.Step
	}
	p.heading(title + ": " + t.amount.String())
	var rows [][]cell
	others := 0
	for i, c := range t.causes {
		if i < shownCauses {
			rows = append(rows, []cell{{}, txt(number(c.n)), {clip(c.message, 2*errorWidth), bad}})
		} else {
			others += c.n
		}
	}
	if others > 0 {
		rows = append(rows, []cell{{}, txt(number(others)), txt("other errors")})
	}
	p.table(nil, rows)
	if t.amount.more || t.read < t.amount.n {
		p.line("  These are the errors of the newest %s.", number(t.read))
	}
	rows = nil
	suggest := func(purpose, name string, args []string) {
		rows = append(rows, []cell{{}, {purpose, faint}, txt(a.commandLine(name, args...))})
	}
	if len(t.causes) > 0 {
		suggest("Look at one:", "describe", idWords(t.causes[0].example))
	}
	suggest("List them:", "list", filterWords(t.filter))
	suggest("Once it is fixed:", t.kind.remedy, filterWords(t.filter))
	p.table(nil, rows)
}
