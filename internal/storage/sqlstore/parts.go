package sqlstore

const (
	maxPart = 256 << 10
	// partOverhead is more than a statement needs besides one part's data.
	partOverhead = 2 << 10
)

// addParts adds the rows that hold data: the key, then the part's number, the size of the whole, and the part.
// Empty data has one part.
func (n *insertion) addParts(data []byte, name string, key ...int64) {
	room := min((n.tx.MaxStatement-partOverhead)/2, maxPart)
	for rest, part := data, int64(0); part == 0 || len(rest) > 0; part++ {
		size := min(room, len(rest))
		n.add(n.next().text(name).numbers(key...).numbers(part, int64(len(data))).bytes(rest[:size]))
		rest = rest[size:]
	}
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
