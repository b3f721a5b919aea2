package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
)

func printMachine(ctx context.Context) {
	kib, _ := strconv.ParseFloat(strings.TrimSuffix(procField("/proc/meminfo", "MemTotal"), " kB"), 64)
	fmt.Printf("- %d cores (%s), %.0f GiB, %s, data on %s\n", runtime.NumCPU(), procField("/proc/cpuinfo", "model name"),
		kib/(1<<20), output(ctx, "uname", "-srm"), output(ctx, "findmnt", "-fno", "FSTYPE", "-T", os.TempDir()))
	fmt.Printf("- saga %s, %s\n", output(ctx, "git", "-C", source, "describe", "--always", "--dirty"), runtime.Version())
}

func procField(file, name string) string {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return "unknown"
}

func output(ctx context.Context, program string, args ...string) string {
	out, err := exec.CommandContext(ctx, program, args...).Output()
	if err != nil {
		return "unknown"
	}
	return strings.TrimSpace(string(out))
}
