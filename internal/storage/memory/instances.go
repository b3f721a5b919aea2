package memory

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

type instance struct {
	storage.Instance
	place

	history        []appended
	inbox          []storage.Received // the messages past InboxSeen
	earlierRuns    []earlierRun
	keys           map[string]origin
	replies        map[string]reply
	retries        storage.Retries
	labels         []storage.Label
	unread         int
	statusPosition int64 // the position of the last message that was an order
}

// appended is one append, with the epoch in which it was written.
type appended struct {
	epoch int64
	data  []byte
}

// wasWrittenIn is false for an append that has expired.
func (a appended) wasWrittenIn(epoch int64) bool { return a.data != nil && a.epoch == epoch }

// Write implements storage.Store.
func (s *Store) Write(ctx context.Context, batch []storage.Write) ([]storage.Result, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	for i := range batch {
		if err := s.check(&batch[i]); err != nil {
			return nil, err
		}
	}
	results := make([]storage.Result, len(batch))
	tried := make(map[string]bool, len(batch))
	at := now()
	for i := range batch {
		w := &batch[i]
		if tried[w.ID] || s.locks[w.ID] != nil {
			results[i].Status = storage.Blocked
		} else {
			results[i] = s.write(w, at)
		}
		tried[w.ID] = true
	}
	return results, nil
}

// check returns an error for a write that could not be stored.
func (s *Store) check(w *storage.Write) error {
	var row *storage.Instance
	if in := s.instances[w.ID]; in != nil && in.passesFence(w) {
		row = &in.Instance
	}
	return cmp.Or(w.CheckLineIn(row), w.CheckOffers())
}

func (s *Store) write(w *storage.Write, at time.Time) storage.Result {
	switch {
	case w.Create:
		return s.create(w, at)
	case w.Reuse:
		return s.reuse(w, at)
	}
	return s.change(w, at)
}

func (s *Store) create(w *storage.Write, at time.Time) storage.Result {
	in := s.instances[w.ID]
	if in == nil {
		if !s.parentIsAsKnown(w) {
			return storage.Result{Status: storage.Fenced}
		}
		in = &instance{Instance: storage.Instance{ID: w.ID, Workflow: w.Workflow, Parent: w.Parent, Token: w.Token, Created: at}}
		in.labels = slices.Clone(w.Labels)
		s.takeTicket(w, at)
		s.instances[w.ID] = in
		return s.apply(in, w, at)
	}
	if in.Token == w.Token {
		return storage.Result{Status: storage.Repeated, InboxSent: in.InboxSent}
	}
	exists := storage.Result{Status: storage.Exists}
	if len(in.history) > 0 {
		exists.First = slices.Clone(in.history[0].data)
	}
	return exists
}

func (s *Store) parentIsAsKnown(w *storage.Write) bool {
	want := w.ParentRow
	if want == nil {
		return true
	}
	p := s.instances[want.ID]
	return p != nil && p.Token == want.Token && p.Epoch == want.Epoch && p.Seq == want.Seq
}

func (s *Store) takeTicket(w *storage.Write, at time.Time) {
	if w.Gate != "" {
		s.gate(w.Gate).join(storage.Ticket{ID: w.ID, Priority: w.Priority, Since: at})
	}
}

func (s *Store) reuse(w *storage.Write, at time.Time) storage.Result {
	in := s.instances[w.ID]
	switch {
	case in != nil && in.keys[w.Message.Key] != origin{}:
		return storage.Result{Status: storage.Repeated, InboxSent: in.InboxSent}
	case in == nil || !in.passesFence(w) || !s.parentIsAsKnown(w):
		return storage.Result{Status: storage.Fenced}
	case w.Final && in.overtakes(w):
		return storage.Result{Status: storage.Yielded, InboxSent: in.InboxSent}
	}
	in.Parent = w.Parent
	in.Epoch++
	s.takeTicket(w, at)
	return s.apply(in, w, at)
}

func (in *instance) passesFence(w *storage.Write) bool {
	return in.Token == w.Token && in.Epoch == w.Epoch && in.Owner == expectedOwner(w) && in.Seq == w.Seq
}

func (s *Store) change(w *storage.Write, at time.Time) storage.Result {
	in := s.instances[w.ID]
	switch {
	case in == nil || in.Token != w.Token:
		return storage.Result{Status: storage.Fenced}
	case len(w.Data) > 0 && !w.Claims && 0 <= w.Seq && w.Seq < in.Seq && in.history[w.Seq].wasWrittenIn(w.Epoch):
		return storage.Result{Status: storage.Repeated, InboxSent: in.InboxSent}
	case !in.passesFence(w):
		return storage.Result{Status: storage.Fenced}
	case w.Final && in.overtakes(w), in.refusesDirectCall(w):
		return storage.Result{Status: storage.Yielded, InboxSent: in.InboxSent}
	}
	return s.apply(in, w, at)
}

// overtakes reports whether there is a message to which a Final write must give way.
func (in *instance) overtakes(w *storage.Write) bool {
	unseen := in.InboxSent - max(w.InboxSeen, in.InboxSeen)
	if unseenEvents := int64(in.unread - w.Consumed); w.OutrunsEvents && unseen == unseenEvents {
		return false
	}
	return unseen > 0
}

func (s *Store) apply(in *instance, w *storage.Write, at time.Time) storage.Result {
	s.withdraw(in)
	if w.Claims {
		in.Epoch++
	}
	in.acceptDirectCall(w, at)
	if w.NewRun {
		in.noteEarlierRun(w, at)
		in.RunStart, in.Workflow = in.Seq, w.Workflow
	}
	in.replaceRetries(w)
	if len(w.Data) > 0 {
		in.history = append(in.history, appended{in.Epoch, slices.Clone(w.Data)})
		in.Seq++
		in.unread = max(in.unread-w.Consumed, 0)
	}
	in.addReplies(w.Replies, at)
	if w.Relabel {
		in.labels = slices.Clone(w.Labels)
	}
	taken := min(w.InboxSeen, in.InboxSent) - in.InboxSeen
	if taken > 0 {
		clear(in.inbox[:taken])
		in.inbox = in.inbox[taken:]
		in.InboxSeen += taken
	}
	s.recall(in, w.Recalls, at)
	if len(w.Data) > 0 || taken > 0 {
		s.makeOffers(in, w.Offers)
	}
	before := in.Status
	if w.Status != "" && in.statusPosition <= in.InboxSeen || w.Status.Overrides(in.Status) {
		in.Status, in.Summary = w.Status, w.Summary
	}
	if w.Progress {
		in.Losses = 0
	}
	in.Dirty, in.Updated, in.Gate, in.Version = in.Dirty && w.KeepsDirty, at, w.Gate, w.Version
	s.hold(in, w, before, at)
	if w.Message != nil {
		s.receive(in, w.Message, at)
	}
	return storage.Result{Status: storage.Applied, InboxSent: in.InboxSent}
}

// hold leaves an instance that was withdrawn where the write wants it. before is the status that the write found.
func (s *Store) hold(in *instance, w *storage.Write, before storage.Status, at time.Time) {
	switch wake := roundUp(w.Wake); {
	case w.Hold == storage.Keep && w.Owner != 0:
		s.assign(in, w.Owner)
	case w.Hold == storage.Refer:
		s.schedule(in, w.Lane, wake)
	case w.Hold == storage.Enqueue || len(in.inbox) > 0:
		s.schedule(in, in.Lane(), at)
	case w.Hold == storage.ParkUntil:
		s.schedule(in, in.LaneToSleepIn(before), wake)
	case w.Hold == storage.Throttle:
		s.schedule(in, w.Lane, wake)
	case w.Hold != storage.Retire:
		s.schedule(in, storage.Lanes, never)
	}
}

// Send implements storage.Store.
func (s *Store) Send(ctx context.Context, batch []storage.Message) ([]error, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	refusals := make([]error, len(batch))
	for i := range batch {
		refusals[i] = s.send(&batch[i])
	}
	return refusals, nil
}

func (s *Store) send(m *storage.Message) error {
	in := s.instances[m.ID]
	switch {
	case s.locks[m.ID] != nil:
		return storage.ErrLocked
	case in != nil && in.keys[m.Key] != origin{}:
		return nil
	case m.Report != nil:
		return s.sendReport(in, m)
	case in == nil:
		return storage.ErrNotFound
	}
	return s.deliver(in, m)
}

// deliver gives an instance a message that it has not had before, or returns its refusal.
func (s *Store) deliver(in *instance, m *storage.Message) error {
	switch {
	case !m.IsFor(&in.Instance):
		return storage.ErrOtherRun
	case !m.Suits(&in.Instance):
		return storage.ErrChanged
	case in.Status.Ended() && !m.Reopen:
		return storage.ErrFinished
	case m.MaxUnread > 0 && in.unread >= m.MaxUnread:
		return storage.ErrInboxFull
	}
	if err := storage.CheckLine(in.Workflow, m.MoveTo); err != nil {
		return err
	}
	s.receive(in, m, now())
	return nil
}

func (in *instance) addKey(key string, at time.Time, isKept bool) {
	if in.keys == nil {
		in.keys = map[string]origin{}
	}
	in.keys[key] = origin{kind: storage.MessageKeys, workflow: in.Workflow, at: at, isKept: isKept}
}

func (in *instance) addToInbox(data []byte, at time.Time) {
	in.InboxSent++
	in.inbox = append(in.inbox, storage.Received{Position: in.InboxSent, Sent: at, Data: slices.Clone(data)})
}

// receive puts a message in the inbox of an instance that does not refuse it.
func (s *Store) receive(in *instance, m *storage.Message, at time.Time) {
	in.addToInbox(m.Data, at)
	if m.Key != "" {
		in.addKey(m.Key, at, m.KeepsKey)
	}
	if m.MaxUnread > 0 {
		in.unread++
	}
	if m.SetsStatusOf(&in.Instance) {
		in.Status, in.Rollback, in.statusPosition = m.Status, "", in.InboxSent
	}
	if m.StartsRollback {
		in.statusPosition = in.InboxSent
	}
	if in.Owner == 0 {
		s.wake(in, m, at)
	}
}

// Get implements storage.Instances.
func (s *Store) Get(ctx context.Context, ids []string) ([]storage.Instance, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	var found []storage.Instance
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if in := s.instances[id]; in != nil {
			found = append(found, in.Instance)
		}
	}
	return found, nil
}

// Progress implements storage.Instances.
func (s *Store) Progress(ctx context.Context, ids []string) ([]storage.Progress, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	var found []storage.Progress
	for _, id := range ids {
		in := s.instances[id]
		if in == nil {
			continue
		}
		p := storage.Progress{ID: id, Status: in.Status, Seq: in.Seq}
		if in.Status == storage.Complete {
			p.Completion = slices.Clone(in.history[in.Seq-1].data)
		}
		found = append(found, p)
	}
	return found, nil
}

// History implements storage.Instances.
func (s *Store) History(ctx context.Context, id string, from, to int64) ([][]byte, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	appends := make([][]byte, max(to-from, 0))
	if in := s.instances[id]; in != nil {
		for seq := max(from, 0); seq < min(to, in.Seq); seq++ {
			appends[seq-from] = slices.Clone(in.history[seq].data)
		}
	}
	return appends, nil
}

// Inbox implements storage.Instances.
func (s *Store) Inbox(ctx context.Context, id string, after int64, limit int) ([]storage.Received, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	in := s.instances[id]
	if in == nil || after >= in.InboxSent || limit <= 0 {
		return nil, nil
	}
	rest := in.inbox[max(after-in.InboxSeen, 0):]
	messages := slices.Clone(rest[:min(limit, len(rest))])
	for i := range messages {
		messages[i].Data = slices.Clone(messages[i].Data)
	}
	return messages, nil
}

// Delete implements storage.Instances.
func (s *Store) Delete(ctx context.Context, instances []storage.Instance) (deleted []string, err error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	for _, want := range instances {
		if s.locks[want.ID] != nil {
			continue
		}
		if in := s.instances[want.ID]; in != nil && in.Token == want.Token && in.Seq == want.Seq && in.InboxSent == want.InboxSent && in.Gate == want.Gate {
			s.withdraw(in)
			s.unsubscribeAll(in.ID)
			s.offers.removeAllOf(in.ID)
			delete(s.instances, in.ID)
			deleted = append(deleted, in.ID)
		}
	}
	return deleted, nil
}
