package engine

// GrowStack gives a new goroutine the stack that it is going to need. Growing it now copies one frame, and growing it
// in the middle of decoding a payload copies dozens, several times over.
//
//go:noinline
func GrowStack() {
	var room [5 << 10]byte
	keep(room[:])
}

//go:noinline
func keep([]byte) {}
