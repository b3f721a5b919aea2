package hub

import (
	"context"
	"sync"

	"github.com/sagagen/saga/internal/storage"
)

// kind says which call of the store a request is for.
type kind uint8

const (
	writes kind = iota
	messages
	kinds
)

// request is one caller's write or message, and the answer to it.
type request struct {
	ctx     context.Context
	kind    kind
	write   storage.Write
	message *storage.Message

	result storage.Result // of a message it says only whether that was Blocked
	err    error
	done   chan struct{} // closed with the answer, after which only the caller may touch the request
}

// spareRequests has requests that were answered. A request is large, and a saga makes several.
var spareRequests = sync.Pool{New: func() any { return new(request) }}

func newRequest(ctx context.Context, k kind) *request {
	r := spareRequests.Get().(*request)
	r.ctx, r.kind = ctx, k
	return r
}

// recycle takes a request that has been answered.
func (r *request) recycle() {
	*r = request{}
	spareRequests.Put(r)
}

func (r *request) id() string {
	if r.kind == messages {
		return r.message.ID
	}
	return r.write.ID
}

func (r *request) size() int {
	if r.kind == messages {
		return len(r.message.Data)
	}
	size := len(r.write.Data)
	for _, reply := range r.write.Replies {
		size += len(reply.Data)
	}
	for _, data := range r.write.Retries {
		size += len(data)
	}
	for i := range r.write.Offers {
		size += len(r.write.Offers[i].Data)
	}
	for _, recall := range r.write.Recalls {
		size += len(recall.Notice)
	}
	if m := r.write.Message; m != nil {
		size += len(m.Data)
	}
	return size
}

// workLeft returns what the request may have given a worker to do.
func (r *request) workLeft() (work Work) {
	if r.changesOffers() {
		work = Attempts
	}
	if r.leavesInstanceDue() {
		work |= Instances
	}
	return work
}

func (r *request) leavesInstanceDue() bool {
	switch {
	case r.kind == messages:
		return r.result.Status != storage.Blocked
	case r.write.Hold == storage.Park || r.write.Hold == storage.Retire:
		// A message that the writer has not seen makes it due, and so may the notice of a recall.
		return r.result.InboxSent > r.write.InboxSeen || len(r.write.Recalls) > 0
	}
	return r.write.Hold != storage.Keep
}

// isPark reports whether a worker is putting an instance aside that it will itself come back for, and leaves nothing to others.
func (r *request) isPark() bool {
	return r.kind == writes && !r.write.Create && r.write.Hold != storage.Enqueue && r.write.Hold != storage.Refer && !r.changesOffers()
}

func (r *request) changesOffers() bool { return len(r.write.Offers) > 0 || len(r.write.Recalls) > 0 }
