package testdb_test

import (
	"testing"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
)

func TestASourceIsNewAndCanBeOpenedTwice(t *testing.T) {
	for range 2 {
		testdb.Each(t, func(t *testing.T, source string) {
			first := hub.Open((*hub.Handle)(testdb.Open(t, source)))
			second := hub.Open((*hub.Handle)(testdb.Open(t, source)))
			w := storage.Write{ID: "a", Token: 1, Create: true, Workflow: "W", Data: []byte("first"), Hold: storage.Enqueue}
			if result, err := first.Commit(t.Context(), w); err != nil || result.Status != storage.Applied {
				t.Fatalf("creation in a new database: %+v, %v", result, err)
			}
			if claimed, err := storagetest.ClaimDue(t.Context(), second, 1, []string{"W"}, 2); err != nil || len(claimed) != 1 {
				t.Fatalf("claim through a second store: %+v, %v", claimed, err)
			}
		})
	}
}
