package sqlstore

import (
	"context"
	"database/sql"
)

// maxSharedAppends keeps the read of a long history from holding up those of short ones.
const maxSharedAppends = 16

// span is some of an instance's appends.
type span struct {
	id       string
	from, to int64
}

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
	// A row must be read once, so the spans of one instance are merged.
	var ids []string
	covers := make(map[string]span, len(spans))
	for _, want := range spans {
		if other, ok := covers[want.id]; ok {
			want.from, want.to = min(want.from, other.from), max(want.to, other.to)
		} else {
			ids = append(ids, want.id)
		}
		covers[want.id] = want
	}
	// Most callers want the same range of appends, and MySQL plans a list of ids much faster than a list of ranges.
	var ranges []span
	wanting := map[span][]string{}
	for _, id := range ids {
		r := span{from: covers[id].from, to: covers[id].to}
		if wanting[r] == nil {
			ranges = append(ranges, r)
		}
		wanting[r] = append(wanting[r], blob(id))
	}
	found, err := read(ctx, s, func(c *conn) (map[key]assembly, error) {
		var (
			found   = map[key]assembly{}
			k       key
			size    int
			part    sql.RawBytes
			queries []query
		)
		scan := func(rows *sql.Rows) error {
			err := rows.Scan(&k.id, &k.seq, &size, &part)
			data := found[k]
			data.add(size, part)
			found[k] = data
			return err
		}
		head := "SELECT id,seq,size,data FROM " + c.Table("saga_history", primaryKey) + " WHERE id IN ("
		for _, r := range ranges {
			tail := ") AND seq>=" + number(r.from) + " AND seq<" + number(r.to) + " ORDER BY id,seq,part" + unlimited
			queries = append(queries, queriesOf(c.spread(head, wanting[r], ",", tail), scan)...)
		}
		return found, c.query(queries...)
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
