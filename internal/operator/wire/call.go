package wire

import (
	"encoding/json"

	"github.com/sagagen/saga/internal/operator/call"
)

// Call is the answer to a call, whatever its outcome. Unless it has a reply, it is a Failure with more keys.
type Call struct {
	Ref
	Event   string          `json:"event"`
	CallID  string          `json:"call_id"`
	Outcome call.Outcome    `json:"outcome"`
	Reply   json.RawMessage `json:"reply,omitempty"`
	Error   *Error          `json:"error,omitempty"`
}

// callCodes take the place of the code that the error itself would have. A function that returns ErrNotFound, say, must not
// make its instance seem to be missing.
var callCodes = map[call.Outcome]Code{
	call.Failed: CodeCallFailed, call.Ended: CodeFinished, call.Pending: CodeCallPending, call.Unknown: CodeOther,
}

// NewCall converts the result of a call.
func NewCall(r call.Result) Call {
	out := Call{NewRef(r.Instance), r.Event, r.ID, r.Outcome, r.Reply, NewError(r.Err)}
	if code, ok := callCodes[r.Outcome]; ok {
		out.Error.Code = code
	}
	return out
}
