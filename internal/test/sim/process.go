package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/store"
)

// process is one program with a connection to the store, from its start to its end. It may run a worker.
type process struct {
	*world
	role
	name    string
	version string
	// isPassing says that it is stopped once the faults have, and beganClosed that its version was closed before it started.
	isPassing, beganClosed bool
	outdated               bool // its code is from before the patches
	shared                 *hub.Hub
	client                 runtime.Client
	admin                  *runtime.Admin
	cancel                 context.CancelFunc

	// The world's lock guards the rest.
	hasLooked          bool      // for work
	published          time.Time // when its present lease was first known to be listed with its workflows
	stopped            time.Time
	dead               bool
	session            int64
	leaseEnds          time.Time
	thaws, reconnects  time.Time
	unstalls           time.Time // until then its calls to the store are held up, while its bodies run
	codecHeals         time.Time
	codecHasEverFailed bool
}

func (w *world) newProcess(name string, polls bool) (*process, *store.Store) {
	p := &process{world: w, name: name, cancel: func() {}}
	newHandle := hub.NewLocalHandle
	if polls {
		newHandle = hub.NewHandle
	}
	handle := newHandle(&link{p: p})
	p.shared = hub.Open(handle)
	p.shared.WrapCommit(p.stagger)
	p.shared.WrapPost(p.staggerPosts)
	st := (*store.Store)(handle)
	p.client, p.admin = runtime.NewClient(st, p.codecOption()), runtime.NewAdmin(st, p.codecOption())
	return p, st
}

// stagger delays each commit as it begins and as it ends. Callers that would otherwise race then go in an order that
// the seed decides.
func (p *process) stagger(commit hub.CommitFunc) hub.CommitFunc {
	return func(ctx context.Context, w storage.Write) (storage.Result, error) {
		p.delay(w.ID, "", w.Token)
		defer p.delay(w.ID, "", w.Token)
		return commit(ctx, w)
	}
}

func (p *process) staggerPosts(post hub.SendFunc) hub.SendFunc {
	return func(ctx context.Context, m storage.Message) error {
		p.delay(m.ID, m.Key+string(m.Data), 0)
		defer p.delay(m.ID, m.Key+string(m.Data), 0)
		return post(ctx, m)
	}
}

func (p *process) delay(id, key string, token int64) {
	d := p.roll(id).fork(key, token)
	time.Sleep(d.between(1, 100*time.Microsecond))
}

func (p *process) codecOption() runtime.ClientOption {
	if !p.sealed {
		return runtime.WithCodec()
	}
	return runtime.WithCodec(codec{p})
}

// staff keeps a worker in one place: whenever its process has stopped or crashed, another starts a little later.
func (w *world) staff(ctx context.Context, place int) {
	for n := 1; ; n++ {
		name := fmt.Sprintf("worker%d.%d", place, n)
		d := w.roll(name)
		pause := d.between(1, oneOf(&d, 10*time.Millisecond, 2*time.Second))
		if n == 1 && w.roles[place].startsLate {
			pause = d.between(1, time.Until(w.calm))
		} else if n == 1 {
			pause /= 1000
		}
		if backoff.Sleep(ctx, pause) != nil {
			return
		}
		<-w.boot(ctx, place, name, &d).Done()
	}
}

// boot starts a worker, and returns a context that ends when it is told to stop.
func (w *world) boot(ctx context.Context, place int, name string, d *dice) context.Context {
	p, st := w.newProcess(name, w.polling)
	p.chooseCode(place, d)
	opts := []runtime.WorkerOption{
		p.codecOption(), runtime.WithLogger(slog.New(slog.DiscardHandler)),
		runtime.WithLease(lease), runtime.WithGrace(w.grace), runtime.WithDrain(w.drain),
		runtime.WithMaxInstances(w.maxInstances), runtime.WithMaxRunningAttempts(w.maxAttempts),
		w.stepLimit, rig.Evicting(w.forgetful),
	}
	if p.version != "" {
		opts = append(opts, runtime.WithVersion(p.version))
	}
	run := runtime.NewWorker(st, opts...)
	if p.runsWorkflows {
		p.register(run)
	}
	if p.queues != nil {
		gen.Serve(run, "Steps", "", p.queues, p.handlers(true))
	}
	p.client = run.Client()
	ctx, p.cancel = context.WithCancel(ctx)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.workers[place], w.hasOutdatedCode = p, w.hasOutdatedCode || p.outdated
	p.beganClosed = w.isClosed
	w.note(name, "starts", fmt.Sprintf("%s %+v outdated:%t", p.version, p.role, p.outdated), nil)
	w.goroutines.Go(func() {
		err := run.Run(ctx)
		w.mu.Lock()
		defer w.mu.Unlock()
		if err != nil && !p.dead && !w.halted() {
			w.violate("liveness", "%s gave up: %v", name, err)
		}
	})
	return ctx
}

// register gives a worker the workflows and the schedule.
func (p *process) register(run *runtime.Worker) {
	handlers := p.handlers(false)
	for _, wf := range p.workflowsInUse() {
		own := *wf
		own.Events = p.listedEvents(p.outdated)
		gen.Register(run, &own, p.interpret, handlers)
	}
	if prog := p.scheduled; prog != nil {
		s := runtime.Schedule{Name: "s", When: runtime.Every(time.Second), AllowOverlap: p.overlapping, Missed: runtime.MissedAll, MaxMissed: 100}
		if err := gen.Schedule(run, prog.workflow, s, prog.input(), nil); err != nil {
			panic(err)
		}
	}
}

// roll returns dice for something that this process does now.
func (p *process) roll(what string) dice { return p.world.roll(what).fork(p.name, 0) }

// pass takes a short time of its own, and then as long as the process is frozen.
func (p *process) pass(d *dice) {
	time.Sleep(d.between(1, 200*time.Microsecond))
	p.thaw(d)
}

func (p *process) thaw(d *dice) { p.outlast(&p.thaws, d) }

// outlast sleeps until a time that the world's lock guards, and that may be put off meanwhile.
func (p *process) outlast(until *time.Time, d *dice) {
	for {
		p.mu.Lock()
		left := time.Until(*until)
		p.mu.Unlock()
		if left <= 0 {
			return
		}
		time.Sleep(left + d.between(1, time.Millisecond))
	}
}

// stop, crash, freeze and evict are called with the lock held.

func (p *process) stop() {
	if p.cancel(); p.stopped.IsZero() {
		p.stopped = time.Now()
	}
}

func (p *process) crash() {
	p.dead = true
	p.stop()
}

// freeze holds up the process's bodies and its calls to the store, on their way out and back. One that is on its way
// out arrives afterwards, whatever has become of its context: that is how a frozen writer meets the fence.
func (p *process) freeze(d *dice) {
	if p.thaws.Before(time.Now()) {
		p.thaws = time.Now().Add(d.between(lease/10, 3*lease))
	}
}

// evict ends the worker's lease behind its back, as a jump of the store's clock would. It works on, unaware.
func (p *process) evict() {
	p.must(p.db.Deregister(context.Background(), p.session))
	_, err := p.db.Reap(context.Background())
	p.must(err)
	p.signalOthers(p)
}

var errCodec = errors.New("the codec's key service is away")

// codec changes nothing, and fails while its process's key service is away. With no process it never does.
type codec struct{ p *process }

func (codec) Name() string                         { return "plain" }
func (c codec) Encode(data []byte) ([]byte, error) { return c.Decode(data) }

func (c codec) Decode(data []byte) ([]byte, error) {
	if c.p == nil {
		return data, nil
	}
	c.p.mu.Lock()
	defer c.p.mu.Unlock()
	if time.Now().Before(c.p.codecHeals) {
		c.p.codecHasEverFailed = true
		return nil, errCodec
	}
	return data, nil
}
