package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

func retryRollbackCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "retry-rollback [ID]", Short: "Retry a failed rollback, or all that match the filters",
		Long: "Resume a failed rollback at the handler that failed, with fresh retries and the same idempotency key.\n" +
			"A handler that is waiting to retry is tried now. With --step, it is refused unless that step's rollback is failing.",
		Example: "  saga retry-rollback transfer-42 --step Bank.Debit\n  saga retry-rollback --rollback failed --step Bank.Debit --rate 50",
	}
	b := &bulkRun{app: a, action: bulk.RetryRollback, wording: wording{"Retry the rollback of", "Retrying the rollback of"}, takesStep: true}
	b.prepare = func(context.Context, *runtime.Admin) error {
		if b.step.n > 0 { // the name alone is a filter, which each instance must still match at its turn
			b.action = bulk.RetryStep(b.step.step, b.step.n)
		}
		return nil
	}
	b.one = func(ctx context.Context, admin *runtime.Admin, id string) error {
		return a.act(ctx, admin, bulk.RetryStep(b.step.step, b.step.n), id, b.done)
	}
	b.attachTo(cmd)
	cmd.Flag("step").Usage = "only if it is the rollback of this `step` that fails, or of its nth call with STEP#n"
	return cmd
}

func cancelCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "cancel [ID]", Short: "Stop and roll back an instance, or all that match the filters",
		Example: "  saga cancel transfer-42\n  saga cancel --workflow Transfer --status stuck --dry-run",
	}
	b := &bulkRun{app: a, action: bulk.Cancel, wording: wording{"Cancel and roll back", "Cancelling"}}
	b.one = func(ctx context.Context, admin *runtime.Admin, id string) error {
		before, _ := admin.Client().Describe(ctx, id) // the cancellation says what is wrong
		err := a.act(ctx, admin, b.action, id, b.done)
		switch {
		case err == nil && before.Status == runtime.StatusRollingBack:
			a.note("It was rolling back already. A cancellation neither stops nor hastens a rollback.")
		case errors.Is(err, runtime.ErrFinished) && bulk.Undo.Suits(bulk.SummaryOf(before)):
			a.hint("To roll back an instance that has ended", "undo", append([]string{"--dry-run"}, idWords(id)...)...)
		}
		return err
	}
	b.attachTo(cmd)
	return cmd
}

func resumeCommand(a *app) *cobra.Command {
	return a.onMany(bulk.Resume, wording{"Resume", "Resuming"}, &cobra.Command{
		Use: "resume [ID]", Short: "Let a paused or stuck instance go on, or all that match the filters",
		Example: "  saga resume transfer-42\n  saga resume --status stuck",
	})
}

func pauseCommand(a *app) *cobra.Command {
	return a.ordersOne(&cobra.Command{
		Use: "pause ID", GroupID: groupAct, Short: "Let an instance's running attempts end, and start no new one",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
			return a.act(ctx, admin, bulk.Pause, args[0], "Paused")
		}),
	}, bulk.Pause.Statuses()...)
}

func terminateCommand(a *app) *cobra.Command {
	return a.ordersOne(&cobra.Command{
		Use: "terminate ID", GroupID: groupAct, Short: "Stop an instance with no rollback",
		Long: "Stop an instance, and the children that it waits for, with no rollback: what their steps did stays done.\n" +
			"To stop and undo, use cancel.",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
			return a.act(ctx, admin, bulk.Terminate, args[0], "Terminated, with no rollback,")
		}),
	}, bulk.Terminate.Statuses()...)
}

func skipRollbackCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "skip-rollback [ID]", Short: "Give up on undoing one step, of an instance or of all that match the filters",
		Long: "Record that you have taken a step over, so that it is never undone. A rollback that it has held up goes on with the next step.\n" +
			"With --step, it is refused unless that step is failing or unsettled. Without, an id's step is whichever fails at that moment.",
		Example: "  saga skip-rollback transfer-42 --step Bank.Debit --reason 'refunded by hand, ticket 1234'\n" +
			"  saga skip-rollback --step Bank.Debit --error 'account is closed' --reason 'paid out by cheque'",
	}
	b := &bulkRun{app: a, action: bulk.SkipStep("", 0, ""), takesStep: true}
	b.prepare = func(context.Context, *runtime.Admin) error {
		if a.terms.reason == "" {
			return invalid("--reason is missing: it is all that will say why the step was never undone")
		}
		what := cmp.Or(b.step.String(), "the failing step") + " in"
		b.action, b.wording = bulk.SkipStep(b.step.step, b.step.n, a.terms.reason), wording{"Give up on undoing " + what, "Skipping " + what}
		return nil
	}
	b.one = func(ctx context.Context, admin *runtime.Admin, id string) error {
		if b.step.step != "" {
			return a.act(ctx, admin, b.action, id, b.done)
		}
		err := a.act(ctx, admin, bulk.SkipRollback(a.terms.reason), id, "Skipped the failing step in the rollback of")
		if errors.Is(err, runtime.ErrRefused) && !errors.Is(err, runtime.ErrChanged) || errors.Is(err, runtime.ErrFinished) {
			err = fmt.Errorf("%w; to take over an effect that is left, name it with --step", err)
		}
		return err
	}
	b.attachTo(cmd)
	cmd.Flag("step").Usage = "the `step` to skip, or its nth call with STEP#n"
	cmd.Flag("reason").Usage += " (required)"
	return cmd
}

func restartCommand(a *app) *cobra.Command {
	var (
		opts  []runtime.RestartOption
		force bool
	)
	cmd := a.ordersOne(&cobra.Command{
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
		call, err := parseStepCall(step)
		opts = append(opts, runtime.FromStep(call.step, max(call.n, 1)))
		return err
	})
	cmd.Flags().BoolVar(&force, "force", false, "go ahead though a rollback is lost, or a skipped or unsettled effect is repeated")
	a.completeFlag(cmd, "from", stepNames)
	return cmd
}

func deleteCommand(a *app) *cobra.Command {
	var force bool
	cmd := a.ordersOne(&cobra.Command{
		Use: "delete ID", GroupID: groupAct, Short: "Remove an ended instance and its history",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
			var opts []runtime.DeleteOption
			if force {
				opts = append(opts, runtime.Force())
			}
			err := admin.Delete(ctx, args[0], opts...)
			if errors.Is(err, runtime.ErrRefused) && !errors.Is(err, runtime.ErrChanged) && !force {
				err = fmt.Errorf("%w; --force deletes it all the same, and what is not undone then stays done", err)
			}
			if err != nil {
				return err
			}
			return a.show(wire.NewAction("delete", args[0]), func(p *printer) { p.line("Deleted %s.", word(args[0])) })
		}),
	}, bulk.Delete().Statuses()...)
	cmd.Flags().BoolVar(&force, "force", false, "go ahead though it has not ended, or the only record of an unsettled effect is lost")
	return cmd
}

func (a *app) act(ctx context.Context, admin *runtime.Admin, action bulk.Action, id, done string) error {
	if err := action.Do(admin, ctx, id); err != nil {
		return err
	}
	return a.acknowledge(ctx, admin, wire.CommandOf(action), id, done)
}

// acknowledge reports an action that is stored, and that a worker will carry out.
func (a *app) acknowledge(ctx context.Context, admin *runtime.Admin, action, id, done string) error {
	err := a.show(wire.NewAction(action, id), func(p *printer) { p.line("%s %s.", done, word(id)) })
	if !a.warnIfIdle(ctx, admin) {
		a.warnIfUnattended(ctx, admin, id)
	}
	a.hint("To watch it", "history", append([]string{"--follow"}, idWords(id)...)...)
	return err
}

// warnIfUnattended is for a store that has workers, of which none may be able to take this instance.
func (a *app) warnIfUnattended(ctx context.Context, admin *runtime.Admin, id string) {
	if a.json {
		return
	}
	i, err := admin.Client().Describe(ctx, id)
	if err != nil {
		return // the action is stored all the same
	}
	if hasWorker, err := inspect.HasWorker(ctx, admin, i); err == nil && !hasWorker {
		a.note("No live worker can take this instance of %s, so nothing more happens until one starts.", word(i.Workflow))
	}
}
