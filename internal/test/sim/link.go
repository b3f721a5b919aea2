package sim

import (
	"context"
	"strconv"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// link is a process's connection to the store. Every call takes time and may meet a fault, and the ledger sees each one
// that lands.
type link struct {
	// Nothing that runs here uses these.
	storage.Jobs
	storage.Catalog
	storage.Expirer
	storage.Sessions
	p *process
}

var _ storage.Store = (*link)(nil)

func (l *link) Close() error { return nil }

// lockOne returns a function that now and then finds a row locked. It does so at most once, since two requests of one batch would
// try again at the same instant, and leave their order to the Go scheduler.
func (p *process) lockOne() (isLocked func(id string) bool) {
	hasLocked := false
	return func(id string) bool {
		d := p.roll(id)
		locks := !hasLocked && p.stormy() && d.percent(p.faultRate/2)
		hasLocked = hasLocked || locks
		return locks
	}
}

func (l *link) Write(ctx context.Context, batch []storage.Write) ([]storage.Result, error) {
	p := l.p
	return ask(ctx, p, request{what: "write", id: batch[0].ID, commits: true, writes: batch}, func(ctx context.Context) ([]storage.Result, error) {
		results, tried := make([]storage.Result, len(batch)), map[string]bool{}
		isLocked := p.lockOne()
		for i := range batch {
			w := &batch[i]
			if tried[w.ID] || isLocked(w.ID) {
				results[i].Status = storage.Blocked
				continue
			}
			tried[w.ID] = true
			before := p.row(w.ID)
			result, err := p.db.Write(ctx, batch[i:i+1])
			if err != nil {
				return nil, err
			}
			results[i] = result[0]
			if p.wrote(p, w, before, result[0].Status); result[0].Status != storage.Applied {
				continue
			}
			if w.Data != nil {
				p.cutItFine(w.ID)
				p.court(w.ID)
			}
			p.ambush(w)
			if p.pounce(w.ID); w.Hold != storage.Keep || w.Message != nil || len(w.Offers)+len(w.Recalls) > 0 {
				p.signalOthers(p)
			}
		}
		return results, nil
	})
}

func (l *link) Send(ctx context.Context, batch []storage.Message) ([]error, error) {
	p := l.p
	isProgress := batch[0].Report != nil && batch[0].Report.GoesOn
	return ask(ctx, p, request{what: "send", id: batch[0].ID, commits: true, isProgress: isProgress}, func(ctx context.Context) ([]error, error) {
		refusals := make([]error, len(batch))
		isLocked := p.lockOne()
		for i := range batch {
			m := &batch[i]
			if isLocked(m.ID) {
				refusals[i] = storage.ErrLocked
				continue
			}
			before := p.row(m.ID)
			refusal, err := p.db.Send(ctx, batch[i:i+1])
			if err != nil {
				return nil, err
			}
			if refusals[i] = refusal[0]; p.row(m.ID).InboxSent > before.InboxSent {
				p.received(p, m.ID, m)
				p.signalOthers(p)
			} else if refusals[i] == nil {
				continue // it is a repeat
			}
			if m.Report != nil {
				p.reported(p, m, refusals[i])
			}
		}
		return refusals, nil
	})
}

func (l *link) Heads(ctx context.Context, workflows []string) ([]storage.Head, time.Time, error) {
	l.p.mu.Lock()
	session := l.p.session
	l.p.mu.Unlock()
	var now time.Time
	heads, err := ask(ctx, l.p, request{what: "heads"}, func(ctx context.Context) (heads []storage.Head, err error) {
		if l.p.hasLooked = true; l.p.published.IsZero() && session == l.p.session {
			l.p.published = time.Now() // a worker publishes before it looks
		}
		heads, now, err = l.p.db.Heads(ctx, workflows)
		return heads, err
	})
	if err != nil {
		return nil, time.Time{}, err
	}
	return heads, now, nil
}

func (l *link) Claim(ctx context.Context, owner int64, shares []storage.Share, places int) ([]storage.Claimed, error) {
	p := l.p
	return ask(ctx, p, request{what: "claim"}, func(ctx context.Context) ([]storage.Claimed, error) {
		rows, err := p.db.Claim(ctx, owner, shares, places)
		for i := range rows {
			p.claimed(p, &rows[i])
		}
		return rows, err
	})
}

func (l *link) Release(ctx context.Context, owner int64, ids []string) error {
	return l.p.send(ctx, request{what: "release", commits: true, land: func() error {
		l.p.note(l.p.name, "releases", ids[0], nil)
		l.p.signalOthers(l.p)
		return l.p.db.Release(context.Background(), owner, ids)
	}})
}

func (l *link) Reap(ctx context.Context) (int, error) {
	return ask(ctx, l.p, request{what: "reap"}, func(ctx context.Context) (int, error) {
		n, err := l.p.db.Reap(ctx)
		if n > 0 {
			l.p.note(l.p.name, "reaps", "", nil)
			l.p.signalOthers(l.p)
		}
		return n, err
	})
}

func (l *link) Register(ctx context.Context, owner int64, term time.Duration) (time.Time, error) {
	l.p.mu.Lock()
	l.p.session, l.p.published = owner, time.Time{}
	l.p.note(l.p.name, "takes a lease with the lane", strconv.Itoa(int(storage.ReferredTo(owner))), nil)
	l.p.mu.Unlock()
	return l.lease(ctx, owner, term, l.p.db.Register)
}

func (l *link) Renew(ctx context.Context, owner int64, term time.Duration) (time.Time, error) {
	return l.lease(ctx, owner, term, l.p.db.Renew)
}

func (l *link) lease(ctx context.Context, owner int64, term time.Duration, grant func(context.Context, int64, time.Duration) (time.Time, error)) (time.Time, error) {
	return ask(ctx, l.p, request{what: "lease", prompt: true}, func(ctx context.Context) (time.Time, error) {
		now, err := grant(ctx, owner, term)
		if err == nil && owner == l.p.session {
			l.p.leaseEnds = now.Add(term)
		}
		return now, err
	})
}

func (l *link) Deregister(ctx context.Context, owner int64) error {
	return l.p.send(ctx, request{what: "deregister", land: func() error { return l.p.db.Deregister(context.Background(), owner) }})
}

// Delete refuses while a client's start of the id may still arrive. That would be a new start, as any repeat of it is.
func (l *link) Delete(ctx context.Context, instances []storage.Instance) ([]string, error) {
	id := instances[0].ID
	return ask(ctx, l.p, request{what: "delete", id: id}, func(context.Context) ([]string, error) {
		if l.p.creations(id).Load() > 0 {
			return nil, errStore
		}
		return l.p.delete(instances[0])
	})
}

func (l *link) Pass(ctx context.Context, t storage.Ticket, limit int) (storage.PassResult, error) {
	return ask(ctx, l.p, request{what: "pass", id: t.ID, commits: true}, func(ctx context.Context) (storage.PassResult, error) {
		return l.p.db.Pass(ctx, t, limit)
	})
}

func (l *link) Reserve(ctx context.Context, gate string, interval time.Duration) (time.Time, error) {
	return ask(ctx, l.p, request{what: "reserve", commits: true}, func(ctx context.Context) (time.Time, error) {
		return l.p.db.Reserve(ctx, gate, interval)
	})
}

func (l *link) Schedules(ctx context.Context, names []string) ([]storage.Schedule, error) {
	return ask(ctx, l.p, request{what: "schedules"}, func(ctx context.Context) ([]storage.Schedule, error) { return l.p.db.Schedules(ctx, names) })
}

func (l *link) SwapSchedule(ctx context.Context, old int64, s storage.Schedule) (bool, error) {
	return ask(ctx, l.p, request{what: "swap", id: s.Name, commits: true}, func(ctx context.Context) (bool, error) {
		done, err := l.p.db.SwapSchedule(ctx, old, s)
		if done && old == 0 {
			l.p.declared = time.Now()
		}
		l.p.signalOthers(l.p)
		return done, err
	})
}

func (l *link) PutWorker(ctx context.Context, owner int64, info []byte) error {
	return l.p.send(ctx, request{what: "introduce", land: func() error { return l.p.db.PutWorker(context.Background(), owner, info) }})
}

func (l *link) SwapDefinition(ctx context.Context, workflow string, old, data []byte) (bool, error) {
	return ask(ctx, l.p, request{what: "publish"}, func(ctx context.Context) (bool, error) {
		return l.p.db.SwapDefinition(ctx, workflow, old, data)
	})
}

func (l *link) Alive(ctx context.Context) ([]int64, error) {
	return ask(ctx, l.p, request{what: "alive"}, l.p.db.Alive)
}

func (l *link) Definition(ctx context.Context, workflow string) ([]byte, error) {
	return ask(ctx, l.p, request{what: "definition"}, func(ctx context.Context) ([]byte, error) { return l.p.db.Definition(ctx, workflow) })
}

func (l *link) Get(ctx context.Context, ids []string) ([]storage.Instance, error) {
	return ask(ctx, l.p, request{what: "get", id: ids[0]}, func(ctx context.Context) ([]storage.Instance, error) { return l.p.db.Get(ctx, ids) })
}

func (l *link) Replies(ctx context.Context, calls []storage.Call) ([]storage.CallProgress, error) {
	return ask(ctx, l.p, request{what: "replies"}, func(ctx context.Context) ([]storage.CallProgress, error) { return l.p.db.Replies(ctx, calls) })
}

func (l *link) Progress(ctx context.Context, ids []string) ([]storage.Progress, error) {
	return ask(ctx, l.p, request{what: "progress"}, func(ctx context.Context) ([]storage.Progress, error) { return l.p.db.Progress(ctx, ids) })
}

func (l *link) History(ctx context.Context, id string, from, to int64) ([][]byte, error) {
	return ask(ctx, l.p, request{what: "history", id: id}, func(ctx context.Context) ([][]byte, error) {
		return l.p.db.History(ctx, id, from, to)
	})
}

func (l *link) Retries(ctx context.Context, id string) (storage.Retries, error) {
	return ask(ctx, l.p, request{what: "retries", id: id}, func(ctx context.Context) (storage.Retries, error) { return l.p.db.Retries(ctx, id) })
}

func (l *link) Inbox(ctx context.Context, id string, after int64, limit int) ([]storage.Received, error) {
	return ask(ctx, l.p, request{what: "inbox", id: id}, func(ctx context.Context) ([]storage.Received, error) {
		return l.p.db.Inbox(ctx, id, after, limit)
	})
}

func (l *link) Unfinished(ctx context.Context, workflow string, limit int) ([]storage.Instance, error) {
	return ask(ctx, l.p, request{what: "unfinished", id: workflow}, func(ctx context.Context) ([]storage.Instance, error) {
		return l.p.db.Unfinished(ctx, workflow, limit)
	})
}

func (l *link) Signalled(ctx context.Context, owner int64) ([]storage.Signal, error) {
	return ask(ctx, l.p, request{what: "signalled"}, func(ctx context.Context) ([]storage.Signal, error) { return l.p.db.Signalled(ctx, owner) })
}

func (l *link) Glance(ctx context.Context, owner int64, view storage.View) (storage.News, error) {
	return ask(ctx, l.p, request{what: "glance"}, func(ctx context.Context) (storage.News, error) { return l.p.db.Glance(ctx, owner, view) })
}

func (l *link) Owned(ctx context.Context, owner int64) ([]string, error) {
	return ask(ctx, l.p, request{what: "owned"}, func(ctx context.Context) ([]string, error) { return l.p.db.Owned(ctx, owner) })
}

func (l *link) Subscribe(ctx context.Context, s storage.Subscription) error {
	return l.p.send(ctx, request{what: "subscribe", land: func() error { return l.p.db.Subscribe(context.Background(), s) }})
}

func (l *link) Unsubscribe(ctx context.Context, s storage.Subscription) error {
	return l.p.send(ctx, request{what: "unsubscribe", land: func() error { return l.p.db.Unsubscribe(context.Background(), s) }})
}

func (l *link) Subscribers(ctx context.Context, topic, after string, limit int) ([]storage.Subscription, error) {
	return ask(ctx, l.p, request{what: "subscribers"}, func(ctx context.Context) ([]storage.Subscription, error) {
		return l.p.db.Subscribers(ctx, topic, after, limit)
	})
}
