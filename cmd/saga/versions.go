package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// defaultScan is how many ended instances of a version are read, to be sure that none needs it.
const defaultScan = 100_000

var verdictTones = map[triage.Verdict]tone{triage.NoWorker: bad, triage.MayBeNeeded: wary, triage.Unchecked: wary, triage.CanStop: good, triage.Off: faint}

func versionsCommand(a *app) *cobra.Command {
	var (
		scan uint32
		all  bool
	)
	cmd := &cobra.Command{
		Use: "versions", GroupID: groupLook, Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		Short:   "Show what still needs each version, or close or open one",
		Example: "  saga versions\n  saga versions close v41",
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, _ []string) error {
			report, err := admin.Versions(ctx, countLimit, int(min(scan, math.MaxInt32)))
			if err != nil {
				return err
			}
			shown := lists.Filter(report.Versions, func(v runtime.VersionInfo) bool { return all || !triage.IsPast(v) })
			err = a.show(wire.NewVersions(report), func(p *printer) {
				p.table([]string{"VERSION", "WORKERS", "NEW RUNS", "VERDICT", "BECAUSE OF"}, lists.FlatMap(shown, versionRows))
				for _, s := range triage.Shortages(nil, report) {
					a.printShortage(p, s)
				}
			})
			a.afterVersions(report.Versions, shown, scan)
			return err
		}),
	}
	cmd.Flags().Uint32Var(&scan, "scan", defaultScan, "read at most this `number` of a version's ended instances, to see if an ancestor may still undo one")
	cmd.Flags().BoolVar(&all, "all", false, "also show the versions that have no worker and no known need, as --json always does")
	cmd.AddCommand(
		a.onVersion("close", "Have a version begin no more pinned runs, and go on with those that it has", "Closed", (*runtime.Admin).CloseVersion),
		a.onVersion("open", "Let a closed version begin pinned runs again", "Opened", (*runtime.Admin).OpenVersion),
	)
	return cmd
}

// versionRows returns a row for each need, of which only the first names the version.
func versionRows(v runtime.VersionInfo) [][]cell {
	verdict, door, workers := triage.Judge(v), "open", txt(format.Number(v.Workers))
	if v.Closed {
		door = "closed"
	}
	if v.Workers == 0 {
		workers = cell{"none", verdictTones[verdict]}
	}
	rows := [][]cell{{txt(v.Version), workers, txt(door), {string(verdict), verdictTones[verdict]}, {}}}
	for i, n := range triage.Needs(v) {
		if i > 0 {
			rows = append(rows, make([]cell, len(rows[0])))
		}
		text := n.Text()
		if n.Example != "" {
			text += ", such as " + word(n.Example)
		}
		rows[i][len(rows[i])-1] = txt(text)
	}
	return rows
}

func (a *app) afterVersions(all, shown []runtime.VersionInfo, scan uint32) {
	if len(all) == 0 {
		a.note("No live worker has a version, and no instance is pinned to one.")
		return
	}
	if hidden := len(all) - len(shown); hidden > 0 {
		a.note("Left out: %s with no worker and no known need. --all shows them.", format.Plural(hidden, "version"))
	}
	if slices.ContainsFunc(shown, func(v runtime.VersionInfo) bool { return v.Unchecked }) {
		a.note("The search for children that an ancestor may still undo stopped at %s ended instances. Raise --scan to finish it.", format.Number(int(scan)))
	}
	for _, v := range shown {
		if v.Closed && v.Workers > 0 && triage.Has(v, runtime.NeedUnfinished, runtime.NeedFailedRollbacks) {
			a.hint("To move the runs of "+v.Version+" rather than wait for them", "move", "--version", v.Version, "--to", "VERSION")
		}
		if triage.Has(v, runtime.NeedUndoable) {
			a.hint("To move the completed instances of "+v.Version, "move", "--version", v.Version, "--status", "complete", "--to", "VERSION")
		}
	}
	if lists.Count(shown, func(v runtime.VersionInfo) bool { return !v.Closed && triage.Has(v, runtime.NeedNewRuns) }) > 1 {
		a.hint("To have an old version begin no more runs", "versions close", "VERSION")
	}
}

func (a *app) onVersion(action, short, done string, do func(*runtime.Admin, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use: action + " VERSION", Short: short, Args: arguments("VERSION"), ValidArgsFunction: a.completeArguments(versionNames),
		RunE: a.withAdmin(func(ctx context.Context, admin *runtime.Admin, args []string) error {
			version := args[0]
			known, err := versionNames(ctx, admin, nil, "")
			if err != nil {
				return err
			}
			// A misspelt name would leave the real version as it is, and report a success.
			if !slices.Contains(known, version) {
				return classed{fmt.Errorf("no live worker or instance has the version %.80q; see saga versions --all", version), runtime.ErrNotFound}
			}
			if err := do(admin, ctx, version); err != nil {
				return err
			}
			err = a.show(wire.VersionAction{Version: version, Action: action}, func(p *printer) { p.line("%s the version %s.", done, word(version)) })
			a.hint("To see what needs it", "versions")
			return err
		}),
	}
}

func versionNames(ctx context.Context, admin *runtime.Admin, _ []string, _ string) ([]string, error) {
	report, err := admin.Versions(ctx, 1, 0)
	return lists.Map(report.Versions, func(v runtime.VersionInfo) string { return v.Version }), err
}

// versionWords returns the arguments that name a version, to end a command with.
func versionWords(version string) []string {
	if strings.HasPrefix(version, "-") {
		return []string{"--", version}
	}
	return []string{version}
}
