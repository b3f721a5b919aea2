package hub

import (
	"context"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// The pause between two polls for replies is a share of the time for which the newest caller has waited, within the bounds
// for endings. Polling so adds little to a quick call, and costs little during a slow one.
const pausesPerWait = 10

// replies tells callers what has become of their calls. A worker in this process announces the replies that it writes. One
// goroutine polls the store for those that may come, or may have come, from anywhere else.
type replies struct {
	store      storage.Calls
	remote     bool // see Hub.Remote
	isResident func(id string) bool

	mu      sync.Mutex
	callers map[string]map[*Caller]struct{} // by the id of the instance
	polling bool
	hurry   chan struct{} // tells the poller that its callers have changed
}

func newReplies(store storage.Calls, remote bool, isResident func(id string) bool) *replies {
	return &replies{store: store, remote: remote, isResident: isResident, callers: map[string]map[*Caller]struct{}{}}
}

// Answer is what a caller has waited for. Exactly one of its fields counts: Reply or Err if it is not nil, and otherwise Stored.
type Answer struct {
	Reply  *history.Reply       // from a worker in this process
	Stored storage.CallProgress // from the store; it is not Pending
	Err    error
}

// Caller waits for the reply to one call.
type Caller struct {
	replies *replies
	call    storage.Call
	answer  chan Answer

	// The lock of replies guards the rest. sent is zero until the store has the call.
	sent time.Time
	// needsPoll says that the call's fate may be in the store without having been announced to this caller.
	needsPoll bool
}

// ExpectReply must come before the call is sent, so that no announcement is missed. isNew says that the call's key cannot have
// been used before. The caller must be closed.
func (r *replies) ExpectReply(call storage.Call, isNew bool) *Caller {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &Caller{replies: r, call: call, answer: make(chan Answer, 1), needsPoll: !isNew || !r.willAnnounce(call.ID)}
	if r.callers[call.ID] == nil {
		r.callers[call.ID] = map[*Caller]struct{}{}
	}
	r.callers[call.ID][c] = struct{}{}
	return c
}

// willAnnounce reports whether only this process can write to the instance, until recheck is next called for it.
func (r *replies) willAnnounce(id string) bool { return !r.remote || r.isResident(id) }

// Wait is called once the store has accepted the call. If ctx ends first, the answer has its error.
func (c *Caller) Wait(ctx context.Context) Answer {
	r := c.replies
	r.mu.Lock()
	if c.sent = time.Now(); c.needsPoll && len(c.answer) == 0 {
		r.pollSoon()
	}
	r.mu.Unlock()
	select {
	case answer := <-c.answer:
		return answer
	case <-ctx.Done():
		return Answer{Err: ctx.Err()}
	}
}

// Close ends the wait.
func (c *Caller) Close() {
	r := c.replies
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remove(c)
	if r.polling && len(r.callers) == 0 {
		nudge(r.hurry)
	}
}

// remove is called with the lock held. It reports whether the caller was still waiting.
func (r *replies) remove(c *Caller) bool {
	callers := r.callers[c.call.ID]
	_, wasWaiting := callers[c]
	if delete(callers, c); len(callers) == 0 {
		delete(r.callers, c.call.ID)
	}
	return wasWaiting
}

// tell is called with the lock held.
func (r *replies) tell(c *Caller, answer Answer) {
	if r.remove(c) {
		c.answer <- answer
	}
}

// AnnounceReplies gives an instance's callers the replies that have become durable.
func (r *replies) AnnounceReplies(id string, list []history.Reply) {
	if len(list) == 0 {
		return
	}
	byKey := make(map[string]history.Reply, len(list))
	for _, reply := range list {
		if _, hasOne := byKey[reply.Call]; !hasOne {
			byKey[reply.Call] = reply
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.callers[id] {
		if reply, ok := byKey[c.call.Key]; ok {
			r.tell(c, Answer{Reply: &reply})
		}
	}
}

// recheck has the store asked about an instance's calls. The instance has left this process, has ended or has been deleted.
func (r *replies) recheck(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.callers[id] {
		if c.needsPoll = true; !c.sent.IsZero() {
			r.pollSoon()
		}
	}
}

// pollSoon starts the poller, or hurries the one that is running. It is called with the lock held.
func (r *replies) pollSoon() {
	if r.polling {
		nudge(r.hurry)
		return
	}
	r.polling, r.hurry = true, make(chan struct{}, 1)
	go r.poll(r.hurry)
}

// poll runs while some caller needs it. If no other process uses the store, it pauses only after a failure.
func (r *replies) poll(hurry <-chan struct{}) {
	var (
		rest, pause time.Duration // hurry cuts only the pause short
		err         error
	)
	for {
		if r.remote || err != nil {
			rest = min(max(minEndingPoll, rest), maxEndingPoll)
			time.Sleep(rest)
			select {
			case <-hurry:
			case <-time.After(min(pause, maxEndingPoll) - rest):
			}
			select {
			case <-hurry: // it has come with the end of the pause, and this poll answers it
			default:
			}
		}
		callers, newest := r.takeDue()
		if callers == nil {
			return
		}
		began := time.Now()
		err = r.ask(callers)
		rest, pause = restFactor*time.Since(began), time.Since(newest)/pausesPerWait
	}
}

// takeDue returns the callers to ask the store about, and when the newest of them was sent. If it returns none, the poller must
// end. This query is the last for a caller whose reply, if it comes later, will be announced.
func (r *replies) takeDue() (due []*Caller, newest time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, callers := range r.callers {
		for c := range callers {
			if !c.needsPoll || c.sent.IsZero() {
				continue
			}
			due, c.needsPoll = append(due, c), !r.willAnnounce(id)
			if c.sent.After(newest) {
				newest = c.sent
			}
		}
	}
	r.polling = due != nil
	return due, newest
}

// ask makes one query, and answers the callers whose calls are no longer pending.
func (r *replies) ask(callers []*Caller) error {
	var calls []storage.Call
	indexOf := make(map[storage.Call]int, len(callers))
	for _, c := range callers {
		if _, isListed := indexOf[c.call]; !isListed {
			indexOf[c.call], calls = len(calls), append(calls, c.call)
		}
	}
	progress, err := r.store.Replies(context.Background(), calls)

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range callers {
		switch i := indexOf[c.call]; {
		case storage.IsRefusal(err):
			r.tell(c, Answer{Err: err})
		case err != nil:
			c.needsPoll = true
		case progress[i].State != storage.Pending:
			r.tell(c, Answer{Stored: progress[i]})
		}
	}
	return err
}
