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
}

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

func TestANoteKeepsTheBeginningsOfLongErrors(t *testing.T) {
	long := &history.Error{Message: strings.Repeat("é", 1000)}
	note := NewNote(engine.Trouble{Err: long, StepErr: &history.Error{Message: "declined"}}, nil)
	err, stepErr := ReadNote(note, nil)
	if len(note) > storage.MaxNote || !strings.HasSuffix(err.Message, "é…") || stepErr.Message != "declined" {
		t.Errorf("a note of %d bytes has %q and %q", len(note), err.Message, stepErr.Message)
	}
}
