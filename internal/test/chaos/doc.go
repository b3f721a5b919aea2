// Package chaos tests the library under real faults: worker processes that are killed and frozen, on both sides of a queue,
// steps that crash them, a MySQL server that is killed, turned read-only and replaced by its replica, connections that stall, go silent
// and are cut around COMMIT, deadlocks and racing migrations.
//
// The workers move money at a bank that lives in the test's process, out of the faults' reach, and an audit then
// compares the bank's books with the store. The workload uses only the public API. The tests need Linux.
package chaos

//go:generate go tool sagagen
