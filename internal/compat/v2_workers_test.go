package compat

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/compat/testdata/v2/shop"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

// queuesV2 are those of the stored offers. A situation that a program in another language works on has a queue of its own.
var queuesV2 = []string{"vault", "unserved", "released", "leased", "retry", "final", "result", "void"}

// workers holds what depends on which workers there are: crashes, versions and queues. The situations that replace the workers come first.
var workers = database{name: "workers", situations: []situation{
	{
		// Its child's step has killed workers until the child was run alone, and has then succeeded.
		id: "suspect",
		leave: func(s *stage, id string) {
			child := id + ".child"
			awaitHanging := s.hang(child, "Shop.Deliver")
			s.buy(id, "child deliver lamp, wait")
			awaitHanging()
			s.await(id, history.ChildCreated, 1)
			s.stopWorkers() // the parent stays in the store, and so is not lost too
			s.work("1")
			isAlone := func(e history.Event) bool { return e.Flags.Has(history.Alone) }
			for crashes := 1; ; crashes++ {
				if awaitHanging(); slices.ContainsFunc(s.events(child), isAlone) {
					break
				}
				s.crash()
				if s.work("1"); crashes > 1 { // it is now held back for seconds, unless an operator resumes it
					s.await(id, history.ChildHeldBack, 1)
					s.await(child, history.WorkersLost, crashes-1)
					s.must(errors.Join(s.admin.Pause(s.ctx, child), s.admin.Resume(s.ctx, child)))
				}
			}
			s.stopWorkers()
			s.handlers.behave(child, "Shop.Deliver", nil)
			s.work("1")
			s.await(child, history.WaitStarted, 1)
		},
		left:  "waiting; Buy kept",
		ended: `complete; output "now"; Buy kept`,
	},
	{
		id:     "suspect.child",
		left:   "waiting; Shop.Deliver kept",
		finish: proceed,
		ended:  `complete; output "now"; Shop.Deliver kept`,
	},
	{
		// The worker that had its attempt from the queue was lost, and another has finished it.
		id: "lost",
		leave: func(s *stage, id string) {
			awaitHanging := s.hang(id, "Vault.Charge")
			s.work("1", "vault")
			s.buy(id, "charge; wait; fail")
			awaitHanging()
			s.crash()
			s.handlers.behave(id, "Vault.Charge", nil)
			s.work("1", "vault")
			s.await(id, history.WaitStarted, 1)
		},
		left:   "waiting; Vault.Charge kept",
		finish: proceed,
		calls:  []string{"Vault.Void(500, &{run1-1}) key run1-1-undo"},
		ended:  "errored; error declined with 51; rollback complete; Vault.Charge undone",
	},

	// These begin on version 1, which is then closed.
	{
		id:     "pinned",
		leave:  rent("reserve lamp; wait; reserve rug"),
		left:   "waiting; version 1; Shop.Reserve kept",
		finish: proceed,
		calls:  []string{"Shop.Reserve(rug) key run1-3, version 1"},
		ended:  `complete; version 1; output "run1-1, now, run1-3"; Shop.Reserve kept; Shop.Reserve kept`,
	},
	{
		id:     "moved",
		leave:  rent("reserve lamp; wait; fail"),
		left:   "waiting; version 2; Shop.Reserve kept",
		finish: proceed,
		calls:  []string{"Shop.Release(lamp, &{run1-1}, declined with 51) key run1-1-undo, version 2"},
		ended:  "errored; version 2; error declined with 51; rollback complete; Shop.Reserve undone",
	},
	{
		// Its move is still in its inbox.
		id:    "moving",
		leave: rent("reserve lamp; wait; reserve rug"),
		afterwards: func(s *stage, id string) {
			s.abandon(id, func(ctx context.Context) error { return s.support().Move(ctx, id, "2") })
		},
		left: "waiting; version 1; moving to 2; Shop.Reserve kept; pending move_requested",
		finish: func(s *stage, id string) {
			s.await(id, history.WorkflowMoved, 1)
			proceed(s, id)
		},
		calls: []string{"Shop.Reserve(rug) key run1-3, version 2"},
		ended: `complete; version 2; output "run1-1, now, run1-3"; Shop.Reserve kept; Shop.Reserve kept`,
	},
	{
		id: "pinned-offer",
		leave: func(s *stage, id string) {
			_, err := shop.NewRentClient(s.client).Start(s.ctx, "charge-on unserved", runtime.WithID(id))
			s.must(err)
			s.await(id, history.AttemptOffered, 1)
		},
		left:  "waiting; version 1; Vault.Charge kept; attempt 1 of Vault.Charge waiting on unserved",
		calls: []string{"Vault.Charge(700) key run1-1, version 1"},
		ended: `complete; version 1; output "run1-1"; Vault.Charge kept`,
	},
	{
		id: "move-refused",
		leave: func(s *stage, id string) {
			rent("bug; wait; reserve rug")(s, id)
			s.must(s.admin.CloseVersion(s.ctx, "1"))
			s.stopWorkers()
			s.work("2", "vault")
			s.must(s.support().Move(s.ctx, "moved", "2"))
			shop.Broken.Store(id, true)
			defer shop.Broken.Delete(id)
			if err := s.support().Move(s.ctx, id, "2"); !errors.Is(err, runtime.ErrRefused) {
				s.t.Fatalf("the move gave %v, want a refusal", err)
			}
		},
		left: "waiting; version 1; pending move_requested",
		finish: func(s *stage, id string) {
			report, err := s.admin.Versions(s.ctx, 100, 0)
			if s.must(err); !slices.ContainsFunc(report.Versions, func(v runtime.VersionInfo) bool { return v.Version == "1" && v.Closed }) {
				s.t.Errorf("version 1 is not closed in %+v", report)
			}
			proceed(s, id)
		},
		calls: []string{"Shop.Reserve(rug) key run1-2, version 1"},
		ended: `complete; version 1; output "now, run1-2"; Shop.Reserve kept`,
	},

	{
		id:    "offered",
		leave: offer("charge-on unserved"),
		left:  "waiting; Vault.Charge kept; attempt 1 of Vault.Charge waiting on unserved",
		calls: []string{"Vault.Charge(700) key run1-1"},
		ended: `complete; output "run1-1"; Vault.Charge kept`,
	},
	{
		// A Go worker has its attempt.
		id: "claimed",
		leave: func(s *stage, id string) {
			awaitHanging := s.hang(id, "Vault.Charge")
			s.buy(id, "charge")
			awaitHanging()
			s.await(id, history.Checkpointed, 1)
		},
		left:  "waiting; Vault.Charge kept; attempt 1 of Vault.Charge running on vault",
		calls: []string{"Vault.Charge(500) key run1-1, from half"},
		ended: `complete; output "run1-1"; Vault.Charge kept`,
	},
	{
		// It was cancelled before any worker took its attempt, so there was nothing to undo.
		id: "unneeded",
		leave: func(s *stage, id string) {
			offer("charge-on unserved")(s, id)
			s.must(s.client.Cancel(s.ctx, id))
			s.awaitEnd(id)
		},
		left:  "cancelled; error saga: cancelled; rollback complete",
		ended: "cancelled; error saga: cancelled; rollback complete",
	},
	{
		// Its first attempt was handed back, and has then failed. Its second is on the queue.
		id: "released",
		leave: func(s *stage, id string) {
			s.buy(id, "charge-on released")
			s.report(s.claim(id), "release", object{})
			s.report(s.claim(id), "fail", object{"message": "try again", "retry_after_seconds": 0})
			s.await(id, history.AttemptErrored, 1)
		},
		left:  "waiting; Vault.Charge kept; attempt 2 of Vault.Charge waiting on released",
		calls: []string{"Vault.Charge(700) key run1-1, attempt 2"},
		ended: `complete; output "run1-1"; Vault.Charge kept`,
	},
	{
		id: "void",
		leave: func(s *stage, id string) {
			s.buy(id, "charge-on void; fail")
			s.report(s.claim(id), "complete", object{"result": shop.Receipt{Key: "from elsewhere"}})
			s.await(id, history.AttemptOffered, 2)
		},
		left:  "rolling_back; error declined with 51; Vault.Charge undoing; attempt 1 of Vault.Void waiting on void",
		calls: []string{"Vault.Void(700, &{from elsewhere}) key run1-1-undo"},
		ended: "errored; error declined with 51; rollback complete; Vault.Charge undone",
	},

	// A program in another language has had the attempts of these, while the workflow had no worker.
	{
		id:         "result",
		leave:      offer("charge-on result"),
		afterwards: reports("complete", object{"result": shop.Receipt{Key: "from elsewhere"}}),
		left:       "waiting; Vault.Charge kept",
		ended:      `complete; output "from elsewhere"; Vault.Charge kept`,
	},
	{
		id:         "retry",
		leave:      offer("charge-on retry"),
		afterwards: reports("fail", object{"message": "busy", "retry_after_seconds": 0.001}),
		left:       "waiting; Vault.Charge kept",
		calls:      []string{"Vault.Charge(700) key run1-1, attempt 2"},
		ended:      `complete; output "run1-1"; Vault.Charge kept`,
	},
	{
		id:         "final",
		leave:      offer("charge-on final"),
		afterwards: reports("fail", object{"type": "Fraud", "message": "no", "non_retryable": true}),
		left:       "waiting; Vault.Charge kept",
		calls:      []string{"Vault.Void(700, <nil>) key run1-1-undo"},
		ended:      "errored; error Fraud: no; rollback complete; Vault.Charge undone",
	},
	{
		id:         "leased",
		leave:      offer("charge-on leased"),
		afterwards: func(s *stage, id string) { s.claim(id) },
		left:       "waiting; Vault.Charge kept; attempt 1 of Vault.Charge running on leased",
		calls:      []string{"Vault.Charge(700) key run1-1"},
		ended:      `complete; output "run1-1"; Vault.Charge kept`,
	},
}}

// rent leaves a pinned instance at the first wait of a plan.
func rent(p shop.Plan) action {
	return func(s *stage, id string) {
		_, err := shop.NewRentClient(s.client).Start(s.ctx, p, runtime.WithID(id))
		s.must(err)
		s.await(id, history.WaitStarted, 1)
	}
}

// offer leaves an instance with an attempt on a queue.
func offer(p shop.Plan) action {
	return func(s *stage, id string) {
		s.buy(id, p)
		s.await(id, history.AttemptOffered, 1)
	}
}

// reports claims the attempt on the queue that has the instance's name, and reports on it.
func reports(verb string, body object) action {
	return func(s *stage, id string) { s.report(s.claim(id), verb, body) }
}

type object = map[string]any

// claim takes an attempt through the JSON API, with a lease that ends soon.
func (s *stage) claim(queue string) (ticket string) {
	var answer struct{ Attempt struct{ Ticket string } }
	body := object{"claim_id": rand.Text(), "queues": []string{queue}, "worker": "example", "lease_seconds": soon.Seconds()}
	s.must(json.Unmarshal(s.post("claim?wait_seconds=60", body), &answer))
	return answer.Attempt.Ticket
}

func (s *stage) report(ticket, verb string, fields object) {
	body := object{"ticket": ticket}
	maps.Copy(body, fields)
	s.post(verb, body)
}

func (s *stage) post(call string, body object) (answer []byte) {
	const token = "the-token-of-a-queue"
	text, err := json.Marshal(body)
	s.must(err)
	request := httptest.NewRequestWithContext(s.ctx, http.MethodPost, "http://localhost/api/v1/attempt/"+call, bytes.NewReader(text))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response := httptest.NewRecorder()
	if dashboard.New(s.admin, dashboard.WithQueueToken(token, queuesV2...)).ServeHTTP(response, request); response.Code != http.StatusOK {
		s.t.Fatalf("%s gave %d: %s", call, response.Code, response.Body)
	}
	return response.Body.Bytes()
}
