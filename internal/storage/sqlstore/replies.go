package sqlstore

import (
	"context"
	"database/sql"

	"github.com/sagagen/saga/internal/storage"
)

// A program that knows only version 1 of the schema leaves replies behind when it deletes their instance, and the id may be
// used again. So a row of saga_replies has its instance's token. A child that is created again has the token that it had
// before, so the row has the time of creation too.
const intoReplies = " INTO saga_replies (id,digest,token,created_us,workflow,replied_us,part,size,data) VALUES "

// addReplies inserts only rows whose keys are free, so the first reply stays. A later one that is longer leaves parts after
// the first's last, which nothing reads.
func (e *effects) addReplies(r *row, replies []storage.Reply) {
	for _, reply := range replies {
		e.replies.addPartsAfter(newMessageKey(r.ID, reply.Key).values(nil).numbers(r.Token, r.Created.UnixMicro()).text(r.Workflow).numbers(e.now), reply.Data)
	}
}

// Replies implements storage.Calls. One statement reads a call's key, its instance and its reply, so that they are of one moment.
func (s *Store) Replies(ctx context.Context, calls []storage.Call) ([]storage.CallProgress, error) {
	keys, conditions := make([]messageKey, len(calls)), make([]string, len(calls))
	for i, call := range calls {
		keys[i] = newMessageKey(call.ID, call.Key)
		conditions[i] = "(saga_message_keys.id=" + blob(call.ID) + " AND saga_message_keys.digest=" + blob(keys[i].digest) + ")"
	}
	head := "SELECT saga_message_keys.id,saga_message_keys.digest,saga_instances.status,saga_instances.owner," +
		"saga_instances.inbox_sent,saga_instances.inbox_seen,saga_replies.part,saga_replies.size,saga_replies.data" +
		" FROM " + s.db.Table("saga_message_keys", primaryKey) +
		" JOIN " + s.db.Table("saga_instances", primaryKey) + " ON saga_instances.id=saga_message_keys.id" +
		" LEFT JOIN " + s.db.Table("saga_replies", primaryKey) + " ON saga_replies.id=saga_message_keys.id" +
		" AND saga_replies.digest=saga_message_keys.digest AND saga_replies.token=saga_instances.token" +
		" AND saga_replies.created_us=saga_instances.created_us WHERE "
	statements := s.db.spread(head, conditions, " OR ", unlimited)
	found, err := read(ctx, s, func(c *conn) (acceptedCalls, error) {
		found := make(acceptedCalls, len(calls))
		return found, c.query(queriesOf(statements, found.scan)...)
	})
	if err != nil {
		return nil, err
	}
	progress := make([]storage.CallProgress, len(calls))
	for i, key := range keys {
		if call := found[key]; call != nil {
			progress[i] = call.progress()
		}
	}
	return progress, nil
}

// acceptedCalls is the calls whose keys are there.
type acceptedCalls map[messageKey]*acceptedCall

// acceptedCall is a call's instance, and the parts of its reply. They come in any order, since sorting them would make the
// server copy them.
type acceptedCall struct {
	instance storage.Instance
	parts    map[int64][]byte
	size     int // according to part 0
}

func (found acceptedCalls) scan(rows *sql.Rows) error {
	var (
		key        messageKey
		in         storage.Instance
		part, size sql.NullInt64
		data       []byte
	)
	if err := rows.Scan(&key.id, &key.digest, (*string)(&in.Status), &in.Owner, &in.InboxSent, &in.InboxSeen, &part, &size, &data); err != nil {
		return err
	}
	if found[key] == nil {
		found[key] = &acceptedCall{instance: in, parts: map[int64][]byte{}}
	}
	if part.Valid {
		found[key].parts[part.Int64] = data
	}
	if part.Int64 == 0 {
		found[key].size = int(size.Int64)
	}
	return nil
}

func (c *acceptedCall) progress() storage.CallProgress {
	if len(c.parts) == 0 {
		return storage.CallProgress{State: c.instance.StateOfUnansweredCall()}
	}
	var reply assembly
	for part := int64(0); len(reply.data) < c.size && c.parts[part] != nil; part++ {
		reply.add(c.size, c.parts[part])
	}
	return storage.CallProgress{State: storage.Replied, Reply: reply.bytes()}
}
