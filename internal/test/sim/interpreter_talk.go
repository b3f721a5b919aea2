package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// This file has the statements with which a workflow talks to others. A rule that only the code can see is checked here. For
// the rest, the code leaves an account of itself in what it stores.

// Rare situations in workflow code.
const (
	futureChosen  = "a select that a future ends"
	cancelledCall = "a call whose function returns after a cancellation"
	awaitedTurn   = "a condition that comes true after a wait"
)

// metadataKey is the only one that programs set. Its value is the JSON of the state.
const metadataKey = "state"

// stage says how far a workflow had come when it published.
type stage struct{ Run, Serial int }

func (s stage) before(other stage) bool {
	return cmp.Or(cmp.Compare(s.Run, other.Run), cmp.Compare(s.Serial, other.Serial)) < 0
}

// state is what a workflow publishes, with the calls and the branches of races that it did so in.
type state struct {
	stage
	Of     dice    // tells it from what a child has inherited
	Within []scope `json:",omitempty"`
}

// finish is the side effect that a workflow records as soon as a race has returned.
type finish struct {
	Branches []scope
	Winner   scope `json:",omitempty"`
	// Commits says that the winner had one step, and has committed it.
	Commits bool `json:",omitempty"`
}

// own returns the nth of a series of dice that no other run has.
func (x *interpreter) own(ctx runtime.Context, n int) dice {
	return dice(x.in.Run).fork(ctx.InstanceID(), x.began.UnixNano()).fork("", int64(n))
}

// require reports a violation unless a rule holds.
func (x *interpreter) require(ctx runtime.Context, holds bool, rule, complaint string) {
	if !holds {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.violate(rule, "%s: %s", ctx.InstanceID(), complaint)
	}
}

func (x *interpreter) reach(situation string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.reached[situation]++
}

// take is called with each event that the code is given.
func (x *interpreter) take(ctx runtime.Context, asked topic, l letter) {
	x.require(ctx, l.Key == asked.key, "key", "a wait for one key has taken another")
	x.seen = x.seen.fork("", int64(l.Number))
	x.mu.Lock()
	defer x.mu.Unlock()
	x.handed[l.Number] = true
}

func (x *interpreter) wait(ctx runtime.Context, n *node) (err error) {
	event := newEvent(n.topic.name, x.rollback(n, n.topic.name))
	event.Timeout = n.duration
	var l letter
	if isKeyed(event.Name) {
		l, err = gen.WaitKey[letter](ctx, event, n.topic.key, nil)
	} else {
		l, err = gen.Wait[letter](ctx, event, nil)
	}
	if err == nil {
		x.take(ctx, n.topic, l)
	}
	return err
}

// serve selects count times. The function of each event runs the inner statements.
func (x *interpreter) serve(ctx runtime.Context, n *node, scopes []scope) error {
	var (
		future   *runtime.Future[int]
		hasEnded bool
	)
	if n.beside != nil {
		future = runtime.Go(ctx, func(ctx runtime.Context) (int, error) {
			defer func() { hasEnded = true }()
			return 0, x.run(ctx, n.beside, scopes)
		})
	}
	for round := 0; round < n.count && (future != nil || len(n.names) > 0); round++ {
		mustBeFuture := future != nil && hasEnded && ctx.Err() == nil
		var chosen choice
		cases := append(x.eventCases(n, scopes, &chosen), runtime.Done(future, func(_ runtime.Context, _ int, err error) error {
			x.reach(futureChosen)
			future = nil
			return chosen.returns(err)
		}))
		if n.duration > 0 {
			cases = append(cases, runtime.After(n.duration, func(runtime.Context) error { return chosen.returns(nil) }))
		}
		err := runtime.Select(ctx, cases...)
		x.require(ctx, !mustBeFuture || future == nil, "select", "a future that had ended has not gone first")
		if x.checkSelected(ctx, chosen, err); err != nil {
			return err
		}
	}
	if future == nil {
		return nil
	}
	return runtime.All(ctx, future)
}

// choice is what the functions of one select have done.
type choice struct {
	functions int
	isCall    bool
	err       error
}

func (c *choice) returns(err error) error {
	c.functions++
	c.err = err
	return err
}

func (x *interpreter) checkSelected(ctx runtime.Context, c choice, err error) {
	want := c.err
	switch {
	case c.functions == 0:
		want = ctx.Err()
	case c.isCall && ctx.Err() != nil:
		x.reach(cancelledCall)
		want = ctx.Err()
	case c.isCall && !x.continues(c.err):
		want = nil
	}
	x.require(ctx, c.functions == 1 || c.functions == 0 && err != nil, "select", "a select has not run exactly one function")
	x.require(ctx, errors.Is(err, want), "select", "a select has returned the wrong error")
}

func (x *interpreter) eventCases(n *node, scopes []scope, chosen *choice) (cases []runtime.Case) {
	for _, name := range n.names {
		event := newEvent(name, nil)
		if !isCall(name) {
			event.Rollback = x.rollback(n, name)
		}
		onEvent := func(key int) func(runtime.Context, letter) error {
			return func(ctx runtime.Context, l letter) error {
				x.take(ctx, topic{name, key}, l)
				return chosen.returns(x.inOrder(ctx, n.inner, scopes))
			}
		}
		onCall := func(key int) func(runtime.Context, letter) (answer, error) {
			return func(ctx runtime.Context, l letter) (answer, error) {
				x.take(ctx, topic{name, key}, l)
				reply, err := x.answer(ctx, n, scopes, l)
				chosen.isCall = true
				return reply, chosen.returns(err)
			}
		}
		switch {
		case name == newCall && x.outdated:
		case name == plainCall:
			cases = append(cases, gen.OnCall(event, onCall(0)))
		case !isKeyed(name):
			cases = append(cases, gen.On(event, onEvent(0)))
		default:
			for _, key := range selectKeys {
				if isCall(name) {
					cases = append(cases, gen.OnCallKey(event, key, onCall(key)))
				} else {
					cases = append(cases, gen.OnKey(event, key, onEvent(key)))
				}
			}
		}
	}
	return cases
}

// answer is the function of a call.
func (x *interpreter) answer(ctx runtime.Context, n *node, outer []scope, l letter) (answer, error) {
	scopes := within(outer, callScope(l.Number))
	published := x.publish(ctx, scopes)
	err := x.inOrder(ctx, n.inner, scopes)
	switch {
	case err != nil || x.program.safe:
	case l.Wish == toFail:
		err = errDeclined
	case l.Wish == toContinue:
		err = x.next
	}
	reply := answer{Number: l.Number, Seen: x.seen, Cancelled: ctx.Err() != nil}
	if len(published.Within) == 1 {
		reply.Shown = published.stage
	}
	return reply, leave(n, scopes, err)
}

func (x *interpreter) publish(ctx runtime.Context, scopes []scope) state {
	x.published++
	s := state{stage{x.in.Run, x.published}, x.own(ctx, 0), slices.DeleteFunc(slices.Clone(scopes), scope.isPlain)}
	text, err := json.Marshal(s)
	if err != nil {
		panic(err)
	}
	gen.PublishState(ctx, s)
	runtime.SetMetadata(ctx, metadataKey, string(text))
	return s
}

// race runs each inner statement as a function of a Race.
func (x *interpreter) race(ctx runtime.Context, n *node, outer []scope) error {
	var (
		f  finish
		fs []func(runtime.Context) (scope, error)
	)
	for _, inner := range n.inner {
		branch := x.newScope(branchScope)
		f.Branches, fs = append(f.Branches, branch), append(fs, func(ctx runtime.Context) (scope, error) {
			scopes := within(outer, branch)
			x.publish(ctx, scopes)
			err := x.run(ctx, inner, scopes)
			if n.commits {
				runtime.Commit(ctx)
			}
			if f.Winner == "" && (err == nil || x.continues(err)) {
				f.Winner, f.Commits = branch, n.commits && ctx.Err() == nil && inner.kind == stepNode
			}
			return branch, leave(n, scopes, err)
		})
	}
	winner, err := runtime.Race(ctx, fs...)
	x.require(ctx, winner == f.Winner && (winner != "") == (err == nil || x.continues(err)), "race", "a race has not returned its first success")
	runtime.SideEffect(ctx, func() finish { return f })
	return err
}

// takeTurns starts the inner statements side by side, and has a flag let them run one at a time.
func (x *interpreter) takeTurns(ctx runtime.Context, n *node, scopes []scope) (failure error) {
	isBusy, latest, left := false, -1, len(n.inner)
	for i, inner := range n.inner {
		runtime.Go(ctx, func(ctx runtime.Context) (int, error) {
			mustWait := isBusy
			err := runtime.Await(ctx, func() bool { return !isBusy })
			if err == nil {
				if x.require(ctx, !isBusy && latest < i, "await", "a coroutine has got a turn that is not its own"); mustWait {
					x.reach(awaitedTurn)
				}
				isBusy, latest = true, i
				err = x.run(ctx, inner, scopes)
				isBusy = false
			}
			failure, left = cmp.Or(failure, err), left-1
			return 0, nil
		})
	}
	if err := runtime.Await(ctx, func() bool { return left == 0 }); err != nil {
		return err
	}
	return failure
}

// send sends count letters side by side. It handles a refusal.
func (x *interpreter) send(ctx runtime.Context, n *node) error {
	to := n.name
	switch {
	case to == toParent && x.in.Parent != "":
		to = ctx.ParentID()
	case to == toParent, to == toSelf:
		to = ctx.InstanceID()
	}
	var futures []runtime.Awaitable
	for range n.count {
		x.sends++
		d := x.own(ctx, x.sends)
		l := anyLetter(&d, n.topic, int(d.next()>>16))
		futures = append(futures, runtime.Go(ctx, func(ctx runtime.Context) (int, error) {
			err := gen.Send(ctx, newEvent(n.topic.name, nil), to, l)
			if isOneOf(err, runtime.ErrNotFound, runtime.ErrFinished, runtime.ErrInvalid) {
				x.seen, err = x.seen.fork(err.Error(), 0), nil
			}
			return 0, err
		}))
	}
	return runtime.All(ctx, futures...)
}

func isOneOf(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
