package sqlstore

import "database/sql"

// An append, a message, a reply or a definition may be larger than a statement, so it is stored in parts of a row each.
const (
	maxPart = 256 << 10
	// partOverhead is more than a statement needs besides one part's data.
	partOverhead = 2 << 10
)

// addParts adds the rows that hold data: the key, then the part's number, the size of all the data, and the part.
// Empty data has one part.
func (n *insertion) addParts(data []byte, name string, key ...int64) {
	var buffer [128]byte
	n.addPartsAfter(tuple(buffer[:0]).text(name).numbers(key...), data)
}

// addPartsAfter is addParts for rows that begin with any columns.
func (n *insertion) addPartsAfter(columns tuple, data []byte) {
	room := n.partRoom()
	for rest, part := data, int64(0); part == 0 || len(rest) > 0; part++ {
		size := min(room, len(rest))
		n.add(append(n.next(), columns...).numbers(part, int64(len(data))).bytes(rest[:size]))
		rest = rest[size:]
	}
}

// partRoom returns how many bytes of data one row may have.
func (n *insertion) partRoom() int { return min((n.tx.MaxStatement-partOverhead)/2, maxPart) }

// assembly is a value that is being put together from its parts, which must come in order.
type assembly struct {
	data []byte
	size int
}

func (a *assembly) add(size int, part []byte) {
	a.size = size
	if a.data == nil {
		a.data = []byte{}
	}
	a.data = append(a.data, part...)
}

// bytes returns the value, or nil if a part is missing.
func (a *assembly) bytes() []byte {
	if len(a.data) != a.size {
		return nil
	}
	return a.data
}

// scanParts returns a scan for rows of a key, a size and a part, which adds each part to its key's value.
func scanParts(found map[string]*assembly) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		var (
			key  string
			size int
			part []byte
		)
		if err := rows.Scan(&key, &size, &part); err != nil {
			return err
		}
		if found[key] == nil {
			found[key] = new(assembly)
		}
		found[key].add(size, part)
		return nil
	}
}
