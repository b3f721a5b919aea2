package sqlstore

import (
	"bytes"
	"context"
	"database/sql"

	"github.com/sagagen/saga/internal/storage"
)

const (
	// maxInboxRead is the size at which Inbox adds no further message to its answer.
	maxInboxRead = 8 << 20
	// A read shares its statement with others if it is for few messages, and gets those that are small. Together these bound
	// what one statement returns.
	maxSharedMessages = 8
	maxSharedMessage  = 8 << 10
)

// Inbox implements storage.Instances.
func (s *Store) Inbox(ctx context.Context, id string, after int64, limit int) ([]storage.Received, error) {
	if limit <= maxSharedMessages {
		messages, err := s.inboxes.ask(ctx, span{id, after + 1, after + 1 + int64(limit)})
		if err != nil || len(messages) > 0 {
			return messages, err
		}
	}
	return s.readInbox(ctx, id, after, limit)
}

// readSmallMessages returns the messages of each span, up to the first that is large or missing.
func (s *Store) readSmallMessages(ctx context.Context, spans []span) ([][]storage.Received, error) {
	type key struct {
		id       string
		position int64
	}
	head := "SELECT id,position,sent_us,size,data FROM " + s.db.Table("saga_inbox", primaryKey) + " WHERE ("
	tail := ") AND part=0 AND size<=" + number(maxSharedMessage) + unlimited
	statements := s.db.spread(head, rangesOf(spans).terms(&s.db, "id", "position"), " OR ", tail)
	found, err := read(ctx, s, func(c *conn) (map[key]storage.Received, error) {
		found := make(map[key]storage.Received, len(spans))
		return found, c.query(queriesOf(statements, func(rows *sql.Rows) error {
			var (
				id         string
				m          storage.Received
				sent, size int64
			)
			err := rows.Scan(&id, &m.Position, &sent, &size, &m.Data)
			if isWhole := int64(len(m.Data)) == size; isWhole {
				m.Sent = instant(sent)
				found[key{id, m.Position}] = m
			}
			return err
		})...)
	})
	answers := make([][]storage.Received, len(spans))
	for i, want := range spans {
		for position := want.from; position < want.to; position++ {
			m, ok := found[key{want.id, position}]
			if !ok {
				break
			}
			m.Data = bytes.Clone(m.Data) // another caller may want it too
			answers[i] = append(answers[i], m)
		}
	}
	return answers, err
}

// readInbox is Inbox for any number of messages of any size.
func (s *Store) readInbox(ctx context.Context, id string, after int64, limit int) ([]storage.Received, error) {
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
