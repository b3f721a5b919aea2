package memory

import (
	"context"
	"maps"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// origin says when an earlier run ended, a key came or a reply was written, and under which workflow.
type origin struct {
	kind     storage.ExpiryKind
	workflow string
	at       time.Time
	isKept   bool // for ever
}

func (o origin) isSelectedBy(e storage.Expiry) bool {
	return !o.isKept && o.kind == e.Kind && o.workflow == e.Workflow && !o.at.Before(e.From) && o.at.Before(e.Before)
}

// earlierRun is a run whose appends have not expired. The next run starts in the append to, which was written in epoch.
type earlierRun struct {
	origin
	from, to, epoch int64
}

// Expire implements storage.Expirer. Like List, it looks at every instance.
func (s *Store) Expire(ctx context.Context, e storage.Expiry) (next time.Time, err error) {
	if err := s.enter(ctx); err != nil {
		return next, err
	}
	defer s.mu.Unlock()
	for _, in := range s.instances {
		maps.DeleteFunc(in.keys, func(key string, o origin) bool { return o.isSelectedBy(e) && !storage.IsCallKey(key) })
		in.expireReplies(e)
		var kept []earlierRun
		for _, run := range in.earlierRuns {
			if run.isSelectedBy(e) && run.epoch < in.Epoch {
				clear(in.history[run.from:run.to])
			} else {
				kept = append(kept, run)
			}
		}
		in.earlierRuns = kept
	}
	return next, nil
}

// noteEarlierRun remembers the run that a write with NewRun is about to end.
func (in *instance) noteEarlierRun(w *storage.Write, at time.Time) {
	if from := max(in.RunStart, 1); from < in.Seq {
		in.earlierRuns = append(in.earlierRuns, earlierRun{origin{kind: storage.KindOfRun(in.Status), workflow: w.Workflow, at: at}, from, in.Seq, in.Epoch})
	}
}
