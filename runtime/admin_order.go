package runtime

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

const (
	// answerPatience is how long an order waits for a live worker's answer.
	answerPatience = 5 * time.Second
	// maxPending is the most messages that Pending reads.
	maxPending = 100
)

// ErrChanged says that an instance is no longer as the operator has seen it. It matches ErrRefused too.
var ErrChanged error = classed{storage.ErrChanged, ErrRefused}

// terms are what an Admin adds to each of its actions.
type terms struct {
	key      string // of every order, if it is not empty
	order    history.Order
	revision string
	log      *slog.Logger // nil unless the Admin is from Logged
}

// stamp returns the order for an event, or nil if there is nothing to say.
func (t *terms) stamp() (*history.Order, error) {
	if t.order == (history.Order{}) {
		return nil, nil
	}
	return new(t.order), invalid(t.order.Check())
}

// newKey returns the idempotency key for a message.
func (t *terms) newKey() string {
	if t.key != "" {
		return t.key
	}
	return rand.Text()
}

// WithOrderKey is how a bulk job gets an Admin of whose orders an instance takes at most one. It is no part of Client.
func (c *client) WithOrderKey(key string) *Admin {
	return (&Admin{c}).with(func(t *terms) { t.key = key })
}

// check says whether a row is as the operator has seen it.
func (t *terms) check(row *storage.Instance) error {
	if t.revision != "" && t.revision != revisionOf(row) {
		return ErrChanged
	}
	return nil
}

func revisionOf(row *storage.Instance) string {
	s := row.Standing()
	sum := sha256.Sum256(fmt.Appendf(nil, "%d/%d/%d/%s/%s/%s", s.Run.Token, s.Run.Start, s.Messages, s.Status, s.Rollback, s.Step))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

func (a *Admin) with(change func(*terms)) *Admin {
	c := *a.c
	change(&c.terms)
	return &Admin{&c}
}

// As returns an Admin whose actions are in the history with who took them and why. So are the starts, sends and cancellations of
// its Client. Either may be empty. The reason has at most 4,096 bytes, and passes through the codecs.
func (a *Admin) As(user, reason string) *Admin {
	return a.with(func(t *terms) { t.order.By, t.order.Reason = user, reason })
}

// Paced returns an Admin whose cancellations, resumptions, retries, skips, undos and restarts take effect at least interval apart.
// The workers keep to that, however the orders pile up meanwhile. All orders with the same interval share it. Once an instance has
// had its turn, its handlers and their retries follow each other as usual.
func (a *Admin) Paced(interval time.Duration) *Admin {
	return a.with(func(t *terms) { t.order.Pace = interval })
}

// IfUnchanged returns an Admin that refuses to act on an instance, with ErrChanged, unless that still has the Revision from a
// Summary or an Instance. The empty revision asks for nothing.
func (a *Admin) IfUnchanged(revision string) *Admin {
	return a.with(func(t *terms) { t.revision = revision })
}

// Pending returns the orders and events that an instance has been sent and no worker has added to its history yet, oldest first. It
// looks at the latest 100 messages.
func (a *Admin) Pending(ctx context.Context, id string) ([]HistoryEvent, error) {
	r, err := a.c.read(ctx, id)
	if err != nil {
		return nil, about("read the inbox of", id, err)
	}
	messages, err := a.unread(ctx, r)
	if err != nil || r.State == nil {
		return nil, about("read the inbox of", id, err)
	}
	var pending []HistoryEvent
	for i := range messages {
		if e, isShown := newHistoryEvent(id, r.State, &messages[i]); isShown && isFromOutside(&messages[i]) {
			pending = append(pending, e)
		}
	}
	return pending, nil
}

// isFromOutside reports whether a message is a client's or an operator's, and not from a worker or a relative.
func isFromOutside(msg *history.Event) bool {
	return msg.Link == "" && msg.Kind != history.AttemptReported
}

// unread returns those of the latest messages that can be decoded.
func (a *Admin) unread(ctx context.Context, r *instance.Run) (events []history.Event, err error) {
	if r.InboxSent == r.InboxSeen {
		return nil, nil
	}
	messages, err := a.c.store.Inbox(ctx, r.ID, max(r.InboxSeen, r.InboxSent-maxPending), maxPending)
	for _, m := range messages {
		decoded, _ := history.Decode(nil, m.Data, a.c.codecs) // a worker reports one that cannot be read
		for _, e := range decoded {
			e.Time = m.Sent
			events = append(events, e)
		}
	}
	return events, err
}

// order sends an order that was decided from r, unless the instance has changed since. If a live worker has the workflow, it then
// waits a while to hear whether that has refused it.
func (a *Admin) order(ctx context.Context, r *instance.Run, m storage.Message, e history.Event) error {
	if err := a.c.terms.check(r.Instance); err != nil {
		return err
	}
	e.Key, m.ID, m.Reopen, m.OnlyWhile = a.c.terms.newKey(), r.ID, true, new(r.Standing())
	if err := a.c.post(ctx, m, e); err != nil {
		return err
	}
	// The order is durable, so a failure to hear the answer is not the order's failure.
	if hasWorker, _ := a.hasWorker(ctx, r.Workflow, r.Version); hasWorker {
		if refusal := a.awaitRefusal(ctx, r.ID, e.Key); refusal != nil {
			return refused("%w", refusal)
		}
	}
	return nil
}

// awaitRefusal returns nil if a worker has accepted the order that has the key, or none has answered in time.
func (a *Admin) awaitRefusal(ctx context.Context, id, key string) *history.Error {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	pauses := backoff.Backoff{First: 2 * time.Millisecond, Max: 200 * time.Millisecond}
	row, err := a.c.row(ctx, id)
	for sent := row; err == nil && row.InboxSeen < sent.InboxSent; {
		if err = pauses.Wait(ctx); err == nil {
			row, err = a.c.row(ctx, id)
		}
	}
	if r, readErr := a.c.read(ctx, id); errors.Join(err, readErr) == nil && r.State != nil {
		return r.State.OrderRefusal(key)
	}
	return nil
}

// hasWorker reports whether a live worker has the workflow, and the version unless that is empty.
func (a *Admin) hasWorker(ctx context.Context, workflow, version string) (bool, error) {
	def, err := a.c.directory.StoredDefinition(ctx, workflow)
	if def == nil {
		return false, err
	}
	alive, err := a.c.directory.AliveWorkers(ctx)
	live := def.Variants.Live(alive)
	if version != "" {
		live = live.At(version)
	}
	return len(live) > 0, err
}
