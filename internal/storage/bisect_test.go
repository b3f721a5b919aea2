package storage_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/storage"
)

func TestBisectHalvesOnlyWhatFails(t *testing.T) {
	var tried []string
	storage.Bisect([]byte("abcdeXgh"), func(part []byte) []byte {
		tried = append(tried, string(part))
		if strings.Contains(string(part), "X") {
			return part
		}
		return nil
	})
	if want := []string{"abcd", "eXgh", "eX", "e", "X", "gh"}; !slices.Equal(tried, want) {
		t.Errorf("tried %q, want %q", tried, want)
	}
}
