package script

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/call"
)

// maxSecrets bounds the texts that are redacted from one interpreter's output. Each call may derive new ones.
const maxSecrets = 2000

// Limits bound a Pool.
type Limits struct {
	Interpreters int
	// Memory is the bytes that an interpreter may have after a call, and still be kept.
	Memory int64
	// Idle is how long an interpreter is kept with no call.
	Idle time.Duration
}

// Pool is the Runner that keeps interpreters warm. An interpreter runs one script, and one call at a time. It is kept
// only while nothing is left of its calls but the script's own variables.
type Pool struct {
	limits Limits
	log    *slog.Logger
	seats  *seats
	warned sync.Map // of a script's path and a reason
}

// interpreter is a warm process.
type interpreter struct {
	*process
	key     key
	sources sources
}

// key is the same for calls that may share an interpreter.
type key [sha256.Size]byte

// keyOf includes the secrets. A script may keep one and return it later, and only a call's own are taken out of its result.
func keyOf(s *Script, r *call.Request) key {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode([]any{s.path, s.program, r.SecretValues}) // they are all strings
	for _, entry := range environment() {
		fmt.Fprint(hash, entry, "\x00")
	}
	return key(hash.Sum(nil))
}

// NewPool returns a pool with no interpreters yet.
func NewPool(limits Limits, log *slog.Logger) *Pool {
	return &Pool{limits: limits, log: log, seats: newSeats(limits.Interpreters, limits.Idle)}
}

// Stop ends all interpreters, and waits for that. The pool can be used again.
func (p *Pool) Stop() {
	for _, in := range p.seats.interpreters() {
		in.end()
	}
}

// Run implements Runner.
func (p *Pool) Run(ctx context.Context, s *Script, r *call.Request) (any, error) {
	k := keyOf(s, r)
	seat, err := p.seats.take(ctx, k)
	if err != nil {
		return nil, err
	}
	defer p.seats.release(seat)

	if in := seat.interpreter; in != nil {
		if in.key == k && !in.hasEnded() && !in.sources.changed() {
			// An interpreter that does not begin the call has died or frozen while idle, which is not this attempt's fault.
			if x := p.call(ctx, in, r); x.begun {
				return in.outcome(ctx, x)
			}
		}
		in.end()
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	in := &interpreter{key: k, sources: sources{}}
	in.sources.add(time.Now(), s.path)
	if in.process, err = start(s, true, p.log); err != nil {
		return nil, err
	}
	p.seats.fill(seat, in)
	return in.outcome(ctx, p.call(ctx, in, r))
}

// call ends the interpreter afterwards, unless it is fit for another call.
func (p *Pool) call(ctx context.Context, in *interpreter, r *call.Request) progress {
	began := time.Now()
	x := in.call(ctx, r)
	switch {
	case x.report == nil, x.answer == nil, x.answer.kind == kindUnavailable, ctx.Err() != nil, in.hidden.count() > maxSecrets:
		in.end()
	case x.report.Spoiled != "":
		p.discard(ctx, in, x.report.Spoiled)
	case x.report.Memory > p.limits.Memory:
		p.discard(ctx, in, "took more than "+humanize.IBytes(uint64(p.limits.Memory)))
	default:
		in.sources.add(began, x.report.Files...)
	}
	return x
}

// discard ends an interpreter, and says once for each script and reason why its calls are slow.
func (p *Pool) discard(ctx context.Context, in *interpreter, reason string) {
	in.end()
	if _, said := p.warned.LoadOrStore([2]string{in.script.path, reason}, true); !said {
		p.log.Warn("saga: an interpreter is not kept warm, since its script "+reason, "script", in.script.name(), "instance", runtime.Step(ctx).InstanceID)
	}
}
