package script

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/call"
)

const (
	// pipeDelay is how long output is still read after an interpreter has ended, if a process that it left has its pipes.
	pipeDelay = 250 * time.Millisecond
	// responseTime is how long a warm interpreter may take to begin a call, and to report once it has answered. One that
	// takes longer is frozen, or busy with what a call has left behind.
	responseTime = 2 * time.Second
)

// process is a running interpreter, with the processes that it has started. It takes one call at a time.
type process struct {
	script *Script
	warm   bool
	mode   mode
	marker string
	hidden secrets
	calls  int

	stdin          io.WriteCloser
	stdout, stderr *output
	group          *group
	// ended is closed once the group is killed and all output is read. exit is then the interpreter's error.
	ended chan struct{}
	exit  error

	mu     sync.Mutex
	latest *exchange
}

// exchange is what an interpreter has said about one request.
type exchange struct {
	number int
	// changed is signalled after each message.
	changed chan struct{}
	progress
}

type progress struct {
	err        error // why the request was not sent
	begun      bool
	answer     *message
	report     *report
	stderrDone bool
}

func start(s *Script, warm bool, log *slog.Logger) (*process, error) {
	p := &process{script: s, warm: warm, mode: s.language.cold, marker: rand.Text(), ended: make(chan struct{})}
	if warm {
		p.mode = s.language.warm
	}
	p.hidden.texts = map[string]bool{}
	log = log.With("script", s.name())
	p.stdout = newOutput(log, &p.hidden, p.marker, p.receive)
	p.stderr = newOutput(log.With("stream", "stderr"), &p.hidden, p.marker, p.receive)

	cmd := exec.Command(s.program, p.mode.arguments...)
	cmd.Dir, cmd.Env = filepath.Dir(filepath.Dir(s.path)), environment()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p.stdout, p.stderr, pipeDelay
	started := make(chan error)
	go p.supervise(cmd, started)
	if err := <-started; err != nil {
		return nil, call.Unavailable(fmt.Errorf("%s cannot be started: %w", s.name(), err))
	}
	return p, nil
}

// supervise starts the interpreter and waits for it, both on one goroutine, as a group requires.
func (p *process) supervise(cmd *exec.Cmd, started chan<- error) {
	var err error
	if p.stdin, err = cmd.StdinPipe(); err == nil {
		p.group, err = startGroup(cmd)
	}
	if started <- err; err != nil {
		return
	}
	p.exit = cmd.Wait()
	p.group.close()
	p.stdout.close()
	p.stderr.close()
	close(p.ended)
}

// end kills the interpreter and what it has started, and waits until its output is logged.
func (p *process) end() {
	p.group.kill()
	<-p.ended
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) receive(m message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	x := p.latest
	if x == nil || m.number != x.number {
		return
	}
	switch {
	case m.kind == kindBegun:
		x.begun = true
	case m.kind == kindAnswer, m.kind == kindUnavailable:
		x.answer = &m
	case m.kind == kindDone && len(m.body) == 0:
		x.stderrDone = true
	case m.kind == kindDone:
		r := &report{}
		if m.garbled || json.Unmarshal(m.body, r) != nil {
			r.Spoiled = "left something behind that prints"
		}
		x.report = r
	}
	select {
	case x.changed <- struct{}{}:
	default:
	}
}

// call sends a request. When it returns, either the process has ended, or the result has a report.
func (p *process) call(ctx context.Context, r *call.Request) progress {
	p.calls++
	request, err := encodeRequest(ctx, p.script, r, p.marker, p.calls)
	if err != nil {
		p.end()
		return progress{err: err}
	}
	x := &exchange{number: p.calls, changed: make(chan struct{}, 1)}
	p.mu.Lock()
	p.latest = x
	p.mu.Unlock()
	p.hidden.add(r.Hidden)
	p.stdout.begin(runtime.Step(ctx).InstanceID)
	p.stderr.begin(runtime.Step(ctx).InstanceID)
	go p.send(request)

	for {
		now := p.progressOf(x)
		if now.report != nil && now.stderrDone {
			return now
		}
		var overdue <-chan time.Time
		switch {
		case !now.begun && p.calls > 1:
			overdue = time.After(timeToBegin(ctx))
		case now.answer != nil && p.warm:
			overdue = time.After(responseTime)
		}
		select {
		case <-x.changed:
			continue
		case <-p.ended:
		case <-ctx.Done():
		case <-overdue:
			if p.progressOf(x) != now { // the worker itself was held up
				continue
			}
		}
		p.end()
		return p.progressOf(x)
	}
}

// timeToBegin leaves most of a call's timeout for the interpreter that replaces a frozen one.
func timeToBegin(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(responseTime, time.Until(deadline)/4)
	}
	return responseTime
}

// send ignores errors. They mean that the interpreter has ended, which call finds out by itself.
func (p *process) send(request []byte) {
	_, _ = p.stdin.Write(request)
	if !p.warm {
		_ = p.stdin.Close()
	}
}

func (p *process) progressOf(x *exchange) progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return x.progress
}

// outcome turns what call has returned into the result of the attempt.
func (p *process) outcome(ctx context.Context, x progress) (any, error) {
	name := p.script.name()
	switch {
	case x.err != nil:
		return nil, x.err
	case x.answer != nil:
		return p.read(x.answer)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case !x.begun:
		return nil, call.Unavailable(fmt.Errorf("%s needs %s or later, and %s is older or does not start: see the worker's log", name, p.mode.needs, p.script.program))
	}
	<-p.ended
	if p.exit != nil {
		return nil, fmt.Errorf("%s ended with no result: %w", name, p.exit)
	}
	return nil, fmt.Errorf("%s ended before its function returned", name)
}

func (p *process) read(answer *message) (any, error) {
	name := p.script.name()
	switch {
	case answer.tooLarge:
		return nil, runtime.NonRetryable(fmt.Errorf("%w: the result of %s is past the limit of 4 MiB", history.ErrTooLarge, name))
	case answer.garbled:
		return nil, runtime.NonRetryable(fmt.Errorf("the result of %s is lost, since a thread or a process that it left running printed into it", name))
	case answer.kind == kindUnavailable:
		var advice string
		_ = json.Unmarshal(answer.body, &advice) // it is a string, and it is whole
		return nil, call.Unavailable(fmt.Errorf("%s cannot be loaded: %s", name, p.hidden.redact(advice)))
	}
	return interpret(name, answer.body)
}
