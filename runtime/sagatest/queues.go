package sagatest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/remote"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
)

// This file has what queues need in a test, where one worker both runs the workflows and serves their queues.

// unservedError says that an instance waits for an attempt which the test's worker will never take.
type unservedError struct {
	id    string
	route storage.Route
}

func (e unservedError) Error() string {
	what := "the step"
	if e.route.Undo {
		what = "the rollback"
	}
	return fmt.Sprintf("sagatest: the instance %q waits for %s %s on the queue %q, and nothing serves it there; "+
		"call the generated Serve… function of its type with env.Worker(), the handlers and %[4]q", e.id, what, e.route.Handler, e.route.Queue)
}

// noteOffer is told of each attempt that is put on a queue. One that is not served is no mistake yet, since the test may go on to
// serve it or to cancel it. But a test that waits for its own channel now ends in a deadlock, and only the log can say why.
func (e *Env) noteOffer(id string, route storage.Route) {
	if !e.serves(route) {
		e.core().Config.Logger.Warn(unservedError{id, route}.Error())
		e.host.announceUnserved()
	}
}

// checkServed fails the test if an instance, or a descendant that it waits for, has an attempt that nothing will take. An error
// would not be enough: many tests of a saga expect one, and would pass for the wrong reason.
func (e *Env) checkServed(ctx context.Context, id string) error {
	if e.findUnserved(ctx, id) == nil {
		return nil
	}
	select { // the worker may be about to withdraw it
	case <-time.After(time.Nanosecond):
	case <-ctx.Done():
		return nil
	}
	err := e.findUnserved(ctx, id)
	if err != nil {
		e.reportUnserved.Do(func() { e.t.Error(err) })
	}
	return err
}

// findUnserved ignores the store's errors. One in memory fails only when it is closed or the context has ended.
func (e *Env) findUnserved(ctx context.Context, id string) error {
	heads, _, _ := e.host.Routes(ctx, nil)
	if !slices.ContainsFunc(heads, func(head storage.RouteHead) bool { return !e.serves(head.Route) }) {
		return nil
	}
	for _, c := range e.host.all() {
		offers, _ := e.host.OffersOf(ctx, c.id)
		i := slices.IndexFunc(offers, func(o storage.StoredOffer) bool { return o.Holder == 0 && !e.serves(o.Route) })
		if i >= 0 && (c.id == id || slices.Contains(e.host.ancestorsOf(c.id), id)) {
			return unservedError{c.id, offers[i].Route}
		}
	}
	return nil
}

func (e *Env) serves(route storage.Route) bool {
	_, isServed := e.core().Registry.ServedAs(route)
	return isServed
}

// nextUnserved returns a channel that is closed when another attempt is put on a queue that is not served.
func (h *host) nextUnserved() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.unserved
}

func (h *host) announceUnserved() {
	h.mu.Lock()
	defer h.mu.Unlock()
	close(h.unserved)
	h.unserved = make(chan struct{})
}

// endLostClaims tells the instances whose attempts a crashed worker had taken. It is a chore of any real worker, but a test's
// worker does none, because they would make years of virtual time slow.
func (h *host) endLostClaims(ctx context.Context) {
	_ = remote.Sweep(ctx, hub.Open(h.handle)) // a store in memory fails only when it is closed or the context has ended
}

func (h *host) ClaimOffers(ctx context.Context, c storage.OfferClaim) ([]storage.ClaimedOffer, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.dead[c.Holder] {
		return nil, storage.ErrClosed
	}
	return h.Store.ClaimOffers(ctx, c)
}

// refuseDeadReports keeps a dead worker from reporting on the attempts that it had taken. It wraps the hub's Post, where the
// caller's context still tells such a report from the one that endLostClaims makes in the worker's name.
func (h *host) refuseDeadReports(post hub.SendFunc) hub.SendFunc {
	return func(ctx context.Context, m storage.Message) error {
		if m.Report != nil && ctx.Value(lifeKey{}) != nil && h.crashed(ctx) {
			return storage.ErrOfferGone
		}
		return post(ctx, m)
	}
}
