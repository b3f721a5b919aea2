package sqlstore

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

func TestReadsThatPileUpShareAQueryAndEachGetsItsOwnAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sizes, gate := make(chan int, 100), make(chan struct{})
		reads := sharedReads[int, int]{read: func(_ context.Context, questions []int) (answers []int, _ error) {
			sizes <- len(questions)
			<-gate
			for _, q := range questions {
				answers = append(answers, -q)
			}
			return answers, nil
		}}
		var wg sync.WaitGroup
		for q := range 50 {
			wg.Go(func() {
				if a, err := reads.ask(t.Context(), q); a != -q || err != nil {
					t.Errorf("question %d got %d, %v", q, a, err)
				}
			})
			synctest.Wait()
		}
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := reads.ask(gone, 50); !errors.Is(err, context.Canceled) {
			t.Errorf("a caller that had left got %v", err)
		}
		close(gate)
		wg.Wait()
		synctest.Wait()
		if got := []int{<-sizes, <-sizes, <-sizes, len(sizes), reads.readers}; !slices.Equal(got, []int{1, 1, 49, 0, 0}) {
			t.Errorf("three batches' sizes, further batches and readers left: %v", got)
		}
	})
}
