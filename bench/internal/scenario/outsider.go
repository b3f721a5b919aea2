package scenario

import (
	"context"
	"net/rpc"
	"net/rpc/jsonrpc"
	"time"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

// outsider is a process with no worker, which reaches this one's only through the database. It gets its orders through
// a pipe, and takes its times itself so that the pipe is no part of them. It ends with this process.
type outsider struct{ calls *rpc.Client }

// Span is when an outsider's call began and ended, on the machine's clock.
type Span struct{ Began, Ended time.Time }

// Delivery is an order to send an instance its events, one after another.
type Delivery struct {
	Workflow workload.Workflow
	Job      string
	Events   int
}

func (e Engine) outsiderRole() string { return e.Name + "-outsider" }

// startOutsider returns when the outsider has connected. The worker must have made the tables.
func (e Engine) startOutsider(ctx context.Context, spec trial.Spec) (outsider, error) {
	child, err := trial.Start(ctx, trial.Self, e.outsiderRole(), spec)
	if err != nil {
		return outsider{}, err
	}
	if err := child.Receive(new(struct{})); err != nil {
		return outsider{}, err
	}
	return outsider{jsonrpc.NewClient(child.Stream())}, nil
}

// errand runs an Errand to its end, and checks its result.
func (o outsider) errand(t workload.Task) (s Span, err error) {
	err = o.calls.Call("outsider.Errand", t, &s)
	return s, err
}

func (o outsider) send(d Delivery) (s Span, err error) {
	err = o.calls.Call("outsider.Send", d, &s)
	return s, err
}

func (e Engine) serveOutsider(ctx context.Context, spec trial.Spec, parent trial.Peer) error {
	client, err := e.Connect(ctx, spec.Address)
	if err != nil {
		return err
	}
	server := rpc.NewServer()
	if err := server.RegisterName("outsider", outsiderService{ctx, client}); err != nil {
		return err
	}
	if err := parent.Send(struct{}{}); err != nil {
		return err
	}
	server.ServeCodec(jsonrpc.NewServerCodec(parent.Stream()))
	return nil
}

// outsiderService carries out the orders, in the outsider's process.
type outsiderService struct {
	ctx    context.Context
	client Client
}

func (o outsiderService) Errand(t workload.Task, s *Span) error {
	s.Began = time.Now()
	err := execute(o.ctx, o.client, workload.Errand, t)
	s.Ended = time.Now()
	return err
}

func (o outsiderService) Send(d Delivery, s *Span) error {
	s.Began = time.Now()
	for number := range d.Events {
		if err := o.client.Send(o.ctx, d.Workflow, d.Job, number); err != nil {
			return err
		}
	}
	s.Ended = time.Now()
	return nil
}
