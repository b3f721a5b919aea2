// Package suite tests the runtime's rules through its public API, on every store. It has only tests.
package suite
