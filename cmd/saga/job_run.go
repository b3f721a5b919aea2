package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

// jobPatience is how long a command without --wait goes on following rollbacks of which there is no news.
const jobPatience = 3 * time.Second

// runJob gives a job's orders and follows its rollbacks. Even with an error it returns what is known, unless the job cannot be read.
func (a *app) runJob(ctx context.Context, admin *runtime.Admin, runner *bulk.Runner, wait bool) (bulk.Result, bulk.Job, error) {
	a.hintAtJob("To follow it from elsewhere", "show", runner.ID)
	bar := a.newProgressBar()
	runner.Report(bar.update)
	result, err := runner.Run(ctx)
	bar.finish(result.Progress)

	jobs := bulk.NewJobs(admin)
	switch {
	case err != nil:
	case wait:
		a.note("Waiting for the rollbacks. They go on if you interrupt this.")
		_, err = jobs.Await(ctx, runner.ID, nil)
	default:
		followBriefly(ctx, admin, runner.ID)
	}
	j, unread := jobs.Get(context.WithoutCancel(ctx), runner.ID)
	return result, j, cmp.Or(err, unread)
}

// followBriefly returns once each rollback has ended or is failing, or when they seem not to get on. A handler can be retried for a
// day, and the command must not take as long unless it was asked to.
func followBriefly(ctx context.Context, admin *runtime.Admin, id string) {
	if workers, err := admin.Workers(ctx); err != nil || len(workers) == 0 {
		return
	}
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var (
		seen   map[bulk.Fate]int
		seenAt time.Time
	)
	_, _ = bulk.NewJobs(admin).Await(ctx, id, func(j bulk.Job) { // the caller reads the job again
		if !maps.Equal(seen, j.Counts) {
			seen, seenAt = j.Counts, time.Now()
		}
		if j.Counts[bulk.UnderWay] == 0 || time.Since(seenAt) > jobPatience {
			giveUp()
		}
	})
}

// verdictOn returns an error unless a job that is over has done all that it was meant to.
func verdictOn(j bulk.Job) error {
	switch {
	case j.NeedPerson() > 0:
		return fmt.Errorf("the job has left %s in need of a person", instances(j.NeedPerson()))
	case j.Counts[bulk.NotReached] > 0:
		return fmt.Errorf("the job is %s, and has not reached %s", j.State, instances(j.Counts[bulk.NotReached]))
	case j.Counts[bulk.Pending] > 0:
		return pendingMoves(j.Counts[bulk.Pending])
	}
	return nil
}

var fateMeanings = map[bulk.Fate]cell{
	bulk.Undone:      {"the rollback has succeeded", good},
	bulk.Skipped:     {"a step is skipped, and no rollback has failed", wary},
	bulk.Done:        {"the order is stored, with no rollback to follow", normal},
	bulk.FailedAgain: {"the rollback has failed", bad},
	bulk.Unsettled:   {"an effect may still stand", bad},
	bulk.Retrying:    {"a handler is failing, and will be tried again", wary},
	bulk.UnderWay:    {"the order is stored, and the rollback has not ended", wary},
	bulk.Pending:     {"the move is stored, and had no answer in time", wary},
	bulk.Refused:     {"nothing was done", bad},
	bulk.Failed:      {"the order could not be given", bad},
	bulk.Changed:     {"it had changed since it was counted, or another order has overtaken this one", normal},
	bulk.NotReached:  {"no order was given", wary},
}

// fatesOf returns those that some instance of the job has.
func fatesOf(j bulk.Job) []bulk.Fate {
	return lists.Filter(bulk.Fates(), func(f bulk.Fate) bool { return j.Counts[f] > 0 })
}

// outcomes prints how many instances have each fate, with the first of the entries as an example.
func (p *printer) outcomes(j bulk.Job, entries []bulk.Entry) {
	p.table([]string{"INSTANCES", "OUTCOME", "MEANS"}, lists.Map(fatesOf(j), func(f bulk.Fate) []cell {
		meaning := fateMeanings[f]
		if f == bulk.NotReached && j.State != bulk.Stopped {
			meaning.text = "no order is recorded, though the job's process may have given the next few"
		}
		if e, ok := lists.Find(entries, func(e bulk.Entry) bool { return e.Fate == f }); ok {
			if meaning.text += ", as for " + word(e.ID); e.Message != "" {
				meaning.text += ": " + clip(e.Message, errorWidth)
			}
		}
		return []cell{txt(format.Number(j.Counts[f])), {string(f), meaning.tone}, txt(meaning.text)}
	}))
}

func (a *app) adviseOnJob(ctx context.Context, admin *runtime.Admin, j bulk.Job) {
	if j.Open()+j.Counts[bulk.Done] > 0 {
		a.warnIfIdle(context.WithoutCancel(ctx), admin)
	}
	switch {
	case j.State == bulk.Interrupted:
		a.hintAtJob("To give the orders that remain", "finish", j.ID)
	case j.State == bulk.Running:
		a.hintAtJob("To stop it", "stop", j.ID)
	case !j.IsOver():
		a.hintAtJob("To wait for the rest", "show", "--wait", j.ID)
	}
	if j.NeedPerson() > 0 {
		a.hint("To see what needs a person", "overview")
	}
}

func (a *app) hintAtJob(purpose, action string, args ...string) {
	a.hint(purpose, "job "+action, args...)
}
