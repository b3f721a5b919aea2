package main

import (
	"cmp"
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

const (
	// countLimit bounds the cost of a count in each of its groups.
	countLimit = inspect.CountLimit
	// errorWidth is how much of an error a table shows.
	errorWidth = 120
)

func listCommand(a *app) *cobra.Command {
	var (
		f      runtime.Filter
		limit  uint32
		cursor string
	)
	cmd := &cobra.Command{
		Use: "list", GroupID: groupLook, Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		Short:   "List instances, newest first",
		Example: "  saga list --rollback failed\n  saga list --unsettled --error 'connection reset'\n  saga list --workflow Transfer --status stuck,paused --since 2h",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, _ []string) error {
			f = tidied(ctx, admin, f)
			page, err := inspect.List(ctx, admin, f, cursor, int(min(cmp.Or(limit, math.MaxInt32), math.MaxInt32)))
			if err != nil {
				return err
			}
			titles := []string{"ID", "WORKFLOW", "VERSION", "STATUS", "EFFECTS", "CREATED", "STEP", "ERROR"}
			if err := a.show(wire.NewPage(page), func(p *printer) { p.table(titles, lists.Map(page.Instances, summaryRow)) }); err != nil || a.json {
				return err
			}
			return a.afterList(ctx, admin, f, page)
		}),
	}
	a.addFilter(cmd, &f)
	cmd.Flags().Uint32Var(&limit, "limit", 20, "list at most this `number` of instances, or all with 0")
	cmd.Flags().StringVar(&cursor, "cursor", "", "go on from where an earlier list ended")
	return cmd
}

func summaryRow(s runtime.Summary) []cell {
	return []cell{
		txt(word(s.ID)), txt(s.Workflow), txt(s.Version), statusCell(s.Status), labelCell(format.StandingOfSummary(s)),
		txt(moment(s.Created)), txt(s.Step), txt(clip(reason(s), errorWidth)),
	}
}

// reason returns the error that matters most now, and says so if it is a rollback's.
func reason(s runtime.Summary) string {
	if s.StepErr != nil && (s.Rollback == runtime.OutcomeFailed || s.Status == runtime.StatusRollingBack) {
		return "rollback: " + s.StepErr.Error()
	}
	if s.Unsettled { // the row names the step that is left, and this is its own error
		return message(cmp.Or(s.StepErr, s.Err))
	}
	return message(cmp.Or(s.Err, s.StepErr))
}

func (a *app) afterList(ctx context.Context, admin *runtime.Admin, f runtime.Filter, page runtime.Page) error {
	if len(page.Instances) == 0 {
		a.note("No instance matches.")
		return a.checkNames(ctx, admin, f)
	}
	if page.Next != "" {
		counts, err := admin.Counts(ctx, f, countLimit)
		if err != nil {
			return err
		}
		a.note("That is %s of %s.", format.Number(len(page.Instances)), census.Amount{}.Plus(counts...))
		a.hint("The next page", "list", append(filterWords(f), "--cursor", page.Next)...)
	}
	a.hint("To look at one", "describe", idWords(page.Instances[0].ID)...)
	if f.Rollback == runtime.OutcomeFailed {
		a.hint("To retry them all", "retry-rollback", filterWords(f)...)
	}
	return nil
}
