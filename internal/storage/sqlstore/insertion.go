package sqlstore

import "sync"

// insertion gathers rows for as few INSERT statements as hold them.
type insertion struct {
	tx   *conn
	head string
	rows *rowBuffer // nil until there is a row
}

// rowBuffer is reused, because building statements would otherwise be most of what a batch allocates.
type rowBuffer struct {
	text   []byte
	starts []int // of the statements in text
	row    tuple
}

var spareRowBuffers = sync.Pool{New: func() any { return new(rowBuffer) }}

// insertion returns an insertion whose statements start with head, which ends in VALUES.
func (c *conn) insertion(head string) insertion { return insertion{tx: c, head: head} }

// next returns an empty tuple for add.
func (n *insertion) next() tuple {
	if n.rows == nil {
		n.rows = spareRowBuffers.Get().(*rowBuffer)
	}
	return n.rows.row[:0]
}

func (n *insertion) add(row tuple) {
	b := n.rows
	// The row starts a new statement if it is the first, or if the last statement has no room for it.
	if last := len(b.starts) - 1; last < 0 || len(b.text)-b.starts[last]+len(row)+2 > n.tx.MaxStatement {
		b.starts, b.text = append(b.starts, len(b.text)), append(b.text, n.head...)
	} else {
		b.text = append(b.text, ',')
	}
	b.text, b.row = row.appendTo(b.text), row
}

// queue queues the statements, and leaves the insertion empty.
func (n *insertion) queue() {
	b := n.rows
	if b == nil {
		return
	}
	n.rows = nil
	b.starts = append(b.starts, len(b.text))
	for i := range len(b.starts) - 1 {
		enqueue(n.tx, b.text[b.starts[i]:b.starts[i+1]])
	}
	b.text, b.starts = b.text[:0], b.starts[:0]
	spareRowBuffers.Put(b)
}
