package suite

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/store/mysql"
	"github.com/sagagen/saga/store/sqlite"
)

// The test binary is a worker process when these are set. Its role is the handler to hang in, or "panic".
const roleVariable, sourceVariable = "SAGA_TEST_ROLE", "SAGA_TEST_SOURCE"

// runRole prints each attempt's handler, number and key, and runs until it is killed or its parent is gone.
func runRole(role string) {
	ctx := context.Background()
	var st *store.Store
	var err error
	if source := os.Getenv(sourceVariable); strings.HasSuffix(source, ".db") {
		st, err = sqlite.Open(ctx, source)
	} else {
		st, err = mysql.Open(ctx, source)
	}
	if err != nil {
		panic(err)
	}
	body := func(ctx context.Context, _ *gen.Args) (any, error) {
		info := runtime.Step(ctx)
		fmt.Println(info.Name, info.Attempt, info.IdempotencyKey)
		switch info.Name {
		case role:
			select {}
		case "C":
			return nil, errBoom
		}
		return nil, nil
	}
	var steps []*gen.Step
	var handlers []gen.Handler
	for _, name := range []string{"A", "B", "C"} {
		s := &gen.Step{Name: name, Rollback: &gen.Step{Name: "Undo" + name}}
		steps, handlers = append(steps, s), append(handlers, gen.Forward(s, body), gen.Undo(s, body))
	}
	w := runtime.NewWorker(st, runtime.WithLease(4*time.Second))
	gen.Register(w, &gen.Workflow{Name: "W"}, func(ctx runtime.Context, _ gen.None) (out gen.None, err error) {
		if role == "panic" {
			panic("on entry")
		}
		for i := 0; i < len(steps) && err == nil; i++ {
			out, err = gen.Call[gen.None](ctx, steps[i], nil)
		}
		return out, err
	}, handlers)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	panic(w.Run(ctx))
}

func TestKilledWorkersAreTakenOverInMidStepAndInMidRollback(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, source string) {
		t.Parallel()
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		client := runtime.NewClient(testdb.Open(t, source))
		id, err := client.Start(ctx, "W", nil)
		if err != nil {
			t.Fatal(err)
		}
		var attempts []string
		// work runs a process until it has begun the named handler, and returns the way to kill it.
		work := func(role, until string) (kill func()) {
			cmd := exec.CommandContext(ctx, os.Args[0])
			cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+role, sourceVariable+"="+source), t.Output()
			_, _ = cmd.StdinPipe()
			out, _ := cmd.StdoutPipe()
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			for lines := bufio.NewScanner(out); lines.Scan(); {
				if attempts = append(attempts, lines.Text()); strings.HasPrefix(lines.Text(), until+" ") {
					break
				}
			}
			return func() {
				_ = cmd.Process.Kill()
				_ = cmd.Wait()
			}
		}
		work("B", "B")()
		work("UndoB", "UndoB")()
		defer work("panic", "UndoA")()

		err = client.Result(ctx, id, nil)
		if want := fmt.Sprintf("instance %q errored: boom (rolled back)", id); err == nil || err.Error() != want {
			t.Errorf("the result is %v, want %s", err, want)
		}
		var names []string
		for _, attempt := range attempts {
			names = append(names, strings.Fields(attempt)[0])
		}
		if want := []string{"A", "B", "B", "C", "UndoC", "UndoB", "UndoB", "UndoA"}; !slices.Equal(names, want) {
			t.Fatalf("the processes ran %q, want %q", names, want)
		}
		if attempts[1] != attempts[2] || attempts[5] != attempts[6] {
			t.Errorf("an attempt that ran again had another number or key: %q", attempts)
		}
	})
}
