package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/runtime"
)

const (
	completionTimeout = 2 * time.Second
	maxCompletions    = 100
)

// candidates looks up the words that may come next, after a command's arguments so far.
type candidates func(ctx context.Context, admin *runtime.Admin, args []string, prefix string) ([]string, error)

func (a *app) complete(find candidates) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var words []string
		if admin, err := a.admin(ctx); err == nil {
			words, _ = find(ctx, admin, args, prefix) // the command itself will say what is wrong
		}
		// A completion script may evaluate what it is given, so it gets nothing that would need quotes.
		words = slices.DeleteFunc(words, func(w string) bool { return !strings.HasPrefix(w, prefix) || word(w) != w })
		slices.Sort(words)
		return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeArguments takes the candidates for each argument in turn.
func (a *app) completeArguments(finders ...candidates) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(finders) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.complete(finders[len(args)])(cmd, args, prefix)
	}
}

func (a *app) completeFlag(cmd *cobra.Command, name string, find candidates) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, a.complete(find)))
}

func completeChoice(cmd *cobra.Command, name string, choices ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

func ids(statuses []runtime.Status) candidates {
	return func(ctx context.Context, admin *runtime.Admin, _ []string, prefix string) ([]string, error) {
		page, err := admin.List(ctx, runtime.Filter{IDPrefix: prefix, Statuses: statuses}, "", maxCompletions)
		return lists.Map(page.Instances, func(s runtime.Summary) string { return s.ID }), err
	}
}

// published returns the candidates that come from the workflows' definitions.
func published(names func(runtime.WorkflowInfo) []string) candidates {
	return func(ctx context.Context, admin *runtime.Admin, _ []string, _ string) ([]string, error) {
		workflows, err := admin.Workflows(ctx)
		return lists.FlatMap(workflows, names), err
	}
}

var (
	workflowNames = published(func(w runtime.WorkflowInfo) []string { return []string{w.Name} })
	stepNames     = published(func(w runtime.WorkflowInfo) []string {
		return lists.Map(w.Steps, func(h runtime.HandlerInfo) string { return h.Name })
	})
	eventNames = published(census.PlainEvents)
	callNames  = published(census.Calls)
)
