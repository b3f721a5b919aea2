// Package stack gives a new goroutine the stack that it is going to need. Growing a stack at the goroutine's start moves one
// frame, and growing it in the middle of decoding a payload moves dozens, perhaps several times. The package knows nothing of
// saga.
package stack

// GrowTo4KiB makes a nearly empty stack at least that large.
func GrowTo4KiB() { smallFrame(false) }

// GrowTo8KiB makes a nearly empty stack at least that large.
func GrowTo8KiB() { largeFrame(false) }

// These functions have frames that do not fit in half that size. They are never asked to use them, since clearing a frame
// takes time.

//go:noinline
func smallFrame(use bool) {
	if use {
		keep(new([1536]byte)[:])
	}
}

//go:noinline
func largeFrame(use bool) {
	if use {
		keep(new([4096]byte)[:])
	}
}

//go:noinline
func keep([]byte) {}
