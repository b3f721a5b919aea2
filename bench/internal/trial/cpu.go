package trial

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is user and system time.
type Usage struct {
	Process time.Duration // of this process and its children
	Server  time.Duration // 0 if unknown
}

// StartMeter returns a function that tells the Usage since this call.
func StartMeter(spec Spec) func() Usage {
	process, server := cpuTime(os.Getpid()), cpuTime(spec.ServerPID)
	return func() Usage { return Usage{cpuTime(os.Getpid()) - process, cpuTime(spec.ServerPID) - server} }
}

// tick is the unit of the times in /proc, whatever the kernel's own.
const tick = 10 * time.Millisecond

// cpuTime returns the user and system time of a process and of all its descendants, living or not: PostgreSQL has a
// process for each connection. It returns 0 for pid 0.
func cpuTime(pid int) time.Duration {
	if pid == 0 {
		return 0
	}
	reaped, children := map[int]time.Duration{}, map[int][]int{}
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, err := os.ReadFile(file)
		// The fields after the program's name, which may itself hold spaces and parentheses.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if err != nil || len(fields) < 15 {
			continue // it has just ended
		}
		id, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
		parent, _ := strconv.Atoi(fields[1])
		children[parent] = append(children[parent], id)
		for _, field := range fields[13:15] { // cutime and cstime
			n, _ := strconv.Atoi(field)
			reaped[id] += time.Duration(n) * tick
		}
	}
	var total time.Duration
	for queue := []int{pid}; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		total += ownTime(queue[0]) + reaped[queue[0]]
	}
	return total
}

// ownTime reads a process's CPU clock, since ticks are too coarse for an idle server. It returns 0 for one that is gone.
func ownTime(pid int) time.Duration {
	clock := int32(^pid<<3 | 2) // as clock_getcpuclockid makes it
	var t unix.Timespec
	if unix.ClockGettime(clock, &t) != nil {
		return 0
	}
	return time.Duration(t.Nano())
}
