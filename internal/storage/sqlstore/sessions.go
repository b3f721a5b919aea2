package sqlstore

import (
	"context"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// maxExpiredSessions is the most sessions that one BeginSession removes.
const maxExpiredSessions = 100

// BeginSession implements storage.Sessions.
func (s *Store) BeginSession(ctx context.Context, id storage.SessionID, length time.Duration) error {
	return s.transact(ctx, s.db.Changes, func(tx *conn) error {
		var (
			now     int64
			expired []string
		)
		find := "SELECT id FROM " + tx.Table("saga_sessions", "saga_sessions_by_end") + " WHERE expires_us<=" + tx.Now() +
			" ORDER BY expires_us LIMIT " + number(maxExpiredSessions)
		if err := tx.query(column(find, &expired), tx.clock(&now)); err != nil {
			return err
		}
		slices.Sort(expired) // two sign-ins lock the rows in the same order
		for _, old := range expired {
			tx.queue(tx.Delete("saga_sessions") + " WHERE id=" + blob(old))
		}
		tx.queue(tx.InsertNew + " INTO saga_sessions (id,expires_us) VALUES " + tuple{}.bytes(id[:]).numbers(now+length.Microseconds()).String())
		return nil
	})
}

// HasSession implements storage.Sessions.
func (s *Store) HasSession(ctx context.Context, id storage.SessionID) (bool, error) {
	return read(ctx, s, func(c *conn) (bool, error) {
		var found int
		err := c.query(into("SELECT 1 FROM saga_sessions WHERE id="+blob(string(id[:]))+" AND expires_us>"+c.Now()+" LIMIT 1", &found))
		return found == 1, err
	})
}

// EndSession implements storage.Sessions.
func (s *Store) EndSession(ctx context.Context, id storage.SessionID) error {
	return s.transact(ctx, s.db.Changes, func(tx *conn) error {
		tx.queue(tx.Delete("saga_sessions") + " WHERE id=" + blob(string(id[:])))
		return nil
	})
}
