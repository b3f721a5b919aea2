package engine_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/payload"
)

// statement is one line of a transcript's workflow, with the lines that are indented under it.
type statement struct {
	command
	body []statement
}

// newWorkflow returns the workflow that a "workflow" command and the lines after it describe.
func newWorkflow(c command, following []string) *engine.Workflow {
	var source []string
	for _, line := range following {
		text, ok := strings.CutPrefix(line, "| ")
		if !ok {
			break
		}
		source = append(source, text)
	}
	body := parseBlock(source)
	return &engine.Workflow{
		Run: func(ctx engine.Context, _ payload.Value) (payload.Value, error) {
			return textValue(""), runBlock(ctx, body)
		},
		Timeout: c.duration("timeout"),
		Flags: history.Parallel.If(c.options["rollback-order"] == "parallel") |
			history.KeepGoing.If(c.options["on-rollback-failure"] == "continue"),
		Probe: func(a engine.Attempt) error {
			if a.Handler == c.options["lacks"] {
				return fmt.Errorf("%s is not registered", a.Handler)
			}
			return nil
		},
		IsPinned: c.options["versions"] == "pinned", CheckInput: func(payload.Value) error { return nil },
		Events: eventList{rejected: c.options["rejects"], unlisted: c.options["lacks"]},
	}
}

func parseBlock(lines []string) (block []statement) {
	for len(lines) > 0 {
		s := statement{command: parseCommand(lines[0])}
		var inner []string
		for lines = lines[1:]; len(lines) > 0 && strings.HasPrefix(lines[0], "  "); lines = lines[1:] {
			inner = append(inner, lines[0][2:])
		}
		s.body = parseBlock(inner)
		block = append(block, s)
	}
	return block
}

// runBlock runs statements in order, and returns the first error.
func runBlock(ctx engine.Context, block []statement) error {
	var tasks []*engine.Task
	for _, s := range block {
		var err error
		switch s.verb {
		case "go":
			tasks = append(tasks, engine.Go(ctx, func() error { return runBlock(ctx, s.body) }))
		case "all":
			err = engine.All(ctx, tasks)
		case "first":
			_, err = engine.First(ctx, tasks)
		default:
			err = s.run(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s statement) run(ctx engine.Context) error {
	undo, undoPolicy := s.options["undo"], s.policy("undo-")
	switch s.verb {
	case "step":
		call := engine.StepCall{Name: s.words[0], Policy: s.policy(""), Undo: undo, UndoPolicy: undoPolicy}
		if queue, isGiven := s.options["queue"]; isGiven {
			call.Queue = &queue
		}
		return engine.Step(ctx, call, nil)
	case "sleep":
		return engine.Sleep(ctx, must(time.ParseDuration(s.words[0])))
	case "wait":
		return engine.Wait(ctx, s.waitCall(), nil)
	case "select":
		return engine.Select(ctx, lists.Map(s.body, statement.selectCase))
	case "race":
		_, err := engine.Race(ctx, lists.Map(s.body, func(branch statement) func(engine.Context) error { return branch.runBody }))
		return err
	case "repeat":
		return runBlock(ctx, slices.Repeat(s.body, must(strconv.Atoi(s.words[0]))))
	case "publish":
		engine.Publish(ctx, s.words[0], s.text(1))
	case "child":
		return engine.Child(ctx, engine.ChildCall{Name: s.words[0], Detached: s.has("detached")}, nil)
	case "send":
		return engine.Send(ctx, engine.SendCall{To: s.options["to"], Name: s.words[0], Validate: s.validate})
	case "scope":
		return engine.Scope(ctx, func(ctx engine.Context) error { return runBlock(ctx, s.body) })
	case "without-cancel":
		return runBlock(engine.WithoutCancel(ctx), s.body)
	case "with-cancel":
		inner, cancel := engine.WithCancel(ctx)
		defer cancel()
		return runBlock(inner, s.body)
	case "ignore-error":
		_ = runBlock(ctx, s.body)
	case "if-patched":
		if engine.Patched(ctx, s.words[0], false) {
			return runBlock(ctx, s.body)
		}
	case "commit":
		engine.Commit(ctx)
	case "mark":
		var kind history.Kind
		return errors.Join(kind.UnmarshalText([]byte(s.words[0])), engine.Mark(ctx, kind, s.text(1), nil, nil))
	case "continue-as-new":
		return engine.Continue(ctx, "Order", "", nil)
	case "return-error":
		return errors.New(s.text(0))
	default:
		panic("there is no statement " + s.verb)
	}
	return nil
}

func (s statement) runBody(ctx engine.Context) error { return runBlock(ctx, s.body) }

func (s statement) waitCall() engine.WaitCall {
	w := engine.WaitCall{Name: s.words[0], Timeout: s.duration("timeout"), Undo: s.options["undo"], UndoPolicy: s.policy("undo-")}
	if key := s.options["key"]; key != "" {
		w.Key = &key
	}
	return w
}

// selectCase returns the case that a line under "select" describes. The reply to a call is "done".
func (s statement) selectCase() engine.Case {
	switch s.verb {
	case "after":
		return engine.After(must(time.ParseDuration(s.words[0])), s.runBody)
	case "on-call":
		return engine.OnCall(s.waitCall(), func(ctx engine.Context, _ payload.Value) (any, error) { return "done", s.runBody(ctx) })
	}
	return engine.OnEvent(s.waitCall(), func(ctx engine.Context, _ payload.Value) error { return s.runBody(ctx) })
}

func (s statement) validate() error {
	if reason := s.options["invalid"]; reason != "" {
		return errors.New(reason)
	}
	return nil
}

// policy has no jitter and, unless the statement says otherwise, no retries. Delays double, starting from a second.
func (s statement) policy(prefix string) history.Policy {
	return history.Policy{
		Retries:   s.number(prefix + "retries"),
		Delay:     cmp.Or(s.duration(prefix+"delay"), time.Second),
		MaxDelay:  s.duration(prefix + "max-delay"),
		Backoff:   history.Backoff(slices.Index([]string{"", "linear", "constant"}, s.options[prefix+"backoff"])),
		Timeout:   s.duration(prefix + "timeout"),
		Heartbeat: s.duration(prefix + "heartbeat"),
		Deadline:  s.duration(prefix + "deadline"),
	}
}

// eventList accepts every event but the two that it names.
type eventList struct{ rejected, unlisted string }

func (l eventList) Reject(e *history.Event) error {
	if e.Name == l.rejected {
		return fmt.Errorf("the workflow takes no %s", e.Name)
	}
	return nil
}

func (l eventList) CheckListed(e *history.Event) error {
	if e.Name == l.unlisted {
		return fmt.Errorf("this code does not list %s", e.Name)
	}
	return nil
}

func (eventList) CheckReadable(*history.Event) error { return nil }

// Examine takes the text of a Settled for its key, and turns away any event whose text is "invalid".
func (eventList) Examine(e *history.Event) (found engine.Findings) {
	text := strings.Trim(string(e.Payload), `"`)
	if text == "invalid" {
		found.Invalid = fmt.Errorf("the event %s is not valid", e.Name)
	}
	found.Key, found.HasKey = text, e.Name == "Settled"
	return found
}
