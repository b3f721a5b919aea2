package runtime

import (
	"context"
	"fmt"

	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// Reindex lets lists and counts find the skipped and unsettled effects of instances that a worker of format 1 has ended. It reads the
// history of each such instance of the workflow, or of every workflow if that is empty, and returns how many it has marked. Their
// period of retention starts again. It is safe to repeat, and to run beside workers.
func (a *Admin) Reindex(ctx context.Context, workflow string) (marked int, err error) {
	f, err := a.filter(ctx, &Filter{Workflow: workflow, Statuses: []Status{StatusComplete, StatusErrored, StatusCancelled, StatusTerminated}})
	for more := err == nil; more; {
		var rows []storage.Instance
		rows, err = a.c.store.List(ctx, f, maxPage)
		for i := 0; i < len(rows) && err == nil; i++ {
			var isMarked bool
			if isMarked, err = instance.Remark(ctx, a.c.retrying(), &rows[i], a.c.codecs); isMarked {
				marked++
			}
		}
		if more = err == nil && len(rows) == maxPage; more {
			f.After = new(rows[maxPage-1].Position())
		}
	}
	if err != nil {
		return marked, fmt.Errorf("reindex instances: %w", err)
	}
	return marked, nil
}
