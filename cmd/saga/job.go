package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

const waitUsage = "wait until every rollback has ended, and fail if an instance then needs a person"

func jobCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "job", GroupID: groupAct, Short: "List, show, stop and finish bulk actions, from any process",
		// Without these two, cobra answers a misspelt action with the help and a status of 0.
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return invalid("the action is missing: list, show, stop or finish")
		},
	}
	cmd.AddCommand(
		&cobra.Command{
			Use: "list", Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
			Short: "List the bulk actions, newest first", RunE: a.withAdmin(a.listJobs),
		},
		showJobCommand(a), stopJobCommand(a), finishJobCommand(a),
	)
	return cmd
}

func (a *app) takesJob(action, short string, run func(ctx context.Context, admin *runtime.Admin, id string) error) *cobra.Command {
	return &cobra.Command{
		Use: action + " JOB", Short: short, Args: arguments("JOB"), ValidArgsFunction: a.completeArguments(jobIDs),
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
			return run(ctx, admin, strings.TrimSpace(args[0]))
		}),
	}
}

func showJobCommand(a *app) *cobra.Command {
	var (
		wait    bool
		outcome string
	)
	cmd := a.takesJob("show", "Show what has become of a bulk action's instances", func(ctx context.Context, admin *runtime.Admin, id string) error {
		jobs := bulk.NewJobs(admin)
		j, err := jobs.Get(ctx, id)
		if err == nil && wait {
			j, err = jobs.Await(ctx, id, nil)
		}
		if err == nil {
			err = a.showJob(ctx, admin, j, bulk.Fate(outcome))
		}
		if err == nil && wait {
			return verdictOn(j)
		}
		return err
	})
	cmd.Flags().BoolVar(&wait, "wait", false, waitUsage)
	cmd.Flags().StringVar(&outcome, "outcome", "", "list all instances that have this `outcome`, such as failed_again")
	completeChoice(cmd, "outcome", lists.Map(bulk.Fates(), func(f bulk.Fate) string { return string(f) })...)
	return cmd
}

func stopJobCommand(a *app) *cobra.Command {
	const short = "Have a bulk action give no more orders; those that it has given are still carried out"
	return a.takesUser(a.takesJob("stop", short, func(ctx context.Context, admin *runtime.Admin, id string) error {
		j, err := bulk.NewJobs(admin).Stop(ctx, id, a.operator())
		if err != nil {
			return err
		}
		if j.State == bulk.Ended {
			a.note("It had given all its orders already, so nothing was stopped.")
		}
		return a.showJob(ctx, admin, j, "")
	}))
}

func finishJobCommand(a *app) *cobra.Command {
	var wait bool
	cmd := a.takesJob("finish", "Go on with a bulk action whose process has ended before it", func(ctx context.Context, admin *runtime.Admin, id string) error {
		runner, err := bulk.NewJobs(admin).Finish(ctx, id, a.operator())
		if errors.Is(err, runtime.ErrRefused) {
			if j, _ := bulk.NewJobs(admin).Get(ctx, id); j.State == bulk.Running {
				return fmt.Errorf("%w; if its process was killed, try again in 15 seconds", err)
			}
		}
		if err != nil {
			return err
		}
		_, j, err := a.runJob(ctx, admin, runner, wait)
		if j.ID == "" {
			return err
		}
		if unshown := a.showJob(context.WithoutCancel(ctx), admin, j, ""); err != nil || unshown != nil {
			return errors.Join(err, unshown)
		}
		if wait || j.Counts[bulk.Refused]+j.Counts[bulk.Failed] > 0 {
			return verdictOn(j)
		}
		return nil
	})
	cmd.Flags().BoolVar(&wait, "wait", false, waitUsage)
	return a.takesUser(cmd)
}

func (a *app) showJob(ctx context.Context, admin *runtime.Admin, j bulk.Job, only bulk.Fate) error {
	entries, err := inspect.JobEntries(ctx, bulk.NewJobs(admin), j, only)
	if err != nil {
		return err
	}
	defer a.adviseOnJob(ctx, admin, j)
	return a.show(wire.NewJob(j, entries), func(p *printer) {
		if only != "" {
			p.table([]string{"ID", "MESSAGE"}, lists.Map(entries, func(e bulk.Entry) []cell { return []cell{txt(word(e.ID)), txt(e.Message)} }))
			return
		}
		var f fields
		f.add("Job", cell{j.ID, strong})
		f.add("Action", txt(plain(actionWords(j))))
		if j.Filter != nil {
			f.add("Selected by", txt(strings.Join(lists.Map(filterWords(*j.Filter), word), " ")))
		}
		f.add("State", jobStateCell(j))
		f.add("Began", txt(moment(j.Began)+" ("+ago(j.Began)+")"))
		f.add("By", txt(plain(j.By)))
		f.add("Reason", txt(j.Reason))
		f.add("Stopped by", txt(plain(j.StoppedBy)))
		f.add("Finished by", txt(plain(j.FinishedBy)))
		p.table(nil, f)
		p.WriteByte('\n')
		p.outcomes(j, entries)
	})
}

// actionWords names a job's action, with its arguments.
func actionWords(j bulk.Job) string {
	words := []string{wire.CommandOf(bulk.Action{Name: j.Action})}
	if j.Args.Unsettled {
		words = append(words, "unsettled")
	}
	if j.Args.Force {
		words = append(words, "by force")
	}
	if j.Args.Step != "" {
		words = append(words, stepCall{j.Args.Step, j.Args.Count}.String())
	}
	if j.Args.To != "" {
		words = append(words, "to "+j.Args.To)
	}
	if j.Rate > 0 {
		words = append(words, fmt.Sprintf("(%g a second)", j.Rate))
	}
	return strings.Join(words, " ")
}

func jobStateCell(j bulk.Job) cell {
	if j.State == bulk.Ended {
		return txt(string(j.State))
	}
	return cell{string(j.State), wary}
}

func (a *app) listJobs(ctx context.Context, admin *runtime.Admin, _ []string) error {
	jobs, err := bulk.NewJobs(admin).List(ctx)
	if err != nil {
		return err
	}
	if len(jobs) == 0 {
		a.note("This database has no bulk action.")
	}
	return a.show(wire.NewJobs(jobs), func(p *printer) {
		p.table([]string{"JOB", "ACTION", "STATE", "BEGAN", "BY", "OUTCOMES"}, lists.Map(jobs, func(j bulk.Job) []cell {
			outcomes := lists.Map(fatesOf(j), func(f bulk.Fate) string { return format.Number(j.Counts[f]) + " " + string(f) })
			return []cell{txt(j.ID), txt(actionWords(j)), jobStateCell(j), txt(moment(j.Began)), txt(j.By), txt(strings.Join(outcomes, ", "))}
		}))
	})
}

func jobIDs(ctx context.Context, admin *runtime.Admin, _ []string, _ string) ([]string, error) {
	jobs, err := bulk.NewJobs(admin).List(ctx)
	return lists.Map(jobs, func(j bulk.Job) string { return j.ID }), err
}
