package history

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// reverse is a codec.
type reverse struct{}

func (reverse) Name() string                         { return "reverse" }
func (r reverse) Decode(data []byte) ([]byte, error) { return r.Encode(data) }

func (reverse) Encode(data []byte) ([]byte, error) {
	data = slices.Clone(data)
	slices.Reverse(data)
	return data, nil
}

func sample() []Event {
	at := time.Date(2030, 1, 2, 3, 4, 5, 6000, time.UTC)
	policy := Policy{Retries: -1, Delay: time.Second, Backoff: Linear, MaxDelay: time.Hour, Jitter: 0.25, Timeout: time.Minute}
	undoPolicy := policy
	policy.Heartbeat, policy.Deadline, undoPolicy.Deadline = 5*time.Second, 1000*time.Hour, time.Minute
	return []Event{
		{
			Kind: StepStarted, Call: "click-1", Time: at, Op: 300, Name: "Bank.Debit", Attempt: 2, N: 3, Flags: StillRunning | ByCancel, Due: at.Add(-time.Hour),
			Ops: []int{3, 1}, Policy: policy, Undo: "Bank.Refund", UndoPolicy: undoPolicy, TimeLeft: 900 * time.Hour, Key: "key", Instance: "\xff", Link: "link",
			ConcurrencyKey: "lane", Priority: -2, Origin: 7, Queue: "pci", Version: "v1", Order: &Order{"ann", "a duplicate", time.Second}, Stamp: "stamp", Package: "package", Accepted: Acceptance{"W", "shape"},
			Metadata: map[string]string{"a": "", "b": "c"}, Payload: Payload(`["secret"]`), Err: Errorf("outer: %w", errors.New("inner")),
		},
		{Kind: WorkflowCompleted, Time: at.Add(-time.Second), Payload: Payload("null")},
		{Kind: WorkflowPaused, Time: at},
	}
}

func encode(t testing.TB, events []Event, codecs ...Codec) []byte {
	data, err := Encode(events, codecs)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestEveryFieldSurvivesEncodingAndExport(t *testing.T) {
	for field, value := range reflect.ValueOf(sample()[0]).Fields() {
		if value.IsZero() {
			t.Errorf("the sample does not set %s", field.Name)
		}
	}
	for _, codecs := range [][]Codec{nil, {reverse{}}} {
		if got, err := Decode(nil, encode(t, sample(), codecs...), codecs); err != nil || !reflect.DeepEqual(got, sample()) {
			t.Errorf("with %d codecs: %+v, %v", len(codecs), got, err)
		}
	}
	want := sample()
	want[0].Instance, want[0].Payload = "child", Payload(`"flat"`)
	exported, err := Export("id", want)
	if id, got, importErr := Import(exported); err != nil || importErr != nil || id != "id" || !reflect.DeepEqual(got, want) {
		t.Errorf("exported and imported: %+v, %v, %v", got, err, importErr)
	}
}

func TestPolicyWithoutHeartbeatOrDeadlineUsesNoLaterField(t *testing.T) {
	policy := Policy{Retries: 3, Timeout: time.Minute}
	if mask := fieldsOf(&Event{Policy: policy, Undo: "Refund", UndoPolicy: policy}); mask != hasPolicy|hasUndo {
		t.Errorf("the mask is %b", mask)
	}
}

func TestWithoutItsCodecAnAppendStillSaysWhatHappened(t *testing.T) {
	data := encode(t, sample(), reverse{})
	got, err := Decode(nil, data, nil)
	if !errors.Is(err, ErrSealed) || !strings.Contains(err.Error(), `"reverse"`) || bytes.Contains(data, []byte("secret")) {
		t.Fatalf("got %v", err)
	}
	if len(got) != 3 || got[0].Name != "Bank.Debit" || got[0].Payload != nil || got[0].Err == nil {
		t.Errorf("got %+v", got)
	}
}

func TestAnyChangedOrMissingByteIsNoticed(t *testing.T) {
	data := encode(t, sample())
	for i := range data {
		changed := slices.Clone(data)
		changed[i] ^= 1 << (i % 8)
		for _, damaged := range [][]byte{changed, data[:i]} {
			if events, err := Decode(nil, damaged, nil); err == nil || len(events) > 0 {
				t.Fatalf("damage at byte %d gave %d events and %v", i, len(events), err)
			}
		}
	}
}

func withChecksum(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clone(body), crc32.Checksum(body, crcTable))
}

func TestNewerFormatsAndKindsAskForAnUpgrade(t *testing.T) {
	for _, data := range [][]byte{withChecksum([]byte{2, 0, 0}), encode(t, []Event{{Kind: 250}})} {
		if _, err := Decode(nil, data, nil); err == nil || !strings.Contains(err.Error(), "upgrade saga") {
			t.Errorf("got %v", err)
		}
	}
}

// FuzzDecode adds the checksum itself, or nothing would get past it.
func FuzzDecode(f *testing.F) {
	for _, data := range [][]byte{encode(f, sample()), encode(f, sample(), reverse{}), encode(f, nil)} {
		f.Add(data[:len(data)-crc32.Size])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		events, err := Decode(nil, withChecksum(body), []Codec{reverse{}})
		if err != nil {
			return
		}
		first := encode(t, events)
		again, err := Decode(nil, first, nil)
		if err != nil || len(again) != len(events) {
			t.Fatalf("what was decoded does not encode and decode: %v", err)
		}
		for _, e := range events {
			if e.Err != nil && (errors.Is(e.Err, ErrSealed) || errors.As(e.Err, new(*coded))) {
				_ = Capture(e.Err)
			}
		}
	})
}
