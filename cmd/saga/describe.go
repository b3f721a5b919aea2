package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/runtime"
)

// payloadWidth is how much of a payload describe shows.
const payloadWidth = 2000

func describeCommand(a *app) *cobra.Command {
	var run int
	cmd := a.takesID(&cobra.Command{
		Use: "describe ID", GroupID: groupLook,
		Short: "Show an instance: what still stands, its errors, pending orders and payloads",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
			v, err := inspect.Read(ctx, admin, args[0], run)
			if err != nil {
				return err
			}
			var workers []runtime.WorkerInfo
			if !a.json && (len(v.Attempts) > 0 || v.Version != "") {
				if workers, err = admin.Workers(ctx); err != nil {
					return err
				}
			}
			if err := a.show(v.JSON(), func(p *printer) { p.instance(v, workers) }); err != nil {
				return err
			}
			if isEarlierRun := v.Revision == ""; isEarlierRun {
				a.note("This is an earlier run, as it was when the next began.")
				a.hint("What happened in it", "history", append([]string{"--run", strconv.Itoa(run)}, idWords(v.ID)...)...)
				return nil
			}
			a.advise(v)
			a.adviseOnWorkers(v.Instance, workers)
			return nil
		}),
	})
	runFlag(cmd, &run)
	return cmd
}

// underWay returns the latest event of each step, rollback, timer, wait, select, call, child and send that has not ended.
func underWay(events []runtime.HistoryEvent) []runtime.HistoryEvent {
	latest := map[int]runtime.HistoryEvent{}
	for _, e := range events {
		switch e.Kind {
		case runtime.StepStarted, runtime.AttemptErrored, runtime.RollbackStepStarted, runtime.RollbackAttemptErrored,
			runtime.TimerStarted, runtime.WaitStarted, runtime.SelectStarted, runtime.ChildStarted, runtime.SendStarted:
			latest[e.Call] = e
		case runtime.WaitCompleted:
			if delete(latest, e.Call); e.IsCall { // its function runs until call_answered
				latest[e.Call] = e
			}
		case runtime.Checkpointed, runtime.AttemptReturned, runtime.AttemptAbandoned, runtime.WorkflowStuck,
			runtime.AttemptOffered, runtime.AttemptWithdrawn, runtime.AttemptLost, runtime.OrderRefused:
		default:
			delete(latest, e.Call)
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b runtime.HistoryEvent) int { return a.Call - b.Call })
}

// fields is a table of labels and values.
type fields [][]cell

// add leaves out an empty value, and gives each further line of one a row with no label.
func (f *fields) add(label string, value cell) {
	for line := range strings.Lines(value.text) {
		*f = append(*f, []cell{{label, faint}, {plainLines(line), value.tone}})
		label = ""
	}
}

// instance needs the live workers only for an instance that has attempts on queues.
func (p *printer) instance(v inspect.View, workers []runtime.WorkerInfo) {
	i := v.Instance
	p.effects(i)
	var f fields
	f.add("ID", cell{word(i.ID), strong})
	f.add("Workflow", txt(plain(i.Workflow)))
	f.add("Status", statusCell(i.Status))
	f.orders(v)
	f.add("Revision", txt(i.Revision))
	f.add("Version", txt(plain(i.Version)))
	if i.MovingTo != "" {
		f.add("Moving to", cell{plain(i.MovingTo) + ", which has not answered yet", wary})
	}
	if i.Run > 1 {
		f.add("Run", txt(strconv.Itoa(i.Run)))
	}
	if i.Parent != "" {
		f.add("Parent", txt(word(i.Parent)))
	}
	f.add("Concurrency key", txt(plain(i.ConcurrencyKey)))
	if i.Priority != 0 {
		f.add("Priority", txt(strconv.Itoa(i.Priority)))
	}
	f.add("Created", txt(moment(i.Created)+" ("+ago(i.Created)+")"))
	f.add("Updated", txt(moment(i.Updated)+" ("+ago(i.Updated)+")"))
	f.add("Workflow error", cell{message(i.Err), bad})
	if r := i.Rollback; r != nil {
		for _, failure := range r.Failures {
			f.add("Rollback error", cell{"undoing " + failure.Step + ": " + message(failure.Err), bad})
		}
	}
	if !i.Status.Ended() {
		for _, e := range underWay(v.Events) {
			f.add("Under way", activity(e))
		}
	}
	for _, attempt := range i.Attempts {
		f.add("On a queue", queuedAttempt(attempt, workers))
	}
	for _, key := range slices.Sorted(maps.Keys(i.Metadata)) {
		f.add("Metadata", txt(plain(key+"="+i.Metadata[key])))
	}
	if sealed(i) {
		f.add("Input", cell{"(hidden)", faint})
	}
	f.add("Input", txt(payload(i.Input, payloadWidth)))
	f.add("Output", txt(payload(i.Output, payloadWidth)))
	f.add("State", txt(payload(i.Published[format.StateKey], payloadWidth)))
	for _, key := range slices.Sorted(maps.Keys(i.Published)) {
		if key != format.StateKey {
			f.add("Published", txt(plain(key)+"="+payload(i.Published[key], payloadWidth)))
		}
	}
	p.table(nil, f)
	if len(i.States) > 0 {
		p.heading("States")
		p.table([]string{"STATE", "STATUS", "STARTED", "TOOK", "INPUT", "OUTPUT OR ERROR"}, lists.Map(i.States, visitRow))
	}
}

// activity describes one of the events that underWay returns.
func activity(e runtime.HistoryEvent) cell {
	if e.IsCall {
		return txt("answering the call " + subject(e) + " " + payload(e.Payload, errorWidth))
	}
	return cell{string(e.Kind) + " " + subject(e) + " " + detail(e), eventTone(e)}
}

func visitRow(v runtime.StateVisit) []cell {
	took, result := "", txt(payload(v.Output, errorWidth))
	if !v.Ended.IsZero() {
		took = span(v.Ended.Sub(v.Started))
	}
	if v.Err != nil {
		result = cell{clip(v.Err.Error(), errorWidth), bad}
	}
	return []cell{txt(v.Name), statusCell(v.Status), txt(moment(v.Started)), txt(took), txt(payload(v.Input, errorWidth)), result}
}

func payload(data json.RawMessage, width int) string {
	if string(data) == "null" {
		return ""
	}
	text := clip(string(data), width)
	if len(data) > width && strings.HasSuffix(text, "…") {
		text += fmt.Sprintf(" (%s bytes)", format.Number(len(data)))
	}
	return text
}

// sealed reports whether an instance was read without its codec. Every run has an input, if only null.
func sealed(i runtime.Instance) bool { return i.Run > 0 && i.Input == nil }

// orders adds what an operator has asked for and has not got yet, or will not get.
func (f *fields) orders(v inspect.View) {
	for _, e := range v.Pending {
		what := strings.TrimSpace(string(e.Kind) + " " + subject(e))
		f.add("Pending", cell{strings.TrimSuffix(what+", sent "+ago(e.Time)+"; "+detail(e), "; "), wary})
	}
	if v.NoWorker {
		f.add("", cell{"No live worker has its workflow, so nothing happens until one starts.", bad})
	}
	if len(v.Events) == 0 {
		return
	}
	switch last := v.Events[len(v.Events)-1]; {
	case last.Kind == runtime.OrderRefused:
		f.add("Refused", cell{last.Name + "; " + detail(last), bad})
	case last.Kind == runtime.OrderPaced && last.Due.After(time.Now()):
		f.add("Pending", cell{"an order with a rate waits for its turn, at " + moment(last.Due), wary})
	}
}

// advise suggests what to do next with an instance.
func (a *app) advise(v inspect.View) {
	id := idWords(v.ID)
	a.note("")
	if sealed(v.Instance) {
		a.note("Payloads and errors are hidden: give the workers' keys with --keys-file or SAGA_KEYS.")
	}
	a.hint("What happened", "history", id...)
	a.hintAtEarlierRun(v.ID, v.Run)
	switch v.Status {
	case runtime.StatusPaused:
		a.hint("To let it go on", "resume", id...)
	case runtime.StatusStuck:
		a.hint("To try it now, once the code is fixed", "resume", id...)
	case runtime.StatusQueued:
		a.hint("To see whether a worker has its workflow", "workers")
	}
	if len(v.Pending) > 0 && (v.Status.Ended() || v.Status == runtime.StatusRollingBack) {
		return // the effects are about to change
	}
	if a.adviseOnEffects(v.Instance) || v.Status != runtime.StatusStuck {
		return
	}
	isUndo := func(e runtime.HistoryEvent) bool {
		return e.Kind == runtime.RollbackStepStarted || e.Kind == runtime.RollbackAttemptErrored
	}
	if slices.ContainsFunc(underWay(v.Events), isUndo) { // a cancellation does not reach a rollback
		a.hint("If you have undone the step by hand", "skip-rollback", append([]string{"--reason", "WHY"}, id...)...)
	} else {
		a.hint("To give up and roll back", "cancel", id...)
	}
}

// adviseOnWorkers is for an instance that has a version or attempts on queues.
func (a *app) adviseOnWorkers(i runtime.Instance, workers []runtime.WorkerInfo) {
	if len(i.Attempts) > 0 {
		a.hint("To see how its queues stand", "queues")
	}
	if version := census.MissingVersion(workers, i); version != "" {
		a.note("No live worker of the version %s has its workflow, so nothing happens to it until one starts or it is moved.", word(version))
		a.hint("To move it", "move", append([]string{"--to", "VERSION"}, idWords(i.ID)...)...)
	}
}
