package engine

import (
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// command matches a call that code makes against the next recorded one, and returns the recorded event. If they differ, the
// run is stuck. If the history has no more, the call is new: e is to be recorded, and is returned.
func (r *runner) command(e *history.Event, aliases []string) *history.Event {
	old := r.nextRecorded()
	switch {
	case old == nil:
		r.replay.Store(false)
		r.out.commands = append(r.out.commands, e)
		old = e
	case !matches(old, e, aliases):
		r.halt(mismatch(old, "has "+describe(e)+" there, at "+caller()))
	default:
		r.recorded = r.recorded[1:]
	}
	r.size += sizeOf(old)
	return old
}

// matches reports whether a command is the one that was recorded. Inputs and policies are not compared, so code may change them.
func matches(old, e *history.Event, aliases []string) bool {
	isSameKind := old.Kind == e.Kind && IsMark(old) == IsMark(e) && old.Flags.Has(history.Detached) == e.Flags.Has(history.Detached)
	switch {
	case !isSameKind:
		return false
	case e.Kind == history.SelectStarted: // only the case that it took must still be there
		return true
	case e.Kind == history.CallAnswered && (old.Err == nil) != (e.Err == nil): // the caller has been told the opposite
		return false
	}
	return old.Name == e.Name || slices.Contains(aliases, old.Name)
}

// nextRecorded passes over the markers of retired patches, and returns the call that code must make next, if any.
func (r *runner) nextRecorded() *history.Event {
	for ; len(r.recorded) > 0; r.recorded = r.recorded[1:] {
		if e := r.recorded[0].Event; !isRetiredPatch(e) {
			return e
		}
	}
	return nil
}

// hasRecorded reports whether the call that code must make next has e's kind and name.
func (r *runner) hasRecorded(e *history.Event) bool {
	old := r.nextRecorded()
	return old != nil && old.Kind == e.Kind && old.Name == e.Name
}

func isRetiredPatch(e *history.Event) bool {
	return e.Kind == history.Patched && e.Flags.Has(history.Retired)
}

func mismatch(old *history.Event, found string) *fault {
	place := ""
	if old.Op != 0 {
		place = fmt.Sprintf(" as call %d", old.Op)
	}
	return &fault{err: fmt.Errorf("the code no longer matches the history, which has %s%s: the code %s. "+
		"Restore the old code, or guard the change with runtime.Patched", describe(old), place, found)}
}

// describe names a command for an error message.
func describe(e *history.Event) string {
	if IsMark(e) {
		return strings.TrimSpace("the mark " + e.Kind.String() + " " + e.Name)
	}
	switch e.Kind {
	case history.StepStarted:
		return "the step " + e.Name
	case history.TimerStarted:
		return "a sleep"
	case history.WaitStarted:
		return "a wait for " + e.Name
	case history.SelectStarted:
		return "a select"
	case history.CallAnswered:
		if e.Err != nil {
			return "an error in reply to " + e.Name
		}
		return "a reply to " + e.Name
	case history.ChildStarted:
		if e.Flags.Has(history.Detached) {
			return "the detached child " + e.Name
		}
		return "the child " + e.Name
	case history.SendStarted:
		return "a send of " + e.Name
	case history.SideEffect:
		return "a side effect"
	case history.Patched:
		return fmt.Sprintf("the patch %q", e.Name)
	case history.Committed:
		return "a commit"
	}
	return "the rollback of a scope"
}

// haltOnMisuse makes the run stuck if err is not nil. It is for the calls that have no way to return an error.
func (r *runner) haltOnMisuse(err error) {
	if err != nil {
		r.halt(&fault{err: fmt.Errorf("at %s: %w", caller(), err)})
	}
}

// caller returns the innermost place on the stack that is the user's own code.
func caller() string {
	const module = "github.com/sagagen/saga/"
	var pcs [48]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		ours := slices.ContainsFunc([]string{module + "internal/engine.", module + "runtime.", module + "runtime/gen.", "runtime.", "internal/", "testing."},
			func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
		if file := path.Base(f.File); !ours && file != "saga_gen.go" {
			return fmt.Sprintf("%s:%d", file, f.Line)
		}
	}
	return "an unknown place"
}

// Patched reports whether the run takes the new side of a change: it does unless it has already been past this point
// without it. With retired, the old side is gone, and code that has dropped the call too can pass over the marker.
func Patched(ctx Context, change string, retired bool) bool {
	r := ctx.enter()
	if on, ok := r.patches[change]; ok {
		return on
	}
	r.haltOnMisuse(history.CheckName("the name of a patch", change))
	// Markers of other retired patches may come first, and code may yet ask for those.
	i := slices.IndexFunc(r.recorded, func(e recorded) bool { return !isRetiredPatch(e.Event) || e.Name == change })
	isNew := i < 0 && !r.hasAllCalls // a function that has run to its end has been past every point
	on := isNew || i >= 0 && r.recorded[i].Kind == history.Patched && r.recorded[i].Name == change
	if isNew {
		r.command(&history.Event{Kind: history.Patched, Name: change, Flags: history.Retired.If(retired)}, nil)
	} else if on {
		r.size += sizeOf(r.recorded[i].Event)
		r.recorded = r.recorded[i+1:]
	}
	put(&r.patches, change, on)
	return on
}

// SideEffect records what f returns, or in replay does not call it, and decodes the recorded value into out.
func SideEffect(ctx Context, f func() any, out any) {
	Pin(ctx, func() (any, error) { return f(), nil }, out)
}

// Pin is SideEffect for an f that can fail. If f fails, nothing is recorded and the run is stuck.
func Pin(ctx Context, f func() (any, error), out any) {
	r := ctx.enter()
	e := history.Event{Kind: history.SideEffect}
	if r.nextRecorded() == nil {
		err := r.checkLimits(false)
		if err == nil {
			value, failure := r.runSideEffect(f)
			if failure != nil {
				ctx.enter().halt(&fault{err: failure})
			}
			var encoded payload.Value
			encoded, err = r.encode("the value of a side effect", value)
			e.SetValue(encoded)
		}
		ctx.enter().haltOnMisuse(err) // enter again, since the run may have been evicted while f ran
	}
	r.ops++
	e.Op = r.ops
	Decode(ctx, "the value of a side effect", r.command(&e, nil).Value(), out)
}

func (r *runner) runSideEffect(f func() (any, error)) (any, error) {
	r.inSideEffect = true
	defer func() { r.inSideEffect = false }()
	return f()
}
