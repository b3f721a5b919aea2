package sqlstore

import (
	"context"
	"database/sql"
)

// maxSharedAppends keeps the read of a long history from holding up those of short ones.
const maxSharedAppends = 16

// History implements storage.Instances.
func (s *Store) History(ctx context.Context, id string, from, to int64) ([][]byte, error) {
	want := span{id, from, to}
	if to-from <= maxSharedAppends {
		return s.histories.ask(ctx, want)
	}
	found, err := s.readSpans(ctx, []span{want})
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

func (s *Store) readSpans(ctx context.Context, spans []span) ([][][]byte, error) {
	type key struct {
		id  string
		seq int64
	}
	wanted := rangesOf(spans)
	found, err := read(ctx, s, func(c *conn) (map[key]assembly, error) {
		var (
			found = map[key]assembly{}
			k     key
			size  int
			part  sql.RawBytes
		)
		scan := func(rows *sql.Rows) error {
			err := rows.Scan(&k.id, &k.seq, &size, &part)
			data := found[k]
			data.add(size, part)
			found[k] = data
			return err
		}
		head := "SELECT id,seq,size,data FROM " + c.Table("saga_history", primaryKey) + " WHERE "
		statements := c.spread(head, wanted.terms(c.Backend, "id", "seq"), " OR ", " ORDER BY id,seq,part"+unlimited)
		return found, c.query(queriesOf(statements, scan)...)
	})
	if err != nil {
		return nil, err
	}
	answers := make([][][]byte, len(spans))
	for i, want := range spans {
		answers[i] = make([][]byte, max(want.to-want.from, 0))
		for j := range answers[i] {
			if data, ok := found[key{want.id, want.from + int64(j)}]; ok {
				answers[i][j] = data.bytes()
			}
		}
	}
	return answers, nil
}
