package sqlstore

import "github.com/sagagen/saga/internal/storage"

// effects is what a batch does to the tables.
type effects struct {
	tx  *conn
	now int64

	rows, changed                     []*row // all that were written, and those of them that were not created
	created, labels, tickets, appends insertion
	earlierRuns, replies, retries     insertion
	callKeys                          insertion
	taken                             exactKeys // the messages to remove
	droppedLabels                     []string  // a condition on saga_labels for each label to remove
	droppedRetries                    []string  // and on saga_retries
	offers                            offerEffects

	// messages and messageKeys are for the messages that come with writes. Most batches have none, and messages stays nil.
	messages    *arrivals
	messageKeys insertion
}

func newEffects(tx *conn, now int64) *effects {
	return &effects{
		tx: tx, now: now,
		// A plain INSERT, which fails if another creator has won since the ids were found free.
		created: tx.insertion(insertRows),
		labels:  tx.insertion("INSERT INTO saga_labels (id,digest,created_us) VALUES "),
		tickets: tx.insertion(tx.InsertNew + intoTickets),
		appends: tx.insertion("INSERT INTO saga_history (id,seq,epoch,part,size,data) VALUES "),

		earlierRuns: tx.insertion(tx.InsertNew + intoEarlierRuns),
		replies:     tx.insertion(tx.InsertNew + intoReplies),
		callKeys:    tx.insertion("INSERT" + intoMessageKeys),
		retries:     tx.insertion("INSERT INTO saga_retries (id,series,part,size,data) VALUES "),
		offers:      offerEffects{made: tx.insertion(insertOffers)},
	}
}

// add applies a write that has passed the fence.
func (e *effects) add(w pending) {
	r := w.row
	if w.Create {
		r = e.create(w.Write)
	} else {
		if w.Reuse {
			e.reuse(r, w.Write)
		}
		e.apply(r, w.Write)
		e.changed = append(e.changed, r)
		if w.Relabel {
			e.relabel(r, w.oldLabels, w.Labels)
		}
	}
	e.rows = append(e.rows, r)
	*w.result = storage.Result{Status: storage.Applied, InboxSent: r.InboxSent}
}

func (e *effects) create(w *storage.Write) *row {
	r := new(row)
	r.Instance = storage.Instance{ID: w.ID, Workflow: w.Workflow, Parent: w.Parent, Token: w.Token, Created: instant(e.now)}
	e.apply(r, w)
	r.stored = r.state
	e.created.add(r.values(e.created.next()))
	e.takeTicket(w)
	e.relabel(r, nil, w.Labels)
	return r
}

// takeTicket puts a run that is just beginning in line at its gate, if it has one.
func (e *effects) takeTicket(w *storage.Write) {
	if w.Gate != "" {
		e.tickets.add(e.tickets.next().ticket(storage.Ticket{Gate: w.Gate, ID: w.ID, Priority: w.Priority, Since: instant(e.now)}))
	}
}

func (e *effects) apply(r *row, w *storage.Write) {
	if w.Claims {
		r.Epoch++
	}
	if w.DirectCall != "" {
		e.acceptDirectCall(r, w)
	}
	if w.NewRun {
		e.noteEarlierRun(r, w)
		r.Workflow, r.RunStart = w.Workflow, r.Seq
	}
	if len(w.Data) > 0 {
		e.appends.addParts(w.Data, r.ID, r.Seq, r.Epoch)
		r.Seq++
		r.unread = max(r.unread-int64(w.Consumed), 0)
	}
	e.addReplies(r, w.Replies)
	e.replaceRetries(w)
	mayBeLateCopy := len(w.Data) == 0 && min(w.InboxSeen, r.InboxSent) <= r.InboxSeen
	for r.InboxSeen < min(w.InboxSeen, r.InboxSent) {
		r.InboxSeen++
		e.taken.add(r.ID, r.InboxSeen)
	}
	e.recall(r, w.Recalls)
	if !mayBeLateCopy {
		for i := range w.Offers {
			e.offers.add(r, &w.Offers[i])
		}
	}
	before := r.Status
	if w.Status != "" && r.statusPosition <= r.InboxSeen || w.Status.Overrides(r.Status) {
		r.Status, r.Summary = w.Status, w.Summary
	}
	if w.Progress {
		r.Losses = 0
	}
	r.Dirty, r.Updated, r.Gate, r.Version = r.Dirty && w.KeepsDirty, instant(e.now), w.Gate, w.Version
	e.hold(r, w, before)
	if w.Message != nil {
		e.receive(r, *w.Message)
	}
}

// hold says who has the instance after the write, or when it is due. before is the status that the write found.
func (e *effects) hold(r *row, w *storage.Write, before storage.Status) {
	r.Owner, r.due = 0, never
	switch {
	case w.Hold == storage.Keep && w.Owner != 0:
		r.Owner = w.Owner
	case w.Hold == storage.Refer:
		r.due = dueIn(w.Lane, microsOf(w.Wake))
	case w.Hold == storage.Enqueue || r.signalled():
		r.due = dueIn(r.Lane(), e.now)
	case w.Hold == storage.ParkUntil:
		r.due = dueIn(r.LaneToSleepIn(before), microsOf(w.Wake))
	case w.Hold == storage.Throttle:
		r.due = dueIn(w.Lane, microsOf(w.Wake))
	case w.Hold == storage.Retire:
		r.due = retired
	}
}

// receive puts a write's message, or a notice, in its instance's inbox.
func (e *effects) receive(r *row, m storage.Message) {
	if e.messages == nil {
		e.messages, e.messageKeys = newArrivals(e.tx, e.now), e.tx.insertion(e.tx.InsertNew+intoMessageKeys)
	}
	m.ID = r.ID
	key := keyOf(&m)
	e.messages.add(r, &m, key)
	if m.Key != "" {
		e.messageKeys.add(key.values(e.messageKeys.next()))
	}
}

// queue queues the statements for all the writes that were added.
func (e *effects) queue() {
	tx := e.tx
	e.created.queue()
	e.labels.queue()
	e.tickets.queue()
	tx.save(e.changed...)
	e.appends.queue()
	e.earlierRuns.queue()
	e.callKeys.queue()
	e.replies.queue()
	e.offers.queueOn(tx)
	if e.droppedRetries != nil {
		tx.deleteEach("saga_retries", "size>=0 AND ", e.droppedRetries)
		e.retries.queue()
	}
	if e.droppedLabels != nil {
		tx.deleteEach("saga_labels", "created_us>=0 AND ", e.droppedLabels)
	}
	if e.messages != nil {
		e.messageKeys.queue()
		e.messages.queue()
	}
	if e.taken.numbers != nil {
		tx.deleteEach("saga_inbox", "size>=0 AND ", e.taken.terms(tx.Backend, "position"))
	}
}
