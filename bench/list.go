package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
)

var meanTime = regexp.MustCompile(`([0-9.]+) mean-ms`)

// list runs one page of the dashboard's own benchmark, which has the million instances and checks what the page shows.
// scripts/test gives it a server with the default settings.
func list(ctx context.Context, _ *lab) ([]verdict, error) {
	if source == "" {
		return nil, errNoSource
	}
	progress("filling a database with 1,000,000 instances, and listing them")
	cmd := exec.CommandContext(ctx, filepath.Join(source, "..", "scripts", "test"),
		"./dashboard", "-run", "^$", "-bench", "^BenchmarkPages$/^list_by_a_wide_prefix$", "-benchtime", "20x", "-timeout", "30m")
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it stops its server
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("the dashboard's benchmark: %w\n%s", err, out)
	}
	found := meanTime.FindAllSubmatch(out, -1)
	if len(found) != 1 {
		return nil, fmt.Errorf("the dashboard's benchmark gave %d figures, want 1:\n%s", len(found), out)
	}
	mean, err := strconv.ParseFloat(string(found[0][1]), 64)
	return []verdict{{"A list by an id prefix that only old instances have, of 1,000,000: mean", mean, " ms", atMost(200)}}, err
}
