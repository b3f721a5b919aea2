package model

import (
	"math"
	"time"
)

// Actions are done in order, or side by side.
type Actions struct {
	List     []*Action `json:"list"`
	Parallel bool      `json:"parallel,omitempty"`
}

// Action has one of Function, Subflow and Produce.
type Action struct {
	If     *Expr         `json:"if,omitempty"`
	From   *Expr         `json:"from,omitempty"`
	Filter Filter        `json:"filter,omitzero"`
	Before time.Duration `json:"before,omitempty"`
	After  time.Duration `json:"after,omitempty"`
	Async  bool          `json:"async,omitempty"`
	// Timeout is for each attempt at a function, for a whole subflow, or for the wait for Result.
	Timeout time.Duration `json:"timeout,omitempty"`

	Function  string    `json:"function,omitempty"`
	Arguments *Template `json:"arguments,omitempty"`
	Retry     *Retry    `json:"retry,omitempty"`

	Subflow  *Target `json:"subflow,omitempty"`
	Outlives bool    `json:"outlives,omitempty"` // an async subflow goes on after its parent

	Produce *Production `json:"produce,omitempty"`
	Result  string      `json:"result,omitempty"` // the event that answers
}

// Filter says how a result or an event's data is merged into the state's.
type Filter struct {
	Discard bool  `json:"discard,omitempty"`
	Select  *Expr `json:"select,omitempty"`
	Into    *Expr `json:"into,omitempty"` // gives a path
}

// Retry is a retry definition, with the errors that one action uses it for.
type Retry struct {
	Name     string `json:"name,omitempty"`
	Attempts int    `json:"attempts,omitempty"` // in all; zero for no limit

	Delay      time.Duration `json:"delay,omitempty"`
	Increment  time.Duration `json:"increment,omitempty"`
	Multiplier float64       `json:"multiplier,omitempty"`
	MaxDelay   time.Duration `json:"max_delay,omitempty"`
	// Jitter is a fraction of the wait, and Spread a fixed time.
	Jitter float64       `json:"jitter,omitempty"`
	Spread time.Duration `json:"spread,omitempty"`

	Only   Errors `json:"only,omitempty"`
	Except Errors `json:"except,omitempty"`
}

// Covers reports whether a failure is one to retry.
func (r *Retry) Covers(code, message string) bool {
	return (len(r.Only) == 0 || r.Only.Match(code, message)) && !r.Except.Match(code, message)
}

// Longest is the longest duration that a definition can have.
const Longest = 100 * 365 * 24 * time.Hour

// Wait returns the wait after failed attempt n. chance is between -1 and 1.
func (r *Retry) Wait(n int, chance float64) time.Duration {
	wait := float64(r.Delay) + float64(r.Increment)*float64(n-1)
	if r.Multiplier > 0 && wait > 0 {
		wait = min(wait*math.Pow(r.Multiplier, float64(n-1)), float64(Longest))
	}
	wait += chance * (wait*r.Jitter + float64(r.Spread))
	if r.MaxDelay > 0 {
		wait = min(wait, float64(r.MaxDelay))
	}
	return time.Duration(min(max(wait, 0), float64(Longest)))
}
