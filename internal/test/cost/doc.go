// Package cost has the tests and benchmarks of what a saga costs the process that runs it: allocations, memory, writes and
// CPU time. They use the memory store, so that no database adds to the figures.
package cost
