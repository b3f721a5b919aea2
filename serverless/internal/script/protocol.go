package script

import (
	"bytes"
	"context"
	"encoding/json"
	"strconv"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/call"
)

// The worker and an interpreter use only the three standard streams, since Windows passes no others on. A request is a
// line of JSON on standard input. The interpreter's messages are mixed into what the script prints, and look like this:
//
//	MARKERKIND NUMBER LENGTH BODY
//
// The marker is random, so no script prints it by chance. The number is that of the request, and the body is one line of
// JSON. Its length shows whether something else has written into the middle of it.
const (
	// kindBegun comes before any of the script's code runs for a request. Without it, the request has had no effect.
	kindBegun = "begun"
	// kindAnswer has what the handler returned.
	kindAnswer = "answer"
	// kindUnavailable replaces the answer if the script cannot be loaded for lack of a module. It says what to install.
	kindUnavailable = "unavailable"
	// kindDone ends the output of a call in a warm interpreter, on both streams. On standard output it has a report.
	kindDone = "done"
	// kindLate has lateOutput.
	kindLate = "late"
)

type message struct {
	kind   string
	number int
	body   []byte
	// tooLarge and garbled say why the body cannot be used.
	tooLarge, garbled bool
}

// parseMessage is given what follows the marker, which may have been cut short.
func parseMessage(line []byte) message {
	fields := bytes.SplitN(bytes.TrimRight(line, "\r\n"), []byte(" "), 4)
	if len(fields) < 4 {
		return message{}
	}
	number, _ := strconv.Atoi(string(fields[1])) // no request has the number 0
	length, err := strconv.Atoi(string(fields[2]))
	return message{kind: string(fields[0]), number: number, body: fields[3], tooLarge: length > maxAnswer, garbled: err != nil || length != len(fields[3])}
}

// report is the state of a warm interpreter after a call.
type report struct {
	// Spoiled says what the script did that could affect a further call, as in "left a thread running".
	Spoiled string `json:"spoiled"`
	Memory  int64  `json:"memory"`
	// Files are those that were loaded during the call.
	Files []string `json:"files"`
}

// lateOutput is what was printed for a call that had returned.
type lateOutput struct {
	Instance string `json:"instance"`
	Text     string `json:"text"`
}

func encodeRequest(ctx context.Context, s *Script, r *call.Request, marker string, number int) ([]byte, error) {
	step := runtime.Step(ctx)
	line, err := json.Marshal(map[string]any{"path": s.path, "marker": marker, "number": number, "ctx": map[string]any{
		"data": r.Data, "attempt": step.Attempt, "idempotencyKey": step.IdempotencyKey, "instanceId": step.InstanceID,
		"workflow": step.Workflow, "state": r.State, "compensates": r.Compensates,
	}})
	return append(line, '\n'), err
}
