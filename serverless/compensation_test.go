package serverless_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/serverless"
)

// agency is the service behind testdata/tour.sw.yaml. A call is named by its function and its room, if it has one.
type agency struct {
	*rig.Rig
	mu       sync.Mutex
	down     map[string]string   // the code with which each call fails
	requests map[string][]string // the keys and the data that each call has been sent
}

const (
	beforeRefund = "book cancelCar tellHotel freeRoom11 refundRoom11 freeRoom12"
	fromRefund   = "refundRoom12 cancelFlight"
)

// openAgency takes pairs of a call that fails and its error's code.
func openAgency(r *rig.Rig, down ...string) *agency {
	a := &agency{Rig: r, down: map[string]string{}, requests: map[string][]string{}}
	for pair := range slices.Chunk(down, 2) {
		a.down[pair[0]] = pair[1]
	}
	return a
}

func (a *agency) answer(ctx context.Context, c serverless.Call) (any, error) {
	var data struct{ Room json.Number }
	if err := json.Unmarshal(c.Data, &data); err != nil {
		return nil, err
	}
	name := c.Function + data.Room.String()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests[name] = append(a.requests[name], runtime.Step(ctx).IdempotencyKey+" "+string(c.Data))
	if a.Note("%s", name); a.down[name] != "" {
		return nil, serverless.Errorf(a.down[name], "%s is down", name)
	}
	return map[string]bool{c.Function: true}, nil
}

func (a *agency) work(path string) *rig.Worker {
	defs := load(a.T, path, serverless.WithFunc("test", a.answer))
	return a.WorkerWith(func(w *runtime.Worker) {
		a.Register(w)
		a.Must(defs.Register(w))
	})
}

const tourFile = "testdata/tour.sw.yaml"

func (a *agency) start(workflow, input string) string {
	id, err := a.Client().Start(a.Ctx, workflow, json.RawMessage(input))
	a.Must(err)
	return id
}

// tour starts a worker, and runs a tour to its end.
func (a *agency) tour(input string) string {
	a.work(tourFile)
	id := a.start("tour", input)
	awaitEnd(a.Rig, id)
	return id
}

func (a *agency) mend(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.down, name)
}

func (a *agency) wantCalls(lists ...string) {
	a.T.Helper()
	if got, want := fmt.Sprint(a.Calls()), fmt.Sprint(lists); got != want {
		a.T.Errorf("the calls are\n%s, want\n%s", got, want)
	}
}

// wantRepeats checks that a call was made n times, always with the same key and data.
func (a *agency) wantRepeats(name string, n int) {
	a.T.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	if sent := a.requests[name]; len(sent) != n || len(slices.Compact(slices.Clone(sent))) != 1 {
		a.T.Errorf("%s was sent %q, want the same %d times", name, sent, n)
	}
}

func (a *agency) wantEnd(id string, status runtime.Status, outcome runtime.Outcome, effects ...string) {
	a.T.Helper()
	awaitEnd(a.Rig, id)
	if got := a.Describe(id); got.Status != status || got.Rollback == nil || got.Rollback.Outcome != outcome {
		a.T.Errorf("%s is %s with the rollback %+v, want %s and %s", id, got.Status, got.Rollback, status, outcome)
	}
	wantEffects(a.Rig, id, effects...)
}

var (
	allUndone    = []string{"Flight undone", "Hotel undone", "Car undone"}
	hotelFailed  = []string{"Flight left", "Hotel undo_failed", "Car undone"}
	carHasFailed = []string{"Flight undone", "Hotel undone", "Car undo_failed"}
)

func TestRetriedCompensationRepeatsOnlyTheFailedCallUnderItsKey(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := openAgency(r, "refundRoom12", "500")
		id, admin := a.tour("{}"), r.Admin().As("ann", "the bank is back")
		a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeFailed, hotelFailed...)
		cause := r.Describe(id).Err.Error()

		r.Must(admin.RetryRollback(r.Ctx, id))
		a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeFailed, hotelFailed...)
		r.WantError(admin.RetryStep(r.Ctx, id, "Flight", 1), runtime.ErrRefused, "it is the compensation of Hotel that has failed")
		a.mend("refundRoom12")
		r.Must(admin.RetryStep(r.Ctx, id, "Hotel", 1))
		a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeComplete, allUndone...)

		a.wantCalls(beforeRefund, "refundRoom12 refundRoom12", fromRefund)
		a.wantRepeats("refundRoom12", 3)
		if sent := a.requests["cancelFlight"][0]; !strings.HasSuffix(sent, `{"told":true}`) {
			t.Errorf("the next compensation has lost the data of the one before: %s", sent)
		}
		if got := r.Describe(id).Err.Error(); got != cause {
			t.Errorf("the error is %q, and was %q", got, cause)
		}
		wantUnsettled(r, 0)
		r.WantError(admin.RetryRollback(r.Ctx, id), runtime.ErrRefused, "no rollback that has failed")
		r.WantError(admin.Restart(r.Ctx, id, runtime.FromStep("cancelFlight", 1), runtime.Force()), runtime.ErrRefused, "had ended")
		r.Must(admin.Delete(r.Ctx, id))
	})
}

func TestSkippedCompensationLetsTheRestRun(t *testing.T) {
	for name, skip := range map[string]func(r *rig.Rig, id string) error{
		"SkipRollback": func(r *rig.Rig, id string) error { return r.Admin().SkipRollback(r.Ctx, id, "by hand") },
		"SkipStep":     func(r *rig.Rig, id string) error { return r.Admin().SkipStep(r.Ctx, id, "Hotel", 0, "by hand") },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, r *rig.Rig) {
				a := openAgency(r, "refundRoom12", "500")
				id := a.tour("{}")
				r.Must(skip(r, id))
				a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeComplete, "Flight undone", "Hotel skipped", "Car undone")
				a.wantCalls(beforeRefund, fromRefund)
				if got := r.Describe(id).Rollback.Skipped; !slices.Equal(got, []runtime.RollbackSkip{{Step: "Hotel", Reason: "by hand"}}) {
					t.Errorf("the skips are %v", got)
				}
				wantUnsettled(r, 0)
			})
		})
	}
}

func TestRetryLeavesOutAStateThatAnOperatorHasTakenOver(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		a := openAgency(r, "refundRoom12", "500")
		id := a.tour("{}")
		r.Must(r.Admin().SkipStep(r.Ctx, id, "Flight", 1, "cancelled by telephone"))
		a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeFailed, "Flight skipped", "Hotel undo_failed", "Car undone")
		a.mend("refundRoom12")
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeComplete, "Flight skipped", "Hotel undone", "Car undone")
		a.wantCalls(beforeRefund, "refundRoom12 refundRoom12")
	})
}

func TestCompensationOfACancelledInstanceIsRetriedByAnotherWorkerAfterADeployment(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := openAgency(r, "refundRoom12", "500")
		first, id := a.work(tourFile), a.start("tour", `{"waits": true}`)
		r.AwaitStatus(id, runtime.StatusWaiting)
		r.Must(r.Client().Cancel(r.Ctx, id))
		a.wantEnd(id, runtime.StatusCancelled, runtime.OutcomeFailed, hotelFailed...)
		first.Stop()
		time.Sleep(time.Minute)
		a.mend("refundRoom12")
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		a.work(folder(t, "tour.yaml", "{id: tour, states: [{name: Only, type: inject, data: {}, end: true}]}"))
		a.wantEnd(id, runtime.StatusCancelled, runtime.OutcomeComplete, allUndone...)
		a.wantRepeats("refundRoom12", 2)
	})
}

func TestCompensationThatIsWaitingToRetryCanBeHurriedOrSkipped(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		a := openAgency(r, "cancelCar", "500")
		a.work(tourFile)
		id, admin := a.start("tour", "{}"), r.Admin()
		r.AwaitEvent(id, "attempt_errored cancelCar")
		r.WantError(admin.SkipStep(r.Ctx, id, "Hotel", 1, "why"), runtime.ErrRefused, "has not failed")
		r.Must(admin.RetryStep(r.Ctx, id, "Car", 1))
		r.AwaitCall("cancelCar", 2)
		r.Must(admin.Pause(r.Ctx, id))
		r.AwaitStatus(id, runtime.StatusPaused)
		r.Must(admin.SkipStep(r.Ctx, id, "Car", 1, "returned by hand"))
		r.Must(admin.Resume(r.Ctx, id))
		a.wantEnd(id, runtime.StatusComplete, runtime.OutcomeComplete, "Flight undone", "Hotel undone", "Car skipped")
		a.wantRepeats("cancelCar", 2)
	})
}

func TestResumedCompensationOutlastsACancellationAndACrash(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		a := openAgency(r, "cancelCar", "closed")
		first, id := a.work(tourFile), a.start("tour", "{}")
		awaitEnd(r, id)
		a.down["cancelCar"] = "500"
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		r.AwaitEvent(id, "attempt_errored cancelCar")
		r.Must(r.Client().Cancel(r.Ctx, id))
		time.Sleep(time.Minute)
		r.AwaitStatus(id, runtime.StatusRollingBack)
		wantEffects(r, id, "Flight undone", "Hotel undone", "Car undoing")
		first.Crash()
		a.mend("cancelCar")
		a.work(tourFile)
		time.Sleep(10 * time.Minute)
		a.wantEnd(id, runtime.StatusComplete, runtime.OutcomeComplete, allUndone...)
		a.wantRepeats("cancelCar", 3)
	})
}

func TestTerminatedInstanceDoesNotGoOnWithItsCompensation(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		a := openAgency(r, "cancelCar", "closed")
		id, admin := a.tour("{}"), r.Admin()
		a.down["cancelCar"] = "500"
		r.Must(admin.RetryRollback(r.Ctx, id))
		r.AwaitEvent(id, "attempt_errored cancelCar")
		r.Must(admin.Terminate(r.Ctx, id))
		awaitEnd(r, id)
		wantEffects(r, id, "Flight undone", "Hotel undone", "Car left")
		r.WantError(admin.RetryStep(r.Ctx, id, "Car", 1), runtime.ErrRefused)
		r.Must(admin.SkipStep(r.Ctx, id, "Car", 1, "returned by hand"))
		awaitEnd(r, id)
		wantUnsettled(r, 0)
	})
}

func TestHandlerThatLeadsToAnOrdinaryStateLeavesTheCompensationFailed(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := openAgency(r, "cancelCar", "closed")
		id := a.tour("{}")
		a.wantEnd(id, runtime.StatusComplete, runtime.OutcomeFailed, carHasFailed...)
		wantUnsettled(r, 1)
		output := r.Describe(id).Output
		a.mend("cancelCar")
		r.Must(r.Admin().RetryStep(r.Ctx, id, "Car", 1))
		a.wantEnd(id, runtime.StatusComplete, runtime.OutcomeComplete, allUndone...)
		a.wantCalls(beforeRefund, fromRefund, "alert cancelCar")
		a.wantRepeats("cancelCar", 2)
		wantJSON(t, r.Describe(id).Output, string(output))
	})
}

func TestContinueAsNeverDiscardsAFailedCompensation(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := openAgency(r, "cancelCar", "closed")
		id := a.tour(`{"continues": true}`)
		a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeFailed, carHasFailed...)
		wantError(t, r.Describe(id).Err, "could never be retried after a continueAs")
	})
}

func TestCompensationThatFailedInFormat1CanBeRetried(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		a := openAgency(r, "refundRoom12", "500")
		id := copyAsFormat1(r, a.tour("{}"))
		a.mend("refundRoom12")
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeComplete, allUndone...)
		a.wantCalls(beforeRefund, "refundRoom12", fromRefund)
		a.wantRepeats("refundRoom12", 2)
	})
}

func TestRetryOfAGoParentReachesItsChildsCompensation(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		a, hold := openAgency(r, "refundRoom12", "500"), r.Step("Hold")
		parent := r.Workflow("Parent", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = hold.Run(ctx)
			_, err := gen.Child[json.RawMessage](ctx, &gen.Workflow{Name: "tour"}, struct{}{}, []runtime.ChildOption{runtime.WithID("child")})
			return "", errors.Join(err, errors.New("the parent fails"))
		})
		a.work(tourFile)
		id := parent.Start()
		a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeFailed, "Hold left", "tour undo_failed")
		a.mend("refundRoom12")
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeComplete, "Hold undone", "tour undone")
		a.wantEnd("child", runtime.StatusErrored, runtime.OutcomeComplete, allUndone...)
		a.wantCalls("Hold", beforeRefund, "refundRoom12", fromRefund, "undo Hold")
	})
}

func TestDefinitionHearsThatItsSubflowsCompensationHasBeenRetried(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := openAgency(r, "refundRoom12", "500")
		a.work(folder(t, "tour.yaml", read(t, tourFile),
			"holiday.yaml", "{id: holiday, states: [{name: Go, type: operation, actions: [subFlowRef: tour], end: true}]}"))
		id := a.start("holiday", `{"waits": true}`)
		time.Sleep(time.Minute)
		r.Must(r.Client().Cancel(r.Ctx, id))
		awaitEnd(r, id)
		wantEffects(r, id, "tour undo_failed")
		child := r.Describe(id).Detail(0).Child
		r.WantError(r.Admin().RetryRollback(r.Ctx, id), runtime.ErrRefused, child, "retry or settle that instance")
		a.mend("refundRoom12")
		r.Must(r.Admin().RetryRollback(r.Ctx, child))
		time.Sleep(time.Minute)
		wantEffects(r, id, "tour undone")
		wantUnsettled(r, 0)
	})
}

func TestCompensationThatCannotRunCanBeSkipped(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a, path := openAgency(r), folder(t, "tour.yaml", strings.Replace(read(t, tourFile), `tellHotel, operation: "test:`, `tellHotel, operation: "gone:`, 1))
		first := r.WorkerWith(func(w *runtime.Worker) {
			r.Must(load(t, path, serverless.WithFunc("test", a.answer), serverless.WithFunc("gone", a.answer)).Register(w))
		})
		id := a.start("tour", `{"waits": true}`)
		r.AwaitStatus(id, runtime.StatusWaiting)
		first.Stop()
		a.work(tourFile)
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.AwaitStatus(id, runtime.StatusStuck)
		r.Must(r.Admin().SkipRollback(r.Ctx, id, "the hotel has closed"))
		a.wantEnd(id, runtime.StatusCancelled, runtime.OutcomeComplete, "Flight undone", "Hotel skipped", "Car undone")
		a.wantCalls("book cancelCar cancelFlight")
	})
}

// A lack that shows only when the call is made, such as a secret or a document, lets the run recover before each try.
func TestCompensationThatIsStuckAtEachTryCanBeSkipped(t *testing.T) {
	skips := map[string]func(r *rig.Rig, id string) error{
		"by name":  func(r *rig.Rig, id string) error { return r.Admin().SkipStep(r.Ctx, id, "Charge", 0, "by hand") },
		"whatever": func(r *rig.Rig, id string) error { return r.Admin().SkipRollback(r.Ctx, id, "by hand") },
	}
	for name, skip := range skips {
		for _, isTrying := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, during a try: %t", name, isTrying), func(t *testing.T) {
				rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
					a, trying := openAgency(r), make(chan struct{}, 1)
					var tries atomic.Int32
					defs := load(t, folder(t, "pay.yaml", `id: pay
functions: [{name: refund, operation: "test://refund"}]
states:
  - {name: Reserve, type: inject, data: {}, compensatedBy: Release, transition: Charge}
  - {name: Charge, type: inject, data: {}, compensatedBy: Refund, end: {compensate: true}}
  - {name: Release, type: inject, usedForCompensation: true, data: {}}
  - {name: Refund, type: operation, usedForCompensation: true, actions: [functionRef: {refName: refund, arguments: {key: $SECRET.key}}]}`),
						serverless.WithFunc("test", a.answer),
						serverless.WithSecrets(func(ctx context.Context, _ string) (string, error) {
							if tries.Add(1) > 1 && isTrying {
								trying <- struct{}{}
								<-ctx.Done()
							}
							return "", errors.New("the vault is down")
						}))
					r.WorkerWith(func(w *runtime.Worker) { r.Must(defs.Register(w)) })
					id := a.start("pay", `{}`)
					if isTrying {
						<-trying
					} else {
						r.AwaitStatus(id, runtime.StatusStuck)
					}
					r.Must(skip(r, id))
					time.Sleep(time.Minute)
					wantEffects(r, id, "Reserve undone", "Charge skipped")
					a.wantCalls()
				})
			})
		}
	}
}

func TestRetriedCompensationListensForItsAnswerAgain(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a, ids := openAgency(r), make(chan string, 2)
		defs := load(t, folder(t, "pay.yaml", `id: pay
events: [{name: Asked, type: asked, kind: produced}, {name: Refunded, type: refunded, correlation: [contextAttributeName: order]}]
timeouts: {actionExecTimeout: PT5S}
states:
  - {name: Charge, type: inject, data: {}, compensatedBy: Refund, end: {compensate: true}}
  - {name: Refund, type: operation, usedForCompensation: true, actions: [eventRef: {triggerEventRef: Asked, resultEventRef: Refunded}]}`),
			serverless.WithSink(func(_ context.Context, e serverless.Event) error {
				ids <- e.ID
				return nil
			}))
		var router *serverless.Router
		r.WorkerWith(func(w *runtime.Worker) {
			r.Must(defs.Register(w))
			router = defs.Router(w)
		})
		id := a.start("pay", `{"order": "7"}`)
		a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeFailed, "Charge undo_failed")
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		if first, again := <-ids, <-ids; first != again {
			t.Errorf("the request was sent under the ids %s and %s", first, again)
		}
		_, err := router.Deliver(r.Ctx, serverless.Event{ID: "1", Source: "bank", Type: "refunded", Attributes: map[string]string{"order": "7"}})
		r.Must(err)
		a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeComplete, "Charge undone")
	})
}
