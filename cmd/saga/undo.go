package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

func undoCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "undo [ID]", Short: "Roll back an instance that has ended, or one of its steps, or all that match the filters",
		Long: "Roll back an instance that has ended, with its children, from its history alone. One that was complete ends cancelled.\n" +
			"With --step, only that step is undone. With --unsettled, only the last unsettled effect of each instance is, and what the\n" +
			"workflow meant to do stays. --dry-run shows the handlers that would be called, and on a terminal the command asks first.",
		Example: "  saga undo order-7 --dry-run\n  saga undo order-7 --step Shop.Charge --reason 'ticket 1234'\n" +
			"  saga undo --unsettled --step Shop.Charge --rate 10",
	}
	b := &bulkRun{app: a, action: bulk.Undo, takesStep: true, previewsOne: true}
	b.prepare = func(_ context.Context, _ *runtime.Admin) error {
		switch call := b.step; {
		case b.filter.Unsettled && call.n > 0:
			return invalid("with --unsettled, --step takes no number: it is the step's last unsettled call that is undone")
		case b.filter.Unsettled:
			what := "the unsettled " + cmp.Or(call.step, "effect") + " of"
			b.action, b.wording = bulk.UndoUnsettled(call.step), wording{"Undo " + what, "Undoing " + what}
		case call.step != "":
			b.filter.Step = "" // a list knows only a step that fails, and this one need not
			b.action, b.wording = bulk.UndoStep(call.step, call.n), wording{"Undo " + call.String() + " of", "Undoing " + call.String() + " of"}
		default:
			b.wording = wording{"Undo all of", "Undoing all of"}
		}
		return nil
	}
	b.one = b.undoOne
	b.attachTo(cmd)
	cmd.Flag("step").Usage = "undo only this `step`, or its nth call with STEP#n"
	cmd.Flag("dry-run").Usage = "show the handlers that would be called, and change nothing"
	return cmd
}

func (b *bulkRun) undoOne(ctx context.Context, admin *runtime.Admin, id string) error {
	isAsked := !b.dryRun && !b.yes && b.canAsk()
	if isAsked && b.terms.revision == "" { // the answer must be about the instance as the question shows it
		i, err := admin.Client().Describe(ctx, id)
		if err != nil {
			return err
		}
		admin = admin.IfUnchanged(i.Revision)
	}
	plan, err := admin.PlanUndo(ctx, id, b.step.step, b.step.n)
	if err != nil {
		return err
	}
	if b.dryRun {
		defer b.note("Nothing was changed.")
		return b.show(wire.NewUndoPlan(id, plan), func(p *printer) { p.plan(id, plan) })
	}
	if isAsked || !b.json {
		b.aside(func(p *printer) { p.plan(id, plan) })
	}
	if isAsked {
		if err := b.confirm(ctx, b.ask+" "+word(id)); err != nil {
			return err
		}
	}
	return b.act(ctx, admin, b.action, id, b.done)
}

// plan prints the handlers that an undo of an instance calls, in order.
func (p *printer) plan(id string, plan []runtime.PlannedRollback) {
	if len(plan) == 0 {
		p.line("There is no handler to call.")
	}
	p.table([]string{"HANDLER", "UNDOES", "IN THE CHILD"}, lists.Map(plan, func(r runtime.PlannedRollback) []cell {
		var child string
		if r.InstanceID != id {
			child = word(r.InstanceID)
		}
		return []cell{txt(r.Rollback), txt(format.Call(r.Step, r.Count)), txt(child)}
	}))
}

// preview prints the handlers that an undo of many instances calls.
func (p *printer) preview(v *wire.UndoPreview, selected int) {
	p.table([]string{"HANDLER", "UNDOES", "CALLS"}, lists.Map(v.Handlers, func(h wire.HandlerCalls) []cell {
		return []cell{txt(h.Handler), txt(h.Step), txt(format.Number(h.Calls))}
	}))
	if len(v.Refusals) > 0 {
		p.row(nil, cell{fmt.Sprintf("%s would be refused, such as: %s", instances(len(v.Refusals)), v.Refusals[0].Error.Message), wary})
	}
	if v.Planned < selected {
		p.line("That is for the newest %s of them.", format.Number(v.Planned))
	}
}
