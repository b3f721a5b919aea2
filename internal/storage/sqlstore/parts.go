package sqlstore

import "slices"

const (
	maxPart = 256 << 10
	// partOverhead is more than a statement needs besides one part's data.
	partOverhead = 2 << 10
)

// split adds to values the rows that hold data: key, then the part's number, the size of the whole, and the part.
// Empty data has one part.
func (b *Backend) split(values []string, key tuple, data []byte) []string {
	room := min((b.MaxStatement-partOverhead)/2, maxPart)
	for part, rest := int64(0), data; part == 0 || len(rest) > 0; part++ {
		n := min(room, len(rest))
		t := slices.Grow(slices.Clip(key), 2*n+48)
		values, rest = append(values, t.numbers(part, int64(len(data))).bytes(rest[:n]).String()), rest[n:]
	}
	return values
}

// whole is a value that is being put together from its parts, which must come in order.
type whole struct {
	data []byte
	size int
}

func (w *whole) add(size int, part []byte) {
	if w.size = size; w.data == nil {
		w.data = []byte{}
	}
	w.data = append(w.data, part...)
}

// bytes returns the value, or nil if a part is missing.
func (w *whole) bytes() []byte {
	if len(w.data) != w.size {
		return nil
	}
	return w.data
}
