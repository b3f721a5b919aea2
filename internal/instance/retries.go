package instance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// EncodeRetries returns a turn's unrecorded failures for its write, with only the last of each series.
func EncodeRetries(retries []engine.Retry, codecs []history.Codec) (storage.Retries, error) {
	if len(retries) == 0 {
		return nil, nil
	}
	encoded := make(storage.Retries, len(retries))
	keyOf := make(map[int]int64, len(retries)) // by series
	for _, retry := range retries {
		data, err := history.EncodeEach([]*history.Event{retry.Event}, codecs)
		if err != nil {
			return nil, err
		}
		delete(encoded, keyOf[retry.Series])
		keyOf[retry.Series] = storage.RetryKey(retry.Series, retry.Event.Attempt)
		encoded[keyOf[retry.Series]] = data
	}
	return encoded, nil
}

// addUnrecorded puts the failures that are stored beside a run's history among its events. Those of another run are left out:
// the instance may have begun one since its row was read, and a program of schema version 1 leaves them behind.
func (r *Run) addUnrecorded(ctx context.Context, st HistoryReader, codecs []history.Codec) error {
	stored, err := st.Retries(ctx, r.ID)
	if err != nil {
		return err
	}
	var unrecorded []history.Event
	for _, series := range slices.Sorted(maps.Keys(stored)) {
		events, flaw := history.Decode(nil, stored[series], codecs)
		if len(events) > 0 && events[0].Key != r.Events[0].Key {
			continue
		}
		if flaw != nil && (r.Flaw == nil || !errors.Is(flaw, history.ErrSealed)) {
			r.Flaw = fmt.Errorf("series %d of its retries cannot be used: %w", series, flaw)
		}
		unrecorded = append(unrecorded, events...)
	}
	r.Events = history.WithUnrecorded(r.Events, unrecorded)
	return nil
}
