package trial

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// tick is the unit of the times in /proc, whatever the kernel's own.
const tick = 10 * time.Millisecond

// cpuTime returns the user and system time of a process and of all its descendants, living or not: PostgreSQL has a
// process for each connection. It returns 0 for pid 0.
func cpuTime(pid int) time.Duration {
	if pid == 0 {
		return 0
	}
	ticks, children := map[int]int{}, map[int][]int{}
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
		for _, field := range fields[11:15] { // utime, stime, cutime and cstime
			n, _ := strconv.Atoi(field)
			ticks[id] += n
		}
	}
	total := 0
	for queue := []int{pid}; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		total += ticks[queue[0]]
	}
	return time.Duration(total) * tick
}
