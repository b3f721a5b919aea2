package sqlstore

import (
	"context"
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

// ask returns the answer to one question. If a reader is free, the caller makes the query itself.
func (s *sharedReads[Q, A]) ask(ctx context.Context, question Q) (none A, err error) {
	r := &sharedRead[Q, A]{question: question, done: make(chan struct{})}
	s.mu.Lock()
	if s.readers < maxReaders {
		s.readers++
		s.mu.Unlock()
		s.serve(ctx, r)
		if batch := s.take(); batch != nil {
			go s.serveAll(batch)
		}
		return r.answer, r.err
	}
	s.waiting = append(s.waiting, r)
	s.mu.Unlock()
	select {
	case <-r.done:
		return r.answer, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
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
