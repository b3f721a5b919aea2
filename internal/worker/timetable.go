package worker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/schedule"
	"github.com/sagagen/saga/internal/storage"
)

// schedulePoll is how soon a worker sees an operator's action on a schedule, or the end of an instance that others wait for.
const schedulePoll = time.Second

// Declaration is a schedule as code has declared it.
type Declaration struct {
	schedule.Spec
	Start history.Event // for each of its instances

	stored bool // once in a worker's life, so that an operator's deletion lasts
}

type timetable struct {
	mu      sync.Mutex
	byName  map[string]*Declaration
	changed chan struct{}
}

// Declare adds a schedule, before or during Run.
func (w *Core) Declare(name string, d *Declaration) error {
	t := &w.timetable
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName[name] != nil {
		return errors.New("it is declared twice on one worker")
	}
	if t.byName == nil {
		t.byName = map[string]*Declaration{}
	}
	t.byName[name] = d
	notify(t.changed)
	return nil
}

// keepSchedules fires the worker's schedules, side by side with every other worker that has declared them.
func (s *session) keepSchedules() {
	t := &s.timetable
	watching := s.Store.Remote // which polls instead
	for s.alive() && !s.draining() {
		// This round covers every change so far, also one that an earlier session had not got to.
		select {
		case <-t.changed:
		default:
		}
		t.mu.Lock()
		declared := maps.Clone(t.byName)
		t.mu.Unlock()
		var alarm <-chan time.Time
		if len(declared) > 0 {
			if !watching {
				watching = true
				defer s.Store.Watch(t.changed)()
			}
			wait := s.tendSchedules(declared)
			if wait <= 0 {
				continue
			}
			alarm = time.After(wait)
		}
		select {
		case <-alarm:
		case <-t.changed:
		case <-s.stop.Done():
		case <-s.ctx.Done():
		}
	}
}

// tendSchedules returns how long it is until they next need tending.
func (s *session) tendSchedules(declared map[string]*Declaration) time.Duration {
	names := slices.Sorted(maps.Keys(declared))
	found, err := s.Store.Schedules(s.ctx, names)
	if err != nil {
		s.trouble("read its schedules", err)
		return schedulePoll
	}
	rows := map[string]storage.Schedule{}
	for _, row := range found {
		rows[row.Name] = row
	}
	wait := time.Duration(math.MaxInt64 / 2)
	if s.Store.Remote {
		wait = schedulePoll
	}
	for _, name := range names {
		row := rows[name]
		row.Name = name
		next, err := s.tend(declared[name], row)
		if err != nil {
			s.trouble("keep a schedule", err, "schedule", name)
			next = schedulePoll
		}
		wait = min(wait, next)
	}
	return wait
}

// tend makes at most one change to a schedule, and returns how long it is until the next.
func (s *session) tend(d *Declaration, row storage.Schedule) (wait time.Duration, err error) {
	var state schedule.State
	switch {
	case row.Version != 0:
		if state, err = schedule.Parse(row.Data); err != nil {
			return 0, err
		}
	case d.stored:
		return math.MaxInt64, nil
	}
	if d.stored = d.stored || state.Spec == d.Spec; !d.stored {
		calendar, err := d.Rule.Calendar()
		if err != nil {
			return 0, err
		}
		state.Declare(d.Spec, calendar, s.now())
		d.stored, err = s.swap(row, &state)
		return 0, err
	}
	if wait = state.Next.Sub(s.now()); state.Paused {
		wait = math.MaxInt64
	}
	// A worker whose declaration is for another workflow leaves the schedule to the one that replaced it, while that lasts.
	if state.Workflow != d.Workflow {
		if d.stored = !state.Abandoned(s.now()); !d.stored {
			return 0, nil
		}
		return max(wait, schedulePoll), nil
	}
	if len(state.Owed)+len(state.Triggers) == 0 && wait > 0 {
		return wait, nil
	}
	changed, err := s.advance(d, row.Name, &state)
	if !changed || err != nil {
		return min(wait, schedulePoll), err
	}
	_, err = s.swap(row, &state)
	return 0, err
}

// advance starts an instance that is owed, or else decides on the firings that are due.
func (s *session) advance(d *Declaration, name string, state *schedule.State) (changed bool, err error) {
	now := s.now() // first, so that an instance which is found running was so at every firing that is due
	var running []schedule.Firing
	for _, firing := range state.Watched() {
		row, err := instance.Row(s.ctx, s.Store, firing.ID(name))
		if err != nil {
			return false, err
		}
		if row != nil && !row.Status.Ended() {
			running = append(running, firing)
		}
	}
	if firing, ok := state.Take(running); ok {
		start := d.Start
		start.Time, start.Key, start.Metadata = s.now(), rand.Text(), maps.Clone(start.Metadata)
		start.Metadata[ScheduledAtKey] = firing.At.Format(time.RFC3339Nano)
		// If the id exists, another worker was first.
		_, err := instance.Create(s.ctx, s.Store, firing.ID(name), instance.Token(), start, s.Codecs)
		return true, err
	}
	if !state.Due(now) {
		return false, nil
	}
	calendar, err := state.Rule.Calendar()
	if err != nil {
		return false, fmt.Errorf("its time zone: %w", err)
	}
	state.Fire(calendar, s.started, now, len(running) > 0)
	return true, nil
}

// The keys of the metadata that a schedule gives its instances.
const (
	ScheduleKey    = storage.UnlistedPrefix + "schedule"
	ScheduledAtKey = storage.UnlistedPrefix + "scheduled_at"
)

func (s *session) swap(row storage.Schedule, state *schedule.State) (bool, error) {
	return s.Store.SwapSchedule(s.ctx, row.Version, storage.Schedule{Name: row.Name, Version: instance.Token(), Data: state.Encode()})
}
