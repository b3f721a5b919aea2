// Package ledger has a property-based test of what operators see and do. A random operator acts on random sagas and definitions,
// whose handlers write down what they really did, and Instance.Effects must agree with that ledger throughout. The rules come from
// the documented meaning of each state, and must not use the engine's own account.
package ledger
