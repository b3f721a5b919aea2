package scenario

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

const (
	// untilParked is longer than saga keeps a waiting instance in memory.
	untilParked = 3 * time.Second
	// Rest is the least time for which a worker has had nothing to do before it is woken.
	Rest = time.Second
	// restJitter is the most that is added to Rest, so that wake-ups fall anywhere between two polls.
	restJitter = 200 * time.Millisecond
)

// WakeUps has the times from a call in another process until the body of the step that it leads to begins.
type WakeUps struct{ Starts, Events trial.Latencies }

// wakeUps wakes an idle worker with a start and with an event in turn, spec.Instances times each.
func (e Engine) wakeUps(ctx context.Context, spec trial.Spec) (WakeUps, error) {
	r, listeners, err := e.newIdleRig(ctx, spec)
	if err != nil {
		return WakeUps{}, err
	}
	var w WakeUps
	for _, l := range listeners {
		time.Sleep(Rest + rand.N(restJitter))
		byStart, err := r.wakeByStart()
		if err != nil {
			return WakeUps{}, err
		}
		time.Sleep(Rest + rand.N(restJitter))
		byEvent, err := r.deliver(l)
		if err != nil {
			return WakeUps{}, err
		}
		w.Starts, w.Events = append(w.Starts, byStart), append(w.Events, byEvent)
	}
	if err := finishAll(listeners); err != nil {
		return WakeUps{}, err
	}
	return w, r.journal.Verify((1 + listenerSteps) * len(listeners))
}

// newIdleRig returns a worker whose spec.Instances instances have each been waiting for an event for some seconds.
func (e Engine) newIdleRig(ctx context.Context, spec trial.Spec) (*rig, []listener, error) {
	r, err := e.newRig(ctx, spec)
	if err != nil {
		return nil, nil, err
	}
	listeners, err := r.startListeners(ctx, spec.Instances, 1)
	if err != nil {
		return nil, nil, err
	}
	time.Sleep(untilParked)
	return r, listeners, nil
}

func (r *rig) wakeByStart() (time.Duration, error) {
	t := workload.NewTask()
	step := r.watch(t, 0)
	call, err := r.outside.errand(t)
	if err != nil {
		return 0, err
	}
	began, err := step()
	return began.Sub(call.Began), err
}

// Idle is the server's CPU time when nothing is connected to it, and when an idle worker is, as shares of one core.
type Idle struct{ Alone, WithWorker float64 }

// idle watches the server for spec.Duration in each state. It then wakes the worker, to show that it was listening.
func (e Engine) idle(ctx context.Context, spec trial.Spec) (Idle, error) {
	load := func() float64 {
		meter := trial.StartMeter(spec)
		time.Sleep(spec.Duration)
		return meter().Server.Seconds() / spec.Duration.Seconds()
	}
	time.Sleep(untilParked) // the server gets as long to come to rest as it will with the worker
	alone := load()
	r, listeners, err := e.newIdleRig(ctx, spec)
	if err != nil {
		return Idle{}, err
	}
	idle := Idle{Alone: alone, WithWorker: load()}
	for _, l := range listeners {
		if _, err := r.deliver(l); err != nil {
			return Idle{}, err
		}
	}
	if err := finishAll(listeners); err != nil {
		return Idle{}, err
	}
	return idle, r.journal.Verify(listenerSteps * len(listeners))
}
