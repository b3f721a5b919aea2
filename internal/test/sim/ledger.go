package sim

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/memory"
)

// ledger is the checker's own account of what is durable and what has been done. The world's lock guards it.
type ledger struct {
	record
	store       *memory.Store
	sources     *library
	gracePeriod time.Duration

	lives    []*life
	current  map[string]*life // by id
	runs     map[string]*run  // by key
	messages []*message
	declared time.Time // when the schedule was first stored

	letters     map[int][]*message // by number
	lettersSent int                // from outside; those of workflows have far greater numbers
	sends       map[int]*op        // by the number of the letter
	handed      map[int]bool       // the letters that workflow code has been given
	unreplied   []*message         // the calls that the write at hand has settled

	hasOutdatedCode bool // some worker has had it
}

// life is one instance, from its creation to its deletion.
type life struct {
	id        string
	token     int64
	program   *program
	parent    *life
	runs      []*run
	deleted   bool // or its id is reused
	rowIsGone bool
	tended    bool
	pounced   time.Time
	// began is set when its first run does, and over when it first ends or is told to terminate.
	began, over, wasTerminated bool
	created, ended, retired    time.Time

	key           string // its concurrency key
	hasChangedKey bool

	offers map[int64]*offer // by key
	// roundBegan is when it was last claimed other than by a referral, and isReferred says that it has been by one since.
	roundBegan time.Time
	isReferred bool

	owner  int64
	lostBy map[int64]bool // sessions from which it was taken, and which have not written to it since

	inbox  []*message
	taken  int
	events []*message // those in the inbox, and the calls that have not gone through it

	labels []string // each value that its metadata has had

	readySince map[string]time.Time // by what it has to do
}

func (l *life) run() *run { return l.runs[len(l.runs)-1] }

// message is one that has reached an inbox.
type message struct {
	history.Event
	to   *life
	sent time.Time
	// What the instance was like when it came.
	run           *run
	position      int
	ended, failed bool
	cameAfterEnd  bool // also if a rollback had begun again since

	letter letter
	read   bool // a wait has taken it, or it was rejected or recorded as unread

	// For a call: its answer, its rejection, its record as unread, or the end that came while its function ran.
	outcome              *history.Event
	settled              time.Time
	wasHeard, wasGivenUp bool
}

var plainCodec = []history.Codec{codec{}}

func newLedger(db *memory.Store, sources *library, grace time.Duration) ledger {
	return ledger{
		record: record{began: time.Now(), reached: map[string]int{}}, store: db, sources: sources, gracePeriod: grace,
		current: map[string]*life{}, runs: map[string]*run{},
		letters: map[int][]*message{}, sends: map[int]*op{}, handed: map[int]bool{},
	}
}

// row returns the zero value if there is no such instance.
func (g *ledger) row(id string) storage.Instance {
	rows, err := g.store.Get(context.Background(), []string{id})
	if g.must(err); len(rows) == 0 {
		return storage.Instance{}
	}
	return rows[0]
}

func (g *ledger) delete(row storage.Instance) ([]string, error) {
	deleted, err := g.store.Delete(context.Background(), []storage.Instance{row})
	if l := g.current[row.ID]; l != nil && len(deleted) > 0 {
		for _, l := range g.lives {
			if l.id == row.ID {
				l.deleted, l.rowIsGone = true, true
			}
		}
		delete(g.current, row.ID)
		g.note("an operator", "deletes", row.ID, nil)
	}
	return deleted, err
}

func (g *ledger) claimed(by *process, row *storage.Claimed) {
	g.note(by.name, "claims", row.ID, nil)
	l := g.current[row.ID]
	if g.halted() {
		return
	}
	if l.isReferred = row.Lane.IsReferred(); !l.isReferred {
		l.roundBegan = time.Now()
	}
	if row.Dirty {
		l.lostBy[l.owner] = true
		for _, o := range l.run().ops {
			for _, c := range o.calls {
				g.reachIf(c.offer != nil && c.ended.IsZero() && c.offer.isOnQueue(), ownerReplaced)
				if c.orphaned.IsZero() && c.offer == nil {
					c.orphaned = time.Now()
				}
			}
		}
	}
	l.owner = row.Owner
}

func (g *ledger) received(from *process, id string, sent *storage.Message) {
	events, err := history.Decode(nil, sent.Data, plainCodec)
	if g.must(err); g.halted() {
		return
	}
	g.note(from.name, "sends to", id, events)
	l := g.current[id]
	if len(events) == 0 { // it only wakes an instance that is in line
		events = make([]history.Event, 1)
	}
	m := g.newMessage(from, l, &events[0])
	if m.Kind == history.WorkflowTerminated {
		l.over, l.wasTerminated = true, true
	}
	l.inbox, g.messages = append(l.inbox, m), append(g.messages, m)
}

func (g *ledger) newMessage(from *process, l *life, e *history.Event) *message {
	r := l.run()
	m := &message{Event: *e, to: l, sent: time.Now(), run: r, position: r.position, ended: r.end != nil, failed: r.count(undoFailed) > 0}
	if m.Kind == history.EventReceived {
		m.letter, m.cameAfterEnd = decode[letter](g, m.Payload), l.over
		g.checkArrival(from, m)
		l.events = append(l.events, m)
	}
	return m
}

// acceptDirectly accounts for a call that a write takes straight from its caller. It must overtake no message.
func (g *ledger) acceptDirectly(by *process, w *storage.Write, events []history.Event) {
	l, i := g.current[w.ID], slices.IndexFunc(events, func(e history.Event) bool {
		return e.Call == w.DirectCall || e.Kind == history.EventRejected && storage.CallKey(strconv.Itoa(decode[letter](g, e.Payload).Number)) == w.DirectCall
	})
	if i < 0 || l.taken < len(l.inbox) || l.run().end != nil {
		g.violate("order", "%s accepts a call that it does not record, or has messages, or has ended", w.ID)
		return
	}
	g.reachIf(!w.Claims, calledResident)
	g.reachIf(w.Claims, calledParked)
	call := events[i]
	call.Kind, call.Call = history.EventReceived, w.DirectCall
	g.newMessage(by, l, &call)
	l.owner = w.Owner
	if w.Claims {
		l.roundBegan, l.isReferred = time.Now(), false
	}
}

// wrote accounts for a write that has reached the store, where it found the row as before.
func (g *ledger) wrote(by *process, w *storage.Write, before storage.Instance, outcome storage.WriteStatus) {
	if outcome != storage.Applied || g.halted() {
		g.turnedAway(by, w, before, outcome)
		return
	}
	var events []history.Event
	if w.Data != nil {
		var err error
		events, err = history.Decode(nil, w.Data, plainCodec)
		g.must(err)
	}
	g.note(by.name, holds[w.Hold], w.ID, events)
	switch {
	case g.halted():
	case w.Create:
		g.create(w, &events[0])
	case !passesFence(w, &before):
		g.violate("fence", "%s has written to %s, which it had lost", by.name, w.ID)
	case w.Reuse:
		g.reuse(w, &events[0])
	case w.DirectCall != "":
		g.acceptDirectly(by, w, events)
	}
	l := g.current[w.ID]
	if !g.halted() && len(l.runs) > 0 {
		l.run().positionBefore = l.run().position
		l.run().isArriving = slices.ContainsFunc(events, func(e history.Event) bool { return e.Kind == history.WorkflowMoved })
		g.storedRetries(by, l.run(), w.Retries)
	}
	for i := 0; i < len(events) && !g.halted(); i++ {
		g.reached[events[i].Kind.String()]++
		if events[i].Kind == history.WorkflowStarted {
			g.begin(l, &events[i])
		} else if g.check(by, l.run(), &events[i]); !g.halted() {
			g.checkRaces(l, &events[i], int(w.InboxSeen))
			g.apply(l.run(), &events[i])
			if !l.over && l.run().end != nil && !l.run().endedWith(history.WorkflowContinued) {
				l.over, l.ended = true, time.Now()
			}
		}
	}
	if g.halted() {
		return
	}
	g.checkReplies(w)
	g.checkState(l)
	g.checkRefusal(l, w, &before, events)
	g.noteReferral(by, l, w, events)
	g.storedOffers(by, l, w, &before)
	if w.Message != nil {
		g.reachIf(w.Create, startedBySend)
		g.received(by, w.ID, w.Message)
	}
	if w.Hold == storage.Retire {
		l.retired = time.Now()
	}
	g.reachIf(w.Hold == storage.Throttle, throttled)
	delete(l.lostBy, w.Owner)
	if seen := int(w.InboxSeen); seen > l.taken {
		g.checkTaken(l, l.inbox[l.taken:min(seen, len(l.inbox))])
		l.taken = min(seen, len(l.inbox))
	}
	g.checkOffers(l)
}

func passesFence(w *storage.Write, row *storage.Instance) bool {
	if row.Token != w.Token || row.Epoch != w.Epoch || row.Seq != w.Seq {
		return false
	}
	if w.Claims {
		return row.Owner == 0 && !row.Dirty
	}
	return row.Owner == w.Owner
}

var holds = map[storage.Hold]string{
	storage.Keep: "writes", storage.Enqueue: "writes and enqueues", storage.ParkUntil: "writes and parks for a time",
	storage.Park: "writes and parks", storage.Retire: "writes and retires", storage.Throttle: "writes and throttles",
	storage.Refer: "writes and refers",
}

// The ways in which a write meets the fence.
const (
	fencedTaken   = "a write to an instance that was taken"
	fencedDeleted = "a write to an instance that was deleted"
	fencedReused  = "a write to an id that was reused"
	repeated      = "a write that had landed before"
	yielded       = "an ending that yielded to a message"
)

func (g *ledger) turnedAway(by *process, w *storage.Write, before storage.Instance, outcome storage.WriteStatus) {
	var what string
	switch {
	case outcome == storage.Repeated && w.Reuse:
		what = reuseRepeated
	case outcome == storage.Repeated:
		what = repeated
	case outcome == storage.Yielded && w.DirectCall != "":
		what = directRefused
	case outcome == storage.Yielded:
		what = yielded
	case outcome != storage.Fenced:
		return
	case before.Token == 0:
		what = fencedDeleted
	case before.Token != w.Token:
		what = fencedReused
	default:
		what = fencedTaken
	}
	g.reached[what]++
	g.note(by.name, "makes "+what+":", w.ID, nil)
}

func (g *ledger) create(w *storage.Write, start *history.Event) {
	if g.runs[start.Key] != nil {
		g.violate("fence", "%s has ended or was deleted, and a repeat of its start has brought it back with the same keys", w.ID)
		return
	}
	in := decode[input](g, start.Payload)
	l := &life{id: w.ID, token: w.Token, program: g.sources.programs[in.Program], owner: w.Owner, lostBy: map[int64]bool{}}
	l.created, l.roundBegan, l.offers = time.Now(), time.Now(), map[int64]*offer{}
	g.checkOverlap(l)
	g.lives, g.current[w.ID] = append(g.lives, l), l
}

func (g *ledger) begin(l *life, start *history.Event) {
	if g.runs[start.Key] != nil || len(l.runs) > 0 && !l.run().endedWith(history.WorkflowContinued) {
		g.violate("history", "%s starts a run out of place", l.id)
	}
	r := &run{life: l, start: start}
	g.setKey(l, start)
	if r.label = start.Metadata[metadataKey]; len(l.runs) > 0 { // a child inherits it
		r.metadata, r.label = l.run().metadata, l.run().label
		if start.Metadata[metadataKey] != r.label && r.label != "" {
			g.violate("state", "%s has lost its metadata as it continued", l.id)
		}
	}
	l.runs, g.runs[start.Key] = append(l.runs, r), r
	if parent := g.runs[start.Link]; parent != nil && len(l.runs) == 1 {
		if o := parent.op(start.Op); o == nil || o.Kind != history.ChildStarted || o.child != nil {
			g.violate("durable start", "%s exists, and its parent has not started it", l.id)
		} else {
			o.child, l.parent = l, parent.life
		}
	}
}
