package serverless_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
)

// withCompensation returns a definition that compensates at once, starting at the state Undo among the given ones.
func withCompensation(states string) string {
	return `id: pay
functions: [{name: void, operation: "test://f"}, {name: refund, operation: "test://f"}, {name: tell, operation: "test://f"}]
events: [{name: Told, type: told}, {name: Agreed, type: agreed}]
states:
  - {name: Charge, type: inject, data: {}, compensatedBy: Undo, end: {compensate: true}}
` + states
}

// openSink is a sink that refuses its first event for good.
func openSink() serverless.Option {
	var isOpen atomic.Bool
	return serverless.WithSink(func(context.Context, serverless.Event) error {
		if !isOpen.Swap(true) {
			return runtime.NonRetryable(errors.New("the sink is closed"))
		}
		return nil
	})
}

func TestRetriedCompensationKeepsItsDecisionsThoughTimeHasPassed(t *testing.T) {
	const rooms = `[{room: 1, until: .until}, {room: 2, until: (.until * 2)}] | map(select(.until > now))`
	for name, c := range map[string]struct{ states, down, want string }{
		"a condition": {`
  - name: Undo
    type: operation
    usedForCompensation: true
    actions: [{functionRef: void, condition: now < .until}, {functionRef: refund, condition: now >= .until}, functionRef: tell]`,
			"tell", "void tell tell"},
		"an inputCollection": {`
  - {name: Undo, type: foreach, usedForCompensation: true, mode: sequential, inputCollection: '` + rooms + `',
     actions: [functionRef: {refName: refund, arguments: .item}]}`,
			"refund2", "refund1 refund2 refund2"},
		"an input filter": {`
  - {name: Undo, type: foreach, usedForCompensation: true, mode: sequential, stateDataFilter: {input: '{rooms: (` + rooms + `)}'},
     inputCollection: .rooms, actions: [functionRef: {refName: refund, arguments: .item}]}`,
			"refund2", "refund1 refund2 refund2"},
		"a results filter": {`
  - name: Undo
    type: operation
    usedForCompensation: true
    actions:
      - {functionRef: void, actionDataFilter: {results: "{at: now}"}}
      - functionRef: tell
      - {functionRef: refund, condition: .at >= .until}`,
			"tell", "void tell tell"},
		"a switch": {`
  - name: Undo
    type: switch
    usedForCompensation: true
    dataConditions: [{condition: now < .until, transition: {nextState: Void, produceEvents: [eventRef: Told]}}]
    defaultCondition: {transition: Refund}
  - {name: Void, type: operation, usedForCompensation: true, actions: [functionRef: void]}
  - {name: Refund, type: operation, usedForCompensation: true, actions: [functionRef: refund]}`,
			"", "void"},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				a := openAgency(r, c.down, "500")
				defs := load(t, folder(t, "pay.yaml", withCompensation(c.states)), serverless.WithFunc("test", a.answer), openSink())
				r.WorkerWith(func(w *runtime.Worker) { r.Must(defs.Register(w)) })
				id := a.start("pay", fmt.Sprintf(`{"until": %d}`, time.Now().Add(time.Minute).Unix()))
				a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeFailed, "Charge undo_failed")

				time.Sleep(2 * time.Minute)
				a.mend(c.down)
				r.Must(r.Admin().RetryRollback(r.Ctx, id))
				a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeComplete, "Charge undone")
				a.wantCalls(c.want)
			})
		})
	}
}

func TestRetriedCompensationKeepsTheEventThatItHasTaken(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := openAgency(r)
		defs := load(t, folder(t, "pay.yaml", withCompensation(`
  - {name: Undo, type: callback, usedForCompensation: true, action: {functionRef: tell}, eventRef: Agreed, timeouts: {eventTimeout: PT10S},
     transition: {nextState: Refund, produceEvents: [eventRef: Told]}}
  - {name: Refund, type: operation, usedForCompensation: true, actions: [functionRef: refund]}`)), serverless.WithFunc("test", a.answer), openSink())
		r.WorkerWith(func(w *runtime.Worker) { r.Must(defs.Register(w)) })
		id := a.start("pay", "{}")
		r.AwaitCall("tell", 1)
		r.Must(r.Client().Send(r.Ctx, id, "Agreed", json.RawMessage(`{"room": 7}`)))
		a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeFailed, "Charge undo_failed")

		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		a.wantEnd(id, runtime.StatusErrored, runtime.OutcomeComplete, "Charge undone")
		a.wantCalls("tell refund7")
		if sent := strings.Join(a.requests["refund7"], ""); !strings.Contains(sent, `"tell":true`) {
			t.Errorf("the refund has lost the result of the callback's action: %s", sent)
		}
	})
}
