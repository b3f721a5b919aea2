package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// shownFailures is how many failures the text lists. The JSON has all.
const shownFailures = 10

// wording is an action as a question and as a report, each up to the instances that it is done to.
type wording struct{ ask, done string }

// bulkRun is one call of a command on all instances that match its filters.
type bulkRun struct {
	*app
	wording
	action            bulk.Action
	filter            runtime.Filter
	dryRun, yes, wait bool
	rate              float64

	// takesStep says that --step can also name the step that the action is for. It is then in step, and its name in the filter.
	takesStep bool
	step      stepCall
	// previewsOne says that --dry-run goes with an id.
	previewsOne bool
	// destination follows the instances in the wording, for an action that has one.
	destination string
	// prepare, unless it is nil, completes the action once the flags have been read.
	prepare func(context.Context, *runtime.Admin) error
	// one acts on an instance that is given by its id.
	one func(ctx context.Context, admin *runtime.Admin, id string) error
}

// onMany makes a command act on one instance if it is given an id, and otherwise on all that match its filters.
func (a *app) onMany(action bulk.Action, words wording, cmd *cobra.Command) *cobra.Command {
	b := &bulkRun{app: a, wording: words, action: action}
	b.one = func(ctx context.Context, admin *runtime.Admin, id string) error {
		return a.act(ctx, admin, action, id, words.done)
	}
	b.attachTo(cmd)
	return cmd
}

func (b *bulkRun) attachTo(cmd *cobra.Command) {
	a := b.app
	a.ordersOne(cmd, b.action.Statuses()...)
	a.addFilter(cmd, &b.filter)
	cmd.Flags().BoolVar(&b.dryRun, "dry-run", false, "write the ids that the filters select, and change nothing")
	cmd.Flags().BoolVarP(&b.yes, "yes", "y", false, "do not ask before acting on all that the filters select")
	cmd.Flags().Func("rate", "let at most this `number` of instances a second go on, whenever workers come to the orders (default no limit)", func(value string) (err error) {
		if b.rate, err = strconv.ParseFloat(strings.TrimSuffix(value, "/s"), 64); err != nil || !(b.rate > 0) || math.IsInf(b.rate, 0) {
			return errors.New("want a positive number")
		}
		return nil
	})
	if b.action.RollsBack {
		cmd.Flags().BoolVar(&b.wait, "wait", false, "in bulk, "+waitUsage)
	}
	cmd.GroupID = groupAct
	cmd.RunE = a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
		if err := b.readStep(len(args) > 0); err != nil {
			return err
		}
		b.filter = tidied(ctx, admin, b.filter)
		if b.prepare != nil {
			if err := b.prepare(ctx, admin); err != nil {
				return err
			}
		}
		switch filtered := filterWords(b.filter) != nil; {
		case len(args) == 0 && a.terms.revision != "":
			return invalid("--if-revision goes with an id; in bulk, each instance is held to the revision that it had when it was counted")
		case len(args) == 0 && filtered:
			return b.run(ctx, admin)
		case len(args) == 0:
			return invalid("give an id, or filters such as --workflow and --status; see %s --help", cmd.CommandPath())
		case filtered || b.dryRun && !b.previewsOne || b.rate > 0 || b.wait:
			return invalid("an id does not go with filters, --dry-run, --rate or --wait; nothing was done")
		}
		return b.one(ctx, admin, args[0])
	})
}

// readStep takes the step that the action is for out of --step. Beside an id, that is no filter.
func (b *bulkRun) readStep(hasID bool) (err error) {
	if !b.takesStep || b.filter.Step == "" {
		return nil
	}
	if b.step, err = parseStepCall(b.filter.Step); err != nil {
		return invalid("--step: %w", err)
	}
	if b.filter.Step = b.step.step; hasID {
		b.filter.Step = ""
	}
	return nil
}

func (b *bulkRun) canAsk() bool { return b.isTerminal(b.stdin) && b.isTerminal(b.stderr) }

func (b *bulkRun) run(ctx context.Context, admin *runtime.Admin) error {
	selection, err := bulk.Select(ctx, admin, b.filter, b.action)
	if err != nil {
		return err
	}
	n := len(selection.Targets)
	var preview *wire.UndoPreview
	if b.dryRun || !b.yes {
		if preview, err = inspect.Preview(ctx, admin, selection); err != nil {
			return err
		}
	}
	if preview != nil && (!b.json || !b.dryRun && b.canAsk()) {
		b.aside(func(p *printer) { p.preview(preview, n) })
	}
	if selection.Unsuited > 0 && n > 0 {
		b.note("Left out: %s that the filters select, and that %s does not suit.", instances(selection.Unsuited), wire.CommandOf(b.action))
	}
	switch {
	case n == 0:
		b.note("No instance that matches is in a state to %s.", strings.ReplaceAll(wire.CommandOf(b.action), "-", " a "))
		err = b.checkNames(ctx, admin, b.filter)
	case b.dryRun:
		defer b.note("Would %s %s. Nothing was changed.", strings.ToLower(b.ask[:1])+b.ask[1:], instances(n)+b.destination)
	case !b.yes:
		err = b.confirm(ctx, fmt.Sprintf("%s %s", b.ask, instances(n)+b.destination))
	}
	if err != nil {
		return err
	}
	if b.dryRun {
		answer := wire.NewDryRun(selection)
		answer.Preview = preview
		return b.show(answer, func(p *printer) {
			for _, id := range selection.IDs() {
				p.line("%s", word(id))
			}
		})
	}

	if n == 0 {
		return b.show(wire.NewBulkResult(selection, bulk.Result{}), func(*printer) {})
	}
	return b.runAsJob(ctx, admin, selection)
}

func (b *bulkRun) runAsJob(ctx context.Context, admin *runtime.Admin, selection *bulk.Selection) error {
	jobs := bulk.NewJobs(admin)
	runner, err := jobs.Begin(ctx, selection, bulk.Options{By: b.operator(), Reason: b.terms.reason, Rate: b.rate}, "")
	if err != nil {
		return err
	}
	result, j, err := b.runJob(ctx, admin, runner, b.wait)
	answer := wire.NewBulkResult(selection, result)
	entries, unread := inspect.JobEntries(context.WithoutCancel(ctx), jobs, j, "")
	if j.ID != "" {
		answer.Job = new(wire.NewJob(j, entries))
	}
	err = errors.Join(err, unread, b.show(answer, func(p *printer) {
		if b.report(p, result); b.action.RollsBack && result.Done > 0 {
			p.outcomes(j, entries)
		}
	}))
	b.adviseOnJob(ctx, admin, j)
	switch {
	case err != nil:
		return err
	case result.Failed > 0:
		return fmt.Errorf("%s failed on %s", wire.CommandOf(b.action), instances(result.Failed))
	case result.Pending > 0:
		return pendingMoves(result.Pending)
	case b.wait:
		return verdictOn(j)
	}
	return nil
}

func (b *bulkRun) confirm(ctx context.Context, proposal string) error {
	if !b.canAsk() {
		return classed{fmt.Errorf("this would %s, and there is no terminal to ask on; add --yes, or --dry-run to see which", strings.ToLower(proposal[:1])+proposal[1:]), runtime.ErrRefused}
	}
	if b.rate > 0 {
		proposal += fmt.Sprintf(", %g a second", b.rate)
	}
	fmt.Fprintf(b.stderr, "%s? [y/N] ", plain(proposal))
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(b.stdin).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return classed{errors.New("not confirmed, so nothing was done"), runtime.ErrRefused}
		}
		return nil
	}
}

func (b *bulkRun) report(p *printer, r bulk.Result) {
	if r.Done > 0 {
		p.line("%s %s.", b.done, instances(r.Done)+b.destination)
	}
	if r.Pending > 0 {
		p.line("No answer yet for %s, such as %s. Each is still to be moved or refused.", instances(r.Pending), word(r.PendingIDs[0]))
	}
	if r.Skipped > 0 {
		p.line("Left alone %s that had changed since the count.", instances(r.Skipped))
	}
	if left := r.Selected - r.Handled(); left > 0 {
		p.line("Stopped with %s to go.", instances(left))
	}
	if refused := lists.Count(r.Failures, func(f bulk.Failure) bool { return errors.Is(f.Err, runtime.ErrRefused) }); refused > 0 && b.destination != "" {
		p.line("Refused, and not moved: %s.", instances(refused))
	}
	for _, f := range r.Failures[:min(r.Failed, shownFailures)] {
		p.row(nil, cell{f.Err.Error(), bad})
	}
	if r.Failed > shownFailures {
		p.line("And %s more failures, which --json lists.", format.Number(r.Failed-shownFailures))
	}
}
