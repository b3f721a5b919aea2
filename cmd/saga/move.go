package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

const (
	// statusPending is the exit status of a move that has no answer yet. A call that has none has the same.
	statusPending = 8
	// maxMoveWait is how long Admin.Move waits at most.
	maxMoveWait = 30 * time.Second
)

func moveCommand(a *app) *cobra.Command {
	var (
		to   string
		wait time.Duration
	)
	cmd := &cobra.Command{
		Use: "move [ID]", Short: "Give a pinned run to another version, or all that match the filters",
		Long: "Give a pinned run to another version. A worker of that version first replays the run, and refuses it if it cannot.\n" +
			"Filters select unfinished runs and failed rollbacks, and other ended instances only if --status names theirs.",
		Example: "  saga move transfer-42 --to v42\n  saga move --version v41 --to v42 --dry-run",
	}
	b := &bulkRun{app: a, action: bulk.Move("", 0), wording: wording{"Move", "Moved"}}
	b.prepare = func(ctx context.Context, admin *runtime.Admin) error {
		switch {
		case to == "":
			return invalid("--to is missing: it names the version that is to take over; see saga versions")
		case wait <= 0 || wait > maxMoveWait:
			return invalid("--timeout must be above 0, and at most %s", maxMoveWait)
		}
		b.action, b.destination = bulk.Move(to, wait), " to the version "+word(to)
		workers, err := admin.Workers(ctx)
		if err == nil && filterWords(b.filter) != nil && !slices.Contains(census.Versions(workers, ""), to) {
			a.note("Note that no live worker has the version %s and a workflow, so it cannot take over any run.", word(to))
		}
		return err
	}
	b.one = func(ctx context.Context, admin *runtime.Admin, id string) error {
		if err := b.action.Do(admin, ctx, id); err != nil {
			if errors.Is(err, runtime.ErrMovePending) {
				a.hint("To watch for the answer", "history", append([]string{"--follow"}, idWords(id)...)...)
			}
			return err
		}
		return a.show(wire.NewAction(b.action.Name, id), func(p *printer) { p.line("%s is on the version %s.", word(id), word(to)) })
	}
	b.attachTo(cmd)
	cmd.Flags().StringVar(&to, "to", "", "the `version` that is to take over (required)")
	cmd.Flags().DurationVar(&wait, "timeout", 10*time.Second, "wait this long for each answer; the move goes on after that")
	a.completeFlag(cmd, "to", versionNames)
	return cmd
}

// pendingMoves is the error of a bulk move in which nothing has failed, but not all is known to have moved.
func pendingMoves(n int) error {
	return classed{fmt.Errorf("the move of %s has no answer yet", instances(n)), runtime.ErrMovePending}
}

// exitStatus returns that of a command which has failed, and is not a call.
func exitStatus(err error) int {
	if errors.Is(err, runtime.ErrMovePending) {
		return statusPending
	}
	return 1
}
