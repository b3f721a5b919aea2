package codec_test

import (
	"bytes"
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
)

func key(id string, fill byte) codec.Key {
	return codec.Key{ID: id, Secret: bytes.Repeat([]byte{fill}, 32)}
}

func newAES(t *testing.T, current codec.Key, others ...codec.Key) runtime.Codec {
	t.Helper()
	c, err := codec.AESGCM(current, others...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func roundTrip(t *testing.T, writer, reader runtime.Codec, data []byte) (stored []byte) {
	t.Helper()
	stored, err := writer.Encode(data)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := reader.Decode(stored); err != nil || !bytes.Equal(got, data) {
		t.Fatalf("%d bytes came back as %d: %v", len(data), len(got), err)
	}
	return stored
}

func TestCompressShrinksWhatItCanAndAddsAByteAtMost(t *testing.T) {
	noise := make([]byte, 5000)
	_, _ = rand.Read(noise)
	for most, data := range map[int][]byte{1: nil, 5001: noise, 200: bytes.Repeat([]byte("saga"), 2000)} {
		if stored := roundTrip(t, codec.Compress(), codec.Compress(), data); len(stored) > most {
			t.Errorf("%d bytes are stored in %d", len(data), len(stored))
		}
	}
	for _, bad := range []string{"", "\x01garbage", "\x09"} {
		if _, err := codec.Compress().Decode([]byte(bad)); err == nil {
			t.Errorf("%q decoded", bad)
		}
	}
}

func TestAESGCMReadsOldKeysAndNoticesAnyChange(t *testing.T) {
	old, rotated := newAES(t, key("old", 1)), newAES(t, key("new", 2), key("old", 1))
	stored := roundTrip(t, old, rotated, []byte("secret"))
	if bytes.Contains(stored, []byte("secret")) || bytes.Equal(stored, roundTrip(t, old, old, []byte("secret"))) {
		t.Error("the plaintext shows, or is always stored the same")
	}
	if _, err := old.Decode(roundTrip(t, rotated, rotated, nil)); err == nil || !strings.Contains(err.Error(), `"new"`) {
		t.Errorf("without the key: %v", err)
	}
	if _, err := newAES(t, key("old", 3)).Decode(stored); err == nil {
		t.Error("another secret decoded it")
	}
	for i := range stored {
		changed := slices.Clone(stored)
		changed[i] ^= 0x80
		_, changedErr := old.Decode(changed)
		if _, cutErr := old.Decode(stored[:i]); changedErr == nil || cutErr == nil {
			t.Fatalf("damage at byte %d went unnoticed", i)
		}
	}
}

func TestAESGCMRefusesBadKeys(t *testing.T) {
	for says, other := range map[string]codec.Key{
		"want 16, 24 or 32": {ID: "short", Secret: []byte("hunter2")}, "want 1 to 255": key("", 1), "two keys": key("a", 2),
	} {
		if _, err := codec.AESGCM(key("a", 1), other); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
