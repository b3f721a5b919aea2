// Package store holds the handle that the runtime takes as its database. Get one from store/mysql or store/sqlite.
package store

import "github.com/sagagen/saga/internal/storage/hub"

// Store is an open database of workflow instances. Any number of workers and clients can share one.
type Store hub.Handle

// Close releases the connections that the store opened. Stop its workers first. A pool that the application passed in
// stays open.
func (s *Store) Close() error { return hub.Open((*hub.Handle)(s)).Close() }
