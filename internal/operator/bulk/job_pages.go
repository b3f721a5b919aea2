package bulk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/runtime"
)

// This file is how a job is stored: a head, and pages of entries. Each is JSON, and is changed by compare-and-swap.

const (
	entriesPerPage = 250
	maxMessage     = 400
)

// head is page 0.
type head struct {
	Action string  `json:"action"`
	Rate   float64 `json:"rate,omitempty"`
	// Terms are sealed, since they may name a customer.
	Terms      []byte `json:"terms"`
	By         string `json:"by,omitempty"`
	StoppedBy  string `json:"stopped_by,omitempty"`
	FinishedBy string `json:"finished_by,omitempty"`

	// Owner is the Runner that gives the orders, or 0. It keeps the job for as long as it stores the head again within the lease.
	Owner int64 `json:"owner,omitempty"`
	// HasPages says that all entries are stored. No order is given before.
	HasPages  bool      `json:"has_pages,omitempty"`
	IsStopped bool      `json:"stopped,omitempty"`
	Began     time.Time `json:"began"`
	Ended     time.Time `json:"ended,omitzero"`

	Selected int          `json:"selected"`
	Counts   map[Fate]int `json:"counts"`

	id  string
	age time.Duration
}

type terms struct {
	Args   Args            `json:"args"`
	Filter *runtime.Filter `json:"filter,omitempty"`
	Reason string          `json:"reason,omitempty"`
}

// entry has bytes for what need not be UTF-8.
type entry struct {
	ID       []byte `json:"id"`
	Revision string `json:"revision,omitempty"`
	Step     []byte `json:"step,omitempty"`
	Fate     Fate   `json:"fate"`
	// Token and Start name the run that has had the order.
	Token   int64  `json:"token,omitempty"`
	Start   int64  `json:"start,omitempty"`
	Message []byte `json:"message,omitempty"` // sealed
}

func (e *entry) target() Target { return Target{string(e.ID), e.Revision, string(e.Step)} }

func (h *head) pages() int { return (h.Selected + entriesPerPage - 1) / entriesPerPage }

func (h *head) state() State {
	switch isLive := h.Owner != 0 && h.age < lease; {
	case isLive && h.IsStopped:
		return Stopping
	case isLive:
		return Running
	case h.Counts[NotReached] == 0:
		return Ended
	case h.IsStopped || !h.HasPages:
		return Stopped
	}
	return Interrupted
}

// release gives up the job, for its owner or in the place of one that is gone.
func (h *head) release() {
	if h.Owner != 0 {
		h.Owner, h.Ended = 0, time.Now().Add(-h.age)
	}
}

func count(entries []entry) map[Fate]int {
	counts := map[Fate]int{}
	for i := range entries {
		counts[entries[i].Fate]++
	}
	return counts
}

// seal passes a text through the codecs, as the message of an event.
func (js *Jobs) seal(text string) ([]byte, error) {
	return history.Encode([]history.Event{{Kind: history.WorkflowErrored, Time: time.Unix(0, 0), Err: &history.Error{Message: text}}}, js.codecs)
}

// unseal returns a stand-in with its error if a codec is missing.
func (js *Jobs) unseal(data []byte) (string, error) {
	events, err := history.Decode(nil, data, js.codecs)
	if len(events) == 0 || events[0].Err == nil {
		return "", err
	}
	return events[0].Err.Message, err
}

// note returns the message of an entry. A report can do without it, so it is empty if a codec fails.
func (js *Jobs) note(err error) []byte {
	if err == nil {
		return nil
	}
	text := err.Error()
	if len(text) > maxMessage {
		text = strings.ToValidUTF8(text[:maxMessage], "") + "…"
	}
	data, _ := js.seal(text)
	return data
}

func (js *Jobs) termsOf(h *head) (t terms, err error) {
	text, err := js.unseal(h.Terms)
	if err == nil {
		err = json.Unmarshal([]byte(text), &t)
	}
	return t, err
}

func (js *Jobs) describe(h *head) Job {
	t, err := js.termsOf(h)
	return Job{
		ID: h.id, Action: h.Action, Args: t.Args, Filter: t.Filter, Rate: h.Rate, Sealed: err != nil,
		By: h.By, Reason: t.Reason, StoppedBy: h.StoppedBy, FinishedBy: h.FinishedBy,
		State: h.state(), Began: h.Began, Ended: h.Ended, Selected: h.Selected, Counts: h.Counts,
	}
}

func decodeHead(p storage.JobPage) (*head, error) {
	h := &head{id: p.ID, age: p.Age}
	return h, decodePage(p, h)
}

func decodePage(p storage.JobPage, v any) error {
	if p.Version == 0 {
		return noSuchJob(p.ID)
	}
	if err := json.Unmarshal(p.Data, v); err != nil {
		return fmt.Errorf("page %d of the bulk job %q is damaged: %w", p.Number, p.ID, err)
	}
	return nil
}

type noSuchJob string

func (id noSuchJob) Error() string {
	return fmt.Sprintf("there is no bulk job %.80q; it may have expired", string(id))
}

func (noSuchJob) Unwrap() error { return runtime.ErrNotFound }

func (js *Jobs) readPage(ctx context.Context, id string, number int) (storage.JobPage, error) {
	if len(id) > history.MaxName {
		return storage.JobPage{}, noSuchJob(id)
	}
	return backoff.Retry(ctx, storage.IsRefusal, func() (storage.JobPage, error) { return js.store.JobPage(ctx, id, number) })
}

// writePage can report false for a write that has landed, if its reply was lost.
func (js *Jobs) writePage(ctx context.Context, id string, number int, old int64, v any) (bool, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return false, err
	}
	p := storage.JobPage{ID: id, Number: number, Version: newToken(), Data: data}
	return backoff.Retry(ctx, storage.IsRefusal, func() (bool, error) { return js.store.SwapJobPage(ctx, old, p) })
}

func newToken() int64 { return rand.Int64N(1<<62) + 1 } //nolint:gosec // it need only differ from others

func (js *Jobs) readHead(ctx context.Context, id string) (*head, error) {
	p, err := js.readPage(ctx, id, 0)
	if err != nil {
		return nil, err
	}
	return decodeHead(p)
}

// errNoChange is how a change of a head says that nothing is to be stored.
var errNoChange = errors.New("no change")

// changeHead stores what change makes of the head. It can call change again with what an earlier call has made.
func (js *Jobs) changeHead(ctx context.Context, id string, change func(*head) error) (*head, error) {
	for {
		p, err := js.readPage(ctx, id, 0)
		if err != nil {
			return nil, err
		}
		h, err := decodeHead(p)
		if err == nil {
			err = change(h)
		}
		if errors.Is(err, errNoChange) {
			return h, nil
		} else if err != nil {
			return nil, err
		}
		if isStored, err := js.writePage(ctx, id, 0, p.Version, h); isStored || err != nil {
			h.age = 0
			return h, err
		}
	}
}

// readEntries returns those of the page that has the given index, from 0.
func (js *Jobs) readEntries(ctx context.Context, id string, index int) (entries []entry, version int64, err error) {
	p, err := js.readPage(ctx, id, index+1)
	if err == nil {
		err = decodePage(p, &entries)
	}
	return entries, p.Version, err
}

// mergeEntries stores a page's entries, but keeps each stored one that is final or further on. A process that has lost the job can
// therefore not take anything back. The entries are then as they are stored.
func (js *Jobs) mergeEntries(ctx context.Context, id string, index int, entries []entry) error {
	for {
		stored, version, err := js.readEntries(ctx, id, index)
		if err != nil {
			return err
		}
		for i, e := range stored[:min(len(stored), len(entries))] {
			if stage := e.Fate.stage(); stage > entries[i].Fate.stage() || stage > UnderWay.stage() {
				entries[i] = e
			}
		}
		if isStored, err := js.writePage(ctx, id, index+1, version, entries); isStored || err != nil {
			return err
		}
	}
}
