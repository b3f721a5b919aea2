package worker

import (
	"encoding/json"
	"fmt"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// discardIfSuperseded decides what becomes of a message that no program can ever read. Nothing says what it was, so it keeps
// its instance stuck until a later message makes that irrelevant. It then returns the event that records the loss, with the
// bytes that were found. Otherwise it returns the damage, with the remedy.
func discardIfSuperseded(j *journal, run *engine.State, damaged storage.Received, damage error) ([]history.Event, error) {
	if j.superseded < damaged.Position {
		j.superseded = findSuperseding(j, run, damaged.Position)
	}
	switch {
	case j.superseded > damaged.Position:
		found, _ := json.Marshal(damaged.Data) // bytes always encode
		err := history.Errorf("message %d in the inbox was discarded: %w", damaged.Position, damage)
		return []history.Event{{Kind: history.EventRejected, Payload: found, Err: err}}, nil
	case run.RollbackOpen():
		return nil, fmt.Errorf("%w. Restore it, or discard it by retrying or skipping the rollback; it may have been an order to skip", damage)
	}
	return nil, fmt.Errorf("%w. Restore it, or cancel the instance to discard it and roll back", damage)
}

// findSuperseding returns the position of the first later message that supersedes a damaged one, or 0 if there is none.
func findSuperseding(j *journal, run *engine.State, position int64) int64 {
	for {
		messages, ok := j.messagesAfter(position, inboxBatch)
		if !ok || len(messages) == 0 {
			return 0
		}
		for _, received := range messages {
			position = received.Position
			if events, err := history.Decode(nil, received.Data, j.codecs); err == nil && len(events) > 0 && run.Supersedes(&events[0]) {
				return position
			}
		}
	}
}
