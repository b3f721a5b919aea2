package schedule

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

const (
	// MaxName leaves room in an id for the time of a firing.
	MaxName = 200
	// MaxMissed bounds the firings that are made up for.
	MaxMissed = 100
	// MaxTriggers bounds the triggers that wait for a worker.
	MaxTriggers = 10

	// A firing is missed if it was due this long before the worker that finds it started, or before it is found.
	startTolerance = time.Second
	lateTolerance  = time.Minute
)

// Spec is what a declaration says.
type Spec struct {
	Workflow string `json:"workflow"`
	Rule     Rule   `json:"rule"`
	Overlap  bool   `json:"overlap,omitempty"`
	Missed   Missed `json:"missed"`
	Bound    int    `json:"bound,omitempty"` // for All
}

// Missed is what becomes of firings that were due while no worker ran.
type Missed string

// The policies.
const (
	Latest Missed = "latest"
	Skip   Missed = "skip"
	All    Missed = "all"
)

// State is what the store keeps of a schedule, as JSON: add fields, and never rename one.
//
// A firing is first added to Owed, then its instance is created, and then it is removed. Any worker can do any of these,
// any number of times: the state is only ever swapped whole, and the instance's id comes from the firing.
type State struct {
	Spec
	Paused bool      `json:"paused,omitempty"`
	Next   time.Time `json:"next"`

	Owed     []int64 `json:"owed,omitempty"`     // in seconds since 1970
	Triggers []int64 `json:"triggers,omitempty"` // in microseconds
	Last     Firing  `json:"last,omitzero"`
	// Earlier are those before Last whose instances had not ended when it was triggered. Overlap has no need of them.
	Earlier []Firing `json:"earlier,omitempty"`
}

// Firing is one start.
type Firing struct {
	At        time.Time `json:"at"`
	Triggered bool      `json:"triggered,omitempty"`
}

// ID returns the id of the firing's instance.
func (f Firing) ID(schedule string) string {
	if f.Triggered {
		return schedule + "/" + f.At.UTC().Format("2006-01-02T15:04:05.000000Z")
	}
	return schedule + "/" + f.At.UTC().Format(time.RFC3339)
}

// Parse reads a stored state.
func Parse(data []byte) (s State, err error) {
	if err := json.Unmarshal(data, &s); err != nil {
		return s, fmt.Errorf("its stored state is damaged: %w", err)
	}
	return s, nil
}

// Encode returns the state for the store.
func (s *State) Encode() []byte {
	data, _ := json.Marshal(s) // nothing in it can fail
	return data
}

// Declare takes on a declaration. With a new rule, nothing that was due under the old one is made up for.
func (s *State) Declare(spec Spec, c Calendar, now time.Time) {
	if s.Rule != spec.Rule {
		s.Next = c.After(now)
	}
	s.Spec = spec
}

// Due reports whether Fire has anything to decide.
func (s *State) Due(now time.Time) bool { return !s.Paused && !s.Next.After(now) }

// Watched returns the firings whose instances must have ended before the next may start.
func (s *State) Watched() []Firing {
	if s.Overlap || s.Last.At.IsZero() {
		return nil
	}
	return append(slices.Clone(s.Earlier), s.Last)
}

// Abandoned reports whether no worker has kept the schedule for a while.
func (s *State) Abandoned(now time.Time) bool { return s.Due(now.Add(-lateTolerance)) }

// Fire decides what the firings up to now owe. started is when the calling worker did, and busy says that a watched
// instance has not ended. That skips only the firings that are on time: the outage in which the others were missed may
// be all that has kept the instance from ending.
func (s *State) Fire(c Calendar, started, now time.Time, busy bool) {
	first := s.Next
	s.Next = c.After(now)
	missedUntil := now.Add(-lateTolerance)
	if limit := started.Add(-startTolerance); limit.After(missedUntil) {
		missedUntil = limit
	}
	var onTime []int64
	t := first
	if !t.After(missedUntil) {
		t = c.After(missedUntil)
	}
	for skip := !s.Overlap && (busy || len(s.Owed) > 0); !skip && !t.After(now); t = c.After(t) {
		onTime = append(onTime, t.Unix())
	}
	n := 0
	if s.Missed == All {
		n = s.Bound
	} else if s.Missed == Latest && len(onTime) == 0 {
		n = 1
	}
	for _, t := range c.Last(n, first, missedUntil) {
		s.Owed = append(s.Owed, t.Unix())
		s.Owed = s.Owed[max(0, len(s.Owed)-n):]
	}
	s.Owed = append(s.Owed, onTime...)
}

// Take returns the firing to start now, if there is one, and leaves the state as it must be once that is done. running
// are the watched firings whose instances have not ended, so without Overlap those that are made up for run one by one.
func (s *State) Take(running []Firing) (f Firing, ok bool) {
	switch {
	case len(s.Triggers) > 0:
		f, s.Triggers = Firing{time.UnixMicro(s.Triggers[0]).UTC(), true}, s.Triggers[1:]
	case len(s.Owed) > 0 && (s.Overlap || len(running) == 0 && !s.Paused):
		f, s.Owed = Firing{At: time.Unix(s.Owed[0], 0).UTC()}, s.Owed[1:]
	default:
		return f, false
	}
	s.Last, s.Earlier = f, running[:min(len(running), MaxTriggers)]
	return f, true
}

// The keys of the metadata that a schedule gives its instances.
const (
	NameKey        = storage.UnlistedPrefix + "schedule"
	ScheduledAtKey = storage.UnlistedPrefix + "scheduled_at"
)
