package rig

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/remote"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// Worker is a running worker with a store handle of its own, like one in its own process.
type Worker struct {
	*runtime.Worker
	r     *Rig
	link  *link
	store *store.Store
	stop  func()
}

// Worker starts a worker with the rig's workflows, and returns once it has looked for work. Its lease is long, and it
// cancels its attempts as soon as it is stopped, unless the options say otherwise.
func (r *Rig) Worker(opts ...runtime.WorkerOption) *Worker {
	r.T.Helper()
	return r.WorkerWith(r.Register, opts...)
}

// WorkerWith is Worker for the workflows that register adds, in place of the rig's.
func (r *Rig) WorkerWith(register func(*runtime.Worker), opts ...runtime.WorkerOption) *Worker {
	r.T.Helper()
	return r.startWorker(&link{Store: r.db, r: r}, register, opts)
}

// InterceptedWorker is Worker with all its writes passed through f, the first included.
func (r *Rig) InterceptedWorker(f Interceptor, opts ...runtime.WorkerOption) *Worker {
	r.T.Helper()
	l := &link{Store: r.db, r: r}
	l.interceptor.Store(&f)
	return r.startWorker(l, r.Register, opts)
}

func (r *Rig) startWorker(l *link, register func(*runtime.Worker), opts []runtime.WorkerOption) *Worker {
	r.T.Helper()
	w := &Worker{r: r, link: l}
	w.store = (*store.Store)(hub.NewHandle(w.link))
	observer := runtime.ObserverFunc(func(_ context.Context, e runtime.HistoryEvent) {
		r.change(func() { r.observed = append(r.observed, e) })
	})
	w.Worker = runtime.NewWorker(w.store, append([]runtime.WorkerOption{
		runtime.WithLogger(r.logger()), runtime.WithObserver(observer), runtime.WithDrain(0), runtime.WithLease(time.Minute),
		Evicting(r.Forgetful),
	}, opts...)...)
	register(w.Worker)

	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- w.Run(ctx) }()
	w.stop = sync.OnceFunc(func() {
		r.change(func() {
			if r.current == w {
				r.current = nil
			}
		})
		cancel()
		if err := <-stopped; err != nil && !errors.Is(err, storage.ErrClosed) {
			r.T.Errorf("Run: %v", err)
		}
	})
	r.T.Cleanup(w.stop)
	r.Until("the worker to start", w.link.hasLooked.Load)
	r.change(func() { r.current = w })
	return w
}

// Stop shuts the worker down, and waits until it has drained.
func (w *Worker) Stop() { w.stop() }

// Crash makes it as if the worker had been killed and its lease had run out: nothing more of it reaches the database.
func (w *Worker) Crash() {
	w.r.T.Helper()
	w.link.cut(storage.ErrClosed)
	w.Expire()
	w.stop()
}

// Partition makes every further call of the worker that would change the database fail, as if the network were down.
func (w *Worker) Partition() { w.link.cut(errors.New("the network is down")) }

// Expire ends the worker's lease and frees its instances behind its back, as if it had been frozen for a while.
func (w *Worker) Expire() {
	w.r.T.Helper()
	w.r.Must(w.r.db.Deregister(w.r.Ctx, w.link.owner.Load()))
	for owned := []string{""}; len(owned) > 0; {
		_, err := w.r.db.Reap(w.r.Ctx)
		w.r.Must(err)
		owned, err = w.r.db.Owned(w.r.Ctx, w.link.owner.Load())
		w.r.Must(err)
	}
	w.r.Must(remote.Sweep(w.r.Ctx, hub.Open(hub.NewHandle(w.r.db))))
}

// Interceptor stands between a worker and Store.Write, which it may call as write.
type Interceptor func(batch []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error)

// Intercept passes the worker's writes through f from now on.
func (w *Worker) Intercept(f Interceptor) { w.link.interceptor.Store(&f) }

// link is a worker's connection to the database.
type link struct {
	storage.Store
	r           *Rig
	owner       atomic.Int64
	hasLooked   atomic.Bool
	interceptor atomic.Pointer[Interceptor]

	inUse sync.RWMutex
	dead  error
}

// cut returns once no call is under way.
func (l *link) cut(err error) {
	l.inUse.Lock()
	defer l.inUse.Unlock()
	l.dead = err
}

// use makes a call that changes the database, unless the worker has crashed.
func (l *link) use(call func() error) error {
	defer l.r.change(func() {})
	l.inUse.RLock()
	defer l.inUse.RUnlock()
	if l.dead != nil {
		return l.dead
	}
	return call()
}

func (l *link) Write(ctx context.Context, batch []storage.Write) ([]storage.Result, error) {
	write := func() (results []storage.Result, err error) {
		err = l.use(func() (err error) {
			results, err = l.Store.Write(ctx, batch)
			return err
		})
		return results, err
	}
	if f := l.interceptor.Load(); f != nil {
		return (*f)(batch, write)
	}
	return write()
}

func (l *link) Send(ctx context.Context, batch []storage.Message) (refusals []error, err error) {
	err = l.use(func() (err error) {
		refusals, err = l.Store.Send(ctx, batch)
		return err
	})
	return refusals, err
}

func (l *link) Delete(ctx context.Context, instances []storage.Instance) (deleted []string, err error) {
	err = l.use(func() (err error) {
		deleted, err = l.Store.Delete(ctx, instances)
		return err
	})
	return deleted, err
}

func (l *link) Pass(ctx context.Context, t storage.Ticket, limit int) (p storage.PassResult, err error) {
	err = l.use(func() (err error) {
		p, err = l.Store.Pass(ctx, t, limit)
		return err
	})
	return p, err
}

func (l *link) SwapSchedule(ctx context.Context, old int64, s storage.Schedule) (done bool, err error) {
	err = l.use(func() (err error) {
		done, err = l.Store.SwapSchedule(ctx, old, s)
		return err
	})
	return done, err
}

func (l *link) Release(ctx context.Context, owner int64, ids []string) error {
	return l.use(func() error { return l.Store.Release(ctx, owner, ids) })
}

func (l *link) Register(ctx context.Context, owner int64, lease time.Duration) (now time.Time, err error) {
	err = l.use(func() (err error) {
		l.owner.Store(owner)
		now, err = l.Store.Register(ctx, owner, lease)
		return err
	})
	return now, err
}

func (l *link) Renew(ctx context.Context, owner int64, lease time.Duration) (now time.Time, err error) {
	err = l.use(func() (err error) {
		now, err = l.Store.Renew(ctx, owner, lease)
		return err
	})
	return now, err
}

func (l *link) Heads(ctx context.Context, workflows []string) ([]storage.Head, time.Time, error) {
	if !l.hasLooked.Load() {
		defer l.r.change(func() { l.hasLooked.Store(true) })
	}
	l.inUse.RLock()
	defer l.inUse.RUnlock()
	if l.dead != nil {
		return nil, time.Time{}, l.dead
	}
	return l.Store.Heads(ctx, workflows)
}

func (l *link) Glance(ctx context.Context, owner int64, view storage.View) (storage.News, error) {
	l.inUse.RLock()
	defer l.inUse.RUnlock()
	if l.dead != nil {
		return storage.News{}, l.dead
	}
	return l.Store.Glance(ctx, owner, view)
}

func (l *link) Claim(ctx context.Context, owner int64, shares []storage.Share, places int) (claimed []storage.Claimed, err error) {
	err = l.use(func() (err error) {
		claimed, err = l.Store.Claim(ctx, owner, shares, places)
		return err
	})
	return claimed, err
}
