package sqlstore

import (
	"database/sql"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/storage"
)

// prefixSearch finds the newest instances of a population whose ids have a prefix that many have.
//
// No index is in the order of both id and time, so there are two ways to do that. To walk back in time and skip other ids
// costs a read for each newer instance. To sort the prefix's rows by time costs a read for each of them. Neither number is
// known, so the search takes turns at walking and at counting the prefix's rows, and sorts if the count ends first.
//
// It narrows a range by replacing a bound and not by adding one, because SQLite seeks by only one bound on each side.
type prefixSearch struct {
	*conn
	population
	filter *storage.Filter
}

// page is a pager.
func (s *prefixSearch) page(after *storage.Position, limit int) ([]storage.Position, error) {
	// On Vitess each shard sends all the rows that a query skips, and by default refuses to send more than 10,000.
	stride := 4 * fewCandidates
	// A prefix that has more rows would take long to sort, and the newer instances may well be fewer.
	worthSorting := 100 * fewCandidates

	sources, hasPrefix := s.during(&s.filter.Selection), prefixed(s.filter.Prefix)
	w := walk{prefixSearch: s, limit: limit}
	for _, source := range s.byTime {
		w.cursors = append(w.cursors, cursor{source, after})
	}
	err := w.advance(len(w.cursors))
	for counted, uncounted := 0, hasPrefix; err == nil && !w.isDone(); counted += stride {
		if counted >= worthSorting {
			return s.listCandidates(sources, " AND "+hasPrefix, after, limit)
		}
		var last sql.NullString
		if err := s.query(into("SELECT id FROM "+s.byID+" WHERE "+uncounted+" ORDER BY id"+nth(stride), &last)); err != nil {
			return nil, err
		}
		if !last.Valid {
			return s.listCandidates([]string{s.byID + " WHERE " + hasPrefix}, s.condition+" AND "+period(&s.filter.Selection), after, limit)
		}
		uncounted = "id>" + blob(last.String) + " AND " + notPast(s.filter.Prefix)
		err = w.advance(1)
	}
	return w.found, err
}

// walk goes back in time through a search's sources, each only as far as the page needs.
type walk struct {
	*prefixSearch
	limit   int
	cursors []cursor           // of the sources that have more rows, the newest first
	found   []storage.Position // the first matches that it has seen
}

// cursor is how far a walk has come in one source.
type cursor struct {
	source timeline
	at     *storage.Position // nil at the very start
}

// isDone reports whether no source can have a match that belongs on the page and has not been seen.
func (w *walk) isDone() bool {
	return len(w.cursors) == 0 || len(w.found) == w.limit && w.found[w.limit-1].Compare(*w.cursors[0].at) <= 0
}

// advance moves each of the first n cursors back by a step, and adds the matches on their way. A step is much shorter than a
// stride of the count, because it reads its rows twice and is wasted if the search ends in a sort.
func (w *walk) advance(n int) error {
	step := max(fewCandidates/4, 1)
	ends, queries := make([][]storage.Position, n), make([]query, n)
	for i, c := range w.cursors[:n] {
		queries[i] = positions(c.source(&w.filter.Selection)+newestFirst(c.at)+nth(step), &ends[i])
	}
	if err := w.query(queries...); err != nil {
		return err
	}
	next := slices.Clone(w.cursors[n:])
	for i, c := range w.cursors[:n] {
		during := w.filter.Selection
		if len(ends[i]) > 0 {
			during.Since, next = instant(ends[i][0].Created), append(next, cursor{c.source, &ends[i][0]})
		}
		from := c.source(&during) + " AND " + prefixed(w.filter.Prefix)
		queries[i] = positions(from+newestFirst(c.at)+" LIMIT "+number(w.limit), &w.found)
	}
	err := w.query(queries...)
	slices.SortFunc(w.found, storage.Position.Compare)
	w.found = slices.Compact(w.found) // two steps overlap in the microsecond at which they meet
	w.found = w.found[:min(len(w.found), w.limit)]
	w.cursors = slices.SortedFunc(slices.Values(next), func(a, b cursor) int { return a.at.Compare(*b.at) })
	return err
}

// nth returns the end of a query for its nth row, from 1.
func nth(n int) string { return " LIMIT 1 OFFSET " + number(n-1) }

// prefixed returns the condition that an id has the prefix.
func prefixed(prefix string) string { return "id>=" + blob(prefix) + " AND " + notPast(prefix) }

// notPast returns the condition that an id does not sort after all those that have the prefix.
func notPast(prefix string) string {
	return "id<=" + blob(prefix+strings.Repeat("\xff", max(maxName-len(prefix), 0)))
}
