package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

func scheduleCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "schedule", GroupID: groupAct, Short: "List, pause, resume, trigger and delete schedules",
		// Without these two, cobra answers a misspelt action with the help and a status of 0.
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return invalid("the action is missing: list, pause, resume, trigger or delete")
		},
	}
	cmd.AddCommand(
		&cobra.Command{
			Use: "list", Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
			Short: "List the schedules and their next firings", RunE: a.withAdmin(a.listSchedules),
		},
		a.onSchedule("pause", "Keep a schedule from firing, through deployments too", "Paused", (*runtime.Admin).PauseSchedule),
		a.onSchedule("resume", "Let a paused schedule fire again, from now on", "Resumed", (*runtime.Admin).ResumeSchedule),
		a.onSchedule("delete", "Remove a schedule, until a worker that declares it starts", "Deleted", (*runtime.Admin).DeleteSchedule),
		a.takesSchedule("trigger", "Fire a schedule now, even if it is paused, and write the instance's id", a.triggerSchedule),
	)
	return cmd
}

func (a *app) takesSchedule(action, short string, run func(context.Context, *runtime.Admin, []string) error) *cobra.Command {
	return &cobra.Command{
		Use: action + " NAME", Short: short, Args: arguments("NAME"), ValidArgsFunction: a.completeArguments(scheduleNames), RunE: a.withAdmin(run),
	}
}

func (a *app) onSchedule(action, short, done string, do func(*runtime.Admin, context.Context, string) error) *cobra.Command {
	return a.takesSchedule(action, short, func(ctx context.Context, admin *runtime.Admin, args []string) error {
		if err := do(admin, ctx, args[0]); err != nil {
			return err
		}
		return a.show(wire.ScheduleAction{Name: args[0], Action: action}, func(p *printer) { p.line("%s the schedule %s.", done, word(args[0])) })
	})
}

func (a *app) triggerSchedule(ctx context.Context, admin *runtime.Admin, args []string) error {
	id, err := admin.TriggerSchedule(ctx, args[0])
	if err != nil {
		return err
	}
	defer a.warnIfIdle(ctx, admin)
	return a.show(wire.ScheduleAction{Name: args[0], Action: "trigger", Instance: new(wire.NewRef(id))}, func(p *printer) { p.line("%s", id) })
}

func (a *app) listSchedules(ctx context.Context, admin *runtime.Admin, _ []string) error {
	schedules, err := admin.Schedules(ctx)
	if err != nil {
		return err
	}
	if len(schedules) == 0 {
		a.note("No worker has declared a schedule in this database.")
	}
	return a.show(wire.NewSchedules(schedules), func(p *printer) {
		p.table([]string{"NAME", "WORKFLOW", "WHEN", "NEXT", "PENDING", "OVERLAP", "MISSED", "LAST INSTANCE"}, lists.Map(schedules, scheduleRow))
	})
}

func scheduleRow(s runtime.ScheduleInfo) []cell {
	when, next, overlap, missed := s.Cron+" ("+s.Zone+")", cell{"paused", wary}, "skip", string(s.Missed)
	var pending, last string
	if s.Every > 0 {
		when = "every " + span(s.Every)
	}
	if len(s.Next) > 0 {
		if next = txt(moment(s.Next[0])); triage.Overdue(s) {
			next = cell{next.text + " (overdue)", bad}
		}
	}
	if s.Pending > 0 {
		pending = format.Number(s.Pending)
	}
	if s.AllowOverlap {
		overlap = "allow"
	}
	if s.Missed == runtime.MissedAll {
		missed = fmt.Sprintf("all, up to %d", s.MaxMissed)
	}
	if s.LastInstance != "" {
		last = word(s.LastInstance)
	}
	return []cell{txt(word(s.Name)), txt(s.Workflow), txt(when), next, txt(pending), txt(overlap), txt(missed), txt(last)}
}

func scheduleNames(ctx context.Context, admin *runtime.Admin, _ []string, _ string) ([]string, error) {
	schedules, err := admin.Schedules(ctx)
	return lists.Map(schedules, func(s runtime.ScheduleInfo) string { return s.Name }), err
}
