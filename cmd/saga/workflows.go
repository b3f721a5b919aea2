package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

func workflowsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "workflows [WORKFLOW]", GroupID: groupLook, Args: arguments("[WORKFLOW]"), ValidArgsFunction: a.completeArguments(workflowNames),
		Short: "List the workflows, or show one's steps, rollbacks, policies and events",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
			workflows, err := admin.Workflows(ctx)
			if err != nil {
				return err
			}
			if len(args) == 1 {
				w, ok := census.Named(workflows, args[0])
				if !ok {
					return unknownWorkflow(args[0])
				}
				described, err := inspect.WithExamples(ctx, admin, w)
				if err != nil {
					return err
				}
				return a.show(described, func(p *printer) {
					p.workflow(w)
					p.examples(described)
				})
			}
			workers, err := admin.Workers(ctx)
			if err != nil {
				return err
			}
			if len(workflows) == 0 {
				a.note("No worker has published a workflow in this database.")
			}
			return a.show(wire.NewWorkflows(workflows), func(p *printer) {
				p.table([]string{"WORKFLOW", "WORKERS", "STEPS", "EVENTS", "CALLS", "ALIASES"}, lists.Map(workflows, func(w runtime.WorkflowInfo) []cell {
					return []cell{
						txt(w.Name), workersCell(census.Workers(workers, w.Name)), txt(format.Number(len(w.Steps))),
						txt(strings.Join(census.PlainEvents(w), ", ")), txt(strings.Join(census.Calls(w), ", ")), txt(strings.Join(w.Aliases, ", ")),
					}
				}))
			})
		}),
	}
}

func unknownWorkflow(name string) error {
	return classed{fmt.Errorf("no worker has ever had a workflow named %q; see saga workflows", name), runtime.ErrNotFound}
}

func (p *printer) workflow(w runtime.WorkflowInfo) {
	options := wire.NewWorkflowInfo(w)
	var f fields
	f.add("Workflow", cell{plain(w.Name), strong})
	f.add("Aliases", txt(plain(strings.Join(w.Aliases, ", "))))
	if w.Timeout > 0 {
		f.add("Timeout", txt(span(w.Timeout)))
	}
	if w.Concurrency > 0 {
		f.add("Concurrency", txt(format.Number(w.Concurrency)))
	}
	if w.StartInterval > 0 {
		f.add("Rate", txt("one start every "+w.StartInterval.String()))
	}
	f.add("Concurrency key", txt(plain(format.KeySource(w.Key))))
	f.add("Reuse", txt(plain(format.Reuse(w.Reuse))))
	if w.Pinned {
		f.add("Versions", txt("pinned: a run stays on the version that began it"))
	}
	f.add("Rollback order", txt(options.RollbackOrder))
	f.add("On rollback failure", txt(options.OnRollbackFailure))
	for _, c := range w.Compensations {
		f.add("Compensation", txt(plain(c.By+" undoes "+c.State)))
	}
	p.table(nil, f)
	p.line("")

	var rows [][]cell
	add := func(kind string, h *runtime.HandlerInfo) {
		if h == nil {
			return
		}
		retries := strconv.Itoa(h.Policy.Retries)
		if h.Policy.Retries == runtime.Unlimited {
			retries = "unlimited"
		}
		rows = append(rows, []cell{
			{kind, faint}, txt(h.Name), txt(retries), txt(span(h.Policy.Delay)), txt(h.Policy.Backoff), txt(span(h.Policy.MaxDelay)), txt(span(h.Policy.Timeout)),
			limitCell(h.Policy.Heartbeat), limitCell(h.Policy.Deadline), txt(h.Queue),
		})
	}
	for _, step := range w.Steps {
		add("step", &step)
		add("  rollback", step.Rollback)
	}
	for _, event := range w.Events {
		rows = append(rows, eventInfoRow(event))
		add("  rollback", event.Rollback)
	}
	p.table([]string{"KIND", "NAME", "RETRIES", "DELAY", "BACKOFF", "MAX-DELAY", "TIMEOUT", "HEARTBEAT", "DEADLINE", "QUEUE"}, rows)
}

func (p *printer) examples(w wire.WorkflowInfo) {
	var f fields
	add := func(label string, example json.RawMessage) {
		var line bytes.Buffer
		if json.Compact(&line, example) == nil { // a type that takes any JSON has none
			f.add(label, txt(payload(line.Bytes(), payloadWidth)))
		}
	}
	add("--input", w.ExampleInput)
	for _, e := range w.Events {
		add(e.Name+" --payload", e.Example)
	}
	if len(f) > 0 {
		p.heading("Examples")
		p.table(nil, f)
	}
}

// limitCell is empty for a limit that is not set.
func limitCell(d time.Duration) cell {
	if d == 0 {
		return cell{}
	}
	return txt(span(d))
}

func eventInfoRow(e runtime.EventInfo) []cell {
	kind, name := "event", e.Name
	if e.IsCall {
		kind = "call"
	}
	if e.Key != "" {
		name += " (key " + e.Key + ")"
	}
	return []cell{{kind, faint}, txt(name)}
}

func workersCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "workers", GroupID: groupLook, Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		Short: "List the live workers",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, _ []string) error {
			workers, err := admin.Workers(ctx)
			if err != nil {
				return err
			}
			if len(workers) == 0 {
				a.note("No worker is running.")
			}
			return a.show(wire.NewWorkers(workers), func(p *printer) {
				p.table([]string{"ID", "HOST", "PID", "STARTED", "VERSION", "INSTANCES", "WORKFLOWS", "QUEUES"}, lists.Map(workers, workerRow))
			})
		}),
	}
}

func workerRow(w runtime.WorkerInfo) []cell {
	row := []cell{
		txt(w.ID), txt(w.Host), {}, {}, txt(w.Version), txt(format.Number(w.Instances)), txt(strings.Join(w.Workflows, ", ")),
		txt(strings.Join(census.Queues(w), ", ")),
	}
	if !w.Started.IsZero() {
		row[3] = txt(ago(w.Started))
	}
	if w.PID != 0 { // a worker that comes through the JSON API has none
		row[2] = txt(strconv.Itoa(w.PID))
	}
	return row
}

func workersCell(n int) cell {
	if n == 0 {
		return cell{"none", bad}
	}
	return txt(format.Number(n))
}

// warnIfIdle says so if what was just asked for has nobody to carry it out.
func (a *app) warnIfIdle(ctx context.Context, admin *runtime.Admin) (hasWarned bool) {
	switch workers, err := admin.Workers(ctx); {
	case err != nil:
	case len(workers) == 0:
		a.note("No worker is running, so nothing more happens until one starts.")
		return true
	case !slices.ContainsFunc(workers, func(w runtime.WorkerInfo) bool { return len(w.Workflows) > 0 || len(w.Queues) == 0 }):
		a.note("No worker that has a workflow is running, so nothing more happens until one starts.")
		return true
	}
	return false
}
