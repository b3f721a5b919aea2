package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
)

// runLease is short, since whoever has killed a run is waiting to go on with it.
const runLease = 5 * time.Second

func runCommand(a *app) *cobra.Command {
	var (
		flags     definitionFlags
		input, id string
	)
	cmd := &cobra.Command{
		Use: "run FILE", GroupID: groupDefinitions, Args: definitionFile,
		Short: "Run a definition to its end, and write its output",
		Long: "Run a definition to its end, and write its output as JSON. The instance is kept in the database, which is created if\n" +
			"need be. If the command is interrupted or killed, the same command with --id goes on where it was.",
		Example: `  saga run order.sw.yaml --input '{"order": 7}' --scripts mocobaas=.`,
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		value, err := a.readPayload("--input", input)
		if err != nil {
			return err
		}
		defs, err := a.loadDefinitions(args[0], &flags, serverless.WithoutSchedules())
		if err == nil {
			err = defs.Check()
		}
		if err != nil {
			return listed(err)
		}
		w, admin, err := a.definitionWorker(cmd.Context(), defs, runtime.WithLease(runLease))
		if err != nil {
			return err
		}
		var opts []runtime.StartOption
		if cmd.Flags().Changed("id") {
			opts = append(opts, runtime.WithID(id))
		}
		if id, err = w.Client().Start(cmd.Context(), defs.IDs()[0], value, opts...); err != nil {
			return err
		}
		a.note("Running %s.", word(id))
		var output json.RawMessage
		err = whileWorking(cmd.Context(), w, func(ctx context.Context) error {
			ctx, giveUp := context.WithCancelCause(ctx)
			var narrating sync.WaitGroup
			narrating.Go(func() { a.narrate(ctx, admin, id, giveUp) })
			err := w.Client().Result(ctx, id, &output)
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			giveUp(nil)
			narrating.Wait()
			return err
		})
		if err != nil && !errors.As(err, new(*runtime.WorkflowError)) {
			a.note("It has not ended. To go on with it, repeat the command with --id %s", word(id))
		}
		a.noteFailedCompensation(cmd.Context(), admin, id)
		if a.hint("To see its states", "describe", idWords(id)...); err != nil {
			return err
		}
		return wire.Write(a.stdout, output)
	}
	cmd.Flags().StringVar(&input, "input", "{}", "the input, as `JSON`, @FILE, or - for standard input")
	cmd.Flags().StringVar(&id, "id", "", "the instance's id, which makes the command safe to repeat")
	flags.addAll(cmd, logSink)
	return cmd
}

// noteFailedCompensation is also for an instance that has completed, whose output would otherwise hide a refund that was never made.
func (a *app) noteFailedCompensation(ctx context.Context, admin *runtime.Admin, id string) {
	i, err := admin.Client().Describe(ctx, id)
	if err != nil || i.Rollback == nil || len(i.Rollback.Failures) == 0 {
		return
	}
	for _, f := range i.Rollback.Failures {
		a.note("The compensation of %s has failed: %s.", plain(f.Step), plain(f.Err.Error()))
	}
	a.hint("To try it again, give this order and then repeat the run with --id "+word(id), "retry-rollback", idWords(id)...)
}

// narrate says why an instance is taking its time, and gives up on one that gets stuck.
func (a *app) narrate(ctx context.Context, admin *runtime.Admin, id string, giveUp context.CancelCauseFunc) {
	since := time.Now()
	for e, err := range admin.Watch(ctx, id) {
		switch {
		case err != nil || e.Time.Before(since):
		case e.Kind == runtime.WorkflowStuck:
			giveUp(fmt.Errorf("%s is stuck: %w", word(id), e.Err))
		case e.Kind == runtime.AttemptErrored:
			a.note("Attempt %d at %s failed: %s. The next is in %s.", e.Attempt, plain(e.Step), plain(e.Err.Error()), span(e.Due.Sub(e.Time)))
		case e.Kind == runtime.WaitStarted:
			a.hint("Waiting for an event. To send it", "send", append(idWords(id), e.Step)...)
		}
	}
}
