package sqlstore

import (
	"context"
	"sync"
	"time"
)

const (
	maxReaders = 2
	// readTimeout frees a reader whose connection has gone silent.
	readTimeout = time.Minute
)

// sharedReads answers the questions of many callers with one query. It never waits for more of them: questions pile up
// only while the readers are busy. Each is put to the database after it was asked.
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

func (s *sharedReads[Q, A]) ask(ctx context.Context, question Q) (none A, err error) {
	r := &sharedRead[Q, A]{question: question, done: make(chan struct{})}
	s.mu.Lock()
	if s.readers < maxReaders {
		s.readers++
		s.mu.Unlock()
		if s.serve(ctx, r); s.next(false) != nil {
			go s.serveAll()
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

func (s *sharedReads[Q, A]) serveAll() {
	for batch := s.next(true); batch != nil; batch = s.next(true) {
		s.serve(context.Background(), batch...)
	}
}

// next returns the next questions, and takes them if asked to. If there are none, the caller is no longer a reader.
func (s *sharedReads[Q, A]) next(take bool) []*sharedRead[Q, A] {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := min(len(s.waiting), maxBranches)
	if n == 0 {
		s.waiting = nil
		s.readers--
		return nil
	}
	batch := s.waiting[:n:n]
	if take {
		s.waiting = s.waiting[n:]
	}
	return batch
}

func (s *sharedReads[Q, A]) serve(ctx context.Context, batch ...*sharedRead[Q, A]) {
	questions := make([]Q, len(batch))
	for i, r := range batch {
		questions[i] = r.question
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	answers, err := s.read(ctx, questions)
	for i, r := range batch {
		if r.err = err; err == nil {
			r.answer = answers[i]
		}
		close(r.done)
	}
}
