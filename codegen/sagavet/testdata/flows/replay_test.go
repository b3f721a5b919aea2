package flows

import "github.com/sagagen/saga/runtime"

func testsMaySignal(ctx runtime.Context, done chan bool) { done <- true }
