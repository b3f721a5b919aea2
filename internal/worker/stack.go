package worker

// growStack gives a new goroutine the stack that a turn is going to need. Growing it now copies one frame, and growing it
// in the middle of a write copies dozens.
func growStack() { reserveFrame(false) }

// reserveFrame has a large frame. It is never asked to use it, since that would cost the time to clear it.
//
//go:noinline
func reserveFrame(use bool) {
	if use {
		var room [4 << 10]byte
		keep(room[:])
	}
}

//go:noinline
func keep([]byte) {}
