package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// tidied returns a filter from the flags without the spaces that pasting has added.
func tidied(ctx context.Context, admin *runtime.Admin, f runtime.Filter) runtime.Filter {
	f.Rollback = runtime.Outcome(strings.TrimSpace(string(f.Rollback)))
	return inspect.PastedFilter(ctx, admin, f)
}

// errEmpty keeps a script's unset variable from widening a filter to every instance.
var errEmpty = errors.New("it is empty")

// addFilter gives a command the flags that pick instances.
func (a *app) addFilter(cmd *cobra.Command, f *runtime.Filter) {
	text := func(name, usage string, set func(string) error) {
		cmd.Flags().Func(name, usage, func(value string) error {
			if strings.TrimSpace(value) == "" {
				return errEmpty
			}
			return set(value)
		})
	}
	once := func(name, usage string, to *string) {
		text(name, usage, func(value string) error {
			if *to != "" {
				return errors.New("it can be given only once")
			}
			*to = value
			return nil
		})
	}
	once("workflow", "only instances of this `workflow`", &f.Workflow)
	once("version", "only those that are pinned to this `version`", &f.Version)
	once("rollback", "only those whose rollback has this `outcome`: complete or failed", (*string)(&f.Rollback))
	once("step", "only those that fail at this `step`, or in its rollback", &f.Step)
	once("id-prefix", "only those whose id begins with this `text`", &f.IDPrefix)
	once("error", "only those whose error, or whose failing step's, contains this `text`", &f.Error)
	once("cause", "only those whose error differs from this `message` only in numbers and ids, as overview groups them", &f.Cause)
	only := func(name, usage string, to *bool) {
		cmd.Flags().BoolFunc(name, usage, func(value string) error {
			if *to = value == "true"; !*to { // "false" would be taken for the opposite, and would select everything
				return errors.New("it takes no value")
			}
			return nil
		})
	}
	only("unsettled", "only those that have ended with an effect that needs a person", &f.Unsettled)
	only("skipped", "only those that have ended with an effect that an operator has taken over", &f.Skipped)
	text("status", "only those with one of these `statuses`: "+strings.Join(statusNames(), ", "), func(list string) error {
		for status := range strings.SplitSeq(list, ",") {
			f.Statuses = append(f.Statuses, runtime.Status(strings.TrimSpace(status)))
		}
		return nil
	})
	before := func(d time.Duration) time.Time { return time.Now().Add(-d) }
	timeFlag(cmd.Flags(), &f.Since, "since", "only those created at or after this `time`, or this long ago, as in 90m or 7d", before)
	timeFlag(cmd.Flags(), &f.Until, "until", "only those created before this `time`, or more than this long ago", before)
	cmd.Flags().Var(metadataFlag{&f.Metadata}, "metadata", "only those with this metadata; can be repeated")

	a.completeFlag(cmd, "workflow", workflowNames)
	a.completeFlag(cmd, "version", versionNames)
	a.completeFlag(cmd, "step", stepNames)
	completeChoice(cmd, "status", statusNames()...)
	completeChoice(cmd, "rollback", string(runtime.OutcomeComplete), string(runtime.OutcomeFailed))
}

func timeFlag(flags *pflag.FlagSet, to *time.Time, name, usage string, relative func(time.Duration) time.Time) {
	flags.Func(name, usage, func(value string) (err error) {
		*to, err = wire.ParseTime(value, relative)
		return err
	})
}

func statusNames() []string {
	return lists.Map(runtime.Statuses(), func(s runtime.Status) string { return string(s) })
}

// filterWords returns the flags that give a filter, and none for the one that matches everything.
func filterWords(f runtime.Filter) (words []string) {
	f.Cause = strings.TrimSpace(f.Cause) // which makes no other cause
	parts := format.Filter(f)
	if parts.Has("status") {
		parts.Set("status", strings.Join(parts["status"], ","))
	}
	for _, name := range []string{"workflow", "version", "status", "rollback", "unsettled", "skipped", "step", "error", "cause", "id_prefix", "since", "until", "metadata"} {
		for _, value := range parts[name] {
			if words = append(words, "--"+strings.ReplaceAll(name, "_", "-")); name != "unsettled" && name != "skipped" {
				words = append(words, value)
			}
		}
	}
	return words
}

// checkNames is for a filter that matched nothing: a wrong name must not pass for an all-clear.
func (a *app) checkNames(ctx context.Context, admin *runtime.Admin, f runtime.Filter) error {
	if !f.Until.IsZero() && !f.Until.After(f.Since) {
		a.note("Note that --until is not after --since. A date stands for its first moment, so for one day give --until the next.")
	}
	if f.Version != "" {
		known, err := versionNames(ctx, admin, nil, "")
		if err != nil {
			return err
		}
		if !slices.Contains(known, f.Version) {
			a.note("Note that no live worker or instance has the version %q; see saga versions --all.", f.Version)
		}
	}
	if f.Workflow == "" && f.Step == "" {
		return nil
	}
	workflows, err := admin.Workflows(ctx)
	if err != nil {
		return err
	}
	if _, ok := census.Named(workflows, f.Workflow); f.Workflow != "" && !ok {
		a.note("Note that %v.", unknownWorkflow(f.Workflow))
	}
	if f.Step == "" {
		return nil
	}
	switch known, undone := findStep(workflows, f.Step); {
	case undone != "":
		a.note("Note that %s is a rollback, and --step takes the step that it undoes, as in --step %s.", word(f.Step), word(undone))
	case !known:
		a.note("Note that no published workflow has a step named %q; see saga workflows.", f.Step)
	}
	return nil
}

// findStep reports whether a step, an event or a child can have the name, and what a rollback of that name undoes.
func findStep(workflows []runtime.WorkflowInfo, name string) (known bool, undone string) {
	_, known = census.Named(workflows, name)
	look := func(step string, rollback *runtime.HandlerInfo) {
		known = known || step == name
		if rollback != nil && rollback.Name == name {
			undone = step
		}
	}
	for _, w := range workflows {
		for _, s := range w.Steps {
			look(s.Name, s.Rollback)
		}
		for _, e := range w.Events {
			look(e.Name, e.Rollback)
		}
	}
	return known, undone
}
