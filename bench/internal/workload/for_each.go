package workload

import (
	"cmp"
	"sync"
)

// Starters is enough concurrent starts to fill a worker's batches, for what prepares a measurement.
const Starters = 64

// ForEach calls f for 0 to n-1, on as many goroutines as there are lanes. A lane stops at its first error.
func ForEach(n, lanes int, f func(int) error) error {
	var running sync.WaitGroup
	errs := make([]error, lanes)
	for lane := range errs {
		running.Go(func() {
			for i := lane; i < n && errs[lane] == nil; i += lanes {
				errs[lane] = f(i)
			}
		})
	}
	running.Wait()
	return cmp.Or(errs...)
}
