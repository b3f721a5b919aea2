package model

import (
	"slices"

	"github.com/sagagen/saga/internal/lists"
)

// Reachable returns the states that transitions lead to from the named one, which comes first, each before those that
// follow only from it.
func (w *Workflow) Reachable(from string) []*State {
	byName := make(map[string]*State, len(w.States))
	for _, s := range w.States {
		byName[s.Name] = s
	}
	var order []*State
	var walk func(name string)
	walk = func(name string) {
		s := byName[name]
		if s == nil {
			return
		}
		delete(byName, name)
		for _, e := range slices.Backward(s.Exits()) {
			walk(e.Next)
		}
		order = append(order, s)
	}
	walk(from)
	slices.Reverse(order)
	return order
}

// Exits returns the ways out of all states.
func (w *Workflow) Exits() []*Exit { return lists.FlatMap(w.States, (*State).Exits) }

// Actions returns the actions of all states.
func (w *Workflow) Actions() []*Action { return lists.FlatMap(w.States, (*State).AllActions) }

// Called returns the functions that actions call, each once.
func (w *Workflow) Called() (functions []*Function) {
	for _, a := range w.Actions() {
		if f := w.Functions[a.Function]; f != nil && !slices.Contains(functions, f) {
			functions = append(functions, f)
		}
	}
	return functions
}

// Targets returns the workflows that this one runs as subflows or continues as.
func (w *Workflow) Targets() (targets []*Target) {
	for _, a := range w.Actions() {
		if a.Subflow != nil {
			targets = append(targets, a.Subflow)
		}
	}
	for _, e := range w.Exits() {
		if e.ContinueAs != nil {
			targets = append(targets, &e.ContinueAs.Target)
		}
	}
	return targets
}

// Productions returns the events that transitions, ends and actions produce.
func (w *Workflow) Productions() (all []*Production) {
	for _, a := range w.Actions() {
		if a.Produce != nil {
			all = append(all, a.Produce)
		}
	}
	for _, e := range w.Exits() {
		all = append(all, e.Produce...)
	}
	return all
}

// StartEvents returns the names of the events that start an instance.
func (w *Workflow) StartEvents() []string {
	if s := w.State(w.Start); s.Type == OnEvents {
		return s.TriggerEvents()
	}
	return nil
}

// Returns reports whether an instance can come back to the start state.
func (w *Workflow) Returns() bool {
	return w.KeepActive || slices.ContainsFunc(w.Exits(), func(e *Exit) bool {
		return e.Next == w.Start || e.ContinueAs != nil && e.ContinueAs.Workflow == w.ID
	})
}

// Awaited returns the names of the events that an instance can wait for, other than in a start state that is an
// event state.
func (w *Workflow) Awaited() (names []string) {
	for _, s := range w.States {
		if s.Name != w.Start || s.Type != OnEvents {
			names = append(names, s.TriggerEvents()...)
		}
		for _, a := range s.AllActions() {
			if a.Result != "" {
				names = append(names, a.Result)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
