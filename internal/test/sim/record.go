package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// record is what one simulation leaves behind.
type record struct {
	violation string         // the first, or empty
	reached   map[string]int // how often each fault, kind of history event and rare situation came up
	began     time.Time
	entries   []entry
}

type entry struct {
	at                 time.Time
	who, did, whatWith string
	events             []history.Event
}

func (r *record) note(who, did, what string, events []history.Event) {
	if !r.halted() {
		r.entries = append(r.entries, entry{time.Now(), who, did, what, events})
	}
}

// violate ends the simulation: what follows a violation proves nothing.
func (r *record) violate(rule, format string, args ...any) {
	if !r.halted() {
		r.violation = fmt.Sprintf("%s: at %s: %s", rule, time.Since(r.began), fmt.Sprintf(format, args...))
	}
}

func (r *record) reachIf(has bool, situation string) {
	if has {
		r.reached[situation]++
	}
}

func (r *record) halted() bool { return r.violation != "" }

func (r *record) must(err error) {
	if err != nil {
		r.violate("simulator", "%v", err)
	}
}

// trace returns all that happened, a line for each thing. Bodies that begin at one instant are listed by name.
func (r *record) trace() string {
	slices.SortStableFunc(r.entries, func(a, b entry) int {
		return cmp.Or(a.at.Compare(b.at), strings.Compare(a.who, b.who), strings.Compare(a.whatWith, b.whatWith))
	})
	var b strings.Builder
	for _, e := range r.entries {
		fmt.Fprintf(&b, "%12.9f %s %s %s\n", e.at.Sub(r.began).Seconds(), e.who, e.did, e.whatWith)
		for i := range e.events {
			fmt.Fprintf(&b, "%16s%s\n", "", r.describe(&e.events[i]))
		}
	}
	return b.String()
}

func (r *record) describe(e *history.Event) string {
	text := e.Kind.String()
	add := func(has bool, name string, value any) {
		if has {
			text += fmt.Sprintf(" %s=%v", name, value)
		}
	}
	add(e.Op != 0, "op", e.Op)
	add(e.Name != "", "name", e.Name)
	add(e.Undo != "", "undo", e.Undo)
	add(e.Attempt != 0, "attempt", e.Attempt)
	add(e.N != 0, "n", e.N)
	add(e.Flags != 0, "flags", e.Flags)
	add(!e.Due.IsZero(), "due", e.Due.Sub(r.began))
	add(e.Ops != nil, "ops", e.Ops)
	add(e.Queue != "", "queue", e.Queue)
	add(e.Version != "", "version", e.Version)
	add(e.Key != "", "key", e.Key)
	add(e.Instance != "", "instance", e.Instance)
	add(e.Payload != nil, "payload", string(e.Payload))
	add(e.Err != nil, "error", e.Err)
	return text
}
