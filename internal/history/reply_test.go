package history

import (
	"reflect"
	"testing"

	"github.com/sagagen/saga/internal/payload"
)

func TestReplyIsReadAsItWasWritten(t *testing.T) {
	declined, gone := &Error{Message: "declined"}, &Error{Message: "the bank is gone"}
	for name, want := range map[string]Reply{
		"a value":     {Value: payload.Value{JSON: Payload(`{"Items":1}`), Stamp: "abc"}},
		"an error":    {Err: declined},
		"a rejection": {Outcome: Rejected, Err: declined},
		"no answer":   {Outcome: Unanswered},
		"no rollback": {Outcome: Unanswered, Ending: &Ending{Kind: WorkflowCancelled, Err: declined}},
		"a rollback":  {Outcome: Unanswered, Ending: &Ending{Kind: WorkflowErrored, Err: declined, Rollback: &RollbackReport{}}},
		"a failed rollback": {Outcome: Unanswered, Ending: &Ending{Kind: WorkflowErrored, Err: declined, Rollback: &RollbackReport{
			Failures: []UndoReport{{"Charge", gone}}, Skipped: []UndoReport{{"Reserve", gone}},
		}}},
	} {
		want.Call, want.Name = "click-1", "AddItem"
		data, err := want.Encode(nil)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := DecodeReply(data, nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: read %+v and %v, want %+v", name, got, err, want)
		}
	}
}
