//go:build linux

package limits

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"
)

// caps has the limit of each line. The one with no key is that of Shared.
var caps = map[string]int{"": 3, "alice": 1, "bob": 1, "carol": 1}

// Visit is a step of a job.
type Visit struct {
	Process int
	Job
}

// Firing is a step of a scheduled instance. Two instances never have the same key.
type Firing struct {
	Second int64
	Key    string
}

// witness checks each step as it comes. Steps run at least once, so it takes a repeat for what it is.
type witness struct {
	t *testing.T

	mu      sync.Mutex
	entered map[string]int // by line
	left    map[string]int
	at      map[Job]int // the process that each job inside was last seen on
	gone    map[Job]bool
	fired   map[int64]string
	full    int           // how often the last of Shared's slots was taken
	door    chan struct{} // if set, jobs stay in Enter until it is closed
}

func newWitness(t *testing.T) *witness {
	return &witness{
		t: t, entered: map[string]int{}, left: map[string]int{}, at: map[Job]int{}, gone: map[Job]bool{}, fired: map[int64]string{},
	}
}

func (w *witness) with(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *witness) inside(line string) int { return w.entered[line] - w.left[line] }

// dwell keeps steps running for long enough that kills find some.
func dwell() { time.Sleep(rand.N(60 * time.Millisecond)) }

func (w *witness) Enter(v Visit, _ *bool) error {
	var door chan struct{}
	w.with(func() {
		if w.gone[v.Job] {
			return
		}
		repeat := w.at[v.Job] != 0
		if w.at[v.Job], door = v.Process, w.door; repeat {
			return
		}
		w.entered[v.Line]++
		switch n := w.inside(v.Line); {
		case n > caps[v.Line]:
			w.t.Errorf("%+v is one of %d inside", v.Job, n)
		case v.Line != "" && v.Number != w.entered[v.Line]:
			w.t.Errorf("%+v has entered as number %d", v.Job, w.entered[v.Line])
		case v.Line == "" && n == caps[v.Line]:
			w.full++
		}
	})
	if door != nil {
		<-door
	}
	dwell()
	return nil
}

func (w *witness) Leave(v Visit, _ *bool) error {
	dwell()
	w.with(func() {
		if !w.gone[v.Job] {
			w.gone[v.Job] = true
			w.left[v.Line]++
			delete(w.at, v.Job)
		}
	})
	return nil
}

func (w *witness) Fire(f Firing, _ *bool) error {
	w.with(func() {
		if key := w.fired[f.Second]; key != "" && key != f.Key {
			w.t.Errorf("the firing at %d has had two instances", f.Second)
		}
		w.fired[f.Second] = f.Key
	})
	return nil
}
