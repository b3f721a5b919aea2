// Package remote is how an attempt travels to another worker and back: the offer that is stored on a queue, the reports that its
// instance is sent, and what becomes of a claim that has lapsed. The instance's owner, Go workers that serve a queue, and the JSON
// API all go through it, so that they agree. It must not run a handler, or decide whether an attempt is retried.
package remote

import (
	"errors"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// Attempt has all that a worker needs to run an attempt without its instance.
type Attempt struct {
	engine.Attempt
	ID       history.OfferID
	Workflow string
	Metadata map[string]string
	// OutputShape is the JSON of the shape.Shape into which the workflow will read a step's output. It is nil if that is not known.
	OutputShape []byte
}

// An offer's data is one append, so that codecs and the checksum cover it as they do a history. Its first event names the offer
// and has the parameters. The others are told apart by their kinds, and are left out if they would be empty.
const (
	runPart        = history.WorkflowStarted
	checkpointPart = history.Checkpointed
	forwardPart    = history.StepCompleted
	causePart      = history.RollbackStarted
)

// Offer returns the attempt as a write puts it on its queue. version is that of a pinned run.
func (a *Attempt) Offer(version string, codecs []history.Codec) (storage.Offer, error) {
	first := a.ID.Event(history.AttemptOffered)
	first.Name, first.Key, first.Ops, first.Policy = a.Handler, a.Key, []int{a.Count}, history.Policy{Timeout: a.Timeout, Heartbeat: a.Heartbeat}
	first.SetValue(a.Params)
	run := history.Event{Kind: runPart, Name: a.Workflow, Metadata: a.Metadata, Package: string(a.OutputShape)}
	if a.RunKey != a.ID.Run {
		run.Key = a.RunKey
	}
	events := append(make([]history.Event, 0, 2), first, run)
	if c := &a.Checkpoint; c.JSON != nil {
		events = append(events, history.Event{Kind: checkpointPart, Name: c.GoType, Payload: c.JSON, Stamp: c.Stamp})
	}
	if f := &a.Forward; a.Undo {
		events = append(events, history.Event{Kind: causePart, Err: a.Cause},
			history.Event{
				Kind: forwardPart, Name: f.Name, Key: f.Key, Due: f.Began, Attempt: f.Attempt, Payload: f.Output.JSON, Stamp: f.Output.Stamp, Err: f.Err,
			})
	}
	for i := range events {
		events[i].Time = time.Unix(0, 0)
	}
	data, err := history.Encode(events, codecs)
	route := storage.Route{Queue: a.ID.Queue, Version: version, Handler: a.Handler, Undo: a.Undo}
	return storage.Offer{Key: a.ID.Key(), Route: route, Due: a.Due, Data: data}, err
}

// Decode reads an offer's data. With history.ErrSealed it returns the attempt all the same, but with no payloads.
func Decode(data []byte, codecs []history.Codec) (*Attempt, error) {
	events, err := history.Decode(nil, data, codecs)
	if err != nil && !errors.Is(err, history.ErrSealed) {
		return nil, err
	}
	if len(events) == 0 || events[0].Kind != history.AttemptOffered || len(events[0].Ops) != 1 {
		return nil, history.ErrDamaged
	}
	first := &events[0]
	a := &Attempt{ID: first.OfferID()}
	a.Attempt = engine.Attempt{
		AttemptID: engine.AttemptID{Op: a.ID.Op, Undo: a.ID.Undo, Number: a.ID.Attempt},
		Handler:   first.Name, Queue: a.ID.Queue, Key: first.Key, RunKey: a.ID.Run, Count: first.Ops[0],
		Timeout: first.Policy.Timeout, Heartbeat: first.Policy.Heartbeat, Params: first.Value(),
	}
	for i := range events[1:] {
		a.addPart(&events[i+1])
	}
	return a, err
}

func (a *Attempt) addPart(e *history.Event) {
	switch e.Kind {
	case runPart:
		if a.Workflow, a.Metadata = e.Name, e.Metadata; e.Key != "" {
			a.RunKey = e.Key
		}
		if e.Package != "" {
			a.OutputShape = []byte(e.Package)
		}
	case checkpointPart:
		a.Checkpoint = engine.Checkpoint{Value: e.Value(), GoType: e.Name}
	case forwardPart:
		a.Forward = engine.Forward{Name: e.Name, Key: e.Key, Began: e.Due, Attempt: e.Attempt, Output: e.Value(), Err: e.Err}
	case causePart:
		a.Cause = e.Err
	}
}

var recallKinds = map[engine.RecallKind]storage.RecallKind{
	engine.Withdraw: storage.Withdraw, engine.Interrupt: storage.Interrupt, engine.Drop: storage.Drop,
}

// Recall returns the engine's wish to have an offer back as a write stores it.
func Recall(r engine.Recall) storage.Recall {
	notice := history.Report{OfferID: r.ID, Outcome: history.NotBegun}
	data, _ := history.Encode([]history.Event{notice.Message()}, nil) // only a codec could fail, and it has nothing for one
	return storage.Recall{Key: r.ID.Key(), Kind: recallKinds[r.Kind], Notice: data}
}
