package memory

import (
	"context"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// reply is the first that was stored under a key.
type reply struct {
	origin
	data []byte
}

// Replies implements storage.Calls.
func (s *Store) Replies(ctx context.Context, calls []storage.Call) ([]storage.CallProgress, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	found := make([]storage.CallProgress, len(calls))
	for i, call := range calls {
		if in := s.instances[call.ID]; in != nil {
			found[i] = in.progressOf(call.Key)
		}
	}
	return found, nil
}

func (in *instance) progressOf(key string) storage.CallProgress {
	if _, wasAccepted := in.keys[key]; !wasAccepted {
		return storage.CallProgress{State: storage.Unknown}
	}
	if r, ok := in.replies[key]; ok {
		return storage.CallProgress{State: storage.Replied, Reply: slices.Clone(r.data)}
	}
	return storage.CallProgress{State: in.StateOfUnansweredCall()}
}

func (in *instance) addReplies(replies []storage.Reply, at time.Time) {
	for _, r := range replies {
		if in.replies == nil {
			in.replies = map[string]reply{}
		}
		if _, hasOne := in.replies[r.Key]; !hasOne {
			in.replies[r.Key] = reply{origin{kind: storage.RepliedCalls, workflow: in.Workflow, at: at}, slices.Clone(r.Data)}
		}
	}
}

// expectedOwner returns the owner that an instance must have for a write to pass the fence.
func expectedOwner(w *storage.Write) int64 {
	if w.Claims {
		return 0
	}
	return w.Owner
}

func (in *instance) refusesDirectCall(w *storage.Write) bool {
	_, isRepeat := in.keys[w.DirectCall]
	return w.DirectCall != "" && (isRepeat || len(in.inbox) > 0)
}

func (in *instance) acceptDirectCall(w *storage.Write, at time.Time) {
	if w.DirectCall == "" {
		return
	}
	in.addKey(w.DirectCall, at, false)
	in.unread++
}

func (in *instance) expireReplies(e storage.Expiry) {
	for key, r := range in.replies {
		if r.isSelectedBy(e) {
			delete(in.replies, key)
			delete(in.keys, key)
		}
	}
}
