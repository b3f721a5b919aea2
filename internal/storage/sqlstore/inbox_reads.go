package sqlstore

import (
	"context"
	"database/sql"

	"github.com/sagagen/saga/internal/storage"
)

// maxInboxRead is the size at which Inbox adds no further message to its answer.
const maxInboxRead = 8 << 20

// Inbox implements storage.Instances.
func (s *Store) Inbox(ctx context.Context, id string, after int64, limit int) ([]storage.Received, error) {
	return read(ctx, s, func(c *conn) (messages []storage.Received, err error) {
		from := " FROM " + c.Table("saga_inbox", primaryKey) + " WHERE id=" + blob(id) + " AND position>" + number(after)
		// A write may remove the messages between the two queries. Later ones may have come by then, so look again.
		for len(messages) == 0 && err == nil {
			var last int64
			if last, err = c.lastToRead(from, limit); err != nil || last == 0 {
				return nil, err
			}
			err = c.query(query{
				"SELECT position,sent_us,data" + from + " AND position<=" + number(last) + " ORDER BY position,part" + unlimited,
				func(rows *sql.Rows) error { return scanMessagePart(rows, &messages) },
			})
		}
		return messages, err
	})
}

// lastToRead returns the position of the last message that fits in one answer, or 0 if there is no message.
func (c *conn) lastToRead(from string, limit int) (last int64, err error) {
	total := 0
	err = c.query(query{
		"SELECT position,size" + from + " AND part=0 ORDER BY position LIMIT " + number(max(limit, 0)),
		func(rows *sql.Rows) error {
			if total >= maxInboxRead {
				return nil
			}
			var size int
			err := rows.Scan(&last, &size)
			total += size
			return err
		},
	})
	return last, err
}

func scanMessagePart(rows *sql.Rows, messages *[]storage.Received) error {
	var (
		m    storage.Received
		sent int64
	)
	if err := rows.Scan(&m.Position, &sent, &m.Data); err != nil {
		return err
	}
	if n := len(*messages); n > 0 && (*messages)[n-1].Position == m.Position {
		last := &(*messages)[n-1]
		last.Data = append(last.Data, m.Data...)
		return nil
	}
	m.Sent = instant(sent)
	*messages = append(*messages, m)
	return nil
}
