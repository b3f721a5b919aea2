package timetable

import (
	"crypto/rand"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/schedule"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/worker/lease"
)

// poll is how soon a worker sees an operator's action on a schedule, or the end of an instance that others wait for.
const poll = time.Second

// keeper brings stored schedules up to date under one lease. Other workers do the same, so each change is a swap that fails
// if another came first.
type keeper struct {
	lease  *lease.Lease
	store  *hub.Hub
	codecs []history.Codec
}

// tendAll returns how long it is until one of the schedules next needs attention.
func (k keeper) tendAll(declared map[string]*Declaration) time.Duration {
	names := slices.Sorted(maps.Keys(declared))
	found, err := k.store.Schedules(k.lease.Context, names)
	if err != nil {
		k.lease.Report("read its schedules", err)
		return poll
	}
	rows := map[string]storage.Schedule{}
	for _, row := range found {
		rows[row.Name] = row
	}
	wait := time.Duration(math.MaxInt64 / 2)
	if k.store.Remote {
		wait = poll
	}
	for _, name := range names {
		row := rows[name]
		row.Name = name
		next, err := k.tend(declared[name], row)
		if err != nil {
			k.lease.Report("keep a schedule", err, "schedule", name)
			next = poll
		}
		wait = min(wait, next)
	}
	return wait
}

// tend makes at most one change to a schedule, and returns how long it is until the next.
func (k keeper) tend(d *Declaration, row storage.Schedule) (wait time.Duration, err error) {
	var state schedule.State
	switch {
	case row.Version != 0:
		if state, err = schedule.Parse(row.Data); err != nil {
			return 0, err
		}
	case d.stored:
		return math.MaxInt64, nil
	}
	d.stored = d.stored || state.Spec == d.Spec
	if !d.stored {
		calendar, err := d.Rule.Calendar()
		if err != nil {
			return 0, err
		}
		state.Declare(d.Spec, calendar, k.lease.Now())
		d.stored, err = k.swap(row, &state)
		return 0, err
	}
	if wait = state.Next.Sub(k.lease.Now()); state.Paused {
		wait = math.MaxInt64
	}
	// A worker whose declaration is for another workflow leaves the schedule to the one that replaced it, while that lasts.
	if state.Workflow != d.Workflow {
		if state.Abandoned(k.lease.Now()) {
			d.stored = false
			return 0, nil
		}
		return max(wait, poll), nil
	}
	if len(state.Owed)+len(state.Triggers) == 0 && wait > 0 {
		return wait, nil
	}
	changed, err := k.advance(d, row.Name, &state)
	if !changed || err != nil {
		return min(wait, poll), err
	}
	_, err = k.swap(row, &state)
	return 0, err
}

// advance starts an instance that is owed, or else decides on the firings that are due.
func (k keeper) advance(d *Declaration, name string, state *schedule.State) (changed bool, err error) {
	now := k.lease.Now() // first, so that an instance which is found running was so at every firing that is due
	var running []schedule.Firing
	for _, firing := range state.Watched() {
		row, err := instance.Row(k.lease.Context, k.store, firing.ID(name))
		if err != nil {
			return false, err
		}
		if row != nil && !row.Status.Ended() {
			running = append(running, firing)
		}
	}
	if firing, ok := state.Take(running); ok {
		start := d.Start
		start.Time, start.Key, start.Metadata = k.lease.Now(), rand.Text(), maps.Clone(start.Metadata)
		start.Metadata[schedule.ScheduledAtKey] = firing.At.Format(time.RFC3339Nano)
		// If the id exists, another worker was first.
		_, err := instance.Create(k.lease.Context, k.store, firing.ID(name), instance.Token(), start, k.codecs)
		return true, err
	}
	if !state.Due(now) {
		return false, nil
	}
	calendar, err := state.Rule.Calendar()
	if err != nil {
		return false, fmt.Errorf("its time zone: %w", err)
	}
	state.Fire(calendar, k.lease.Started, now, len(running) > 0)
	return true, nil
}

func (k keeper) swap(row storage.Schedule, state *schedule.State) (bool, error) {
	return k.store.SwapSchedule(k.lease.Context, row.Version, storage.Schedule{Name: row.Name, Version: instance.Token(), Data: state.Encode()})
}
