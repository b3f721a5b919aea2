package compat

import (
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

// definitions holds runs of the files in testdata/v2/definitions. It is not encrypted, so a search of its bytes shows what they store.
var definitions = database{name: "definitions", situations: []situation{
	{
		// Its compensation has failed at the second of two calls. A retry makes only that one again, with the same key and data.
		id:     "compensation-failed",
		leave:  failToCompensate,
		left:   `errored; error the compensation failed: state "Release": function "release": declined with 5; rollback failed; failures [{Hold state "Release": function "release": declined with 5}]; Debit left; Hold undo_failed; state Debit complete; state Hold complete; state Release errored`,
		finish: func(s *stage, id string) { s.must(s.admin.RetryRollback(s.ctx, id)) },
		calls:  []string{release, refund},
		ended:  `errored; error the compensation failed: state "Release": function "release": declined with 5; rollback complete; Debit undone; Hold undone; state Debit complete; state Hold complete; state Release errored; state Release complete; state Refund complete`,
	},
	{
		id: "compensation-retrying",
		leave: func(s *stage, id string) {
			failToCompensate(s, id)
			awaitHanging := s.hang(id, "release")
			s.must(s.support().RetryRollback(s.ctx, id))
			awaitHanging()
		},
		left:  `rolling_back; error the compensation failed: state "Release": function "release": declined with 5; Debit undoing; Hold undoing; state Debit complete; state Hold complete; state Release errored; state Release running`,
		calls: []string{release + ", from half", refund},
		ended: `errored; error the compensation failed: state "Release": function "release": declined with 5; rollback complete; Debit undone; Hold undone; state Debit complete; state Hold complete; state Release errored; state Release complete; state Refund complete`,
	},
	{
		id: "compensation-skipped",
		leave: func(s *stage, id string) {
			failToCompensate(s, id)
			awaitHanging := s.hang(id, "refund")
			s.must(s.support().SkipStep(s.ctx, id, "Hold", 1, "released by hand"))
			awaitHanging()
		},
		left:  `rolling_back; error the compensation failed: state "Release": function "release": declined with 5; Debit undoing; Hold skipped; state Debit complete; state Hold complete; state Release errored; state Refund running`,
		calls: []string{`refund({"cents":500,"debit":"run1-2"}, {Debit [run1-2]}) key run1-6, from half`},
		ended: `errored; error the compensation failed: state "Release": function "release": declined with 5; rollback complete; skips [{Hold released by hand}]; Debit undone; Hold skipped; state Debit complete; state Hold complete; state Release errored; state Refund complete`,
	},
	{
		// Its callback's event does not come, so it takes the handler. Its arguments have no ${ }, and are expressions all the same.
		id: "callback",
		leave: func(s *stage, id string) {
			_, err := s.client.Start(s.ctx, "trip", object{"guest": "ada", "cities": []string{"oslo", "rome"}}, runtime.WithID(id))
			s.must(err)
			s.until(id+" waits", func() bool {
				i := s.describe(id)
				return i.Status == runtime.StatusWaiting && len(i.States) == 2 && s.count(id, history.TimerStarted) > 0
			})
		},
		left: "waiting; Book kept; Approve kept; state Book complete; state Approve running",
		calls: []string{
			`notify({"path":"trips/oslo","token":"desk=the-second-secret","why":"timeout"}) key run1-8`,
			`notify({"path":"trips/rome","token":"desk=the-second-secret","why":"timeout"}) key run1-9`,
			`withdraw({"request":"run1-5"}, {Approve [run1-5]}) key run1-10`,
			`unbook({"cities":["oslo","rome"]}, {Book []}) key run1-11`,
		},
		ended: `complete; output {"ask":"run1-5","cities":["oslo","rome"],"guest":"ada","unbook":"run1-11","withdraw":"run1-10"}; rollback complete; Book undone; Approve undone; state Book complete; state Approve errored; state Notify complete; state Withdraw complete; state Unbook complete`,
	},
}}

// The calls that compensate a payout. The first is the same when it fails in the recording, and when it is retried.
const (
	release = `release({"hold":"run1-3","lock":"run1-4"}, {Hold [run1-3]}) key run1-5`
	refund  = `refund({"cents":500,"debit":"run1-2"}, {Debit [run1-2]}) key run1-7`
)

func failToCompensate(s *stage, id string) {
	s.fail(id, "release")
	_, err := s.client.Start(s.ctx, "payout", object{"cents": 500}, runtime.WithID(id))
	s.must(err)
	s.awaitEnd(id)
	calls := s.handlers.takeCalls()[id]
	s.expect("the call that failed", s.nameKeys(id, calls[len(calls)-1]), release)
}
