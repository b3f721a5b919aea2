// Package sim runs the real engine and worker over the memory store, in virtual time, on random workflows and under
// random faults, and audits what comes of it. One seed decides everything. Only its own tests use it.
//
// The checker keeps a ledger of its own, from the bytes that reach the store and from what the bodies of steps see. It
// must not use the engine's reading of a history: it is the second opinion on that.
//
// Nothing here orders goroutines directly. Every call to the store, every commit and every body first sleeps for a
// number of nanoseconds that comes from the seed, the time and the caller's name. Virtual time moves only when all
// goroutines are blocked, so they wake one at a time, in an order that does not depend on the Go scheduler.
package sim
