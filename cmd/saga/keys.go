package main

import "github.com/sagagen/saga/runtime"

// codecs returns the option that gives a worker or a client the operator's keys.
func (a *app) codecs() (runtime.ClientOption, error) { return runtime.WithCodec(), nil }
