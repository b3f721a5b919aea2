// Package timetable is the service that fires a worker's schedules. Package schedule says when a schedule fires and which
// firings start an instance; this one has the clock and the store. It must not know what an instance does once it is started.
package timetable

import (
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/schedule"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/worker/lease"
)

// Declaration is a schedule as code has declared it.
type Declaration struct {
	schedule.Spec
	Start history.Event // for each of its instances

	// stored says that the worker has written the declaration. It does so only once, so that an operator's deletion lasts.
	stored bool
}

// Timetable is the schedules that one worker has declared.
type Timetable struct {
	mu      sync.Mutex
	byName  map[string]*Declaration
	changed chan struct{}
}

// New returns an empty timetable.
func New() *Timetable {
	return &Timetable{byName: map[string]*Declaration{}, changed: make(chan struct{}, 1)}
}

// Declare adds a schedule, before or during Keep.
func (t *Timetable) Declare(name string, d *Declaration) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName[name] != nil {
		return errors.New("it is declared twice on one worker")
	}
	t.byName[name] = d
	select {
	case t.changed <- struct{}{}:
	default:
	}
	return nil
}

// Keep fires the schedules until the worker stops or the lease ends.
func (t *Timetable) Keep(l *lease.Lease, store *hub.Hub, codecs []history.Codec) {
	k := keeper{lease: l, store: store, codecs: codecs}
	needsSignals := !store.Remote // a store that other processes use is polled instead
	for l.Alive() && !l.Draining() {
		// This round covers every change so far, also one that was made under an earlier lease.
		select {
		case <-t.changed:
		default:
		}
		t.mu.Lock()
		declared := maps.Clone(t.byName)
		t.mu.Unlock()
		var alarm <-chan time.Time
		if len(declared) > 0 {
			if needsSignals {
				needsSignals = false
				defer store.Watch(t.changed)()
			}
			wait := k.tendAll(declared)
			if wait <= 0 {
				continue
			}
			alarm = time.After(wait)
		}
		select {
		case <-alarm:
		case <-t.changed:
		case <-l.Stopping.Done():
		case <-l.Context.Done():
		}
	}
}
