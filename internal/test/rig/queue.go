package rig

import (
	"context"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// On gives the step a queue, as queue= on its type does.
func (s *Step) On(queue string) *Step {
	s.Queue = queue
	return s
}

// Serve has a worker serve a queue with the rig's steps as they are now.
func (r *Rig) Serve(w *runtime.Worker, queue string) {
	for _, s := range r.steps {
		if !s.Unregistered {
			gen.Serve(w, s.Name, queue, nil, r.handlers(*s))
		}
	}
}

// QueueWorker starts a worker that has no workflow, and serves the queue. Rig.Client does not go through it.
func (r *Rig) QueueWorker(queue string, opts ...runtime.WorkerOption) *Worker {
	r.T.Helper()
	before := r.running()
	w := r.WorkerWith(func(w *runtime.Worker) { r.Serve(w, queue) }, opts...)
	r.change(func() { r.current = before })
	return w
}

// Offers returns an instance's attempts that are on queues.
func (r *Rig) Offers(id string) []storage.StoredOffer {
	r.T.Helper()
	offers, err := r.db.OffersOf(r.Ctx, id)
	r.Must(err)
	return offers
}

// AwaitOffer waits until an attempt at the handler is on its queue, whether or not a worker has it.
func (r *Rig) AwaitOffer(id, handler string) {
	r.T.Helper()
	r.Until("an offer of "+handler, func() bool {
		return slices.ContainsFunc(r.Offers(id), func(o storage.StoredOffer) bool { return o.Handler == handler })
	})
}

func (l *link) Routes(ctx context.Context, queues []string) ([]storage.RouteHead, time.Time, error) {
	l.inUse.RLock()
	defer l.inUse.RUnlock()
	if l.dead != nil {
		return nil, time.Time{}, l.dead
	}
	return l.Store.Routes(ctx, queues)
}

func (l *link) ClaimOffers(ctx context.Context, c storage.OfferClaim) (claimed []storage.ClaimedOffer, err error) {
	err = l.use(func() (err error) {
		claimed, err = l.Store.ClaimOffers(ctx, c)
		return err
	})
	return claimed, err
}

func (l *link) HeldOffers(ctx context.Context, holder int64) ([]storage.StoredOffer, error) {
	l.inUse.RLock()
	defer l.inUse.RUnlock()
	if l.dead != nil {
		return nil, l.dead
	}
	return l.Store.HeldOffers(ctx, holder)
}
