package compat

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/saga/internal/compat/testdata/v2/shop"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

// conversations holds what workflow code can do: calls, selects, keyed waits, sends, races, children and steps that poll.
var conversations = database{name: "conversations", isEncrypted: true, situations: []situation{
	{
		// It has answered a call with a reply, one with an error and one with a refusal. It is in the middle of a fourth, and a
		// fifth is in its inbox.
		id: "cart",
		leave: func(s *stage, id string) {
			s.expect("the first call", s.add(id, "lamp", shop.OrStartCart("ada")), "[lamp]")
			s.fail(id, "Shop.Reserve")
			s.expect("the second call", s.add(id, "anvil"), "declined 5")
			s.expect("the third call", s.addNothing(id), "invalid")
			awaitHanging := s.hang(id, "Shop.Reserve")
			ctx, cancel := context.WithCancel(s.ctx)
			defer cancel()
			go s.carts.Get(id).CallAdd(ctx, shop.Add{Item: "rug"}, runtime.WithID("rug")) //nolint:errcheck // finish asks again
			awaitHanging()
		},
		afterwards: func(s *stage, id string) {
			s.abandon(id, func(ctx context.Context) error {
				_, err := s.carts.Get(id).CallAdd(ctx, shop.Add{Item: "vase"}, runtime.WithID("vase"))
				return err
			})
		},
		left: `running; key ada; published map[saga.state:{"Items":["lamp"]}]; Shop.Reserve kept; Shop.Reserve undone; Shop.Reserve kept; pending event_received Add`,
		finish: func(s *stage, id string) {
			s.expect("the first call again", s.add(id, "lamp", shop.OrStartCart("ada")), "[lamp]")
			s.expect("the second call again", s.add(id, "anvil"), "declined 5")
			s.expect("the third call again", s.addNothing(id), "invalid")
			s.expect("the fourth call again", s.add(id, "rug"), "[lamp rug]")
			s.expect("the fifth call again", s.add(id, "vase"), "[lamp rug vase]")
			basket, err := s.carts.Get(id).Basket(s.ctx)
			s.must(err)
			s.expect("the state", fmt.Sprint(basket.Items), "[lamp rug vase]")
			s.pay(id, "ada", "payment")
		},
		calls: []string{
			"Shop.Reserve(rug) key run1-7, from half",
			"Shop.Reserve(vase) key run1-9",
		},
		ended: `complete; key ada; published map[saga.state:{"Items":["lamp","rug","vase"]}]; output {"Items":["lamp","rug","vase"]}; Shop.Reserve kept; Shop.Reserve undone; Shop.Reserve kept; Shop.Reserve kept; Paid kept`,
	},
	{
		// Its second run has the id of a first, whose reply and whose event's id it still knows.
		id: "reused",
		leave: func(s *stage, id string) {
			s.expect("the call", s.add(id, "lamp", shop.OrStartCart("bob")), "[lamp]")
			s.pay(id, "bob", "first payment")
			s.awaitEnd(id)
			_, err := s.carts.Start(s.ctx, "bob", runtime.WithID(id), runtime.WithPriority(3))
			s.must(err)
			s.await(id, history.SelectStarted, 3)
		},
		left: "waiting; run 2; key bob; priority 3",
		finish: func(s *stage, id string) {
			first, _, err := s.admin.DescribeRun(s.ctx, id, 1)
			s.must(err)
			s.expect("the first run's output", string(first.Output), `{"Items":["lamp"]}`)
			s.expect("the first run's call again", s.add(id, "lamp"), "[lamp]")
			s.pay(id, "bob", "first payment") // if this were taken, the next call would come too late
			s.expect("a new call", s.add(id, "rug"), "[rug]")
			s.pay(id, "bob", "second payment")
		},
		calls: []string{"Shop.Reserve(rug) key run2-2"},
		ended: `complete; run 2; key bob; priority 3; published map[saga.state:{"Items":["rug"]}]; output {"Items":["rug"]}; Shop.Reserve kept; Paid kept`,
	},
	{
		// It waits for one key, and keeps an event with another for later. An event with a third is never read.
		id: "keyed",
		leave: func(s *stage, id string) {
			s.buy(id, "invoice a; invoice b; invoice c; fail")
			s.must(s.client.Send(s.ctx, id, "Paid", object{"Invoice": "c", "Cents": 250})) // it has no Go type, and so names a shape
			s.pay(id, "d", "d")
			s.pay(id, "a", "a")
			s.await(id, history.WaitStarted, 2)
		},
		left:   "waiting; Paid kept; Paid kept",
		finish: func(s *stage, id string) { s.pay(id, "b", "b") },
		calls: []string{
			"Shop.Repay(&{c 250}) key run1-3-undo",
			"Shop.Repay(&{b 250}) key run1-2-undo",
			"Shop.Repay(&{a 250}) key run1-1-undo",
		},
		ended: "errored; error declined with 51; rollback complete; Paid undone; Paid undone; Paid undone",
	},
	{
		// It has ended with one event from the next instance, and has not read the other.
		id: "recipient",
		leave: func(s *stage, id string) {
			s.buy(id, "wait")
			s.pay(id, "unread", "unread")
			s.await(id, history.EventReceived, 1)
		},
		left:  `complete; output "sender"`,
		ended: `complete; output "sender"`,
	},
	{
		id: "sender",
		leave: func(s *stage, id string) {
			s.buy(id, "send recipient; try send nobody; tag red; wait; send listener; reserve lamp")
			s.await(id, history.WaitStarted, 1)
			s.awaitEnd("recipient")
		},
		left:   "waiting; metadata map[tag:red]",
		finish: proceed,
		calls:  []string{"Shop.Reserve(lamp) key run1-5, tag red"},
		ended:  `complete; metadata map[tag:red]; output "send failed, now, run1-5"; Shop.Reserve kept`,
	},
	{id: "listener", leave: waitIn("wait"), left: "waiting", ended: `complete; output "sender"`},
	{
		// One race is decided, and one is open.
		id: "race",
		leave: func(s *stage, id string) {
			s.buy(id, "race; race")
			proceed(s, id)
			s.await(id, history.WaitStarted, 2)
		},
		left:   "waiting; Shop.Reserve undone; Shop.Reserve kept; Shop.Reserve kept; Shop.Reserve kept",
		finish: proceed,
		calls:  []string{"Shop.Release(loser, &{run1-6}, saga: another function has won the race) key run1-6-undo"},
		ended:  `complete; output "now, now"; Shop.Reserve undone; Shop.Reserve kept; Shop.Reserve undone; Shop.Reserve kept`,
	},
	{
		// Its failures after the 32nd are beside the history, and its deadline does not count the time since the recording.
		id: "polling",
		leave: func(s *stage, id string) {
			awaitHanging := s.hangFrom(id, "Shop.Deliver", 36)
			s.buy(id, "deliver lamp")
			awaitHanging()
		},
		left:  "running; Shop.Deliver kept",
		calls: []string{"Shop.Deliver(lamp) key run1-1, attempt 36, from half"},
		ended: `complete; output ""; Shop.Deliver kept`,
	},
	{
		id: "polling-rollback",
		leave: func(s *stage, id string) {
			awaitHanging := s.hangFrom(id, "Shop.Recall", 35)
			s.buy(id, "deliver lamp; fail")
			awaitHanging()
		},
		left:  "rolling_back; error declined with 51; Shop.Deliver undoing",
		calls: []string{"Shop.Recall(lamp) key run1-1-undo, attempt 35, from half"},
		ended: "errored; error declined with 51; rollback complete; Shop.Deliver undone",
	},
	{
		// Its step has timed out, and has then returned the receipt that its rollback needs.
		id: "late",
		leave: func(s *stage, id string) {
			release := s.ignoreContext(id, "Shop.Reserve")
			s.buy(id, "try rush lamp; nap; try glance; retire old; wait; fail")
			s.await(id, history.WaitStarted, 2)
			release()
			s.await(id, history.AttemptReturned, 1)
		},
		left:   "waiting; Shop.Reserve kept",
		finish: proceed,
		calls:  []string{"Shop.Release(lamp, &{run1-1}, declined with 51) key run1-1-undo"},
		ended:  "errored; error declined with 51; rollback complete; Shop.Reserve undone",
	},
	{
		// Its step has timed out, and has returned only after its rollback had stopped waiting for it.
		id: "abandoned",
		leave: func(s *stage, id string) {
			release, awaitHanging := s.ignoreContext(id, "Shop.Reserve"), s.hang(id, "Shop.Release")
			s.buy(id, "rush lamp")
			awaitHanging()
			release()
			s.await(id, history.AttemptReturned, 1)
		},
		left:  "rolling_back; error saga: attempt timed out: Shop.Reserve took longer than 20ms; Shop.Reserve undoing",
		calls: []string{"Shop.Release(lamp, &{run1-1}, saga: attempt timed out: Shop.Reserve took longer than 20ms) key run1-1-undo, from half"},
		ended: "errored; error saga: attempt timed out: Shop.Reserve took longer than 20ms; rollback complete; Shop.Reserve undone",
	},
	{
		id: "timed-out",
		leave: func(s *stage, id string) {
			_, err := shop.NewBidClient(s.client).Start(s.ctx, runtime.WithID(id))
			s.must(err)
			s.awaitEnd(id)
		},
		left:  "errored; error saga: workflow timed out",
		ended: "errored; error saga: workflow timed out",
	},
	{
		// It has a child that has failed, one that has completed and a detached one.
		id: "family",
		leave: func(s *stage, id string) {
			s.buy(id, "try child reserve rug, fail; detach wait; cart cy; wait; fail")
			s.await(id+".cart", history.SelectStarted, 1)
			s.expect("the call", s.add(id+".cart", "lamp"), "[lamp]")
			s.pay(id+".cart", "cy", "payment")
			s.await(id, history.WaitStarted, 1)
			s.await(id+".detach", history.WaitStarted, 1)
		},
		left:   "waiting; Buy undone; Cart kept",
		finish: proceed,
		ended:  "errored; error declined with 51; rollback complete; Buy undone; Cart undone",
	},
	{
		id:    "family.child",
		left:  "errored; error declined with 51; rollback complete; Shop.Reserve undone",
		ended: "errored; error declined with 51; rollback complete; Shop.Reserve undone",
	},
	{
		id:     "family.detach",
		left:   "waiting",
		finish: proceed,
		ended:  `complete; output "now"`,
	},
	{
		id:   "family.cart",
		left: `complete; key cy; published map[saga.state:{"Items":["lamp"]}]; output {"Items":["lamp"]}; Shop.Reserve kept; Paid kept`,
		calls: []string{
			"Shop.Repay(&{cy 250}) key run1-3-undo",
			"Shop.Release(lamp, &{run1-2}, declined with 51) key run1-2-undo",
		},
		ended: `cancelled; key cy; published map[saga.state:{"Items":["lamp"]}]; error declined with 51; rollback complete; Shop.Reserve undone; Paid undone`,
	},
	{
		// It was cancelled, and its child's rollback is under way.
		id: "cancelled-parent",
		leave: func(s *stage, id string) {
			awaitHanging := s.hang(id+".child", "Shop.Release")
			s.buy(id, "reserve lamp; child reserve rug, wait")
			s.await(id+".child", history.WaitStarted, 1)
			s.must(s.client.Cancel(s.ctx, id))
			awaitHanging()
		},
		left:  "rolling_back; error saga: cancelled; Shop.Reserve undoing; Buy undoing",
		calls: []string{"Shop.Release(lamp, &{run1-1}, saga: cancelled) key run1-1-undo"},
		ended: "cancelled; error saga: cancelled; rollback complete; Shop.Reserve undone; Buy undone",
	},
	{
		id:    "cancelled-parent.child",
		left:  "rolling_back; error saga: cancelled; Shop.Reserve undoing",
		calls: []string{"Shop.Release(rug, &{run1-1}, saga: cancelled) key run1-1-undo, from half"},
		ended: "cancelled; error saga: cancelled; rollback complete; Shop.Reserve undone",
	},
	{
		// It was cancelled. Its child has stopped, and waits for the rollback of a later step.
		id: "early-parent",
		leave: func(s *stage, id string) {
			awaitHanging := s.hang(id, "Shop.Release")
			waitIn("spawn reserve rug, wait; reserve lamp; wait")(s, id)
			s.await(id+".spawn", history.WaitStarted, 1)
			s.must(s.client.Cancel(s.ctx, id))
			awaitHanging()
			s.await(id+".spawn", history.WorkflowFailing, 1)
		},
		left:  "rolling_back; error saga: cancelled; Buy undoing; Shop.Reserve undoing",
		calls: []string{"Shop.Release(lamp, &{run1-2}, saga: cancelled) key run1-2-undo, from half"},
		ended: "cancelled; error saga: cancelled; rollback complete; Buy undone; Shop.Reserve undone",
	},
	{
		id:    "early-parent.spawn",
		left:  "rolling_back; error saga: cancelled; Shop.Reserve undoing",
		calls: []string{"Shop.Release(rug, &{run1-1}, saga: cancelled) key run1-1-undo"},
		ended: "cancelled; error saga: cancelled; rollback complete; Shop.Reserve undone",
	},
}}

// waitIn leaves an instance at the first wait of a plan.
func waitIn(p shop.Plan) action {
	return func(s *stage, id string) {
		s.buy(id, p)
		s.await(id, history.WaitStarted, 1)
	}
}

// add makes a call whose id is its item, and returns the answer in a few words.
func (s *stage) add(id, item string, opts ...runtime.SendOption) string {
	basket, err := s.carts.Get(id).CallAdd(s.ctx, shop.Add{Item: item}, append(opts, runtime.WithID(item))...)
	if declined, ok := errors.AsType[*shop.Declined](err); ok {
		return fmt.Sprint("declined ", declined.Code)
	}
	s.must(err)
	return fmt.Sprint(basket.Items)
}

// addNothing makes a call that is not valid. It has no Go type, so only a worker can tell.
func (s *stage) addNothing(id string) string {
	err := s.client.Send(s.ctx, id, "Add", map[string]string{"Item": ""}, runtime.WithID("nothing"), runtime.WithReply(new(shop.Basket)))
	if errors.Is(err, runtime.ErrInvalid) {
		return "invalid"
	}
	return fmt.Sprint(err)
}

func (s *stage) pay(id, invoice, eventID string) {
	s.t.Helper()
	s.must(s.client.Send(s.ctx, id, "Paid", shop.Paid{Invoice: invoice, Cents: 250}, runtime.WithID(eventID)))
}

// ignoreContext has an instance's attempts at a handler succeed only once release is called.
func (s *stage) ignoreContext(id, handler string) (release func()) {
	released, release := context.WithCancel(s.ctx)
	s.handlers.behave(id, handler, func(context.Context) error {
		<-released.Done()
		return nil
	})
	return release
}
