package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

func queuesCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "queues", GroupID: groupLook, Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		Short: "Show what waits on each queue, and what no live worker can take",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, _ []string) error {
			queues, err := admin.Queues(ctx, countLimit)
			if err != nil {
				return err
			}
			if len(queues) == 0 {
				a.note("No step has a queue, and no worker serves one.")
			}
			return a.show(wire.NewQueues(queues), func(p *printer) {
				p.table([]string{"QUEUE", "WORKERS", "WAITING", "OLDEST", "RUNNING", "DELAYED"}, lists.Map(queues, queueRow))
				for _, s := range triage.Shortages(queues, runtime.VersionReport{}) {
					a.printShortage(p, s)
				}
			})
		}),
	}
}

func queueRow(q runtime.QueueInfo) []cell {
	bounded := func(n int) cell { return txt(census.Amount{N: n, More: q.More && n >= countLimit}.String()) }
	var oldest cell
	if !q.Since.IsZero() {
		oldest = txt(elapsed(q.Since))
	}
	return []cell{txt(q.Name), workersCell(q.Workers), bounded(q.Waiting), oldest, txt(format.Number(q.Running)), bounded(q.Delayed)}
}

func elapsed(since time.Time) string { return span(max(time.Since(since), 0).Round(time.Second)) }

func (a *app) printShortage(p *printer, s triage.Shortage) {
	p.heading(s.Title() + ": " + s.Amount.String())
	if !s.Since.IsZero() {
		p.line("  The oldest has waited for %s.", elapsed(s.Since))
	}
	p.line("  %s", s.Advice())
	var rows [][]cell
	switch {
	case s.Kind == triage.AllClosed:
		rows = append(rows, a.suggestion("To open one:", "versions open", versionWords(s.Closed[len(s.Closed)-1])...))
	case s.Example != "":
		rows = append(rows, a.suggestion("Look at one:", "describe", idWords(s.Example)...))
	case s.Kind == triage.VersionShortage:
		rows = append(rows, a.suggestion("List them:", "list", filterWords(s.Filter())...),
			a.suggestion("To move them:", "move", "--workflow", s.Workflow, "--version", s.Version, "--to", "VERSION"))
	}
	p.table(nil, rows)
}

// queuedAttempt describes an attempt on a queue.
func queuedAttempt(a runtime.QueuedAttempt, workers []runtime.WorkerInfo) cell {
	text := a.Step
	if a.IsRollback {
		text = a.Handler + ", which undoes " + a.Step + ","
	}
	text += " on " + a.Queue
	if a.Attempt > 1 {
		text += fmt.Sprintf(", attempt %d", a.Attempt)
	}
	switch a.State {
	case runtime.AttemptRunning:
		if w, ok := lists.Find(workers, func(w runtime.WorkerInfo) bool { return w.ID == a.Worker }); ok {
			return txt(plain(fmt.Sprintf("%s: running for %s on the worker %s (%s, pid %d)", text, elapsed(a.Since), w.ID, w.Host, w.PID)))
		}
		return txt(plain(text + ": taken by a worker " + ago(a.Since)))
	case runtime.AttemptDelayed:
		text += ": due " + moment(a.Since)
	default:
		text += ": waiting for a worker for " + elapsed(a.Since)
	}
	if !census.IsServed(workers, a) {
		return cell{plain(text) + "; no live worker can take it", bad}
	}
	return txt(plain(text))
}
