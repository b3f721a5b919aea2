package ledger

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
)

// moves is how many things happen to each program, before all is mended.
const moves = 20

// sabotage is a fault that is planted between the product and the rules, to show that they can fail.
type sabotage struct {
	shows                 map[runtime.EffectState]runtime.EffectState
	forces, dropsRevision bool
}

// world is one seed's program, workers and operator.
type world struct {
	*rig.Rig
	*ledger
	program  *program
	defs     *serverless.Definitions
	sabotage sabotage
	dice     *rand.Rand

	// worker has the workflows, and server serves the queue. Each is nil while it is down.
	worker, server *rig.Worker
	verifier       *worker.Core
	reader         *runtime.Admin

	cache     map[string]*cachedView
	lastSeen  map[string]string
	skips     map[skip]bool
	restarted map[string]bool
	freed     map[string]bool
	seen      map[string]int // how often each action and each state has come up
}

func newWorld(r *rig.Rig, seed uint64, s sabotage) *world {
	w := &world{
		Rig: r, ledger: newLedger(seed), program: newProgram(seed), sabotage: s, dice: rand.New(rand.NewPCG(seed, 3)),
		reader: runtime.NewAdmin(r.Store()), cache: map[string]*cachedView{}, lastSeen: map[string]string{},
		skips: map[skip]bool{}, restarted: map[string]bool{}, freed: map[string]bool{}, seen: map[string]int{},
	}
	if r.Forgetful { // the same program meets another operator
		w.dice = rand.New(rand.NewPCG(seed, 4))
	}
	declareSagas(r, w.program, w.ledger)
	w.defs = loadDefinitions(r, w.program, w.ledger)
	idle := runtime.NewWorker(r.Store(), runtime.WithLogger(slog.New(slog.DiscardHandler)))
	w.register(idle)
	w.verifier = worker.Open((*worker.Worker)(idle))
	return w
}

func (w *world) register(to *runtime.Worker) {
	if w.Register(to); w.defs != nil {
		w.Must(w.defs.Register(to))
	}
}

func (w *world) startWorkers() {
	opts := []runtime.WorkerOption{runtime.WithGrace(time.Second), runtime.WithPollInterval(200 * time.Millisecond)}
	if w.worker == nil {
		w.worker = w.WorkerWith(w.register, opts...)
	}
	if w.server == nil {
		w.server = w.QueueWorker(queue, opts...)
	}
}

// disturb stops or crashes a worker.
func (w *world) disturb() {
	victim, name := &w.worker, "the worker"
	if w.chance(30) {
		victim, name = &w.server, "the queue's worker"
	}
	if *victim == nil {
		return
	}
	crashes := w.chance(50)
	if w.locked(func() { w.note("%s ends (crashes: %t)", name, crashes) }); crashes {
		(*victim).Crash()
	} else {
		(*victim).Stop()
	}
	*victim = nil
}

func (w *world) play() {
	w.startWorkers()
	var input any = strconv.Itoa(0)
	root := w.program.nodes[0]
	if root.kind == definition {
		input = object{}
	}
	_, err := w.Client().Start(w.Ctx, root.name, input, runtime.WithID("root"))
	w.Must(err)
	if w.chance(40) { // otherwise few programs would get to their ends undisturbed
		w.settle()
	}
	var sights []sight
	for range moves {
		if w.program.isLineage && w.chance(70) {
			time.Sleep(3 * time.Second)
		}
		time.Sleep(pick[time.Duration](w.dice, 0, 0, 20, 70, 150, 400, 1500) * time.Millisecond)
		now := w.check()
		if len(now) == 0 || w.hasComplaints() {
			break
		}
		sights = append(sights, now)
		switch seen := pick(w.dice, now, now, now, pick(w.dice, sights...)); {
		case (w.worker == nil || w.server == nil) && w.chance(35):
			w.locked(func() { w.note("the workers start") })
			w.startWorkers()
		case w.chance(8):
			w.disturb()
		default:
			w.act(w.choose(pick(w.dice, seen[0], pick(w.dice, seen...), pick(w.dice, seen...))), now)
		}
	}
	if !w.hasComplaints() {
		w.mend()
	}
}

func (w *world) hasComplaints() (has bool) {
	w.locked(func() { has = len(w.complaints) > 0 })
	return has
}

// settle waits until all instances are at rest, or for longer than that can take unless something holds one up.
func (w *world) settle() sight {
	for pause := 250 * time.Millisecond; ; pause += pause / 2 {
		time.Sleep(pause)
		if s := w.check(); s.isAtRest() || pause > 30*time.Second {
			return s
		}
	}
}

// mend ends the outage, and settles every effect with what is offered for it. That must always be possible.
func (w *world) mend() {
	w.locked(func() { w.outage = 0; w.note("all is mended") })
	w.startWorkers()
	for range 200 {
		s := w.check()
		for _, v := range s {
			if !v.Status.Ended() {
				_ = w.Admin().Resume(w.Ctx, v.ID) // it may just have ended
			}
		}
		if !s.isAtRest() {
			s = w.settle()
		}
		i := slices.IndexFunc(s, func(v *view) bool { return !v.isAtRest || v.Unsettled() })
		switch {
		case w.hasComplaints():
			return
		case i < 0:
			for _, v := range s {
				w.verify(v)
			}
			return
		case !s.isAtRest():
			if !w.freeOrphans(s) {
				w.locked(func() { w.complain("not all instances come to an end: %s", s) })
			}
		default:
			w.settleOne(s, s[i])
		}
	}
	w.locked(func() { w.complain("the effects cannot be settled") })
}

// freeOrphans cancels the instances that wait for a parent's rollback which will not come by itself, or for a child that was deleted
// by force. It reports whether there were any.
func (w *world) freeOrphans(s sight) (found bool) {
	for _, v := range s {
		parent := s.find(v.Parent)
		isOrphan := v.Parent != "" && (parent == nil || parent.Status.Ended() || w.restarted[parent.ID])
		isBereaved := slices.ContainsFunc(v.effects, func(e *effect) bool { return e.Child != "" && e.child == nil })
		if !v.Status.Ended() && (isOrphan || isBereaved) && !w.freed[v.ID] {
			found, w.freed[v.ID] = true, true
			w.act(&order{action: "Cancel", view: v}, s)
		}
	}
	return found
}

func (w *world) settleOne(s sight, v *view) {
	e := v.effects[slices.IndexFunc(v.Effects, func(e runtime.Effect) bool { return e.State.Unsettled() })]
	o := &order{action: "SkipStep", view: v, effect: e}
	if e.CanRetry && w.chance(50) {
		o.action = "RetryStep"
	} else if e.CanUndo && w.chance(50) {
		o.action = "UndoStep"
	}
	w.act(o, s)
}

func (w *world) verify(v *view) {
	if err := w.verifier.Verify(v.ID, slices.Clone(v.events)); err != nil {
		w.locked(func() { w.complain("the history of %s does not replay: %v", v.ID, err) })
	}
}
