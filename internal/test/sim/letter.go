package sim

import (
	"errors"
	"reflect"
	"slices"

	"github.com/sagagen/saga/runtime/gen"
)

// The events that a workflow may list.
const (
	plainEvent   = "E"
	checkedEvent = "F" // it and all below have a validation, which outdated code lacks
	keyedEvent   = "K"
	plainCall    = "Q"
	newCall      = "R" // it has a key, and outdated code does not list it
)

var (
	// selectKeys are those for which a select has cases. Its history does not say, so they are the same for all.
	selectKeys = []int{1, 2}

	errSpoilt = errors.New("spoilt")
)

func isKeyed(name string) bool { return name == keyedEvent || name == newCall }
func isCall(name string) bool  { return name == plainCall || name == newCall }

// topic is what a wait asks for. The key is 0 unless the event has one.
type topic struct {
	name string
	key  int
}

func anyTopic(d *dice, names []string) topic {
	t := topic{name: oneOf(d, names...)}
	if isKeyed(t.name) {
		t.key = oneOf(d, 1, 1, 2, 3)
	}
	return t
}

// wish is what a call asks its function to do once that has run its statements.
type wish uint8

const (
	toReply wish = iota
	toFail
	toContinue
)

// letter is the payload of every event.
type letter struct {
	Number int  // no other letter has it
	Key    int  `json:",omitempty"`
	Spoilt bool `json:",omitempty"` // it fails validation
	Wish   wish `json:",omitempty"`
}

func anyLetter(d *dice, t topic, number int) letter {
	return letter{
		Number: number, Key: t.key, Spoilt: t.name != plainEvent && d.percent(15),
		Wish: oneOf(d, toReply, toReply, toReply, toFail, toFail, toContinue),
	}
}

// answer is the reply to a call.
type answer struct {
	Number    int // of the letter
	Seen      dice
	Cancelled bool `json:",omitempty"` // its function's context was, as that returned
	// Shown is what the call has published, unless it was itself inside a call or a race.
	Shown stage `json:",omitzero"`
}

func newEvent(name string, rollback *gen.Step) *gen.Event {
	e := &gen.Event{Name: name, Type: reflect.TypeFor[letter](), Rollback: rollback}
	if name != plainEvent {
		e.Validate = gen.NewValidator(validate)
	}
	if isKeyed(name) {
		e.Key = "Key"
	}
	if isCall(name) {
		e.Reply = reflect.TypeFor[answer]()
	}
	return e
}

func validate(event any) error {
	if event.(letter).Spoilt {
		return errSpoilt
	}
	return nil
}

// chooseEvents gives a seed only some of the events, since publishing them is much of what a seed costs.
func (l *library) chooseEvents(d *dice) {
	if l.waits = []string{plainEvent}; l.talk == 0 {
		return
	}
	l.waits = append(l.waits, oneOf(d, checkedEvent, keyedEvent, keyedEvent))
	l.calls = oneOf(d, []string{plainCall}, []string{plainCall, newCall})
}

func (l *library) events() []string { return slices.Concat(l.waits, l.calls) }

// listedEvents returns the events of every workflow, in the code from before or after the deployment.
func (l *library) listedEvents(outdated bool) (events []*gen.Event) {
	for _, name := range l.events() {
		e := newEvent(name, nil)
		if outdated {
			e.Validate = nil
		}
		if !outdated || name != newCall {
			events = append(events, e)
		}
	}
	return events
}
