package schedule

import (
	"encoding/json"
	"fmt"
	"time"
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

// Fire decides what the firings up to now owe. started is when the calling worker did, and busy says that the last
// instance has not ended.
func (s *State) Fire(c Calendar, started, now time.Time, busy bool) {
	first := s.Next
	if s.Next = c.After(now); !s.Overlap && (busy || len(s.Owed) > 0) {
		return
	}
	missedUntil := now.Add(-lateTolerance)
	if limit := started.Add(-startTolerance); limit.After(missedUntil) {
		missedUntil = limit
	}
	var onTime []time.Time
	t := first
	if !t.After(missedUntil) {
		t = c.After(missedUntil)
	}
	for ; !t.After(now); t = c.After(t) {
		onTime = append(onTime, t)
	}
	n := 0
	if s.Missed == All {
		n = s.Bound
	} else if s.Missed == Latest && len(onTime) == 0 {
		n = 1
	}
	for _, t := range append(c.Last(n, first, missedUntil), onTime...) {
		s.Owed = append(s.Owed, t.Unix())
	}
}

// Take returns the firing to start now, if there is one, and leaves the state as it must be once that is done. Without
// Overlap, firings that are made up for run one after the other.
func (s *State) Take(busy bool) (f Firing, ok bool) {
	switch {
	case len(s.Triggers) > 0:
		f, s.Triggers = Firing{time.UnixMicro(s.Triggers[0]).UTC(), true}, s.Triggers[1:]
	case len(s.Owed) > 0 && (s.Overlap || !busy && !s.Paused):
		f, s.Owed = Firing{At: time.Unix(s.Owed[0], 0).UTC()}, s.Owed[1:]
	default:
		return f, false
	}
	s.Last = f
	return f, true
}
