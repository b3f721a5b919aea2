package hub

import (
	"slices"
	"sync"
)

const (
	// With two batches of a kind under way, one travels while the other waits for the disk. More only make batches smaller.
	maxUnderWay   = 2
	maxBatch      = 512
	maxBatchBytes = 8 << 20
)

// batch is requests of one kind, which go to the store in one call.
type batch struct {
	kind     kind
	requests []*request
	ids      []string // of the instances whose turns these are
}

// batcher decides which requests go together, and when. It never waits for a batch to fill: requests pile up only while
// others are under way.
//
// An instance is in one batch at a time, because two would compete for its row, and its requests take turns in the order in
// which they came. A turn is one write, or all the messages that wait next to each other.
type batcher struct {
	mu       sync.Mutex
	ready    [kinds][]*request // their turn has come; those for one instance are adjacent
	underWay [kinds]int
	// behind has an entry for each instance whose turn is ready or under way, with the requests that wait for that to end.
	behind map[string][]*request
}

// add queues a request. It returns a batch if one is to begin now, and reports whether that is the only one under way.
func (b *batcher) add(r *request) (begun batch, isAlone bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if line, isBusy := b.behind[r.id()]; isBusy {
		b.behind[r.id()] = append(line, r)
		return batch{}, false
	}
	if b.behind == nil {
		b.behind = map[string][]*request{}
	}
	b.behind[r.id()] = nil
	b.ready[r.kind] = append(b.ready[r.kind], r)
	isAlone = b.underWay == [kinds]int{}
	return b.take(r.kind), isAlone
}

// finish notes that a batch has ended, and returns those that are to begin now.
func (b *batcher) finish(ended batch) (begun []batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.underWay[ended.kind]--
	for _, id := range ended.ids {
		b.endTurn(id)
	}
	for k := range kinds {
		for next := b.take(k); next.requests != nil; next = b.take(k) {
			begun = append(begun, next)
		}
	}
	return begun
}

// endTurn makes an instance's next turn ready, if it has one.
func (b *batcher) endTurn(id string) {
	line := b.behind[id]
	if len(line) == 0 {
		delete(b.behind, id)
		return
	}
	n, k := 1, line[0].kind
	if k == messages {
		n = fitting(line)
		if write := slices.IndexFunc(line[:n], func(r *request) bool { return r.kind != messages }); write >= 0 {
			n = write
		}
	}
	b.ready[k], b.behind[id] = append(b.ready[k], line[:n]...), line[n:]
}

// take returns the next batch of a kind, which is empty unless one can begin.
func (b *batcher) take(k kind) batch {
	ready := b.ready[k]
	if len(ready) == 0 || b.underWay[k] == maxUnderWay {
		return batch{}
	}
	n := fitting(ready)
	for n < len(ready) && ready[n].id() == ready[n-1].id() {
		n++ // a turn is not split
	}
	b.underWay[k]++
	if b.ready[k] = ready[n:]; n == len(ready) {
		b.ready[k] = nil // so that the requests can be freed
	}
	ids := make([]string, n)
	for i, r := range ready[:n] {
		ids[i] = r.id()
	}
	return batch{k, ready[:n:n], slices.Compact(ids)}
}

// fitting returns how many of the first requests make a full batch, or else how many there are.
func fitting(requests []*request) (n int) {
	for size := 0; n < min(len(requests), maxBatch) && size < maxBatchBytes; n++ {
		size += requests[n].size()
	}
	return n
}
