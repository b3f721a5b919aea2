package sqlstore

import (
	"context"
	"runtime"
	"sync"
)

const maxReaders = 2

// sharedReads answers the questions of many callers with one query. It never waits for more of them: questions pile up
// only while the readers are busy. A question never joins a query that has already begun, so no answer is stale.
type sharedReads[Q, A any] struct {
	// read returns an answer for each question.
	read func(context.Context, []Q) ([]A, error)

	mu      sync.Mutex
	readers int
	waiting []*sharedRead[Q, A]
}

type sharedRead[Q, A any] struct {
	question Q
	answer   A
	err      error
	done     chan struct{}
}

// ask returns the answer to one question.
func (s *sharedReads[Q, A]) ask(ctx context.Context, question Q) (none A, err error) {
	r := &sharedRead[Q, A]{question: question, done: make(chan struct{})}
	if isReader := s.add(r); isReader {
		// Callers come in waves, such as the instances of one claim. Those that are ready to run get to ask first.
		runtime.Gosched()
		batch := s.take()
		if isAlone := len(batch) == 1 && batch[0] == r; isAlone {
			s.serve(ctx, r)
			batch = s.take()
		}
		if batch != nil {
			go s.serveAll(batch)
		}
	}
	select {
	case <-r.done:
		return r.answer, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// add queues a question, and reports whether its caller has become a reader.
func (s *sharedReads[Q, A]) add(r *sharedRead[Q, A]) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, r)
	if s.readers == maxReaders {
		return false
	}
	s.readers++
	return true
}

// serveAll answers batch, and then further batches until no question is waiting.
func (s *sharedReads[Q, A]) serveAll(batch []*sharedRead[Q, A]) {
	for ; batch != nil; batch = s.take() {
		s.serve(context.Background(), batch...)
	}
}

// take returns the next questions. If there are none it returns nil, and the caller is no longer a reader.
func (s *sharedReads[Q, A]) take() []*sharedRead[Q, A] {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := min(len(s.waiting), maxBranches)
	if n == 0 {
		s.waiting = nil
		s.readers--
		return nil
	}
	batch := s.waiting[:n:n]
	s.waiting = s.waiting[n:]
	return batch
}

func (s *sharedReads[Q, A]) serve(ctx context.Context, batch ...*sharedRead[Q, A]) {
	questions := make([]Q, len(batch))
	for i, r := range batch {
		questions[i] = r.question
	}
	answers, err := s.read(ctx, questions)
	for i, r := range batch {
		r.err = err
		if err == nil {
			r.answer = answers[i]
		}
		close(r.done)
	}
}
