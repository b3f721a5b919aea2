package engine_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
)

// answerIndent begins every line that the machine's answers fill.
const answerIndent = "    "

// The names that transcripts use, in the order of the values.
var (
	flagNames = []string{
		"still-running", "on-undo", "detached", "parallel", "keep-going", "scoped", "retired", "typed", "nothing-to-undo",
		"by-cancel", "await-parent", "marked", "restarted", "alone", "reuses-ended", "reuses-failed", "offered", "may-have-begun",
		"no-retry", "exact-delay", "ordered", "with-skips", "restored", "with-leftovers",
	}
	phaseNames   = []string{"paused", "stuck", "rolling_back", "queued", "running", "waiting"}
	receiptNames = []string{"delivered", "created-ended", "taken", "gone", "refused"}
)

// numberNames says what each kind keeps in the stored field "n".
var numberNames = map[history.Kind]string{
	history.WorkflowStarted: "run", history.RunBegan: "semantics", history.WorkersLost: "losses", history.ChildHeldBack: "milliseconds", history.OpCancelled: "by-code", history.WaitCompleted: "event",
	history.EventUnread: "event", history.EventRejected: "event", history.UndoRequested: "round", history.ChildUndone: "round",
	history.AttemptReturned: "round",
}

// sourceLine matches a place in the test's own code, which must be free to move.
var sourceLine = regexp.MustCompile(`\w+\.go:\d+`)

// printer writes the machine's answers as the lines of a transcript.
type printer struct{ lines []string }

func (p *printer) line(verb string, parts ...string) {
	text := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
	p.lines = append(p.lines, fmt.Sprintf("%s%-9s %s", answerIndent, verb, sourceLine.ReplaceAllString(text, "FILE:LINE")))
}

// field returns "name=value", or nothing for a zero value.
func field[T comparable](name string, value T) string {
	var zero T
	if value == zero {
		return ""
	}
	return fmt.Sprintf("%s=%v", name, value)
}

func timeField(name string, t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return name + "=" + t.Sub(epoch).String()
}

func errorField(name string, err *history.Error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprintf("%s=%q", name, err.Message)
}

func valueField(name string, value history.Payload) string {
	if string(value) == "null" {
		return ""
	}
	return field(name, string(value))
}

// opName returns an op's number, and its name if the run's history has one.
func opName(op int, run []history.Event) string {
	for _, e := range slices.Backward(run) { // a select is renamed by the event that it takes
		if e.Op == op && e.Name != "" && !slices.Contains([]history.Kind{history.Checkpointed, history.WorkflowStarted, history.OrderRefused}, e.Kind) {
			return fmt.Sprintf("%d:%s", op, e.Name)
		}
	}
	return fmt.Sprint(op)
}

func (p *printer) event(verb string, e history.Event, run []history.Event) {
	p.line(verb, eventParts(e, run)...)
}

func (p *printer) retry(r engine.Retry, run []history.Event) {
	e := *r.Event
	e.SetRecorded()
	p.line("replace", append([]string{fmt.Sprintf("series %d:", r.Series)}, eventParts(e, run)...)...)
}

func eventParts(e history.Event, run []history.Event) []string {
	parts := []string{e.Kind.String(), e.Name}
	if e.Op != 0 && run != nil {
		parts[1] = opName(e.Op, run)
	}
	for _, op := range e.Ops {
		parts = append(parts, opName(op, run))
	}
	parts = append(parts, field("attempt", e.Attempt), field(numberNames[e.Kind], e.N), field("undo", e.Undo), timeField("due", e.Due),
		field("time-left", e.TimeLeft), field("queue", e.Queue), field("version", e.Version))
	if e.Order != nil {
		parts = append(parts, field("by", e.Order.By), field("pace", e.Order.Pace))
	}
	if e.Kind != history.StepStarted {
		parts = append(parts, valueField("value", e.Payload))
	}
	parts = append(parts, errorField("error", e.Err))
	for bit, name := range flagNames {
		if e.Flags.Has(1 << bit) {
			parts = append(parts, "+"+name)
		}
	}
	return parts
}

func (p *printer) replies(replies []history.Reply) {
	for _, r := range replies {
		outcome := []string{"", "rejected", "unanswered"}[r.Outcome]
		parts := []string{"to " + r.Call + ":", outcome, valueField("value", r.Value.JSON), errorField("error", r.Err)}
		if r.Ending != nil {
			parts = append(parts, r.Ending.Kind.String(), errorField("error", r.Ending.Err))
		}
		p.line("reply", parts...)
	}
}

func (p *printer) attempt(a engine.Attempt) {
	p.line("start", fmt.Sprintf("%s#%d", a.Handler, a.Number), field("key", a.Key), field("timeout", a.Timeout), field("heartbeat", a.Heartbeat),
		valueField("checkpoint", a.Checkpoint.JSON), valueField("step-output", a.Forward.Output.JSON), errorField("step-error", a.Forward.Err))
}

func (p *printer) offer(o engine.Offer) {
	a := &o.Attempt
	p.line("offer", fmt.Sprintf("%s#%d", a.Handler, a.Number), field("queue", o.ID.Queue), field("round", o.ID.Round), timeField("due", a.Due),
		valueField("checkpoint", a.Checkpoint.JSON), valueField("step-output", a.Forward.Output.JSON))
}

func (p *printer) recall(r engine.Recall, run []history.Event) {
	p.line("recall", opName(r.ID.Op, run), field("attempt", r.ID.Attempt), []string{"", "if unclaimed", "or interrupt", "and drop"}[r.Kind])
}

func (p *printer) interrupt(id engine.AttemptID, run []history.Event) {
	what := opName(id.Op, run)
	if id.Undo {
		what = "the rollback of " + what
	}
	p.line("interrupt", what, field("attempt", id.Number))
	// The machine may ask for the same interrupt several times in a turn. That is harmless, and is printed once.
	if last := len(p.lines) - 1; p.lines[last] == p.lines[last-1] {
		p.lines = p.lines[:last]
	}
}

func (p *printer) delivery(d engine.Delivery, receipt engine.Receipt) {
	parts := []string{"to " + d.To + ":"}
	if d.Create != nil {
		var kinds []string
		for _, e := range d.Create {
			kinds = append(kinds, e.Kind.String())
		}
		parts = append(parts, "create("+strings.Join(kinds, ", ")+")")
	}
	if d.Message != nil {
		parts = append(parts, eventParts(*d.Message, nil)...)
	}
	if d.IsSend() {
		parts = append(parts, field("key", strings.TrimSpace(d.Key)))
	}
	if receipt.Status != engine.Delivered {
		parts = append(parts, "-> "+receiptNames[receipt.Status])
	}
	p.line("deliver", parts...)
}

func (p *printer) phase(phase engine.Phase, wake time.Time) {
	p.line("state", phaseNames[phase], timeField("wake", wake))
}

func (p *printer) ending(e *history.Ending, unresolved []string) {
	parts := []string{"ended", e.Kind.String()}
	if e.Rollback != nil {
		parts = append(parts, "with a rollback")
		for _, failure := range e.Rollback.Failures {
			parts = append(parts, "failed="+failure.Step)
		}
		for _, skipped := range e.Rollback.Skipped {
			parts = append(parts, "skipped="+skipped.Step)
		}
	}
	p.line("state", append(parts, field("unresolved", strings.Join(unresolved, ",")))...)
}
