package dashboard_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
)

func TestOutsideWorkerRunsAStepAndItsRollback(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		_, wf := chargeThenFail(r)
		r.Worker()
		o := newOutsider(t, r)
		id := wf.Start(runtime.WithID("order/\xff"), runtime.WithMetadata(map[string]string{"traceparent": "00-ab"}))

		step := o.claim("Charge")
		told := *step
		told.Ticket, told.IdempotencyKey = "", ""
		wantJSON(t, "the attempt", told, `{"ticket":"","instance":{"id":"order/`+"\ufffd"+`","id_base64":"b3JkZXIv_w=="},"workflow":"W","queue":"pci","name":"Charge",`+
			`"count":1,"attempt":1,"idempotency_key":"","metadata":{"traceparent":"00-ab"},"args":["in"],"params":{"card":"in"},`+
			`"timeout_seconds":600,"lease_seconds":30,"heartbeat_seconds":5}`)
		o.gets("accepted", "heartbeat", step)
		newOutsider(t, r).gets("accepted", "complete", step, `"result": "receipt"`) // through another process

		undo := o.claim("UndoCharge")
		wantJSON(t, "what it undoes", undo.Undoes, `{"name":"Charge","attempt":1,"idempotency_key":"`+step.IdempotencyKey+`","output":"receipt",`+
			`"cause":{"code":"other","message":"no courier"}}`)
		if wantJSON(t, "its parameters", undo.Params, `{"card":"in"}`); undo.IdempotencyKey != step.IdempotencyKey+"-undo" {
			t.Errorf("the keys are %q and %q", step.IdempotencyKey, undo.IdempotencyKey)
		}
		o.gets("accepted", "complete", undo)
		if failure := r.Failure(id); !errors.Is(failure, errNoCourier) || failure.Rollback.Outcome != runtime.OutcomeComplete {
			t.Errorf("it ended with %v", failure)
		}
	})
}

func TestEveryCallOfAnOutsideWorkerCanBeRepeated(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge := outsideStep(r, "Charge")
		charge.Policy.Retries = 1
		wf := r.Sequence(charge)
		r.Worker()
		o, id := newOutsider(t, r), wf.Start()
		for _, report := range [][2]string{{"release", `"not_begun": true`}, {"fail", `"message": "busy"`}, {"complete", `"result": "first"`}} {
			body := claimBody()
			a := o.poll(60, body)
			if again := newOutsider(t, r).poll(0, body); again == nil || again.Ticket != a.Ticket {
				t.Fatalf("the repeat of a claim gave %+v after %+v", again, a)
			}
			o.findsNothing()
			o.gets("accepted", report[0], a, report[1])
			o.gets("accepted", report[0], a, report[1])
			o.gets("lost", "fail", a, `"message": "something else"`)
			o.gets("lost", "heartbeat", a)
			if report[0] == "complete" {
				if got := r.Result(id); got != "first" {
					t.Errorf("the result is %q", got)
				}
				o.gets("accepted", "complete", a, `"result":"first"`)
				o.gets("lost", "complete", a, `"result": "second"`)
			}
		}
		r.WantHistory(id, "workflow_started", "step_started Charge", "attempt_offered Charge", "attempt_withdrawn Charge", "attempt_offered Charge",
			"attempt_errored Charge", "step_completed Charge", "workflow_completed")
	})
}

func TestSecondResultNeverReplacesTheFirst(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		_, wf := chargeThenFail(r)
		w := r.Worker()
		o, id := newOutsider(t, r), wf.Start()
		a := o.claim("Charge")
		w.Stop()
		o.gets("accepted", "complete", a, `"result": "first"`)
		o.gets("late", "complete", a, `"result": "second"`)
		r.Worker()
		undo := o.claim("UndoCharge")
		wantJSON(t, "the output", undo.Undoes.Output, `"first"`)
		o.gets("accepted", "complete", undo)
		r.AwaitFailure(id)
	})
}

func TestWorkflowRecognisesAnOutsideErrorByItsType(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge := outsideStep(r, "Charge")
		charge.Policy.Retries = 5
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, err := charge.Run(ctx)
			remote, _ := errors.AsType[*runtime.RemoteError](err)
			return "", fmt.Errorf("%t %t %q: %w", errors.Is(err, &runtime.RemoteError{Type: "Declined"}), errors.Is(err, &runtime.RemoteError{Type: "Busy"}), remote.Message, err)
		})
		r.Worker()
		o, id := newOutsider(t, r), wf.Start()
		a := o.claim("Charge")
		o.send("fail", a).refuses(http.StatusBadRequest, "needs a message")
		o.send("fail", a, `"message": "x", "retry_after_seconds": -1`).refuses(http.StatusBadRequest, "retry_after_seconds")
		o.gets("accepted", "fail", a, `"type": "Declined", "message": "no funds", "non_retryable": true`)
		undo := o.claim("UndoCharge")
		wantJSON(t, "the step's error", undo.Undoes.Error, `{"code":"other","message":"Declined: no funds","type":"Declined"}`)
		if undo.Undoes.Output != nil {
			t.Errorf("the rollback is given the output %s", undo.Undoes.Output)
		}
		o.gets("accepted", "complete", undo)
		r.WantError(r.Failure(id), &runtime.RemoteError{Type: "Declined"}, `true false "no funds"`)
	})
}

func TestRetryComesWhenAskedForAndHasTheLastCheckpoint(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge := outsideStep(r, "Charge")
		charge.Policy.Retries, charge.Policy.Delay = 1, time.Hour
		wf := r.Sequence(charge)
		r.Worker()
		o, id := newOutsider(t, r), wf.Start()
		a := o.claim("Charge")
		for _, checkpoint := range []string{`{"row": 9007199254740993}`, `{"row": 2}`, `{"row": 9007199254740993}`, `null`} {
			o.gets("accepted", "heartbeat", a, `"checkpoint": `+checkpoint)
		}
		failed := time.Now()
		o.gets("accepted", "fail", a, `"message": "busy", "retry_after_seconds": 0.25`)
		retry := o.claim("Charge")
		if waited := time.Since(failed); waited < 200*time.Millisecond || retry.Attempt != 2 || retry.IdempotencyKey != a.IdempotencyKey {
			t.Errorf("after %s came %+v", waited, retry)
		}
		wantJSON(t, "the checkpoint", retry.Checkpoint, `{"row":9007199254740993}`)
		o.gets("accepted", "complete", retry, `"result": "done"`)
		r.Result(id)
	})
}

func TestResultOfAFrozenWorkerGoesOnlyToTheRollback(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		_, wf := chargeThenFail(r)
		w := r.Worker()
		o, id := newOutsider(t, r), wf.Start()
		frozen := o.claim("Charge")
		w.Stop() // so that no sweep ends the claim
		o.freeze(frozen)
		o.send("complete", frozen, `"result": 7`).refuses(http.StatusBadRequest, "want string")
		o.send("complete", frozen).refuses(http.StatusBadRequest, "the result is missing")
		o.gets("late", "complete", frozen, `"result": "receipt"`)
		o.gets("late", "complete", frozen, `"result": "receipt"`)
		if !o.gets("lost", "heartbeat", frozen).Stop {
			t.Error("it is not told to stop")
		}

		r.Worker(runtime.WithGrace(time.Millisecond))
		next := o.claim("Charge")
		if next.Attempt != 1 || next.IdempotencyKey != frozen.IdempotencyKey {
			t.Errorf("after the loss came %+v", next)
		}
		o.gets("lost", "release", frozen)
		o.gets("accepted", "fail", next, `"message": "busy"`)
		undo := o.claim("UndoCharge")
		wantJSON(t, "the output", undo.Undoes.Output, `"receipt"`)

		o.freeze(undo)
		o.gets("lost", "complete", undo)
		o.gets("accepted", "complete", o.claim("UndoCharge"))
		r.WantError(r.Failure(id), nil, "busy (rolled back)")
	})
}

func TestRepeatOfAClaimThatHasExpiredGetsANewTicket(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(outsideStep(r, "Charge"))
		r.Worker()
		o, id, body := newOutsider(t, r), wf.Start(), claimBody()
		first := o.poll(60, body)
		o.freeze(first)
		second := o.poll(60, body)
		o.gets("late", "complete", first, `"result": "stale"`)
		if o.gets("accepted", "complete", second, `"result": "fresh"`); r.Result(id) != "fresh" {
			t.Errorf("the result is %q", r.Result(id))
		}
	})
}

func TestLeaseLastsForItsTermAndNeverPastTheTimeout(t *testing.T) {
	for name, c := range map[string]struct {
		heartbeat, term time.Duration
		beats           int
		want            string
	}{
		"silent":                 {term: 20 * time.Second, beats: 1, want: "attempt_lost Charge"},
		"silent with heartbeat=": {heartbeat: 4 * time.Second, term: 4 * time.Second, beats: 3, want: "no heartbeat"},
		"heartbeat= is longer":   {heartbeat: 25 * time.Second, term: 25 * time.Second, beats: 1, want: "no heartbeat"},
		"beating to the end":     {term: 20 * time.Second, beats: 3, want: "1m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				charge := outsideStep(r, "Charge")
				charge.Policy.Timeout, charge.Policy.Heartbeat, charge.Rollback = time.Minute, c.heartbeat, nil
				wf := r.Sequence(charge)
				r.Worker()
				o, id := newOutsider(t, r), wf.Start()
				time.Sleep(5 * time.Minute) // waiting for a worker uses up nothing
				a, timeout := o.claim("Charge", `"lease_seconds": 20`), time.Now().Add(time.Minute)
				for range c.beats {
					time.Sleep(c.term - time.Second)
					o.gets("accepted", "heartbeat", a)
				}
				left := min(c.term, time.Until(timeout))
				if expires := r.Offers(id)[0].Expires; a.LeaseSeconds != c.term.Seconds() || time.Until(expires) != left {
					t.Errorf("the term is %v s, and %s of it is left; want %s", a.LeaseSeconds, time.Until(expires), left)
				}
				time.Sleep(left)
				o.gets("lost", "complete", a, `"result": "too late"`)
				if strings.HasPrefix(c.want, "attempt_") {
					r.AwaitEvent(id, c.want)
				} else {
					r.WantError(r.Failure(id), runtime.ErrAttemptTimeout, c.want)
				}
			})
		})
	}
}

func TestReturnAfterATimeoutSparesTheRollbackItsWait(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge, wf := chargeThenFail(r)
		charge.Policy.Timeout = 50 * time.Millisecond
		r.Worker(runtime.WithGrace(time.Hour), runtime.WithLease(time.Minute))
		o, id := newOutsider(t, r), wf.Start()
		a := o.claim("Charge")
		r.AwaitEvent(id, "step_errored Charge")
		o.findsNothing()
		o.gets("lost", "fail", a, `"message": "gave up"`)
		undo := o.claim("UndoCharge")
		if got := undo.Undoes.Error.Code; got != "attempt_timeout" {
			t.Errorf("the step's error has the code %s", got)
		}
		o.gets("accepted", "complete", undo)
		r.AwaitFailure(id)
	})
}

func TestCancellationReachesAnOutsideWorkerAndTheRollbackWaitsForIt(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		_, wf := chargeThenFail(r)
		r.Worker()
		o, id, body := newOutsider(t, r), wf.Start(), claimBody()
		a := o.poll(60, body)
		if o.gets("accepted", "heartbeat", a).Stop {
			t.Error("it is told to stop too soon")
		}
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.Until("the heartbeat to say stop", func() bool { return o.gets("accepted", "heartbeat", a).Stop })
		if !o.poll(0, body).Stop {
			t.Error("the repeat of the claim does not say stop")
		}
		o.findsNothing()
		o.gets("accepted", "release", a)
		undo := o.claim("UndoCharge")
		if got := undo.Undoes.Cause.Code; got != "cancelled" {
			t.Errorf("the cause has the code %s", got)
		}
		o.gets("accepted", "complete", undo)
		r.WantError(r.Failure(id), runtime.ErrCancelled)
	})
}

func TestNoAttemptIsGivenOutAfterAnOrderEvenWithNoWorkflowWorker(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(outsideStep(r, "Charge"))
		w := r.Worker()
		var ids [4]string
		for i := range ids {
			ids[i] = wf.Start()
			r.AwaitOffer(ids[i], "Charge")
		}
		w.Stop()
		paused, cancelled, terminated, untouched := ids[0], ids[1], ids[2], ids[3]
		r.Must(errors.Join(r.Admin().Pause(r.Ctx, paused), r.Client().Cancel(r.Ctx, cancelled), r.Admin().Terminate(r.Ctx, terminated)))
		o := newOutsider(t, r)
		if a := o.poll(0, claimBody()); a == nil || a.Instance.ID != untouched {
			t.Fatalf("claimed %+v", a)
		}
		o.findsNothing()

		r.Worker()
		r.WantError(r.Failure(cancelled), runtime.ErrCancelled) // with no rollback, since the step never began
		r.Must(r.Admin().Resume(r.Ctx, paused))
		a := o.claim("Charge")
		r.Must(r.Admin().Pause(r.Ctx, paused))
		o.gets("accepted", "complete", a, `"result": "receipt"`)
		r.Must(r.Admin().Resume(r.Ctx, paused))
		r.Result(paused)
	})
}

func TestResultForATerminatedOrDeletedInstanceIsRefused(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		_, wf := chargeThenFail(r)
		r.Worker()
		o, id := newOutsider(t, r), wf.Start(runtime.WithID("order"))
		a := o.claim("Charge")
		r.Must(r.Admin().Terminate(r.Ctx, id))
		o.gets("lost", "complete", a, `"result": "receipt"`)
		o.gets("lost", "heartbeat", a)
		r.AwaitEvent(id, "workflow_terminated")
		r.AwaitParked(id)
		r.Must(r.Admin().Delete(r.Ctx, id, runtime.Force()))
		o.gets("lost", "complete", a, `"result": "receipt"`)

		wf.Start(runtime.WithID("order"))
		o.claim("Charge")
		o.gets("lost", "complete", a, `"result": "receipt"`)
	})
}

func TestWorkerThatCannotRunAnAttemptMakesItsInstanceStuck(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(outsideStep(r, "Charge"))
		r.Worker()
		o, id := newOutsider(t, r), wf.Start()
		o.gets("accepted", "release", o.claim("Charge"), `"unfit": "it takes no card"`)
		r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "on the queue pci", "it takes no card")
		r.Must(r.Admin().Resume(r.Ctx, id))
		o.gets("accepted", "complete", o.claim("Charge"), `"result": "receipt"`)
		r.Result(id)
	})
}

func TestStepWhoseResultCannotBeCheckedIsNotGivenOut(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("Charge").On("pci"))
		r.Worker()
		id := wf.Start()
		r.AwaitOffer(id, "Charge")
		newOutsider(t, r).findsNothing()
		r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "run sagagen again")
	})
}

func TestEncryptedAttemptsNeedTheCodecInTheAPIsProcess(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		sealed := runtime.WithCodec(must(codec.AESGCM(codec.Key{ID: "k", Secret: bytes.Repeat([]byte{7}, 32)})))
		_, wf := chargeThenFail(r)
		w := r.Worker(sealed)
		blind, o, id := newOutsider(t, r), newOutsider(t, r, sealed), wf.Start()
		blind.post("claim", claimBody()).refuses(http.StatusInternalServerError, "needs the workers' codecs", "SAGA_KEYS")
		r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "needs the workers' codecs")

		r.Must(r.Admin().Resume(r.Ctx, id))
		a := o.claim("Charge")
		wantJSON(t, "the parameters", a.Args, `["in"]`)
		w.Stop()
		blind.send("complete", a, `"result": "secret"`).refuses(http.StatusInternalServerError, "needs the workers' codecs")
		o.gets("accepted", "heartbeat", a, `"checkpoint": "secret"`)
		o.gets("accepted", "complete", a, `"result": "secret"`)
		blind.send("complete", a, `"result": "late secret"`).refuses(http.StatusInternalServerError, "needs the workers' codecs")
		inbox := must(r.DB().Inbox(r.Ctx, id, 0, 10))
		if len(inbox) != 2 || bytes.Contains(slices.Concat(inbox[0].Data, inbox[1].Data), []byte("secret")) {
			t.Errorf("the inbox has %+v", inbox)
		}
		r.Worker(sealed)
		wantJSON(t, "the output", o.claim("UndoCharge").Undoes.Output, `"secret"`)
	})
}

func TestClaimTakesRollbacksFirstAndOnlyWhatTheWorkerHas(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		_, wf := chargeThenFail(r)
		wf.Pinned = true
		r.Worker(runtime.WithVersion("v1"))
		o, failing := newOutsider(t, r), wf.Start()
		a := o.claim("Charge")
		r.AwaitOffer(wf.Start(), "Charge")
		o.gets("accepted", "complete", a, `"result": "receipt"`)
		r.AwaitOffer(failing, "UndoCharge")

		o.findsNothing(`"handlers": ["Refund"]`)
		o.findsNothing(`"version": "v2"`)
		if a := o.poll(0, `{"claim_id": "0123456789abcdef", "queues": ["gpu"]}`); a != nil {
			t.Errorf("another queue has %+v", a)
		}
		o.claim("UndoCharge", `"version": "v1"`)
		o.claim("Charge", `"handlers": ["Charge"]`)
	})
}

func TestOperatorsSeeAnOutsideWorkerForAsLongAsItCalls(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(outsideStep(r, "Charge"))
		r.Worker()
		o, id := newOutsider(t, r), wf.Start()
		served := func(want int) {
			t.Helper()
			if queues := must(r.Admin().Queues(r.Ctx, 0)); queues[0].Workers != want {
				t.Errorf("the queues are %+v, want %d workers", queues, want)
			}
		}
		served(0)
		const self = `"worker": "py-1", "version": "v7", "handlers": ["UndoCharge", "Charge"]`
		a := o.claim("Charge", self, `"lease_seconds": 3600`)
		o.findsNothing(self)
		served(1)
		workers := must(r.Admin().Workers(r.Ctx))
		listed := workers[slices.IndexFunc(workers, func(w runtime.WorkerInfo) bool { return w.Host == "py-1" })]
		wantJSON(t, "the worker", []any{listed.Version, listed.Queues, len(listed.Workflows)}, `["v7",{"pci":["Charge","UndoCharge"]},0]`)
		if isVirtual := r.Source == ""; isVirtual {
			for range 20 {
				time.Sleep(25 * time.Second)
				served(1)
				o.gets("accepted", "heartbeat", a)
			}
			o.gets("accepted", "complete", a, `"result": "receipt"`)
			r.Result(id)
			time.Sleep(46 * time.Second)
			synctest.Wait()
			served(0)
			o.findsNothing(self)
			served(1)
		}
	})
}
