package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

func reindexCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "reindex [WORKFLOW]", GroupID: groupSetUp, Args: arguments("[WORKFLOW]"), ValidArgsFunction: a.completeArguments(workflowNames),
		Short: "Find the unsettled and skipped effects of instances that older workers have ended",
		Long: "Read the histories of the instances that workers of format 1 have ended, so that lists, counts and the overview find their\n" +
			"unsettled and skipped effects. It is safe to repeat, and to run beside workers. The retention of those it marks starts again.",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
			var f runtime.Filter
			if len(args) > 0 {
				if f.Workflow = args[0]; f.Workflow == "" {
					return invalid("WORKFLOW is empty")
				}
			}
			marked, err := admin.Reindex(ctx, f.Workflow)
			if err != nil {
				return fmt.Errorf("%w; %s had been marked by then, and the command is safe to repeat", err, instances(marked))
			}
			if err := a.show(wire.Reindexed{Marked: marked}, func(p *printer) { p.line("Marked %s.", instances(marked)) }); err != nil {
				return err
			}
			if marked == 0 {
				return a.checkNames(ctx, admin, f)
			}
			a.hint("To see what needs a person", "overview")
			return nil
		}),
	}
}
