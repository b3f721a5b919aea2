// Package call is the inside of the step that calls a function: the only place where secrets exist. It owns an
// attempt's timeout and the choice to retry, and must not know the flow of a definition.
package call

import (
	"context"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// Job is the second parameter of the step, after the function's data. It is all that an attempt needs, so that none
// depends on today's files. It is stored: add fields, and never rename one.
type Job struct {
	Function *model.Function `json:"function"`
	State    string          `json:"state"`
	Dir      string          `json:"dir,omitempty"`
	// Rules are those of the run. They are set only for a function that names a document.
	Rules model.Rules `json:"rules,omitempty"`
	// AfterMask is set if an earlier result had a secret masked. A mask in the data is then no user's text, but a value that is lost.
	AfterMask bool `json:"after_mask,omitempty"`
	// Explicit is set if the data is the action's arguments, and not its input.
	Explicit bool `json:"explicit,omitempty"`
	// Deferred are arguments that read secrets. The data is then their input.
	Deferred  *model.Template `json:"deferred,omitempty"`
	Variables jq.Variables    `json:"variables,omitzero"`
	Secrets   []string        `json:"secrets,omitempty"`

	Retry       *model.Retry  `json:"retry,omitempty"`
	Timeout     time.Duration `json:"timeout,omitempty"`
	Compensates *Forward      `json:"compensates,omitempty"`
}

// Forward is the state that a compensation undoes.
type Forward struct {
	State string   `json:"state"`
	Keys  []string `json:"idempotencyKeys"`
}

// lateness is how long after its timeout the engine gives up on a function that ignores its context.
const lateness = 5 * time.Second

// Policy returns the step's policy. Attempts choose their own waits, so its Delay is only for one that is given up on.
func (j *Job) Policy() (p history.Policy) {
	if j.Timeout > 0 {
		p.Timeout = j.Timeout + lateness
	}
	if j.Retry != nil {
		p.Retries, p.Delay, p.Backoff = j.Retry.Attempts-1, j.Retry.Delay, history.Constant
	}
	return p
}

// Request is one attempt at a job.
type Request struct {
	*Job
	// Data has the secrets in it.
	Data any
	// DocumentAuth and CallAuth are values for the Authorization header, or empty.
	DocumentAuth, CallAuth string
	// DocumentOAuth2 and CallOAuth2 are the properties of an OAuth2 client, or nil.
	DocumentOAuth2, CallOAuth2 map[string]any
	// Hide adds a credential to the secrets that are kept out of what the attempt returns. It must not run beside Redact.
	Hide func(string)
	// Redact takes the secrets out of a text that is about to be logged or cut short.
	Redact func(string) string
	// Hidden are the texts that Redact takes out, and SecretValues the definition's secrets by their names. They are for a
	// handler that has something outlast the attempt.
	Hidden       []string
	SecretValues map[string]any
}

// Handler makes an attempt, and returns a value that encodes as JSON.
type Handler func(context.Context, *Request) (any, error)
