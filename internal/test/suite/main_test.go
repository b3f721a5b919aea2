package suite

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
)

var (
	errBoom = errors.New("boom")
	errUndo = errors.New("the undo failed")
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		runRole(role)
		return
	}
	// These tests mostly wait, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	code := m.Run()
	if leaked := leakedGoroutines(); code == 0 && leaked != "" {
		fmt.Printf("FAIL: goroutines outlived their workers:\n%s\n", leaked)
		code = 1
	}
	os.Exit(code)
}

// leakedGoroutines gives the runtime's goroutines, which end without telling anyone, a while to do so.
func leakedGoroutines() (stacks string) {
	buf := make([]byte, 16<<20)
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); runtime.Gosched() {
		stacks = ""
		for stack := range strings.SplitSeq(string(buf[:runtime.Stack(buf, true)]), "\n\n") {
			if strings.Contains(stack, "sagagen/saga/internal/") && !strings.Contains(stack, "leakedGoroutines") {
				stacks += stack + "\n\n"
			}
		}
		if stacks == "" {
			break
		}
	}
	return stacks
}
