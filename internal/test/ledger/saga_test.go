package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

const (
	queue      = "far"
	queuedStep = "Ship"
	plainStep  = "Mail"
	eventName  = "Paid"
	// laterRun ends the input of a run that continues another.
	laterRun = "+"
)

var errProgram = errors.New("the program fails here")

// request is a step's input. The workflow's code has no other way to tell the ledger anything, since it is replayed.
type request struct {
	Node int
	// Relies has the results that the code is going on from, and Committed those that it has committed. A step's result is its key.
	Relies, Committed []string
}

// sagas runs the nodes of a program as workflow code.
type sagas struct {
	*program
	steps     map[string]*rig.Step
	workflows map[string]*rig.Workflow
	event     *rig.Event
}

func declareSagas(r *rig.Rig, p *program, l *ledger) {
	s := &sagas{program: p, steps: map[string]*rig.Step{}, workflows: map[string]*rig.Workflow{}}
	for _, name := range []string{"Charge", "Reserve", queuedStep, plainStep} {
		st := r.Step(name)
		st.Do = func(ctx context.Context, in string) (string, error) {
			var req request
			if err := json.Unmarshal([]byte(in), &req); err != nil {
				return "", err
			}
			return l.do(ctx, p.nodes[req.Node], req)
		}
		st.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
			return l.undo(ctx, runtime.Step(ctx).Forward.IdempotencyKey)
		}
		st.Rollback.Policy.Retries, st.Rollback.Policy.Delay = 1, 400*time.Millisecond
		s.steps[name] = st
	}
	s.steps[queuedStep].On(queue)
	s.steps[plainStep].Rollback = nil
	s.event = r.Event(eventName).UndoneBy(func(ctx context.Context, _ *string, _ error) error {
		return l.undo(ctx, runtime.Step(ctx).Forward.IdempotencyKey)
	})
	for _, name := range sagaNames {
		wf := r.Workflow(name, s.run)
		wf.ParallelRollback, wf.ContinueOnRollbackFailure = strings.Contains(name, "Parallel"), strings.Contains(name, "KeepGoing")
		s.workflows[name] = wf
	}
	s.workflows["Reusable"].Reuse = gen.ReuseEnded
}

// frame is what one coroutine knows inside one scope.
type frame struct {
	inherited []string // the results from outside it
	own       []string
	steps     []string // those of own that a Commit here would keep, and that are not a child's
	committed []string
}

func (f *frame) inner() *frame { return &frame{inherited: slices.Concat(f.inherited, f.own)} }

func (f *frame) adopt(inner *frame) {
	f.own, f.steps = append(f.own, inner.own...), append(f.steps, inner.steps...)
}

// run returns the results that the workflow's own rests on.
func (s *sagas) run(ctx runtime.Context, in string) (string, error) {
	id, err := strconv.Atoi(strings.TrimSuffix(in, laterRun))
	if err != nil {
		return "", err
	}
	n, f := s.nodes[id], new(frame)
	if err := s.block(ctx, n.body, f); err != nil {
		return "", err
	}
	if n.continues && !strings.HasSuffix(in, laterRun) {
		runtime.Commit(ctx)
		return "", s.workflows[n.name].Continue(ctx, in+laterRun)
	}
	return strings.Join(f.own, " "), nil
}

func (s *sagas) block(ctx runtime.Context, body []*node, f *frame) error {
	for _, n := range body {
		if err := s.statement(ctx, n, f); err != nil && (!n.isHandled || ctx.Err() != nil) {
			return err
		}
	}
	return nil
}

func (s *sagas) statement(ctx runtime.Context, n *node, f *frame) (err error) {
	switch n.kind {
	case step:
		in, _ := json.Marshal(request{n.id, slices.Concat(f.inherited, f.own), f.committed})
		var key string
		if key, err = s.steps[n.name].Call(ctx, string(in)); err == nil {
			f.own, f.steps = append(f.own, key), append(f.steps, key)
		}
	case wait:
		_, err = s.event.Wait(ctx, runtime.Timeout(500*time.Millisecond))
	case child:
		err = s.child(ctx, n, f)
	case scope:
		inner := f.inner()
		if err = runtime.Scope(ctx, func(ctx runtime.Context) error { return s.block(ctx, n.body, inner) }); err == nil {
			f.adopt(inner)
		}
	case parallel:
		err = s.parallel(ctx, n, f)
	case commit:
		if runtime.Commit(ctx); ctx.Err() == nil {
			f.committed = slices.Clone(f.steps)
		}
	default:
		err = errProgram
	}
	return err
}

func (s *sagas) parallel(ctx runtime.Context, n *node, f *frame) error {
	var frames []*frame
	branches := lists.Map(n.body, func(b *node) runtime.Awaitable {
		inner := f.inner()
		frames = append(frames, inner)
		return runtime.Go(ctx, func(ctx runtime.Context) (bool, error) { return true, s.block(ctx, b.body, inner) })
	})
	if err := runtime.All(ctx, branches...); err != nil {
		return err
	}
	for _, inner := range frames {
		f.adopt(inner)
	}
	return nil
}

func (s *sagas) child(ctx runtime.Context, n *node, f *frame) error {
	var opts []runtime.ChildOption
	if n.hasFixedID {
		opts = append(opts, runtime.WithID(fmt.Sprint("fixed-", n.id)))
	}
	callee := n.body[0]
	if callee.kind == definition {
		_, err := gen.Child[json.RawMessage](ctx, &gen.Workflow{Name: callee.name}, struct{}{}, opts)
		return err
	}
	results, err := s.workflows[callee.name].Child(ctx, strconv.Itoa(callee.id), opts...)
	f.own = append(f.own, strings.Fields(results)...)
	return err
}
