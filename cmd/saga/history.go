package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

const eventTime = "2006-01-02T15:04:05.000Z"

// followWidths stand in for a table's, which need all the rows first.
var followWidths = []int{len(eventTime), len(runtime.RollbackAttemptErrored), 28}

func historyCommand(a *app) *cobra.Command {
	var (
		follow, export bool
		run            int
	)
	cmd := a.takesID(&cobra.Command{
		Use: "history ID", GroupID: groupLook,
		Short:   "Show what has happened in an instance's run, and who has asked for what",
		Example: "  saga history transfer-42 --follow\n  saga history transfer-42 --run 1\n  saga history transfer-42 --export > testdata/transfer.json",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
			switch {
			case follow && export:
				return invalid("--follow and --export do not go together")
			case run > 0 && (follow || export):
				return invalid("--follow and --export are for the current run, and do not go with --run")
			case follow:
				return a.follow(ctx, admin, args[0])
			case export:
				data, err := admin.Export(ctx, args[0])
				if err != nil {
					return err
				}
				return wire.WriteIndented(a.stdout, json.RawMessage(data))
			}
			i, events, err := admin.DescribeRun(ctx, args[0], run)
			if err != nil {
				return err
			}
			defer a.hintAtEarlierRun(i.ID, i.Run)
			return a.show(wire.NewHistory(events), func(p *printer) {
				p.table([]string{"TIME", "EVENT", "OF", "DETAIL"}, lists.Map(events, eventRow))
			})
		}),
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "then show each new event, until the instance ends; with --json, one on each line")
	cmd.Flags().BoolVar(&export, "export", false, "write the history for sagatest.Replay, with its payloads in plain text")
	runFlag(cmd, &run)
	return cmd
}

// runFlag leaves run at 0, which stands for the current one, unless the flag is given.
func runFlag(cmd *cobra.Command, run *int) {
	cmd.Flags().Func("run", "show the run with this `number`, from 1, and not the current one", func(value string) (err error) {
		if *run, err = strconv.Atoi(strings.TrimSpace(value)); err != nil || *run < 1 {
			return errors.New("want a whole number, from 1")
		}
		return nil
	})
}

func (a *app) hintAtEarlierRun(id string, run int) {
	if run > 1 {
		a.hint("The run before", "history", append([]string{"--run", strconv.Itoa(run - 1)}, idWords(id)...)...)
	}
}

func (a *app) follow(ctx context.Context, admin *runtime.Admin, id string) error {
	for e, err := range admin.Watch(ctx, id) {
		if err == nil {
			err = a.show(wire.NewHistoryEvent(e), func(p *printer) { p.row(followWidths, eventRow(e)...) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func eventRow(e runtime.HistoryEvent) []cell {
	return []cell{{e.Time.UTC().Format(eventTime), faint}, {string(e.Kind), eventTone(e)}, txt(subject(e)), txt(detail(e))}
}

func eventTone(e runtime.HistoryEvent) tone {
	switch {
	case e.Kind == runtime.AttemptErrored || e.Kind == runtime.RollbackAttemptErrored || e.Kind == runtime.RollbackStarted,
		e.Kind == runtime.AttemptLost, isSkip(e):
		return wary
	case e.Err != nil:
		return bad
	case strings.HasSuffix(string(e.Kind), "_completed"), e.Kind == runtime.CallAnswered, e.Kind == runtime.WorkflowMoved:
		return good
	}
	return normal
}

// subject names what an event is about.
func subject(e runtime.HistoryEvent) string {
	text := e.Step
	if isOfWait(e) {
		text = format.Awaited(text)
	}
	if e.Count > 1 && text != "" {
		text += fmt.Sprintf(" #%d", e.Count)
	}
	switch {
	case e.Kind == runtime.WorkflowStarted && e.Run > 1:
		text = fmt.Sprintf("%s, run %d", e.Workflow, e.Run)
	case e.Kind == runtime.WorkflowStarted:
		text = e.Workflow
	case len(e.Steps) > 0:
		text = clip(strings.Join(e.Steps, ", "), errorWidth)
	case text == "":
		text = e.Name
	case e.Kind == runtime.RollbackStepUnneeded: // its handler has not run
	case e.Name != "" && e.IsRollback:
		text = e.Name + ", the rollback of " + text
	case e.Name != "" && strings.HasPrefix(string(e.Kind), "rollback_"):
		text += " by " + e.Name
	}
	return plain(text)
}

// isSkip reports whether the event's Err is an operator's reason.
func isSkip(e runtime.HistoryEvent) bool {
	return e.Kind == runtime.RollbackStepSkipped || e.Kind == runtime.EffectSkipRecorded
}

func isOfWait(e runtime.HistoryEvent) bool {
	return e.Kind == runtime.SelectStarted || strings.HasPrefix(string(e.Kind), "wait_")
}

func detail(e runtime.HistoryEvent) string {
	var parts []string
	value := payload(e.Payload, errorWidth)
	if e.Kind == runtime.WaitStarted && value != "" {
		value = "key " + value
	}
	if e.By != "" {
		parts = append(parts, "by "+word(e.By))
	}
	if isSkip(e) {
		e.Reason, e.Err = cmp.Or(message(e.Err), e.Reason), nil
	}
	if e.Reason != "" {
		parts = append(parts, "reason: "+clip(e.Reason, 2*errorWidth))
	}
	if e.IsRestored {
		parts = append(parts, "as it had ended before the undo")
	}
	if e.IsCall {
		parts = append(parts, "a call")
	}
	switch {
	case e.Kind == runtime.RollbackStepUnneeded:
		parts = append(parts, "no worker ever took the step, so there was nothing to undo")
	case format.IsAboutQueue(e.Kind):
		parts = append(parts, "queue "+word(e.Queue))
	case e.Version != "":
		parts = append(parts, "version "+word(e.Version))
	}
	if e.Recipient != "" {
		parts = append(parts, "to "+word(e.Recipient))
	}
	if e.Child != "" {
		parts = append(parts, word(e.Child))
	}
	if e.Attempt > 1 || e.Attempt == 1 && e.Err != nil {
		parts = append(parts, fmt.Sprintf("attempt %d", e.Attempt))
	}
	if !e.Due.IsZero() {
		parts = append(parts, "due "+moment(e.Due))
	}
	parts = append(parts, value, clip(message(e.Err), 2*errorWidth))
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "; ")
}
