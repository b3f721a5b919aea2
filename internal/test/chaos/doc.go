// Package chaos tests the library under real faults: worker processes that are killed and frozen, a MySQL server that
// is killed and turned read-only, connections that are cut around COMMIT, deadlocks and racing migrations.
//
// The workers move money at a bank that lives in the test's process, out of the faults' reach, and an audit then
// compares the bank's books with the store. The workload uses only the public API. The tests need Linux.
package chaos

//go:generate go tool sagagen
