package storage

// Bisect keeps one bad write from failing the others in its batch. Given a batch that has failed, it calls try with each
// half, then with each half of what try returns as failed, and so on down to single writes. This is sound because every
// write is safe to repeat.
//
// A store uses it to find the write that met a lock, which it reports as Blocked. It returns any other error for the
// whole batch, and the hub uses Bisect to find the write behind that.
//
// Callers pass a copy of their batch, so that a batch that succeeds need not be on the heap.
func Bisect[W any](failed []W, try func(part []W) (failed []W)) {
	if half := len(failed) / 2; half > 0 {
		Bisect(try(failed[:half]), try)
		Bisect(try(failed[half:]), try)
	}
}
