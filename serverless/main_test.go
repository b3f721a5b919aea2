package serverless_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/store"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantError(tb testing.TB, err error, part string) {
	tb.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		tb.Errorf("the error is %v, want one with %q", err, part)
	}
}

// folder writes pairs of a name and a text into a new folder.
func folder(tb testing.TB, files ...string) string {
	tb.Helper()
	dir := tb.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
		must(tb, os.WriteFile(path, []byte(files[i+1]), 0o644))
	}
	return dir
}

func read(tb testing.TB, path ...string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(tb, err)
	return string(data)
}

func load(tb testing.TB, path string, opts ...serverless.Option) *serverless.Definitions {
	tb.Helper()
	defs, err := serverless.Load(path, opts...)
	must(tb, err)
	return defs
}

func needs(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skip(err)
	}
}

// canonical returns JSON on one line, with its keys in order.
func canonical(text []byte) string {
	v, err := jq.Decode(text)
	if err != nil {
		return "not JSON: " + string(text)
	}
	list := jq.Text([]any{v})
	return list[1 : len(list)-1]
}

func wantJSON(tb testing.TB, got []byte, want string) {
	tb.Helper()
	if canonical(got) != canonical([]byte(want)) {
		tb.Errorf("got %s, want %s", got, want)
	}
}

// live is a worker on a real store, in real time.
type live struct {
	*runtime.Worker
	t     *testing.T
	admin *runtime.Admin
	stop  func()
}

func work(t *testing.T, defs *serverless.Definitions, opts ...runtime.WorkerOption) *live {
	t.Helper()
	return workOn(t, testdb.Open(t, testdb.SQLitePath(t)), defs, opts...)
}

func workOn(t *testing.T, st *store.Store, defs *serverless.Definitions, opts ...runtime.WorkerOption) *live {
	t.Helper()
	w := runtime.NewWorker(st, append([]runtime.WorkerOption{runtime.WithLogger(slog.New(slog.NewTextHandler(t.Output(), nil)))}, opts...)...)
	must(t, defs.Register(w))
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := w.Run(ctx); err != nil {
			t.Error(err)
		}
	}()
	l := &live{w, t, runtime.NewAdmin(st), func() {
		cancel()
		<-stopped
	}}
	t.Cleanup(l.stop)
	return l
}

func (l *live) start(workflow, input string) string {
	l.t.Helper()
	id, err := l.Client().Start(l.t.Context(), workflow, json.RawMessage(input))
	must(l.t, err)
	return id
}

func (l *live) result(id string) (output json.RawMessage, err error) {
	err = l.Client().Result(l.t.Context(), id, &output)
	return output, err
}

func (l *live) wantOutput(id, want string) {
	l.t.Helper()
	output, err := l.result(id)
	must(l.t, err)
	wantJSON(l.t, output, want)
}

// await returns the first event of a kind in an instance's history, once it is there. An empty step is any.
func (l *live) await(id string, kind runtime.EventKind, step string) runtime.HistoryEvent {
	l.t.Helper()
	for e, err := range l.admin.Watch(l.t.Context(), id) {
		if must(l.t, err); e.Kind == kind && (step == "" || e.Step == step) {
			return e
		}
	}
	_, err := l.result(id)
	l.t.Fatalf("%s has ended with no %s %s: %v", id, kind, step, err)
	return runtime.HistoryEvent{}
}
