package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

func retryRollbackCommand(a *app) *cobra.Command {
	return a.onMany(bulk.RetryRollback, wording{"Retry the rollback of", "Retrying the rollback of"}, &cobra.Command{
		Use: "retry-rollback [ID]", Short: "Retry a failed rollback, or all that match the filters",
		Long: "Resume a failed rollback at the handler that failed, with fresh retries and the same idempotency key.\n" +
			"A handler that is waiting to retry is tried now.",
		Example: "  saga retry-rollback transfer-42\n  saga retry-rollback --rollback failed --step Bank.Debit --rate 50",
	})
}

func cancelCommand(a *app) *cobra.Command {
	return a.onMany(bulk.Cancel, wording{"Cancel and roll back", "Cancelling"}, &cobra.Command{
		Use: "cancel [ID]", Short: "Stop and roll back an instance, or all that match the filters",
		Example: "  saga cancel transfer-42\n  saga cancel --workflow Transfer --status stuck --dry-run",
	})
}

func resumeCommand(a *app) *cobra.Command {
	return a.onMany(bulk.Resume, wording{"Resume", "Resuming"}, &cobra.Command{
		Use: "resume [ID]", Short: "Let a paused or stuck instance go on, or all that match the filters",
		Example: "  saga resume transfer-42\n  saga resume --status stuck",
	})
}

func pauseCommand(a *app) *cobra.Command {
	return a.takesID(&cobra.Command{
		Use: "pause ID", GroupID: groupAct, Short: "Let an instance's running attempts end, and start no new one",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
			return a.act(ctx, admin, bulk.Pause, args[0], "Paused")
		}),
	}, bulk.Pause.Statuses()...)
}

func terminateCommand(a *app) *cobra.Command {
	return a.takesID(&cobra.Command{
		Use: "terminate ID", GroupID: groupAct, Short: "Stop an instance with no rollback",
		Long: "Stop an instance, and the children that it waits for, with no rollback: what their steps did stays done.\n" +
			"To stop and undo, use cancel.",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
			return a.act(ctx, admin, bulk.Terminate, args[0], "Terminated, with no rollback,")
		}),
	}, bulk.Terminate.Statuses()...)
}

func skipRollbackCommand(a *app) *cobra.Command {
	var why string
	cmd := a.takesID(&cobra.Command{
		Use: "skip-rollback ID", GroupID: groupAct, Short: "Give up on undoing one step, and go on with the next",
		Example: "  saga skip-rollback transfer-42 --reason 'refunded by hand, ticket 1234'",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
			if strings.TrimSpace(why) == "" {
				return invalid("--reason is missing: it is all that will say why the step was never undone")
			}
			return a.act(ctx, admin, bulk.SkipRollback(why), args[0], "Skipped the failing step in the rollback of")
		}),
	}, bulk.SkipRollback("").Statuses()...)
	cmd.Flags().StringVar(&why, "reason", "", "why, for the history (required)")
	return cmd
}

func restartCommand(a *app) *cobra.Command {
	var (
		opts  []runtime.RestartOption
		force bool
	)
	cmd := a.takesID(&cobra.Command{
		Use: "restart ID", GroupID: groupAct, Short: "Run an ended instance again, whole or from a step",
		Long:    "Run an ended instance again, with the same input and new idempotency keys: its steps have their effects again.",
		Example: "  saga restart transfer-42\n  saga restart transfer-42 --from Bank.Credit\n  saga restart import-7 --from 'Files.Load#3'",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
			if force {
				opts = append(opts, runtime.Force())
			}
			return a.act(ctx, admin, bulk.Restart(opts...), args[0], "Restarted")
		}),
	}, bulk.Restart().Statuses()...)
	cmd.Flags().Func("from", "keep the results of what came before this `step`, or before its nth call with STEP#n", func(step string) error {
		call := 1
		if i := strings.LastIndexByte(step, '#'); i >= 0 {
			if n, err := strconv.Atoi(step[i+1:]); err == nil {
				step, call = strings.TrimSuffix(step[:i], " "), n
			}
		}
		if step == "" || call < 1 {
			return errors.New("want STEP or STEP#n, with n from 1")
		}
		opts = append(opts, runtime.FromStep(step, call))
		return nil
	})
	cmd.Flags().BoolVar(&force, "force", false, "go ahead though a rollback is lost by it")
	a.completeFlag(cmd, "from", stepNames)
	return cmd
}

func deleteCommand(a *app) *cobra.Command {
	var force bool
	cmd := a.takesID(&cobra.Command{
		Use: "delete ID", GroupID: groupAct, Short: "Remove an ended instance and its history",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
			var opts []runtime.DeleteOption
			if force {
				opts = append(opts, runtime.Force())
			}
			err := admin.Delete(ctx, args[0], opts...)
			if errors.Is(err, runtime.ErrRefused) && !force {
				err = fmt.Errorf("%w; --force deletes it all the same, and what is not undone then stays done", err)
			}
			if err != nil {
				return err
			}
			return a.show(wire.NewAction("delete", args[0]), func(p *printer) { p.line("Deleted %s.", word(args[0])) })
		}),
	}, bulk.Delete().Statuses()...)
	cmd.Flags().BoolVar(&force, "force", false, "go ahead though it has not ended, or a rollback is lost by it")
	return cmd
}

func (a *app) act(ctx context.Context, admin *runtime.Admin, action bulk.Action, id, done string) error {
	if err := action.Do(admin, ctx, id); err != nil {
		return err
	}
	return a.acknowledge(ctx, admin, action.Name, id, done)
}

// acknowledge reports an action that is stored, and that a worker will carry out.
func (a *app) acknowledge(ctx context.Context, admin *runtime.Admin, action, id, done string) error {
	err := a.show(wire.NewAction(action, id), func(p *printer) { p.line("%s %s.", done, word(id)) })
	a.warnIfIdle(ctx, admin)
	a.hint("To watch it", "history", append([]string{"--follow"}, idWords(id)...)...)
	return err
}
