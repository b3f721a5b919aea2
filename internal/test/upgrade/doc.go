// Package upgrade tests that programs of the last release and of today's code can share a database. It has only tests.
//
// The tests build the release from this repository's history, and run both kinds of program as processes of their own. They
// know the release only through its public API and the rows that it writes.
package upgrade
