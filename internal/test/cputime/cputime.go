//go:build unix

// Package cputime tells benchmarks how much CPU the process has used. Unlike the time on the clock, that hardly depends on
// what else the machine is doing.
package cputime

import (
	"runtime"
	"syscall"
	"time"
)

// Of returns the CPU time that the whole process uses while f runs. Earlier garbage is collected first.
func Of(f func()) time.Duration {
	runtime.GC()
	before := used()
	f()
	return used() - before
}

func used() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
