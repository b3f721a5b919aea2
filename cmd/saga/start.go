package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

func startCommand(a *app) *cobra.Command {
	var (
		input, id, key string
		priority       int
		metadata       map[string]string
		at             time.Time
		wait           bool
	)
	cmd := &cobra.Command{
		Use: "start WORKFLOW", GroupID: groupAct, Args: arguments("WORKFLOW"), ValidArgsFunction: a.completeArguments(workflowNames),
		Short:   "Start an instance, and write its id",
		Example: `  saga start Transfer --id transfer-42 --input '{"From": "alice", "To": "bob", "Cents": 2500}'`,
	}
	cmd.RunE = a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
		value, err := a.readPayload("--input", input)
		if err != nil {
			return err
		}
		opts := []runtime.StartOption{runtime.WithMetadata(metadata), runtime.StartAt(at), runtime.WithPriority(priority)}
		if cmd.Flags().Changed("concurrency-key") {
			opts = append(opts, runtime.WithConcurrencyKey(key))
		}
		if cmd.Flags().Changed("id") {
			if id != "" && strings.TrimSpace(id) == "" {
				return invalid("--id has only spaces")
			}
			opts = append(opts, runtime.WithID(id))
		}
		// Unlike a client's start, a batch checks the name and the input against what the workers have published.
		results, err := admin.StartBatch(ctx, args[0], []runtime.StartRequest{{Input: value, Options: opts}})
		switch {
		case errors.Is(err, runtime.ErrNotFound):
			return unknownWorkflow(args[0])
		case err != nil:
			return err
		case errors.Is(results[0].Err, runtime.ErrAlreadyExists):
			return fmt.Errorf("%w; nothing started", results[0].Err)
		case results[0].Err != nil:
			return results[0].Err
		}
		started := results[0].ID
		switch {
		case results[0].Existed:
			a.note("Nothing started: %s exists already, with the same input.", word(started))
		case wait:
			a.note("Started %s.", word(started))
			fallthrough
		default:
			a.warnIfIdle(ctx, admin)
		}
		if wait {
			return a.awaitEnd(ctx, admin, started)
		}
		defer a.hint("To watch it", "history", append([]string{"--follow"}, idWords(started)...)...)
		return a.show(wire.Started{Ref: wire.NewRef(started), Existed: results[0].Existed}, func(p *printer) { p.line("%s", started) })
	})
	cmd.Flags().StringVar(&input, "input", "null", "the input, as `JSON`, @FILE, or - for standard input")
	cmd.Flags().StringVar(&id, "id", "", "the instance's id, which makes the command safe to repeat unless the workflow reuses ids")
	cmd.Flags().Var(metadataFlag{&metadata}, "metadata", "metadata to attach; can be repeated")
	timeFlag(cmd.Flags(), &at, "at", "keep it queued until this `time`, or for this long", func(d time.Duration) time.Time { return time.Now().Add(d) })
	cmd.Flags().StringVar(&key, "concurrency-key", "", "the `key` that the workflow's concurrency limit counts it under")
	cmd.Flags().IntVar(&priority, "priority", 0, "put it ahead of those with a lower `number` that wait under the same limit")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for its end, describe it, and fail unless it has completed")
	return a.takesReason(cmd)
}

func (a *app) awaitEnd(ctx context.Context, admin *runtime.Admin, id string) error {
	failure := admin.Client().Result(ctx, id, nil)
	i, err := admin.Client().Describe(ctx, id)
	if err == nil {
		err = a.show(wire.NewInstance(i), func(p *printer) { p.instance(inspect.View{Instance: i}, nil) })
	}
	if err != nil || i.Status == runtime.StatusComplete { // also if its output is hidden
		return err
	}
	return failure
}

func sendCommand(a *app) *cobra.Command {
	var flags eventFlags
	cmd := a.takesID(&cobra.Command{
		Use: "send ID EVENT", GroupID: groupAct,
		Short:   "Send an instance an event",
		Example: `  saga send order-7 Approval --payload '{"Approved": true}'`,
	})
	cmd.ValidArgsFunction = a.completeArguments(unfinishedIDs, eventNames)
	cmd.RunE = a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
		value, start, err := flags.read(a, cmd)
		if err != nil {
			return err
		}
		orStart, err := start.Option(ctx, admin)
		if err != nil {
			return err
		}
		opts := []runtime.SendOption{orStart}
		if cmd.Flags().Changed("id") {
			opts = append(opts, runtime.WithID(flags.id))
		}
		if err := admin.Client().Send(ctx, args[0], args[1], value, opts...); err != nil {
			return err
		}
		return a.acknowledge(ctx, admin, "send", args[0], "Sent "+args[1]+" to")
	})
	flags.add(a, cmd, "event")
	return a.takesReason(cmd)
}
