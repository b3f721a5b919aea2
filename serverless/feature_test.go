package serverless_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/serverless"
)

// scenario is an entry of a file in testdata/features.
type scenario struct {
	// Feature is the first cell of a row of docs/serverless-features.md.
	Feature, Name string
	// Main is the definition "main", and Beside holds others by id. One with no functions gets standardFunctions.
	Main   yaml.Node
	Beside map[string]yaml.Node
	// Inputs start an instance of main each: the first is "1". Without the key, one starts with no input.
	Inputs            []string
	CompensateOnError bool `yaml:"compensateOnError"`
	Then              []cue
	For               time.Duration
	// Want is the transcript, or Refused a part of the error from Load.
	Want, Refused string
	// Warns has a part of each warning, in order.
	Warns []string
}

// cue is something that happens from outside. Cancel and To name instances.
type cue struct {
	At             time.Duration
	Cancel         string
	Event, ID      string // the type
	Attributes     map[string]string
	Send, To, Data string
}

var standardFunctions = strings.Fields("A B C UndoA UndoB UndoC Show")

func scenarios(tb testing.TB) (all []scenario) {
	tb.Helper()
	files, err := filepath.Glob("testdata/features/*.yaml")
	must(tb, err)
	for _, file := range files {
		var list []scenario
		dec := yaml.NewDecoder(strings.NewReader(read(tb, file)))
		dec.KnownFields(true)
		if err := dec.Decode(&list); err != nil {
			tb.Fatal(file, err)
		}
		all = append(all, list...)
	}
	return all
}

func definitionText(tb testing.TB, id string, node yaml.Node) string {
	tb.Helper()
	if node.Alias != nil {
		node = *node.Alias
	}
	node.Style, node.Anchor = 0, ""
	text, err := yaml.Marshal(&node)
	must(tb, err)
	head := "id: " + id + "\n"
	if !strings.Contains(string(text), "functions:") {
		head += "functions:\n"
		for _, name := range standardFunctions {
			head += "- {name: " + name + ", operation: 'test://it'}\n"
		}
	}
	return head + string(text)
}

// transcript is what a scenario has done, and when.
type transcript struct {
	mu    sync.Mutex
	began time.Time
	lines []string
}

func (tr *transcript) add(format string, args ...any) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.lines = append(tr.lines, time.Since(tr.began).String()+" "+fmt.Sprintf(format, args...))
}

func (tr *transcript) Write(line []byte) (int, error) {
	tr.add("printed %s", strings.TrimSpace(string(line)))
	return len(line), nil
}

// function does as its arguments say, and is written down when it returns. Show writes down its data instead.
func (tr *transcript) function(ctx context.Context, c serverless.Call) (any, error) {
	if c.Function == "Show" {
		tr.add("Show %s", canonical(c.Data))
		return nil, nil
	}
	var told struct {
		Sleep, Times int    // seconds; how many attempts fail, if not all
		Fail, Say    string // the error's code and message
		Give         json.RawMessage
	}
	_ = json.Unmarshal(c.Data, &told) // other data tells it nothing
	if told.Sleep > 0 {
		select {
		case <-time.After(time.Duration(told.Sleep) * time.Second):
		case <-ctx.Done():
			tr.add("%s is cut off", c.Function)
			return nil, ctx.Err()
		}
	}
	if told.Fail+told.Say != "" && (told.Times == 0 || runtime.Step(ctx).Attempt <= told.Times) {
		tr.add("%s fails", c.Function)
		return nil, serverless.Errorf(told.Fail, "%s", cmp.Or(told.Say, "it failed"))
	}
	tr.add("%s", c.Function)
	return told.Give, nil
}

func (tr *transcript) sink(_ context.Context, e serverless.Event) error {
	attributes := maps.Clone(e.Attributes)
	for _, name := range []string{"time", "datacontenttype", "sagaorigin"} {
		delete(attributes, name)
	}
	tr.add("produced %s from %s %v %s", e.Type, e.Source, attributes, canonical(e.Data))
	return nil
}

func (tr *transcript) Observe(_ context.Context, e runtime.HistoryEvent) {
	switch e.Kind {
	case runtime.WorkflowCompleted:
		tr.add("%s gives %s", e.Workflow, canonical(e.Payload))
	case runtime.WorkflowErrored, runtime.WorkflowStuck:
		tr.add("%s %s: %v", e.Workflow, strings.TrimPrefix(string(e.Kind), "workflow_"), e.Err)
	case runtime.WorkflowCancelled, runtime.WorkflowTerminated:
		tr.add("%s is %s", e.Workflow, strings.TrimPrefix(string(e.Kind), "workflow_"))
	}
}

func (s scenario) play(t *testing.T, forgetful bool) {
	files := []string{"main.yaml", definitionText(t, "main", s.Main)}
	for id, node := range s.Beside {
		files = append(files, id+".yaml", definitionText(t, id, node))
	}
	dir, tr := folder(t, files...), &transcript{}
	opts := []serverless.Option{
		serverless.WithFunc("test", tr.function), serverless.WithSink(tr.sink), serverless.WithStdout(tr),
		serverless.WithSecrets(func(_ context.Context, name string) (string, error) { return "value-of-" + name, nil }),
	}
	if s.CompensateOnError {
		opts = append(opts, serverless.CompensateOnError())
	}
	defs, err := serverless.Load(dir, opts...)
	if s.Refused != "" {
		wantError(t, err, s.Refused)
		return
	}
	must(t, err)
	warnings := defs.Warnings()
	if !slices.EqualFunc(warnings, s.Warns, func(p serverless.Problem, part string) bool { return strings.Contains(p.String(), part) }) {
		t.Errorf("the warnings are %q, want %q", warnings, s.Warns)
	}
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		tr.began = time.Now()
		must(t, defs.Register(env.Worker()))
		if s.Inputs == nil {
			s.Inputs = []string{"null"}
		}
		for i, input := range s.Inputs {
			_, err := env.Client().Start(t.Context(), "main", json.RawMessage(input), runtime.WithID(fmt.Sprint(i+1)))
			must(t, err)
			synctest.Wait()
		}
		for i, c := range s.Then {
			time.Sleep(c.At - time.Since(tr.began))
			if err := c.give(t.Context(), env.Client(), defs.Router(env.Worker()), fmt.Sprint("e", i)); err != nil {
				reason, _, _ := strings.Cut(err.Error(), ":")
				tr.add("refused: %s", reason)
			}
			synctest.Wait()
		}
		time.Sleep(cmp.Or(s.For, 48*time.Hour) - time.Since(tr.began))
		page, err := env.Admin().List(t.Context(), runtime.Filter{}, "", 100)
		must(t, err)
		tr.mu.Lock()
		defer tr.mu.Unlock()
		got := slices.Clone(tr.lines)
		for _, i := range page.Instances {
			if !i.Status.Ended() {
				got = append(got, fmt.Sprint(i.Workflow, " is still ", i.Status))
			} else if i.Rollback != "" {
				got = append(got, fmt.Sprint(i.Workflow, "'s rollback: ", i.Rollback))
			}
		}
		slices.Sort(got[len(tr.lines):])
		if text := strings.ReplaceAll(strings.Join(got, "\n"), dir+string(filepath.Separator), ""); text != strings.TrimSpace(s.Want) {
			t.Errorf("got\n%s\nwant\n%s", text, s.Want)
		}
	}, runtime.WithObserver(tr), rig.Evicting(forgetful))
}

func (c cue) give(ctx context.Context, client runtime.Client, router *serverless.Router, id string) error {
	switch {
	case c.Cancel != "":
		return client.Cancel(ctx, c.Cancel)
	case c.Send != "":
		return client.Send(ctx, c.To, c.Send, json.RawMessage(c.Data))
	}
	_, err := router.Deliver(ctx, serverless.Event{ID: cmp.Or(c.ID, id), Source: "test", Type: c.Event, Attributes: c.Attributes, Data: json.RawMessage(c.Data)})
	return err
}

// Each scenario also runs on a worker that replays it from its history after every turn.
func TestFeatures(t *testing.T) {
	t.Parallel()
	for _, s := range scenarios(t) {
		t.Run(strings.TrimSpace(strings.ReplaceAll(s.Feature, "`", "")+" "+s.Name), func(t *testing.T) {
			if s.play(t, false); !t.Failed() && s.Refused == "" {
				t.Run("replayed", func(t *testing.T) { s.play(t, true) })
			}
		})
	}
}
