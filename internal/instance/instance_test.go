package instance

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

type fakeHistory struct {
	appends [][]byte
	err     error
	rows    []storage.Instance
	retries storage.Retries
}

func (h fakeHistory) Retries(context.Context, string) (storage.Retries, error) { return h.retries, nil }

func (h fakeHistory) Get(context.Context, []string) ([]storage.Instance, error) { return h.rows, nil }

func (h fakeHistory) History(_ context.Context, _ string, from, to int64) ([][]byte, error) {
	return h.appends[from:to], h.err
}

func TestDamageIsAFlawOfTheRunAndOnlyTheStoreFailsARead(t *testing.T) {
	start := history.Event{Kind: history.WorkflowStarted, Time: time.Now(), Name: "W", N: 1, Key: "key"}
	w, err := Creation("a", Token(), []history.Event{start}, nil)
	if err != nil {
		t.Fatal(err)
	}
	st := fakeHistory{appends: [][]byte{w.Data, []byte("damaged")}}
	if r, err := Read(t.Context(), st, &storage.Instance{Seq: 1}, nil); err != nil || r.Flaw != nil || r.State == nil {
		t.Errorf("a sound run: %+v, %v", r, err)
	}
	damaged := &storage.Instance{Seq: 2}
	if r, err := Read(t.Context(), st, damaged, nil); err != nil || r.Flaw == nil || r.State != nil || len(r.Events) != 1 {
		t.Errorf("a damaged run: %+v, %v", r, err)
	}
	if r, err := ReadStart(t.Context(), st, damaged, nil); err != nil || r.Flaw != nil || r.Events[0].Name != "W" {
		t.Errorf("the start of a damaged run: %+v, %v", r, err)
	}
	st.err = errors.New("lost")
	if _, err := Read(t.Context(), st, damaged, nil); !errors.Is(err, st.err) {
		t.Errorf("a store that fails: %v", err)
	}
}

func TestAMissingAppendIsDamageOnlyIfItsRunIsStillTheCurrentOne(t *testing.T) {
	row := storage.Instance{Token: 1, RunStart: 1, Seq: 2}
	for name, c := range map[string]struct {
		now     []storage.Instance
		expired bool
	}{
		"the same run":     {[]storage.Instance{{Token: 1, RunStart: 1, Seq: 3}}, false},
		"a later run":      {[]storage.Instance{{Token: 1, RunStart: 2, Seq: 3}}, true},
		"another instance": {[]storage.Instance{{Token: 2, Seq: 1}}, true},
		"no instance":      {nil, true},
	} {
		r, err := Read(t.Context(), fakeHistory{appends: make([][]byte, 2), rows: c.now}, &row, nil)
		if err != nil || r.Flaw == nil || errors.Is(r.Flaw, ErrExpired) != c.expired {
			t.Errorf("%s: %+v, %v", name, r, err)
		}
	}
}

func TestOnlyTheRunsOwnUnrecordedFailuresAreRead(t *testing.T) {
	encode := func(events ...history.Event) []byte {
		data, err := history.Encode(events, nil)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	unrecorded := func(runKey string, after, attempt int) []byte {
		e := history.Event{Kind: history.AttemptErrored, Op: 1, Attempt: attempt}
		e.SetUnrecorded(runKey, after)
		return encode(e)
	}
	st := fakeHistory{
		appends: [][]byte{encode(
			history.Event{Kind: history.WorkflowStarted, Key: "key"}, history.Event{Kind: history.StepStarted, Op: 1},
			history.Event{Kind: history.AttemptErrored, Op: 1, Attempt: 32}, history.Event{Kind: history.WorkflowPaused},
		)},
		retries: storage.Retries{3: unrecorded("key", 3, 40), 4: unrecorded("another run", 4, 50), 5: unrecorded("key", 5, 70)},
	}
	r, err := Read(t.Context(), st, &storage.Instance{Seq: 1}, nil)
	if err != nil || r.Flaw != nil || len(r.Events) != 5 || r.Events[3].Attempt != 40 {
		t.Errorf("a sound run: %+v, %v", r, err)
	}
	st.retries[3] = []byte("damaged")
	if r, err := Read(t.Context(), st, &storage.Instance{Seq: 1}, nil); err != nil || !errors.Is(r.Flaw, history.ErrDamaged) {
		t.Errorf("a damaged failure: %+v, %v", r, err)
	}
}

func TestANoteKeepsTheBeginningsOfLongErrors(t *testing.T) {
	long := &history.Error{Message: strings.Repeat("é", 1000)}
	note := NewNote(engine.Trouble{Err: long, StepErr: &history.Error{Message: "declined"}}, nil)
	err, stepErr := ReadNote(note, nil)
	if len(note) > storage.MaxNote || !strings.HasSuffix(err.Message, "é…") || stepErr.Message != "declined" {
		t.Errorf("a note of %d bytes has %q and %q", len(note), err.Message, stepErr.Message)
	}
}
