package storagetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/storage"
)

// The workflow and the owner of the instances that Creation makes, and another worker.
const (
	Workflow       = "Transfer"
	Owner    int64 = 7001
	Rival    int64 = 7002
)

// Fixture is a store under test. Its methods end the test when a call fails or has another outcome than expected.
type Fixture struct {
	testing.TB
	Store storage.Store
}

// Creation returns a write that creates a running instance for Owner, with a new token.
func Creation(id string) storage.Write {
	return storage.Write{
		ID: id, Token: int64(rand.Uint64()), Owner: Owner, Create: true, Workflow: Workflow,
		Data: []byte("first of " + id), Status: storage.Running,
	}
}

// Change returns a write that adds the next append to an instance and leaves it with its owner.
func Change(in storage.Instance) storage.Write {
	return storage.Write{
		ID: in.ID, Token: in.Token, Epoch: in.Epoch, Owner: in.Owner, Seq: in.Seq,
		Data: fmt.Appendf(nil, "append %d", in.Seq), Status: in.Status, InboxSeen: in.InboxSeen,
	}
}

// Noise returns n bytes of every value, which do not repeat.
func Noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data) // it never fails
	return data
}

// Must ends the test if there is an error.
func (f *Fixture) Must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// Equal ends the test unless the values are deeply equal.
func (f *Fixture) Equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Fatalf("%s:\n got %.600s\nwant %.600s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// Batch makes the writes in one call and checks their outcomes: one for each, or one for all.
func (f *Fixture) Batch(batch []storage.Write, want ...storage.WriteStatus) []storage.Result {
	f.Helper()
	results, err := f.Store.Write(f.Context(), batch)
	f.Must(err)
	if len(want) == 1 {
		want = slices.Repeat(want, len(batch))
	}
	got := make([]storage.WriteStatus, len(results))
	for i, r := range results {
		got[i] = r.Status
	}
	f.Equal("outcomes", got, want)
	return results
}

// Write makes one write and checks its outcome.
func (f *Fixture) Write(w storage.Write, want storage.WriteStatus) storage.Result {
	f.Helper()
	return f.Batch([]storage.Write{w}, want)[0]
}

// Apply makes a write that must be applied, and returns the row.
func (f *Fixture) Apply(w storage.Write) storage.Instance {
	f.Helper()
	f.Write(w, storage.Applied)
	return f.Row(w.ID)
}

// Start creates an instance with the given hold, and returns its row.
func (f *Fixture) Start(id string, hold storage.Hold) storage.Instance {
	f.Helper()
	w := Creation(id)
	w.Hold = hold
	return f.Apply(w)
}

// Row returns an instance that must exist.
func (f *Fixture) Row(id string) storage.Instance {
	f.Helper()
	found, err := f.Store.Get(f.Context(), []string{id})
	f.Must(err)
	if len(found) != 1 {
		f.Fatalf("found %d instances with id %q", len(found), id)
	}
	return found[0]
}

// Delete deletes an instance that must exist.
func (f *Fixture) Delete(id string) {
	f.Helper()
	f.deleteAll([]storage.Instance{f.Row(id)}, id)
}

func (f *Fixture) deleteAll(instances []storage.Instance, want ...string) {
	f.Helper()
	deleted, err := f.Store.Delete(f.Context(), instances)
	f.Must(err)
	f.sameIDs("deleted", deleted, want...)
}

// Send sends a message and checks the error.
func (f *Fixture) Send(m storage.Message, want error) {
	f.Helper()
	f.is(SendOne(f.Context(), f.Store, m), want)
}

// SendOne sends a message, again while its row is locked, and returns its refusal as an error.
func SendOne(ctx context.Context, s storage.Store, m storage.Message) error {
	pauses := backoff.Backoff{First: time.Millisecond, Max: 50 * time.Millisecond}
	for {
		refusals, err := s.Send(ctx, []storage.Message{m})
		if err != nil {
			return err
		}
		if !errors.Is(refusals[0], storage.ErrLocked) {
			return refusals[0]
		}
		if err := pauses.Wait(ctx); err != nil {
			return err
		}
	}
}

func (f *Fixture) is(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got error %v, want %v", err, want)
	}
}

// Reap reaps and checks the count.
func (f *Fixture) Reap(want int) {
	f.Helper()
	n, err := f.Store.Reap(f.Context())
	f.Must(err)
	f.Equal("reaped", n, want)
}

// Register starts a lease and returns the store's time.
func (f *Fixture) Register(owner int64, lease time.Duration) time.Time {
	f.Helper()
	now, err := f.Store.Register(f.Context(), owner, lease)
	f.Must(err)
	return now
}

// History checks an instance's appends, and that no other follows them.
func (f *Fixture) History(id string, want ...[]byte) {
	f.Helper()
	got, err := f.Store.History(f.Context(), id, 0, int64(len(want))+1)
	f.Must(err)
	f.Equal("history of "+id, got, append(want, nil))
}

// Inbox reads all of an instance's inbox, and checks the messages' data.
func (f *Fixture) Inbox(id string, want ...[]byte) (all []storage.Received) {
	f.Helper()
	for after := int64(0); ; after = all[len(all)-1].Position {
		page, err := f.Store.Inbox(f.Context(), id, after, 100)
		f.Must(err)
		if len(page) == 0 {
			break
		}
		all = append(all, page...)
	}
	if !slices.EqualFunc(all, want, func(m storage.Received, data []byte) bool { return bytes.Equal(m.Data, data) }) {
		f.Fatalf("inbox of %s has %d messages, which are not the %d expected", id, len(all), len(want))
	}
	return all
}

// now returns the store's time.
func (f *Fixture) now() time.Time {
	f.Helper()
	return f.Register(1+rand.Int64N(1<<62), time.Hour)
}

func (f *Fixture) between(what string, from, t, to time.Time) {
	f.Helper()
	if t.Before(from) || t.After(to) || t.Nanosecond()%1000 != 0 {
		f.Fatalf("%s is %v, want a whole microsecond from %v to %v", what, t, from, to)
	}
}

func (f *Fixture) sleepUntil(id string, wake time.Time) {
	f.Helper()
	w := Creation(id)
	w.Hold, w.Wake = storage.ParkUntil, wake
	f.Apply(w)
}

func (f *Fixture) sameIDs(what string, got []string, want ...string) {
	f.Helper()
	f.Equal(what, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func idsOf(instances []storage.Instance) (ids []string) {
	for _, in := range instances {
		ids = append(ids, in.ID)
	}
	return ids
}

func message(id, data string) storage.Message { return storage.Message{ID: id, Data: []byte(data)} }

// Define stores a workflow's definition.
func (f *Fixture) Define(workflow string, data []byte) {
	f.Must(f.changeDefinition(workflow, func([]byte) []byte { return data }))
}

// changeDefinition tries again until no other writer has come between its read and its swap.
func (f *Fixture) changeDefinition(workflow string, change func(old []byte) []byte) error {
	for {
		old, err := f.Store.Definition(f.Context(), workflow)
		if err != nil {
			return err
		}
		if swapped, err := f.Store.SwapDefinition(f.Context(), workflow, old, change(old)); swapped || err != nil {
			return err
		}
	}
}
