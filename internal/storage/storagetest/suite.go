// Package storagetest is the conformance suite for storage.Store, and a Fixture for tests that go beyond it.
//
// It knows the contract and nothing of any one store. It never sleeps: a time in the past or a lease of no length
// stands in for waiting.
package storagetest

import (
	"testing"

	"github.com/sagagen/saga/internal/storage"
)

// behaviour is one test of the contract.
type behaviour struct {
	name string
	test func(*Fixture)
}

// Run checks a store against the contract. open returns an empty store for each test, and closes it afterwards.
func Run(t *testing.T, open func(*testing.T) storage.Store) {
	for _, group := range [...][]behaviour{
		jobs, writes, plainAppends, messages, replies, directCalls, retries, starts, reads, queue, glances, leases, races, catalog, limits, expiry,
		offers, offerClaims, offerEndings, versions, referrals, sessions,
	} {
		for _, b := range group {
			t.Run(b.name, func(t *testing.T) { b.test(&Fixture{TB: t, Store: open(t)}) })
		}
	}
}
