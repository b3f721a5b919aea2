package main

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/operator/call"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// callStatuses are the exit statuses of a call that has no reply. Scripts depend on them. They leave out 1, which is that of
// any other error, and 2, which is that of a crash.
var callStatuses = map[call.Outcome]int{
	call.Failed: 3, call.Invalid: 4, call.NotFound: 5, call.Ended: 6, call.OverLimit: 7, call.Pending: 8, call.Unknown: 9,
}

// noReply is the error of a call that has no reply.
type noReply struct{ call.Result }

func (n noReply) Error() string { return n.Err.Error() }

func callCommand(a *app) *cobra.Command {
	var (
		flags eventFlags
		wait  time.Duration
	)
	cmd := a.takesID(&cobra.Command{
		Use: "call ID EVENT", GroupID: groupAct,
		Short: "Make a call to an instance, and write its reply",
		Long: `Make a call to an instance, and write its reply as JSON. The exit status says what has become of it:

  0  it has a reply                        6  the instance has ended without answering
  3  its function has returned an error    7  it is past a limit
  4  it is invalid                         8  it is still going on
  5  there is no such instance             9  its outcome is unknown

After 8 or 9, run the command again with the same --id. That never runs the call twice.`,
		Example: `  saga call cart-7 AddItem --payload '{"SKU": "lamp"}' --id click-1`,
	})
	cmd.ValidArgsFunction = a.completeArguments(unfinishedIDs, callNames)
	cmd.RunE = a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) (err error) {
		if wait <= 0 {
			return invalid("--timeout must be longer than 0")
		}
		request := call.Request{Instance: args[0], Event: args[1], ID: call.NewID(), Wait: wait}
		if cmd.Flags().Changed("id") {
			request.ID = flags.id
		}
		if request.Payload, request.OrStart, err = flags.read(a, cmd); err != nil {
			return noReply{request.NotAccepted(err)}
		}
		result := call.Make(ctx, admin, request)
		if result.Outcome == call.Pending {
			a.warnIfIdle(ctx, admin)
		}
		switch {
		case result.Err != nil:
			return noReply{result}
		case a.json:
			return wire.Write(a.stdout, wire.NewCall(result))
		}
		return wire.Write(a.stdout, result.Reply)
	})
	flags.add(a, cmd, "call")
	cmd.Flags().DurationVar(&wait, "timeout", 30*time.Second, "wait this long for the reply; the call goes on after that")
	return a.takesReason(cmd)
}

// reportNoReply writes the error of a call, and returns the exit status.
func (a *app) reportNoReply(n noReply, args []string) int {
	answer := wire.NewCall(n.Result)
	a.report(answer, answer.Error, args)
	if n.MayGoOn() {
		a.note("To ask again, run the same command with: --id %s", word(n.ID))
		a.hint("To see what the instance is doing", "describe", idWords(n.Instance)...)
	}
	return callStatuses[n.Outcome]
}

var unfinishedIDs = ids(slices.DeleteFunc(runtime.Statuses(), runtime.Status.Ended))

// eventFlags are those that send and call share.
type eventFlags struct{ payload, id, workflow, input string }

func (f *eventFlags) add(a *app, cmd *cobra.Command, noun string) {
	cmd.Flags().StringVar(&f.payload, "payload", "null", "the event, as `JSON`, @FILE, or - for standard input")
	cmd.Flags().StringVar(&f.id, "id", "", "the "+noun+"'s id, which makes the command safe to repeat")
	cmd.Flags().StringVar(&f.workflow, "or-start", "", "first start the instance, of this `workflow`, if there is none")
	cmd.Flags().StringVar(&f.input, "input", "null", "the input for --or-start, as `JSON`, @FILE, or - for standard input")
	a.completeFlag(cmd, "or-start", workflowNames)
}

// read returns the event, and the instance to start or nil.
func (f *eventFlags) read(a *app, cmd *cobra.Command) (event json.RawMessage, start *call.Start, err error) {
	mayStart := cmd.Flags().Changed("or-start")
	switch {
	case !mayStart && cmd.Flags().Changed("input"):
		return nil, nil, invalid("--input goes with --or-start; the event is given with --payload")
	case f.payload == "-" && f.input == "-":
		return nil, nil, invalid("--payload and --input cannot both be standard input")
	}
	if event, err = a.readPayload("--payload", f.payload); err != nil || !mayStart {
		return event, nil, err
	}
	input, err := a.readPayload("--input", f.input)
	return event, &call.Start{Workflow: f.workflow, Input: input}, err
}
